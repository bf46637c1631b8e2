"""`pond export`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pond_cli.app import App
from pond_cli.options import command
from pond_cli.output_file import output_file_option, replacing
from pond_cli.plugins import html_writer
from pond_cli.request_options import request_options
from pond_core import Operations

if TYPE_CHECKING:
    from pond_core import ExportResponse

_BY_SUFFIX = {".html": "html", ".htm": "html", ".json": "json"}


@command(formats=(), examples=["pond export 3f9a > session.md", "pond export 3f9a -o session.html"])
@click.option("--format", type=click.Choice(["markdown", "html", "json"]), help="The kind of file. [default: markdown]")
@output_file_option
@request_options(Operations.export, mask_secrets={"flag": "--no-mask"})
@click.argument("id")
def export(app: App, format: str | None, output_file: Path | None, **request: Any) -> None:
    """Write a session, with its subagents, as one self-contained file. Likely credentials are masked."""
    app.format = format or _BY_SUFFIX.get(output_file.suffix.lower() if output_file else "", "markdown")
    render = _renderer(app.format)
    with app.archive() as archive:
        exported = archive.export(**request)
    text = render(exported).rstrip("\n") + "\n"
    if output_file is None:
        app.stdout.write(text)
        return
    with replacing(app, output_file) as file:
        file.write(text.encode())
    if format == "json":
        app.print_json({"path": (app.cwd / output_file).resolve(), "session_id": exported.session.session_id})
    else:
        app.note(f"Wrote {exported.session.session_id} to {output_file}.")


def _renderer(format: str) -> "Callable[[ExportResponse], str]":
    from pond_core import ExportResponse

    if format != "html":
        return ExportResponse.render_json if format == "json" else ExportResponse.render
    return html_writer()
