"""`pond resume`, also known as `pond restore`."""

from typing import Any

import click

from pond_cli.app import App
from pond_cli.options import command, complete_adapter
from pond_cli.request_options import request_options
from pond_core import Operations


@command(
    examples=[
        "pond resume 3f9a",
        "pond resume 3f9a --to codex-cli --cwd .",
        "pond resume 3f9a --exact --out-dir recovered",
    ]
)
@request_options(Operations.resume, to={"metavar": "ADAPTER", "shell_complete": complete_adapter})
@click.argument("id")
def resume(app: App, **request: Any) -> None:
    """Restore a session into its own client or another, and print the command that resumes it.

    Its own client gets the archived bytes, with those of its subagents and forks. Another client gets the conversation
    as a new session. Nothing is ever overwritten.
    """
    with app.archive() as archive:
        app.emit(archive.resume(**request))
