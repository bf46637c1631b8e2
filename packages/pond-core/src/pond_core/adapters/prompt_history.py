"""A client's history of prompts: one file for all sessions, which outlives their transcripts.

Each session's lines become a source of their own, so that an erase or an exclusion reaches them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import xxhash
from attrs import evolve, frozen

from pond_core.adapters.fields import as_label, as_str, as_time, epoch_ms, source_options, take_time
from pond_core.adapters.files import file_fingerprint
from pond_core.adapters.json_text import json_hash, load_object
from pond_core.adapters.jsonl import read_line, record_bytes
from pond_core.adapters.marks import mark_stand_ins, notice
from pond_core.adapters.protocol import Original, Skipped, Source
from pond_core.adapters.side_files import bounded_lines
from pond_core.model.events import Event, Problem, SessionUpdate, Unread
from pond_core.model.json import dump_json
from pond_core.model.notices import ASIDE, PROMPT_LOGS, UNNAMED, is_prompt_log
from pond_core.model.parts import Json, JsonObject, Part, Text
from pond_core.model.records import Message, Session
from pond_core.model.text import BARE_COMMAND

_ID = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_ASIDES = "+asides"
_LATEST: dict[tuple[str, Path], tuple[str, list[Source | Skipped]]] = {}
"""What each file held when it last changed. A running job asks in every sync."""


@frozen(kw_only=True)
class PromptHistory:
    """The keys of a record in the file where a client keeps what was typed, for the arrow keys to bring back.

    `controls` are the slash commands that only work the client. After one of the `switches`, the client goes on in
    another session but logs under the same id. `asides` ask a side question, which no transcript records.
    """

    agent: str
    text: str
    time: str
    session: str
    project: str = ""
    controls: frozenset[str] = frozenset()
    switches: frozenset[str] = frozenset()
    asides: frozenset[str] = frozenset()

    def discover(
        self, path: Path, transcribed: Container[str], records: Callable[[Path], Iterable[Json]] | None = None
    ) -> Iterator[Source | Skipped | Problem]:
        """A source for each session in a file of JSON lines, or among the `records` of another kind of file.

        It is a sidecar. Unless the session is among those whose transcript the client still has, Pond parses it where
        the archive lacks its prompts. A `project` in its context counts if the records name none, and so
        does a `project_sha256` of a folder that Pond knows.
        """
        import sqlite3

        if not path.exists():
            return
        key, mark = (self.agent, path), file_fingerprint(path)
        if _LATEST.get(key, ("",))[0] != mark:
            try:
                lines = self._lines(path) if records is None else ((dump_json(r) + b"\n", r) for r in records(path))
                _LATEST[key] = mark, list(self._split(path, lines))
            except (OSError, ValueError, sqlite3.Error) as error:
                yield Problem(f"cannot read the history of prompts: {error}", path=str(path))
                return
        is_idle = False
        for found in _LATEST[key][1]:
            if isinstance(found, Skipped) or found.name.endswith(f"{_ASIDES}.jsonl"):
                yield found
            elif found.sidecar_of in transcribed:
                yield evolve(found, orphaned=False)
            elif isinstance(found.read, PromptLog) and found.read.says_anything:
                yield found
            else:
                is_idle = True
        if is_idle:
            yield Skipped(str(path), "commands such as /exit, from sessions in which nothing else was typed")

    def holds(self, original: Original) -> bool:
        """Whether it is one of these sources."""
        return is_prompt_log(original.name)

    def parse(
        self, original: Original, parts: Callable[[str, JsonObject], Sequence[Part]] | None = None
    ) -> Iterator[Event]:
        """The session as far as its prompts tell. `parts` makes those of a prompt from its text and its record."""
        name, only_asides, _ = original.name.removeprefix(PROMPT_LOGS).removesuffix(".jsonl").partition(_ASIDES)
        seen = Counter[str]()
        session = Session(id=name, source_agent=self.agent, project=as_label(original.context.get("project")))
        mark_stand_ins(session, prefix := f"{name}:typed:")
        yield session
        for line in map(record_bytes, original.stream):
            if not line:  # erased
                continue
            if (record := load_object(line)) is None:
                yield Problem("a damaged line of the history of prompts, which is archived as it is")
                record = {self.text: "", "damaged": line.decode(errors="replace")}
            if project := as_label(record.get(self.project)):
                yield SessionUpdate(session_id=name, project=project)
            time, text = take_time(record, self.time), as_label(record.get(self.text))
            if not (seen or only_asides):
                told = notice("unanswered", "Only the client's history of prompts is left of this session.")
                yield Message(id=f"{prefix}0", session_id=name, role="system", timestamp=time, content=told)
            seen[key := f"{prefix}{time and epoch_ms(time)}{ASIDE * self.is_aside(text)}"] += 1
            message = Message(id=f"{key}.{seen[key]}", session_id=name, role="system", timestamp=time)
            if text:
                del record[self.text]
                message.role, message.parts = "user", list(parts(text, record) if parts else [Text(text=text)])
                for part in message.parts if _command(text) in self.controls else ():
                    part.provenance = "injected"
            elif type(record.get(self.text)) is not str:
                yield Unread("prompt-history/no-content")
            message.options, message.source_hash = source_options(record), xxhash.xxh3_64_intdigest(line)
            yield message

    def _lines(self, path: Path) -> Iterator[tuple[bytes, Json]]:
        with path.open("rb") as file:
            for line in bounded_lines(file):
                if line.endswith(b"\n") and line.startswith(b"{") and (record := load_object(line)):
                    yield line, record
                    continue
                found, _ = read_line(line, lambda value: self.text in value)
                yield from ((raw + b"\n", record) for raw, record in found)
                for raw, _ in found:
                    line = line.replace(raw, b"", 1)
                if rest := record_bytes(line).replace(b"\0", b""):  # whose it is, nothing says
                    yield rest + b"\n", {} if line.endswith(b"\n") else None

    def _split(self, path: Path, lines: Iterable[tuple[bytes, Json]]) -> Iterator[Source | Skipped]:
        logs, unnamed, switched = defaultdict[str, list[bytes]](list), set(), dict[str | None, str]()
        asides, said, is_known, is_damaged = defaultdict[str, list[bytes]](list), set(), False, False
        for line, record in lines:
            if type(record) is not dict:
                is_damaged = True
                continue
            logged, text = as_str(record.get(self.session)), as_str(record.get(self.text))
            if logged and _ID.fullmatch(logged) and logged not in switched:
                name = logged
                if self.is_aside(text):
                    asides[name].append(line)
            else:
                day = (time := as_time(record.get(self.time))) and time.date().isoformat()
                alike = [self.agent, logged, switched.get(logged) or day, record.get(self.project)]
                unnamed.add(name := f"{UNNAMED}{json_hash(alike):016x}")
            logs[name].append(line)
            is_known |= self.text in record or self.session in record
            if name not in said and (self.text not in record or self.is_said(text)):
                said.add(name)
            if self.switches and _command(text or "") in self.switches:
                switched[logged] = str(record.get(self.time))
        if logs and not is_known:
            raise ValueError(f"it has no record in UTF-8 with the key {self.text!r}")
        if is_damaged:
            yield Skipped(str(path), f"a half-written entry of {self.agent}'s {path.name}")
        for name, own in logs.items():
            yield _source(path, name, PromptLog(self, b"".join(own), name not in unnamed, name in said))
        for name, own in asides.items():
            yield _source(path, name, PromptLog(self, b"".join(own), True, True, only_asides=True))

    def is_aside(self, text: str | None) -> bool:
        """Whether a prompt is a side question."""
        return bool(text and _command(text) in self.asides and self.is_said(text))

    def is_said(self, text: str | None) -> bool:
        """Whether a prompt says more than a command's name, or a setting."""
        text = (text or "").strip()
        return bool(text) and not (BARE_COMMAND.fullmatch(text) or _command(text) in self.controls)


class Logged(NamedTuple):
    line: bytes
    time: datetime | None
    text: str | None


@frozen
class PromptLog:
    """The `read` of one session's lines. Unless `is_named`, they may be any session's, and the id is Pond's own."""

    history: PromptHistory
    data: bytes
    is_named: bool
    says_anything: bool
    only_asides: bool = False

    def __call__(self) -> bytes:
        return self.data

    def entries(self) -> Iterator[Logged]:
        for line in self.data.split(b"\n")[:-1]:
            record = load_object(line) or {}
            yield Logged(line + b"\n", as_time(record.get(self.history.time)), as_str(record.get(self.history.text)))


def _source(path: Path, session: str, log: PromptLog) -> Source:
    key, mark = f"{PROMPT_LOGS}{session}{_ASIDES * log.only_asides}.jsonl", xxhash.xxh3_128_hexdigest(log.data)
    return Source(
        key=key, name=key, path=path, fingerprint=mark, size=len(log.data), read=log, sidecar_of=session, orphaned=True
    )


def _command(text: str) -> str | None:
    return text.split(maxsplit=1)[0][1:] if text.startswith("/") else None
