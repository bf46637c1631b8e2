"""Choosing which revision of a file to restore: the latest, unless a crash has wrecked it."""

import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from attrs import Factory, frozen

from pond_core.adapters.protocol import Adapter, Original
from pond_core.context import Context
from pond_core.errors import InvalidRequest, StorageError, VerificationFailed, VersionGone
from pond_core.model.clients import client_of
from pond_core.model.events import Problem
from pond_core.model.json import json_copy, valid_text
from pond_core.model.notices import is_prompt_log
from pond_core.model.records import Message, Session
from pond_core.model.revisions import is_gutted
from pond_core.operations.revisions import RevisionInfo, RevisionsRequest, RevisionsResponse
from pond_core.operations.style import counted
from pond_core.parsing.sources import guarded_parse
from pond_core.reading.lookup import find_session
from pond_core.store.losses import places, stored_losses
from pond_core.store.originals import ArchivedFile, file_revisions

_HOLE = bytes(16)  # what a file system leaves of data that it had no time to write
_LOOKED_BACK = 20


@frozen
class _Content:
    """`ids` are those of its messages but for the client's bookkeeping, or None if there is no parser for them."""

    ids: list[str] | None
    problems: int
    zeroed: bool
    empty: bool
    compacted: bool = False
    lines: frozenset[int] = frozenset()

    @property
    def is_clean(self) -> bool:
        return not (self.problems or self.zeroed or self.empty or self.ids == [])


@frozen
class Choice:
    files: list[ArchivedFile] = Factory(list)
    notes: list[str] = Factory(list)


def revisions(context: Context, request: RevisionsRequest) -> RevisionsResponse:
    session = find_session(context, request.id)
    adapter = context.registry().adapters.get(client_of(session.source_agent))
    found: list[RevisionInfo] = []
    for history in (history for history in _histories(context, session) if not history[0].sidecar):
        default = _best(history, adapter)[0]
        held = _content(default, adapter) if default is not history[-1] else None
        for place, file in enumerate(history):
            content = _content(file, adapter)
            passed_over = held if any(each is default for each in history[:place]) else None
            found.append(
                RevisionInfo(
                    number=len(found) + 1,
                    name=valid_text(file.name),
                    host=file.host,
                    archived_at=datetime.fromtimestamp(file.archived_at, UTC),
                    size=file.size,
                    messages=None if content is None or content.ids is None else len(content.ids),
                    state=_state(file, content, passed_over),
                    default=file is default,
                )
            )
    return RevisionsResponse(
        session_id=session.id, revisions=found, lost=places(stored_losses(context.store, session.id))
    )


def choose_files(
    context: Context, session: Session, adapter: Adapter | None, number: int | None = None, *, needed: bool
) -> Choice:
    """A session's files. One that is damaged in the archive is left out and named, unless it is `needed`."""
    histories, choice = _histories(context, session), Choice()
    numbered = [file for history in histories if not history[0].sidecar for file in history]
    if number is not None and not 1 <= number <= len(numbered):
        has = f"session {session.id} has {counted(len(numbered), 'revision')}"
        raise InvalidRequest(f"{has}, and none is number {number}; `pond revisions {session.id}` lists them")
    for history in histories:
        picked = numbered[number - 1] if number and numbered[number - 1].name == history[0].name else None
        file, remark = (picked, None) if picked else _best(history, adapter)
        name = valid_text(file.name)
        if not _is_readable(file):
            damage = f"the archived {name} is damaged, and `pond verify --repair` may mend it"
            if needed and not file.sidecar:
                raise VerificationFailed(f"{damage}; `pond revisions {session.id}` lists what else there is of it")
            choice.notes.append(f"{damage}; it was left out")
            continue
        choice.files.append(file)
        if remark:
            choice.notes.append(f"{name}: {remark}" + ("" if file.sidecar else f"; see `pond revisions {session.id}`"))
        if file.lost:
            choice.notes.append(f"damage to the archive has cost {name} its last {counted(file.lost, 'byte')}")
    choice.notes.extend(loss_notes(context, session))
    return choice


