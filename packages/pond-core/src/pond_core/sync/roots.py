"""Which folders a sync reads."""

from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from pond_core.adapters.protocol import Adapter
from pond_core.config import AdapterConfig, expand_home
from pond_core.context import Context
from pond_core.errors import InvalidRequest, NotFound


@frozen
class Root:
    """A client's default root need not exist; one that the user `named` must."""

    adapter: Adapter
    path: Path
    named: bool


def usual_roots(context: Context, adapter: Adapter) -> Iterator[Root]:
    configured = context.config.adapters.get(adapter.name, AdapterConfig()).path
    named = [expand_home(path, context.env) for path in ([configured] if isinstance(configured, str) else configured)]
    for path in dict.fromkeys([*adapter.default_roots(context.env), *named]):
        yield Root(adapter, path.absolute(), path in named)


def is_enabled(context: Context, adapter: Adapter) -> bool:
    return context.config.adapters.get(adapter.name, AdapterConfig()).enabled


def enabled_roots(context: Context) -> list[Root]:
    adapters = [adapter for adapter in context.registry().adapters.values() if is_enabled(context, adapter)]
    return [root for adapter in adapters for root in usual_roots(context, adapter)]


def requested_roots(context: Context, name: str | None, path: str | Path | None) -> list[Root]:
    registry = context.registry()
    registry.require_any()
    if name is None and path is None:
        return enabled_roots(context)
    if name is None and len(registry.adapters) > 1:
        raise InvalidRequest(f"name the adapter that reads {path}: one of {', '.join(registry.adapters)}")
    adapter = registry.get(name or next(iter(registry.adapters)))
    if path is not None:
        roots = [Root(adapter, expand_home(str(path), context.env).absolute(), named=True)]
    else:
        roots = list(usual_roots(context, adapter))
    if not any(root.path.exists() for root in roots):
        missing = " or ".join(str(root.path) for root in roots) or "any usual place"
        raise NotFound(f"{adapter.name} finds nothing at {missing}; give the client's folder or a file with --path")
    return roots
