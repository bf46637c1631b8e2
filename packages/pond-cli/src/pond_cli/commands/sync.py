"""The commands that write sessions into the archive."""

import os
from typing import Any, BinaryIO

import click

import pond_core
from pond_cli.app import App
from pond_cli.options import command, complete_adapter, log_format_option
from pond_cli.request_options import request_options
from pond_core import Operations

_NICENESS = 5
_adapter = click.argument("adapter", required=False, shell_complete=complete_adapter)


@command(
    examples=["pond sync", "pond sync codex-cli --dry-run", "pond sync claude-code --path /mnt/old-laptop/.claude"]
)
@request_options(Operations.sync, embed={"flag": "--no-embed"})
@_adapter
@log_format_option
def sync(app: App, log_format: str | None, **request: Any) -> int:
    """Archive what your clients have written since the last sync. Their files are never changed."""
    from pond_cli.log import start_log
    from pond_common.events import event, note_sync

    if log_format and hasattr(os, "nice"):  # the scheduled job, which may have much to embed
        os.nice(max(_NICENESS - os.nice(0), 0))
    if log_format:
        start_log(app, log_format)
    if app.is_store_new:
        pond_core.start_workers()
    with event("sync"), app.archive(create=not request["dry_run"], quiet=True) as archive, app.progress() as progress:
        report = archive.sync(**request, progress=progress)
        note_sync(report)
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
@request_options(Operations.rebuild)
@_adapter
def rebuild(app: App, **request: Any) -> int:
    """Parse the archived originals again. The clients' files are not needed, and ids stay as they are."""
    with app.archive() as archive, app.progress() as progress:
        report = archive.rebuild(**request, progress=progress)
    app.emit(report)
    return 1 if report.failed else 0


@command(examples=["pond optimize", "POND_EMBEDDINGS_ENABLED=1 pond optimize --only embed"])
@request_options(Operations.optimize)
def optimize(app: App, **request: Any) -> None:
    """Compact the tables, bring the indexes up to date, and embed what has no vector yet.

    Sync does this by itself, a little at a time. Embedding can be interrupted and goes on where it stopped.
    """
    with app.archive() as archive, app.progress() as progress:
        report = archive.optimize(**request, progress=progress)
    app.emit(report)
