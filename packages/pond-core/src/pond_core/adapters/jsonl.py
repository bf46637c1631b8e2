"""Reading and writing JSON lines, with whatever can be read saved from damaged ones."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO, Self

import attrs
import xxhash

from pond_core.adapters.fields import source_options
from pond_core.adapters.protocol import Original
from pond_core.model.events import Checkpoint, Event, Problem
from pond_core.model.json import MAX_JSON_BYTES, TOO_LONG, dump_json, excess, json_copy, load_json, load_strict_json
from pond_core.model.parts import Json, JsonObject
from pond_core.model.records import Message

_PADDING = b" \t\r\n\x00"
_BOM = b"\xef\xbb\xbf"
_STRING_OR_BRACE = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?(\s*+[^\s,:}\]])?|[{}]', re.DOTALL)
_OPENING = ord("{")
_DEPTH_CHANGE = {_OPENING: 1, ord("}"): -1}
_SPACE = re.compile(b"[%b]*" % _PADDING)
_BETWEEN = re.compile(b"[%b]*(?:%b)?" % (_PADDING, _BOM))
_MAX_SALVAGE_TRIES = 500
_SALVAGE_BYTES = 16 * 2**20  # for all tries in a line, each of which may read the rest of it
_LONG_LINE = 2**20


@attrs.define
class Record:
    """One JSON object of a file. `position` is its line number, made unique where a line holds several records."""

    value: JsonObject
    line: int
    position: str


@attrs.define
class RecordParser(ABC):
    """Parses a file of JSON lines one record at a time, and takes care of damage and checkpoints.

    Subclass it with `attrs.define`. The fields are the checkpoint's state: they must stay small, be all that `convert`
    remembers, and hold JSON values. A nested attrs class comes back as a dict, for its field's converter.
    """

    @classmethod
    @abstractmethod
    def start(cls, original: Original) -> Self:
        """The parser for a file's first record."""

    @abstractmethod
    def convert(self, record: Record) -> Iterable[Event]:
        """The events of one record."""

    def keep(self, record: Record) -> Iterable[Event]:
        """The events for a record that `convert` failed on: a system message, if there is a `session_id` field."""
        session_id = getattr(self, "session_id", None)
        return [unknown_record(session_id, record)] if session_id else []

    def is_record(self, value: JsonObject) -> bool:
        """Whether an object found in a damaged line is a whole record, rather than something nested in a torn one."""
        return "type" in value

    @classmethod
    def parse(cls, original: Original, state: Json = None) -> Iterator[Event]:
        """Serves as `Adapter.parse`."""
        parser, number = (cls(**json_copy(state["parser"])), state["line"]) if state else (cls.start(original), 0)
        offset, unterminated = original.offset, b""
        for line in iter(partial(original.stream.readline, _LONG_LINE), b""):
            size, refusal = len(line), None
            if size == _LONG_LINE and not line.endswith(b"\n"):
                line, size, refusal = _long_line(line, original.stream)
            if refusal:
                yield Problem(f"the line is archived, but not read: it is {refusal}", number + 1)
            if line.endswith(b"\n"):
                number += 1
                offset += size
                yield from parser._convert_line(line, number)
            else:
                unterminated = line
        # The client may still be writing an unterminated line, so the checkpoint stays before it.
        yield Checkpoint(offset, {"line": number, "parser": json_copy(attrs.asdict(parser))})
        yield from parser._convert_line(unterminated, number + 1)

    def _convert_line(self, line: bytes, number: int) -> list[Event]:
        if line[-2:] == b"}\n" and line[0] == _OPENING:  # as nearly every line is, which spares it the checks below
            try:
                value = load_strict_json(line)
            except ValueError:
                pass
            else:
                return self._convert_record(line[:-1], Record(value, number, str(number)))
        found, damage = read_line(line, self.is_record)
        events: list[Event] = [Problem(damage, number)] if damage else []
        for index, (raw, value) in enumerate(found):
            events += self._convert_record(raw, Record(value, number, f"{number}.{index}" if index else str(number)))
        return events

    def _convert_record(self, raw: bytes, record: Record) -> list[Event]:
        try:
            events = list(self.convert(record))
        except Exception as error:
            problem = Problem(f"record kept as a system message ({type(error).__name__}: {error})", record.line)
            events = [problem, *self.keep(attrs.evolve(record, value=_as_record(load_json(raw))))]
        for event in events:
            if type(event) is Message and event.source_hash is None:
                event.source_hash = xxhash.xxh3_64_intdigest(raw)
        return events


