"""Finding adapters through the entry-point group "pond"."""

from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points

import pluggy
from attrs import frozen

from pond_core.adapters.protocol import Adapter
from pond_core.errors import UnknownAdapter
from pond_core.model.clients import adapter_name

_INSTALL_HINT = "install one beside pond-core, such as pond-adapter-claude or pond-adapter-codex (see docs/install.md)"


class _Hooks:
    @pluggy.HookspecMarker("pond")
    def pond_adapters(self) -> Iterable[Adapter]:
        """The adapters that a plugin brings."""
        return ()


@frozen
class BrokenPlugin:
    """A plugin that is installed but could not be loaded."""

    name: str
    reason: str


@frozen
class Registry:
    """The adapters at hand, by name."""

    adapters: dict[str, Adapter]
    broken: tuple[BrokenPlugin, ...] = ()

    @classmethod
    def installed(cls) -> "Registry":
        manager = pluggy.PluginManager("pond")
        manager.add_hookspecs(_Hooks)
        adapters: dict[str, Adapter] = {}
        broken = []
        for entry in sorted(entry_points(group="pond"), key=lambda entry: entry.name):
            try:
                adapters |= _load(manager, entry, adapters)
            except (Exception, SystemExit) as error:
                name = f"{entry.name} ({entry.dist.name})" if entry.dist else entry.name
                broken.append(BrokenPlugin(name, f"{type(error).__name__}: {error}"))
        return cls(dict(sorted(adapters.items())), tuple(broken))

    def get(self, name: str) -> Adapter:
        """The adapter that a person means by `name`."""
        self.require_any()
        try:
            return self.adapters[adapter_name(name, self.adapters)]
        except UnknownAdapter as error:
            raise UnknownAdapter(error.message + self._failures(), **error.details) from None

    def require_any(self) -> None:
        if not self.adapters:
            raise UnknownAdapter(f"no adapter is installed; {_INSTALL_HINT}{self._failures()}", known=[])

    def _failures(self) -> str:
        return "".join(f"; plugin {plugin.name} failed to load: {plugin.reason}" for plugin in self.broken)


def _load(manager: pluggy.PluginManager, entry: EntryPoint, taken: dict[str, Adapter]) -> dict[str, Adapter]:
    plugin = entry.load()
    others = manager.get_plugins()
    manager.register(plugin, name=f"{entry.name}={entry.value}")
    adapters = [adapter for found in manager.subset_hook_caller("pond_adapters", others)() for adapter in found]
    if not adapters:
        raise TypeError("it has no pond_adapters() marked with @hookimpl that returns an adapter")
    for adapter in adapters:
        if not isinstance(adapter, Adapter):
            raise TypeError(f"{adapter!r} lacks one of name, version, default_roots, discover and parse")
        if adapter.name in taken:
            raise ValueError(f"another plugin already provides the adapter {adapter.name!r}")
    return {adapter.name: adapter for adapter in adapters}
