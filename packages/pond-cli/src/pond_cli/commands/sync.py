"""The commands that write sessions into the archive."""

from typing import BinaryIO, Literal

import click

from pond_cli.app import App
from pond_cli.options import command, complete_adapter

_adapter = click.argument("adapter", required=False, shell_complete=complete_adapter)
_ray = click.option("--ray", metavar="ADDRESS", help="Spread the work over a Ray cluster.")


@command(
    examples=["pond sync", "pond sync codex-cli --dry-run", "pond sync claude-code --path /mnt/old-laptop/.claude"]
)
@_adapter
@click.option("--path", type=click.Path(), help="Read this client root, folder or file instead of the usual roots.")
@click.option("--dry-run", is_flag=True, help="Say what would be archived, and write nothing.")
@click.option("--verify", is_flag=True, help="Compare every byte with the archive, even of files that look unchanged.")
@click.option("--include-unknown", is_flag=True, help="Archive sessions that wait because their project is unknown.")
def sync(app: App, adapter: str | None, path: str | None, dry_run: bool, verify: bool, include_unknown: bool) -> int:
    """Archive what your clients have written since the last sync.

    Reads every installed adapter's folders, or those of ADAPTER. The clients' files are never changed.
    """
    with app.archive(create=not dry_run, quiet=True) as archive, app.progress() as progress:
        report = archive.sync(
            adapter, path=path, dry_run=dry_run, verify=verify, include_unknown=include_unknown, progress=progress
        )
    app.emit(report)
    return 1 if report.failed else 0


@command(examples=["pond ingest events.jsonl", "my-agent --events | pond ingest"])
@click.argument("file", type=click.File("rb"), default="-")
def ingest(app: App, file: BinaryIO) -> int:
    """Add canonical events, one JSON object a line, from FILE or standard input.

    A bad event is refused alone and listed with its reason. The status is 1 if all were refused.
    """
    with app.archive(create=True) as archive:
        report = archive.ingest(line for line in file if line.strip())
    app.emit(report)
    if report.rejected and not any(result.kind for result in report.results):
        app.note(
            "pond: no line is an event. Give one JSON object a line, in UTF-8; "
            "a client's own files are for `pond sync ADAPTER --path FILE`."
        )
    return 1 if report.rejected and not report.accepted else 0


@command(examples=["pond rebuild", "pond rebuild codex-cli"])
@_adapter
@_ray
def rebuild(app: App, adapter: str | None, ray: str | None) -> int:
    """Parse the archived originals again, those of every adapter or of ADAPTER.

    The clients' files are not needed, and ids stay as they are.
    """
    with app.archive() as archive, app.progress() as progress:
        report = archive.rebuild(adapter, ray=ray, progress=progress)
    app.emit(report)
    return 1 if report.failed else 0


@command(examples=["pond optimize", "POND_EMBEDDINGS_ENABLED=1 pond optimize --only embed"])
@click.option("--only", type=click.Choice(["index", "embed"]), help="Do just this step.")
@_ray
def optimize(app: App, only: Literal["index", "embed"] | None, ray: str | None) -> None:
    """Compact the tables, bring the indexes up to date, and embed what has no vector yet.

    Sync does this by itself, a little at a time. Embedding can be interrupted and goes on where it stopped.
    """
    with app.archive() as archive, app.progress() as progress:
        report = archive.optimize(only=only, ray=ray, progress=progress)
    app.emit(report)
