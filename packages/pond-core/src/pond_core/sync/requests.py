"""The operations that write sessions into the archive."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Literal

from attrs import field, frozen

from pond_core.context import Context, Progress
from pond_core.model.parts import Json
from pond_core.sync.reports import EventResult, IngestReport, OptimizeReport, RebuildReport, SyncReport

__all__ = [
    "EventResult",
    "IngestReport",
    "IngestRequest",
    "OptimizeReport",
    "OptimizeRequest",
    "RebuildReport",
    "RebuildRequest",
    "SyncReport",
    "SyncRequest",
]


@frozen
class SyncRequest:
    """Archive what is new in the clients' folders: those of every enabled adapter, or of the one named.

    `path` is a client's root, a folder below it or one file, to read in place of the usual roots. `verify` compares
    every byte with the archive, whatever the files' fingerprints say. `embed=False` leaves embedding for later.
    While a project is excluded, sessions whose own is not known wait; `include_unknown` archives them.
    """

    adapter: str | None = None
    path: str | Path | None = field(default=None, kw_only=True)
    dry_run: bool = field(default=False, kw_only=True)
    verify: bool = field(default=False, kw_only=True)
    include_unknown: bool = field(default=False, kw_only=True)
    embed: bool = field(default=True, kw_only=True)
    progress: Progress | None = field(default=None, kw_only=True)

    def _run(self, context: Context) -> SyncReport:
        from pond_core.sync.run import sync

        context.require_operator("sync")
        return sync(context, self)


@frozen
class IngestRequest:
    """Add canonical events, each `{"kind": "session" | "message" | "part", "data": {…}}` or that as JSON bytes.

    A bad event is refused alone, and one that is already stored changes nothing.
    """

    events: Iterable[Json]
    _single_use: ClassVar = True  # the events may be a stream, so a failed run is not repeated

    def _run(self, context: Context) -> IngestReport:
        from pond_core.sync.ingest import ingest

        return ingest(context, self.events)


@frozen
class RebuildRequest:
    """Parse the archived originals again, those of every adapter or of the one named. Ids stay as they are.

    `ray` is the address of a Ray cluster to parse on.
    """

    adapter: str | None = None
    ray: str | None = field(default=None, kw_only=True)
    progress: Progress | None = field(default=None, kw_only=True)

    def _run(self, context: Context) -> RebuildReport:
        from pond_core.sync.rebuild import rebuild_all

        context.require_operator("rebuild")
        return rebuild_all(context, self)


@frozen(kw_only=True)
class OptimizeRequest:
    """Compact the tables, bring every index up to date, drop old versions and, if that is enabled, embed.

    Sync does all of this as it is needed. `ray` is the address of a Ray cluster to embed on.
    """

    only: Literal["index", "embed"] | None = None
    ray: str | None = None
    progress: Progress | None = None

    def _run(self, context: Context) -> OptimizeReport:
        from pond_core.sync.optimize import optimize

        context.require_operator("optimize")
        return optimize(context, self)
