"""The commands that find sessions."""

from pathlib import Path
from typing import Any

import click

from pond_cli.app import App
from pond_cli.filters import filter_options, resolved
from pond_cli.options import command, number_option
from pond_common.folders import expand_home
from pond_common.paths import is_absolute


@command(
    examples=[
        "pond search 'why did we drop the retry loop' --project .",
        "pond search 'No such file' --mode exact --within tools",
        "pond search --file src/billing/invoice.py",
    ]
)
@click.argument("query", nargs=-1)
@click.option(
    "--mode",
    type=click.Choice(["fts", "exact", "vector", "hybrid"]),
    help="Match words, a substring, meaning, or words and meaning. [default: hybrid if embeddings are on, else fts]",
)
@click.option(
    "--within",
    type=click.Choice(["conversation", "tools", "reasoning", "all"]),
    default="conversation",
    show_default=True,
    help="What user and assistant said; tool calls and results; reasoning; or all three.",
)
@click.option(
    "--file", type=click.Path(readable=False), metavar="PATH", help="Only sessions that read or changed this file."
)
@filter_options()
@click.option(
    "--sort-by",
    type=click.Choice(["relevance", "recency"]),
    default="relevance",
    show_default=True,
    help="Put the best match first, or the newest.",
)
@number_option("--limit", 10, "How many sessions to show, up to 200.")
@click.option("--explain", is_flag=True, help="Show what each score is made of.")
def search(app: App, query: tuple[str, ...], file: str | None, **options: Any) -> None:
    """Find sessions by words, meaning or exact string.

    Any word of QUERY may match, and "quoted phrases" must. Put -- before a query that starts with a dash.
    """
    if not query and file is None:
        raise click.UsageError("Give a QUERY, or --file PATH.")
    with app.archive() as archive:
        app.emit(archive.search(" ".join(query), file=file and _as_recorded(app, file), **resolved(app, options)))


@command(examples=["pond recall 'the invoice test fails again'", "pond recall 'deploy to staging' --cwd ."])
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--cwd",
    type=click.Path(readable=False),
    metavar="FOLDER",
    help="Recall only what the hook would for a prompt typed in this folder.",
)
@filter_options(without=("--session-id",))
@number_option("--limit", 3, "The most sessions to point to.")
def recall(app: App, text: tuple[str, ...], cwd: str | None, **options: Any) -> None:
    """Point to past sessions that bear on a prompt, as a block for a model's context.

    Prints nothing if the evidence is weak.
    """
    folder = None if cwd is None else _whole(app, cwd)
    with app.archive() as archive:
        response = archive.recall(" ".join(text), cwd=folder, **resolved(app, options))
    if response.pointers or app.format == "json":
        app.emit(response)
    elif folder and not Path(folder).is_dir():
        app.note(f"There is no folder {folder}, and nothing that was archived under that name bears on this.")
    else:
        app.note("Nothing in the archive clearly bears on this.")


def _whole(app: App, folder: str) -> str:
    return folder if is_absolute(folder) else str((app.cwd / expand_home(folder, app.env)).absolute())


def _as_recorded(app: App, file: str) -> str:
    """A path that starts at the current folder names one file. Other relative ones match the end of any path."""
    return str((app.cwd / file).resolve()) if file.startswith(("./", "../")) else file