def loss_notes(context: Context, session: Session) -> list[str]:
    """Of the revisions of which nothing is left."""
    gone = places(loss for loss in stored_losses(context.store, session.id) if loss.is_total)
    remedy = "`pond verify --repair --from BACKUP` brings it back"
    return [f"damage to the archive has cost an original of {place}; {remedy}" for place in gone]


def _histories(context: Context, session: Session) -> list[list[ArchivedFile]]:
    client = client_of(session.source_agent)
    found = (files for name, files in file_revisions(context.store, session.id).items() if not is_prompt_log(name))
    return list(filter(None, ([file for file in history if file.adapter == client] for history in found)))


def _best(history: Sequence[ArchivedFile], adapter: Adapter | None) -> tuple[ArchivedFile, str | None]:
    """The revision, and what the user should know of the others."""
    latest = history[-1]
    if len(history) == 1 or (now := _content(latest, adapter)) is None:
        return latest, None
    best, held, seen = latest, now, set(now.ids or ())
    for file, content in _before(history, adapter):
        if best is latest and content.is_clean and content.lines and content.lines <= now.lines:
            break  # all of it is still there, even if its adapter now fails on the way
        seen.update(content.ids or ())
        if _is_wreck(held, content) and _lacking(held, content) >= _lacking(content, held):
            best, held = file, content
        elif best is latest and now.is_clean and 2 * _lacking(now, content) > len(content.ids or ()):
            return latest, f"an earlier revision has {counted(_lacking(now, content), 'message')} that this one lacks"
        if content.is_clean:
            break
    left_out = len(seen.difference(held.ids or ()))
    if best is not latest:
        without = f", without {counted(left_out, 'message')} that came later" if left_out else ""
        return best, f"its latest revision is zeroed or gutted, so an earlier one was restored{without}"
    if left_out and not now.is_clean:
        return (
            best,
            f"it has lines that cannot be read, and lacks {counted(left_out, 'message')} of an earlier revision",
        )
    return best, None


def _lacking(content: _Content, other: _Content) -> int:
    return len(set(other.ids or ()).difference(content.ids or ()))


def _before(history: Sequence[ArchivedFile], adapter: Adapter | None) -> Iterator[tuple[ArchivedFile, _Content]]:
    files = reversed(history[-1 - _LOOKED_BACK : -1])
    return ((file, content) for file in files if (content := _content(file, adapter)))


def _is_wreck(later: _Content, earlier: _Content) -> bool:
    wiped = (later.zeroed and not earlier.zeroed) or (later.empty and not earlier.empty)
    if not earlier.ids or later.ids is None:
        return wiped
    damaged = wiped or later.problems > earlier.problems or not later.ids
    return is_gutted(earlier.ids, later.ids, damaged=damaged, compacted=later.compacted) or (
        wiped and set(later.ids) <= set(earlier.ids)
    )


def _state(
    file: ArchivedFile, content: _Content | None, preferred: _Content | None
) -> Literal["sound", "broken", "gutted", "damaged", "partial"]:
    """`preferred` is the earlier revision that is the default, if there is one."""
    if content is None or file.lost:
        return "damaged" if content is None else "partial"
    if content.problems or content.zeroed:
        return "broken"
    return "gutted" if preferred and _is_wreck(content, preferred) else "sound"


def _content(file: ArchivedFile, adapter: Adapter | None) -> _Content | None:
    if not _is_readable(file):
        return None
    data = b"".join(file.chunks())
    if file.sidecar or adapter is None:  # which may be binary, and full of zeros by right
        return _Content(None, 0, data.endswith(_HOLE if len(data) < 512 else bytes(512)), not data)
    ids, problems, compacted = [], 0, False
    original = Original(key=file.key, name=file.name, stream=io.BytesIO(data), context=json_copy(file.context))
    try:
        for event in guarded_parse(adapter, original):
            problems += isinstance(event, Problem)
            if isinstance(event, Message) and (event.parts or event.role != "system"):
                ids.append(event.id)
                compacted |= event.compaction
    except Exception:
        problems += 1
    lines = frozenset(map(hash, io.BytesIO(data)))
    return _Content(ids, problems, _HOLE in data, not data.strip(b"\0 \r\n"), compacted, lines)


def _is_readable(file: ArchivedFile) -> bool:
    try:
        for _ in file.chunks():
            pass
    except VersionGone:
        raise
    except StorageError:
        return False
    return True
