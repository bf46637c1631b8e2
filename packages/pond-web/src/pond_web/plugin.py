"""The pages as a plugin."""

from collections.abc import Callable, Iterable

import pond_web
from pond_core.hookspecs import Command, hookimpl


@hookimpl(tryfirst=True)
def pond_commands() -> list[Command]:
    return [Command("ui", "pond_web.command:ui", "Read the archive in a browser.", "Find and read")]


@hookimpl(tryfirst=True)
def pond_routes() -> Iterable[object]:
    return pond_web.routes()


@hookimpl
def pond_html() -> list[Callable[..., str]]:
    return [pond_web.render_html]
