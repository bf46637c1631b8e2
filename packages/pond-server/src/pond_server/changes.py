"""Noticing that a client wrote something, and telling when that is worth a sync."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pond_common.events import LOG
from pond_core import Gathered
from pond_server.tails import Tails

# Never sessions. Reading a SQLite database touches its -shm file, so a sync would otherwise call for the next.
_IGNORED = ("-shm", ".lock", ".log", ".pid", ".pyc", ".sock")
_GATHER_SECONDS = 30.0
_LISTEN_SECONDS = 0.1
_FREE_TRIES = 3
_LONGEST_DELAY = 15.0
_MOST_REMEMBERED = 4096
_POLL_SECONDS = 15.0
# macOS reports no write while its writer keeps the file open, as Codex does, and Windows may not. So for this long
# after any sign of life, the files are looked at regardless.
_LIVELY_SECONDS = 0.0 if sys.platform == "linux" else 600.0
_STEP_MILLISECONDS = 250
_BATCH_MILLISECONDS = 500
_ROOT_CHECK_MILLISECONDS = 2000


class Changes:
    """The paths that changed since the last sync.

    A commit costs as much for one line as for fifty. So after one, appended lines gather for a while in `tails`, unless
    a reader asks for them by the `note` that is left in the store. Any other change could be lost, and does not wait.

    Clients keep logs and caches beside their sessions, and only the adapters know which is which. So a path that has
    called for several syncs in vain waits longer each time.
    """

    def __init__(self, note: Callable[[], Gathered | None]) -> None:
        self._news = threading.Condition()
        self._note, self.tails = note, Tails()
        self._gathered: Gathered | None = None
        self._gather_until = 0.0
        self._due: dict[str, float] = {}
        self._urgent = self._is_syncing = False
        self._lively_until = 0.0
        self._vain: dict[str, tuple[int, float]] = {}  # path: (syncs in vain, when the last one ended)

    def add(self, paths: Iterable[str]) -> None:
        changed = {path: self.tails.follow(path) for path in paths}
        with self._news:
            self._gathered = self._gathered or self._note()
            for path, only_grew in changed.items():
                tries, last = self._vain.get(path, (0, 0.0))
                delay = min(2.0 ** min(tries - _FREE_TRIES, 10), _LONGEST_DELAY)
                due = last + delay if tries >= _FREE_TRIES else 0.0
                due = max(due, self._gather_until) if only_grew and self._gathered else due
                self._due[path] = min(due, self._due.get(path, due))
            self._news.notify_all()

    def urge(self) -> None:
        with self._news:
            self._urgent = True
            self._news.notify_all()

    @contextmanager
    def taken(self, timeout: float) -> Iterator[list[str]]:
        """Wait until a sync is due, or for `timeout` seconds, and give the paths that the block's sync will cover."""
        with self._news:
            if time.monotonic() < self._lively_until:
                timeout, self._gathered = min(timeout, _POLL_SECONDS), self._gathered or self._note()
            deadline = time.monotonic() + timeout
            while (wait := self._seconds_left(deadline)) > 0:
                self._news.wait(wait)
            paths, self._due, self._urgent = list(self._due), {}, False
            gathered, self._gathered, self._is_syncing = self._gathered, None, True
        try:
            yield paths
        finally:
            if gathered:
                gathered.close()
            with self._news:
                self._is_syncing = False
                self._news.notify_all()

    def close(self, timeout: float) -> None:
        """Wait for a last sync, since a container's files may end with this process. The watch lags a little."""
        with self._news:
            self._note = lambda: None
            if self._gathered or (self._gather_until and not self._is_syncing):
                self.urge()
                self._news.wait_for(lambda: not (self._urgent or self._is_syncing), timeout)
            if self._gathered:
                self._gathered.close()

    def judge(self, paths: Collection[str], grown: Collection[str], archived: int) -> None:
        """A sync has `archived` so many sources. Gathered lines are no reason to heed the file that brought it on."""
        with self._news:
            if paths or archived:
                self._lively_until = time.monotonic() + _LIVELY_SECONDS
            if archived:
                self._gather_until = time.monotonic() + _GATHER_SECONDS
            if len(self._vain) > _MOST_REMEMBERED:
                self._vain.clear()
            of_others = archived - sum(path.endswith(".jsonl") for path in grown)
            for path in paths:
                tries, _ = self._vain.pop(path, (0, 0.0))
                if (archived if path in grown else of_others) <= 0:
                    self._vain[path] = tries + 1, time.monotonic()

    def _seconds_left(self, deadline: float) -> float:
        if self._urgent or (self._gathered and self._gathered.is_wanted):
            return 0
        left = min([deadline, *self._due.values()]) - time.monotonic()
        return min(left, _LISTEN_SECONDS) if self._gathered else left


def watch(roots: Callable[[], list[Path]], changes: Changes, stopping: threading.Event) -> None:
    """Report changes below the roots, and return when one of them appears, goes or is replaced."""
    present = _identities(roots())
    changes.urge()
    if not present:
        while not stopping.wait(_ROOT_CHECK_MILLISECONDS / 1000) and not _identities(roots()):
            pass
        return
    try:
        for first, batch in _batches(present, stopping):
            if first:
                changes.urge()  # for whatever was written while the watch was being set up
            if batch:
                changes.add(batch)
            if _identities(roots()) != present:
                return
    except FileNotFoundError:
        stopping.wait(1)  # a folder went while the watch was being set up
    except (OSError, RuntimeError) as error:
        LOG.warning("cannot watch the clients' folders, so looking every %.0f s instead: %s", _POLL_SECONDS, error)
        while not stopping.wait(_POLL_SECONDS) and _identities(roots()) == present:
            changes.urge()


def _batches(roots: Iterable[Path], stopping: threading.Event) -> Iterable[tuple[bool, list[str]]]:
    import watchfiles

    batches = watchfiles.watch(
        *roots,
        watch_filter=None,
        step=_STEP_MILLISECONDS,
        debounce=_BATCH_MILLISECONDS,
        rust_timeout=_ROOT_CHECK_MILLISECONDS,
        yield_on_timeout=True,
        stop_event=stopping,
        ignore_permission_denied=True,
        raise_interrupt=False,
    )
    for number, batch in enumerate(batches):
        yield number == 0, [path for _, path in batch if not path.endswith(_IGNORED)]


def _identities(roots: Iterable[Path]) -> dict[Path, int]:
    found = {}
    for root in roots:
        try:
            found[root] = root.stat().st_ino
        except OSError:
            continue
    return found
