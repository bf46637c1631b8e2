"""Keeping an archive current: watch the clients' folders, sync what changes, and embed it."""

import gc
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pond_common.events import LOG, event, note_sync, origin
from pond_core import Archive, PondError, SyncReport, release_memory
from pond_server.bulk import BulkSync
from pond_server.changes import Changes, watch

_BULK_BYTES = 8 << 20
_LONGEST_BACK_OFF = 300.0
_LONGEST_REST, _LONGEST_TURN = 0.5, 1.0
_LAST_SYNC_SECONDS = 3.0
_STOP_SECONDS = 5.0


class _Stopped(BaseException):
    """Raised through core by its progress callback. Core leaves the store whole, as it does at Ctrl-C."""


class _Bulky(BaseException):
    """Raised likewise, before anything is written."""


@contextmanager
def keeping_current(
    archive: Callable[[], Archive], *, every: float = 300.0, bulk_command: Sequence[str] = (), is_new: bool = False
) -> Iterator[None]:
    """Sync now, when a client writes, and every `every` seconds besides, while the block runs.

    In a store on disk, what is appended within 30 s of a sync waits for the end of those, or for the next reader.
    `archive` is asked for before each sync, so that it can follow the configuration: a project may have been excluded.
    A large sync is left to `bulk_command`, which prints its report as JSON. In this process it would compete with the
    callers for the interpreter, and double the server's memory.
    If the store `is_new`, that command starts at once, before `archive` is asked to make it.
    """
    with ExitStack() as stack:
        if begun := BulkSync(bulk_command) if is_new and bulk_command else None:
            stack.callback(begun.end)
        keeper = _Keeper(archive, every, bulk_command, begun)
        threads = [
            threading.Thread(target=keeper.until_stopped, args=(job,), name=f"pond-{job.__name__}", daemon=True)
            for job in (keeper.watch, keeper.sync, keeper.embed)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            keeper.stop()
            deadline = time.monotonic() + _STOP_SECONDS
            for thread in threads:
                thread.join(max(0.0, deadline - time.monotonic()))


class _Keeper:
    def __init__(
        self, archive: Callable[[], Archive], every: float, bulk_command: Sequence[str], begun: BulkSync | None
    ) -> None:
        self._open = archive
        self._archive = archive()
        self._every = every
        self._bulk_command, self._begun = bulk_command, begun
        self._roots = _roots_of(self._archive)
        self._changes = Changes(lambda: self._archive.note_gathered())
        self._stopping = threading.Event()
        self._unembedded = threading.Event()
        self._unembedded.set()
        self._told: set[str] = set()
        self._is_first = True

    def stop(self) -> None:
        self._changes.close(_LAST_SYNC_SECONDS)
        self._stopping.set()
        self._unembedded.set()
        self._changes.urge()

    def until_stopped(self, job: Callable[[], None]) -> None:
        """Run a job over and over, with a pause that doubles for as long as it fails."""
        pause = 0.0
        with suppress(_Stopped):
            while not self._stopping.wait(pause):
                try:
                    job()
                    pause = 0.0
                except Exception as error:
                    pause = min(2 * pause or 2.0, _LONGEST_BACK_OFF)
                    why, where = (error, {}) if isinstance(error, PondError | OSError) else ("a fault", origin(error))
                    LOG.warning("%s failed, next try in %.0f s: %s", job.__name__, pause, why, extra={"facts": where})

    def watch(self) -> None:
        watch(lambda: self._roots, self._changes, self._stopping)

    def sync(self) -> None:
        with self._changes.taken(self._every) as paths:
            self._check_stop()
            started = time.monotonic()
            try:
                with event("sync"):
                    archive, (grown, vanished) = self._current(), self._changes.tails.take()
                    rescues = [archive.sync_vanished(path, tail.offset, tail.data) for path, tail in vanished]
                    report = self._sync(archive)
                    report.problems += (problem for rescue in rescues for problem in rescue.problems)
                    self._changes.tails.settled(grown, vanished)
                    self._told = note_sync(report, self._told)
            except Exception:
                self._changes.urge()
                raise
        self._changes.judge(paths, grown, report.archived)
        if report.archived:
            gc.collect()
            release_memory()
        if report.archived or not paths:
            self._unembedded.set()
        # A client that writes without pause gets batches, and the server's callers get their share of the machine.
        # After a long sync they are waiting for the next one.
        took = time.monotonic() - started
        self._stopping.wait(min(took, _LONGEST_REST, max(_LONGEST_TURN - took, 0)))

    def embed(self) -> None:
        self._unembedded.wait()
        self._check_stop()
        self._unembedded.clear()
        try:
            if self._archive.config.embeddings.enabled:
                self._archive.optimize(only="embed", progress=self._check_stop)
        except Exception:
            self._unembedded.set()
            raise

    def _current(self) -> Archive:
        self._archive = self._open()
        self._roots = _roots_of(self._archive)
        return self._archive

    def _sync(self, archive: Archive) -> SyncReport:
        def check_size(stage: str, done: int, total: int) -> None:
            self._check_stop()
            if self._bulk_command and total > _BULK_BYTES:
                raise _Bulky

        is_first, self._is_first = self._is_first, False
        if self._begun or (is_first and self._bulk_command and not archive.sessions(limit=1).sessions):
            return self._sync_apart()  # to weigh it here would delay the first hit by as long again
        try:
            return archive.sync(embed=False, progress=check_size)
        except _Bulky:
            pass  # leaving the handler frees all that the traceback holds
        return self._sync_apart()

    def _sync_apart(self) -> SyncReport:
        bulk, self._begun = self._begun or BulkSync(self._bulk_command), None
        if (report := bulk.report(self._stopping)) is None:
            raise _Stopped
        return report

    def _check_stop(self, *progress: object) -> None:
        if self._stopping.is_set():
            raise _Stopped


def _roots_of(archive: Archive) -> list[Path]:
    return sorted({root for roots in archive.watched_roots().values() for root in roots})