def _long_line(start: bytes, stream: IO[bytes]) -> tuple[bytes, int, str | None]:
    """A line, its size, and why it is refused. Of one that is, only the line break is left."""
    pieces, size, last = [start], len(start), start
    while not last.endswith(b"\n") and (last := stream.readline(_LONG_LINE)):
        size += len(last)
        pieces.append(last)
        if size > MAX_JSON_BYTES:
            pieces.clear()
    line = b"".join(pieces)
    refusal = excess(line) if pieces else TOO_LONG
    return last[-1:] if refusal else line, size, refusal


def unknown_record(session_id: str, record: Record) -> Message:
    """The system message that keeps a record for which the model has no better place."""
    return Message(
        id=f"{session_id}:{record.position}", session_id=session_id, role="system", options=source_options(record.value)
    )


def json_lines(records: Iterable[Json]) -> bytes:
    return b"".join(dump_json(record) + b"\n" for record in records)


def record_bytes(line: bytes) -> bytes:
    """What of a line is hashed for `source_hash`."""
    return line.strip(_PADDING).removeprefix(_BOM)


def records_in(line: bytes) -> list[bytes]:
    """The bytes of each whole record in a line, which may be damaged."""
    return [raw for raw, _ in read_line(line + b"\n", lambda value: "type" in value)[0]]


def _as_record(value: Json) -> JsonObject:
    return value if type(value) is dict else {"value": value}


def read_line(line: bytes, is_record: Callable[[JsonObject], bool]) -> tuple[list[tuple[bytes, JsonObject]], str]:
    """The records in a line, each with its bytes, and what is wrong with the line."""
    raw = record_bytes(line)
    terminated, damage = line.endswith(b"\n"), "NUL bytes" if b"\x00" in line else ""
    if not raw:
        return [], damage
    try:
        value = load_strict_json(raw)
    except ValueError:
        pass
    else:
        if type(value) is dict:
            return [(raw, value)], damage
        return [(raw, _as_record(value))] if terminated else [], "the line is not a JSON object"
    if (value := _load_object(raw)) is not None:
        return [(raw, value)], damage or _oddity(raw)
    found = [record for piece in raw.split(b"\x00") if piece for record in _salvage(piece, terminated, is_record)]
    cause = damage or ("invalid JSON" if terminated else "the last line is incomplete")
    return found, f"{cause}; {len(found)} whole record(s) recovered" if found else cause


def _oddity(raw: bytes) -> str:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return "invalid UTF-8, read as U+FFFD"
    return "not strict JSON (a lone surrogate, a control character, an odd number or very deep nesting); read leniently"


def _load_object(raw: bytes) -> JsonObject | None:
    try:
        value = load_json(raw)
    except ValueError:
        return None
    return value if type(value) is dict else None


def _salvage(piece: bytes, closed: bool, is_record: Callable[[JsonObject], bool]) -> Iterator[tuple[bytes, JsonObject]]:
    """Whole records at the start of a damaged run of bytes, then one at its end.

    Unless the line is `closed`, what looks like a record at the end may be nested in one that is still being written.
    """
    at, allowed = 0, max(_SALVAGE_BYTES, 4 * len(piece))

    def end_of(start: int) -> int:
        nonlocal allowed
        end, reached = _first_object(piece, start) if allowed > 0 else (0, start)
        allowed -= reached - start
        return end

    while True:
        while (end := end_of(at)) and (value := _load_object(piece[at:end])) is not None:
            yield piece[at:end], value
            at = _past(_BETWEEN, piece, end)
        for start in islice(_starts(piece, at), _MAX_SALVAGE_TRIES) if closed and piece.endswith(b"}") else ():
            end = end_of(start)
            rest = piece[(after := _past(_SPACE, piece, end)) : after + 1] if end else b"-"
            if rest in (b"", b"{") and (value := _load_object(piece[start:end])) is not None and is_record(value):
                at = start
                break
        else:
            return


def _past(filler: re.Pattern[bytes], data: bytes, at: int) -> int:
    return found.end() if (found := filler.match(data, at)) else at


def _starts(piece: bytes, position: int) -> Iterator[int]:
    while (position := piece.find(b'{"', position + 1)) > 0:
        yield position


def _first_object(data: bytes, start: int) -> tuple[int, int]:
    """Where the brace at `start` closes, or 0, and how far it took to find that out."""
    if not data.startswith(b"{", start):
        return 0, start
    depth = 0
    for token in _STRING_OR_BRACE.finditer(data, start):
        if token.lastindex:  # which cannot follow a string in JSON
            return 0, token.end()
        depth += _DEPTH_CHANGE.get(data[token.start()], 0)
        if depth == 0:
            return token.end(), token.end()
    return 0, len(data)
