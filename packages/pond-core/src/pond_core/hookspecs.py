"""What a plugin can do. It marks functions of these names with `@hookimpl`, and takes only the arguments it needs."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pluggy

from pond_core.adapters.protocol import Adapter, hookimpl

if TYPE_CHECKING:
    from pond_core.connect import Client, Launch

__all__ = ["Command", "Hookspecs", "hookimpl"]
hookspec = pluggy.HookspecMarker("pond")


class Command(NamedTuple):
    """A command of `pond`. `target` names a click command as "module:attribute", which is imported only to run it."""

    name: str
    target: str
    summary: str
    section: str = "From plugins"


class Hookspecs(Protocol):
    @hookspec
    def pond_adapters(self) -> Iterable[Adapter]:
        """Adapters, each of which reads one client's sessions."""

    @hookspec
    def pond_clients(self, env: Mapping[str, str], launch: "Launch") -> Iterable["Client"]:
        """Clients for `pond init` to connect, where `env` puts them, whether or not they are installed."""

    @hookspec
    def pond_commands(self) -> Iterable[Command]:
        """Commands. The answer is remembered until a package or the plugin's module changes."""

    @hookspec
    def pond_routes(self) -> Iterable[object]:
        """Starlette routes for `pond serve`."""

    @hookspec
    def pond_html(self) -> Iterable[Callable[[Any], str]]:
        """A function that turns an `ExportResponse` into one page, for `pond export`."""

    @hookspec
    def pond_erased(
        self, session_ids: frozenset[str], blank: Callable[[bytes], bytes], location: str, env: Mapping[str, str]
    ) -> None:
        """Remove what you keep of these sessions, and put the rest through `blank`, which removes redacted values.

        These are all that were ever erased from the store at `location`, so being told twice must do no harm.
        """
