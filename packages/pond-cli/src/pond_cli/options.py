"""Declaring commands, and the options that they all take."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from pond_cli.app import App


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value and option.name and (app := context.find_object(App)):
        setattr(app, option.name, value)


def _setting(*names: str, **traits: Any) -> click.Option:
    return click.Option(names, expose_value=False, callback=_remember, is_eager=True, **traits)


def global_options() -> list[click.Parameter]:
    """Accepted before the command's name and after it."""
    return [
        _setting("--storage-path", metavar="PATH", help="The store's folder or URL."),
        _setting("--config-file", metavar="FILE", help="Read settings from this file."),
        _setting("-v", "--verbose", is_flag=True, help="Say more, and show a failure's traceback."),
    ]


def command(
    name: str | None = None, *, examples: Sequence[str] = (), formats: Sequence[str] = ("text", "json")
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Declare a command. Its function gets the `App` first, and may return an exit status.

    `app.format` is one of `formats`, by default the first; with none, there is no `--format`.
    """

    def declare(function: Callable[..., int | None]) -> click.Command:
        epilog = "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples) if examples else None
        declared = click.command(name, epilog=epilog)(click.pass_obj(function))
        if formats:
            choice = click.Choice(formats)
            declared.params.append(
                _setting("--format", type=choice, default=formats[0], help="How to print the result.")
            )
        declared.params += global_options()
        return declared

    return declare
