"""`pond resume`, also known as `pond restore`."""

from pathlib import Path

import click

from pond_cli.app import App
from pond_cli.options import command, complete_adapter, number_option
from pond_core.operations.resume import DEFAULT_MAX_TOKENS

_FOLDER = click.Path(path_type=Path, readable=False)


@command(
    examples=[
        "pond resume 3f9a",
        "pond resume 3f9a --to codex-cli --cwd .",
        "pond resume 3f9a --exact --out-dir recovered",
    ]
)
@click.argument("id")
@click.option(
    "--to",
    metavar="ADAPTER",
    shell_complete=complete_adapter,
    help="The client to continue in. [default: the session's own]",
)
@click.option("--out-dir", type=_FOLDER, metavar="ROOT", help="Write below this root. [default: the client's real one]")
@click.option("--cwd", type=_FOLDER, metavar="DIR", help="Move the session to this project folder.")
@click.option("--exact", is_flag=True, help="Change no archived byte, even if the client needs that to resume.")
@number_option("--max-tokens", DEFAULT_MAX_TOKENS, "About how much history another client is given.")
def resume(
    app: App, id: str, to: str | None, out_dir: Path | None, cwd: Path | None, exact: bool, max_tokens: int
) -> None:
    """Restore a session into its own client or another, and print the command that resumes it.

    Its own client gets the archived bytes, with those of its subagents and forks. Another client gets the conversation
    as a new session. Nothing is ever overwritten.
    """
    with app.archive() as archive:
        app.emit(archive.resume(id, to=to, out_dir=out_dir, cwd=cwd, exact=exact, max_tokens=max_tokens))
