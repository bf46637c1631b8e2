"""How far each copy of a session has got. Two copies that went on apart, on two machines, are two lines of it."""

import io
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from attrs import Factory, evolve, frozen

from pond_core.adapters.protocol import Adapter, Original, Source
from pond_core.context import Context
from pond_core.errors import StorageError
from pond_core.isolation import CallFailed, consult
from pond_core.model.days import EPOCH
from pond_core.model.events import Event
from pond_core.model.ids import base_id
from pond_core.model.json import json_copy
from pond_core.model.parts import ToolCall
from pond_core.model.records import Message, Session
from pond_core.model.text import BARE_COMMAND, typed_text
from pond_core.parsing.sources import guarded_parse, source_bytes
from pond_core.store import where
from pond_core.store.heads import Head, load_heads, true_name
from pond_core.store.originals import ArchivedFile, file_revisions
from pond_core.store.schema import MESSAGES


class Mark(NamedTuple):
    """What tells a message from all others in any copy. Some clients' ids are only places in the file."""

    message_id: str
    role: str
    text: str

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(base_id(message.id), message.role, typed_text(message))


@frozen
class Line:
    """`turns` are the `records` in which something was said or done: neither bookkeeping nor a bare `/exit`."""

    host: str
    sessions: frozenset[str] = frozenset()
    records: frozenset[Mark] = frozenset()
    turns: frozenset[Mark] = frozenset()
    last: datetime = EPOCH
    folders: tuple[str, ...] = ()

    @classmethod
    def of(cls, host: str, events: Iterable[Event]) -> Self:
        sessions, records, turns, last, folders = set(), set(), set(), EPOCH, []
        for event in events:
            if isinstance(event, Session) and event.project:
                folders.append(event.project)
            elif isinstance(event, Message):
                sessions.add(event.session_id)
                records.add(mark := Mark.of(event))
                is_said = mark.text.strip() and not (event.role == "user" and BARE_COMMAND.fullmatch(mark.text.strip()))
                if is_said or any(isinstance(part, ToolCall) for part in event.parts):
                    turns.add(mark)
                    last = max(last, event.timestamp or last)
        return cls(host, frozenset(sessions), frozenset(records), frozenset(turns), last, tuple(folders))


@frozen
class Copies:
    """`files` has the copy of each source that went on last. `lines` has that line first, then those that left it.

    `behind` are the copies that only stopped earlier. A session is `scattered` if its copies lie in different places.
    """

    files: list[ArchivedFile]
    lines: list[Line] = Factory(list)
    behind: list[Line] = Factory(list)
    scattered: bool = False

    def beside(self, line: Line, *others: Line) -> frozenset[Mark]:
        """The records of the session that are not this line's."""
        return frozenset[Mark]().union(*(each.records for each in (*self.lines, *self.behind, *others))) - line.records


def furthest_copies(context: Context, session: Session, adapter: Adapter | None, files: list[ArchivedFile]) -> Copies:
    """Replace each of the files by its furthest copy: which machine synced last says nothing about that."""
    places: dict[str, dict[tuple[str, str], ArchivedFile]] = defaultdict(dict)
    for file in (*(each for history in file_revisions(context.store, session.id).values() for each in history), *files):
        places[file.key][file.name, file.host] = file
    chosen, names = dict[str, ArchivedFile](), _names_here(context, session)
    lines, behind, scattered = list[Line](), list[Line](), False
    for file in sorted(files, key=lambda file: file.archived_at):
        copies = [copy for copy in places[file.key].values() if copy.adapter == file.adapter]
        name = names.get(file.key, file.name)
        scattered |= not file.sidecar and any((each.name, each.host) != (name, file.host) for each in copies)
        if len(copies) > 1 and adapter and not file.sidecar and file.key not in chosen:
            ranked = _ranked(context, session, adapter, copies)
            for line, _ in ranked:
                (behind if any(line.turns <= other.turns for other in lines) else lines).append(line)
            file = max((pair for pair in ranked if pair[0] in lines), key=lambda p: p[0].last, default=(0, file))[1]
        elif file.key in chosen and not file.sidecar:
            continue
        chosen[file.key] = evolve(file, name=name)
    return Copies(list(chosen.values()), sorted(lines, key=lambda line: line.last, reverse=True), behind, scattered)


def line_at(adapter: Adapter, path: Path, host: str) -> Line:
    """Of a file as the adapter reads it. It is empty if that is no session."""
    with suppress(CallFailed):
        return next(iter(consult(adapter, f"read {path}", _line_at, path, host)))
    return Line(host)


def heads_of(context: Context, session_ids: Iterable[str]) -> list[Head]:
    ids = list(session_ids)
    holds = (f"array_has(sessions, {where.literal(session_id)})" for session_id in ids)
    return load_heads(context.store, where.any_of(*holds, where.is_in("sidecar_of", ids)))


def _names_here(context: Context, session: Session) -> dict[str, str]:
    """A file's name may hold its project's path. By key, the name that it has on this machine, or else had first."""
    heads = [head for head in heads_of(context, [session.id]) if head.revisions]
    heads.sort(
        key=lambda head: (
            head.host == context.config.sync.host and os.path.lexists(head.path),
            -head.revisions[0].begun_at,
        )
    )
    return {head.key: true_name(head.name, head.revisions[-1].context) for head in heads}


def _line_at(adapter: Adapter, path: Path, host: str) -> list[Line]:
    originals = (
        Original(key=source.key, name=source.name, stream=io.BytesIO(source_bytes(source)), context=source.context)
        for source in adapter.discover(path)
        if isinstance(source, Source) and source.sidecar_of is None
    )
    return [Line.of(host, (event for original in originals for event in adapter.parse(original)))]


def _ranked(
    context: Context, session: Session, adapter: Adapter, copies: Sequence[ArchivedFile]
) -> list[tuple[Line, ArchivedFile]]:
    """The longest first. What a client has taken back counts for no copy, and of equal ones this machine's is first."""
    condition = where.equals("session_id", session.id)
    rows = context.store.table(MESSAGES).scan(["message_id", "superseded"], condition).to_pylist()
    standing = {base_id(row["message_id"]) for row in rows if not row["superseded"]}
    undone = {base_id(row["message_id"]) for row in rows} - standing
    found = []
    for file in copies:
        with suppress(StorageError, CallFailed):
            stream = io.BytesIO(b"".join(file.chunks()))
            original = Original(key=file.key, name=file.name, stream=stream, context=json_copy(file.context))
            line = Line.of(file.host, guarded_parse(adapter, original))
            found.append((evolve(line, turns=frozenset(t for t in line.turns if t.message_id not in undone)), file))
    here = context.config.sync.host
    return sorted(found, key=lambda pair: (-len(pair[0].turns), pair[1].host != here, -pair[1].archived_at))
