"""One turn's recall: ask the sources side by side, wait no longer than the deadline, and compose what came back."""

import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from pond_common.recall import Pointer

from . import sources, turns
from .blocks import GBRAIN_HEAD, compose, size
from .settings import GBrainSource, Settings

_REMEMBERED_SESSIONS = 256
_log = logging.getLogger("pond_reflex")


@dataclass
class _Lookups:
    """What each lookup found, and why others failed. Workers may still write here after the turn has moved on."""

    found: dict[str, list[Pointer]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    ipc_text: str = ""

    def attempt(self, name: str, lookup: Callable[[], list[Pointer]]) -> None:
        try:
            self.found[name] = lookup()
        except Exception as error:
            _log.debug("%s failed: %r", name, error)
            self.errors.append(f"{name}: {type(error).__name__}")


class Reflex:
    """Remembers what each conversation has been shown, beyond what its history still holds."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}

    def recall(self, settings: Settings, message: str, history: Sequence[Any], session_id: str) -> str:
        """The block for this turn, which is empty if there is nothing worth showing."""
        text = turns.without_blocks(message)
        if turns.is_trivial(text) or not settings.max_pointers:
            return ""
        deadline = time.monotonic() + settings.seconds
        window = turns.window(history, text, settings.history_rows)
        shown = self._shown.get(session_id, "") + turns.shown_blocks(history)
        lookups, limit = _Lookups(), settings.max_pointers
        jobs: list[Callable[[], None]] = []
        if settings.pond:
            asked = turns.with_antecedent(text, window)
            ask = partial(sources.recall, settings.pond, asked, session_id, limit, deadline)
            jobs.append(partial(lookups.attempt, "pond", ask))
        if settings.gbrain:
            jobs.append(partial(_ask_gbrain, settings.gbrain, lookups, text, window, shown, limit, deadline))
        if not _run_until(deadline, jobs):
            lookups.errors.append("deadline")

        found = dict(lookups.found)
        block, pointers = compose(
            (pointer for pointers in found.values() for pointer in pointers),
            shown,
            limit=limit,
            preview_length=settings.preview_length,
            max_bytes=settings.max_bytes,
        )
        # GBrain's own wording serves as long as nothing had to be left out of it.
        own = f"{GBRAIN_HEAD}\n{lookups.ipc_text}"
        whole = set(pointers) == set(found.get("ipc", ())) and lookups.ipc_text not in shown
        block = own if whole and size(own) <= settings.max_bytes else block
        if session_id and block:
            self._remember(session_id, "\n".join(pointer.mark for pointer in pointers) or block)
        if settings.audit:
            _audit(settings.audit, _outcome(found, pointers, lookups.errors, len(text), bool(block)))
        return block

    def _remember(self, session_id: str, marks: str) -> None:
        self._shown[session_id] = f"{self._shown.pop(session_id, '')}{marks}\n"
        for oldest in list(self._shown)[:-_REMEMBERED_SESSIONS]:
            self._shown.pop(oldest, None)


def _ask_gbrain(
    gbrain: GBrainSource,
    lookups: _Lookups,
    text: str,
    window: Sequence[tuple[str, str]],
    shown: str,
    limit: int,
    deadline: float,
) -> None:
    def over_socket() -> list[Pointer]:
        until = min(deadline, time.monotonic() + gbrain.ipc_seconds)
        pointers, lookups.ipc_text = sources.resolve(gbrain, text, limit, until)
        return pointers

    now = time.monotonic()
    reserved = min(gbrain.ipc_seconds, (deadline - now) / 2) if gbrain.socket else 0
    until = min(deadline - reserved, now + gbrain.http_seconds)
    if gbrain.token:
        lookups.attempt("volunteer_context", partial(sources.volunteer_context, gbrain, window, shown, limit, until))
        lookups.attempt("query", partial(sources.query, gbrain, text, limit, until))
    if not (lookups.found.get("volunteer_context") or lookups.found.get("query")):
        lookups.attempt("ipc", over_socket)


def _run_until(deadline: float, jobs: Sequence[Callable[[], None]]) -> bool:
    """Whether all jobs ended in time. Socket timeouts alone would bound neither a name lookup nor a trickle."""
    workers = [threading.Thread(target=job, name="pond-reflex", daemon=True) for job in jobs]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
    return not any(worker.is_alive() for worker in workers)


def _outcome(
    found: dict[str, list[Pointer]], pointers: Sequence[Pointer], errors: Sequence[str], length: int, injected: bool
) -> dict[str, object]:
    if not injected:
        failed = {"reason": "exception", "error": "; ".join(errors)}
        return {"ok": False, "text_len": length, **(failed if errors else {"reason": "no_pages"})}
    source = "+".join(name for name in ("pond", "volunteer_context", "query", "ipc") if found.get(name)) or "ipc"
    listed = {"slugs": [pointer.mark.strip("`()") for pointer in pointers], "scores": [p.score for p in pointers]}
    entry = {"ok": True, "source": source.replace("_context+query", "+query"), "n": len(pointers)}
    return entry if source == "ipc" else {**entry, **listed}


def _audit(path: Path, entry: dict[str, object]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry | {"ts": datetime.now(UTC).isoformat(timespec="seconds")}) + "\n")
    except OSError as error:
        _log.debug("cannot write the audit: %r", error)
