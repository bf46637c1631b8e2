"""What a fuzzer calls: sync's own capture, parser, validator, encoder and writer, over tables kept in memory."""

import re
from contextlib import nullcontext

import attrs
import pyarrow as pa

from pond_core.config import Config
from pond_core.context import Context
from pond_core.model.notices import UNNAMED
from pond_core.parsing.convert import convert
from pond_core.parsing.jobs import ClientBytes, Job
from pond_core.store.originals import chain, load_blocks, read_bytes
from pond_core.store.schema import MESSAGES, PARTS, SESSIONS
from pond_core.store.tombstones import Tombstones
from pond_core.writing.gate import Gate
from pond_core.writing.ingest import _batches, archive_lines
from pond_core.writing.ingest_batch import IngestBatch as Admission
from pond_core.writing.writer import Tally, Writer, new_head
from support.sessions import events, lines

# What sync reports when it has caught an adapter's mistake, which costs a record or the rest of the source.
_MISTAKE = re.compile("archived, but not read to its end|the adapter made an invalid")
_GATE = Gate(Tombstones.of(()), None)
_CONFIG = Config()


class Loss(Exception):
    pass


class MemoryTable:
    """Refuses what Lance would: rows that do not fit the schema, and a key that is null or given twice."""

    version = 0
    reading = require_intact = nullcontext

    def __init__(self, spec):
        self.spec, self.rows, self.memo = spec, {}, {}

    def scan(self, columns=None, where=None):
        schema = columns and pa.schema([self.spec.schema.field(name) for name in columns])
        prefix = UNNAMED if where and UNNAMED in where else ""  # the one filter whose absence changes the outcome
        return pa.Table.from_pylist(
            [r for r in self.rows.values() if r.get("session_id", "").startswith(prefix)], schema
        )

    def select(self, column, values, columns, where=None):
        values = set(values)
        rows = [row for row in self.rows.values() if row[column] in values]
        return pa.Table.from_pylist(rows, pa.schema([self.spec.schema.field(name) for name in columns]))

    sift = select

    def salvaging_select(self, *arguments):
        return self.select(*arguments).to_pylist()

    def upsert(self, rows, condition=None):
        schema = pa.schema([field for field in self.spec.schema if field.name in rows.column_names])
        given = pa.table([rows[name] for name in schema.names], schema=schema).to_pylist()
        names = self.spec.key
        keys = [tuple(row[name] for name in names) for row in given]
        if len(set(keys)) < len(keys) or any(None in key for key in keys):
            raise Loss(f"a key of {self.spec.name} is null or doubled")
        for key, row in zip(keys, given, strict=True):
            self.rows.setdefault(key, {}).update(row)
        return len(keys)

    def replace(self, rows):
        before = len(self.rows)
        return self.upsert(rows) - (len(self.rows) - before)

    insert = patch = upsert


class MemoryStore:
    lease = nullcontext

    def __init__(self):
        self._tables = {}

    def table(self, spec):
        return self._tables.get(spec) or self._tables.setdefault(spec, MemoryTable(spec))

    def read_json(self, name):
        return None


def memory_context():
    return Context(store=MemoryStore(), config=_CONFIG, env={}, registry=None)


def sync(sample, data):
    """Archive the data as the sample's source, and return the text of the parts and that of all rows."""
    context, tally, adapter = memory_context(), Tally(), sample.adapter
    source = attrs.evolve(sample.source, read=lambda: data)
    head = attrs.evolve(new_head(context, adapter.name, adapter.version, source.key, "source"), name=source.name)
    writer = Writer(context, _GATE, tally)
    given = ClientBytes(source, None, (), False)
    job = Job(number=0, adapter=adapter, head=head, context=source.context, input=given, size=len(data))
    for chunk in convert([writer.expect(job)]):
        writer.add(chunk)
    writer.flush()
    for problem in (*tally.failures, *(problem for problem in tally.problems if _MISTAKE.match(problem.reason))):
        raise Loss(problem.reason)
    blocks = chain(load_blocks(context.store, [head.source]), tally.heads[0].revisions[-1])
    if b"".join(read_bytes(context.store, blocks)) != data:
        raise Loss("the archived bytes differ")
    said = str([row["text"] for row in context.store.table(PARTS).rows.values()])
    return said, "".join(str(context.store.table(spec).rows) for spec in (SESSIONS, MESSAGES, PARTS))


class AdapterTarget:
    """A record that is as it was in the seed must leave its mark in the rows, whatever became of those around it."""

    def __init__(self, samples):
        self._samples = samples
        self._marks = {}
        self.seeds = [bytes([number]) + sample.data for number, sample in enumerate(samples)]

    def __call__(self, data):
        number = data[0] % len(self._samples) if data else 0
        sample, given = self._samples[number], data[1:].split(b"\n")
        _, stored = sync(sample, data[1:])
        if number not in self._marks:
            self._marks[number] = _marks(sample)
        first, _, rest = sample.data.partition(b"\n")
        if rest and given[0] == first:  # the first line may be all that names the session, or a whole document
            for line in given[:-1]:
                if (mark := self._marks[number].get(line, "")) not in stored:
                    raise Loss(f"a sound record left no row with {mark!r}")


def _marks(sample):
    """For each line, a word that a part holds and that no other line does."""
    said, marks = sync(sample, sample.data)[0], {}
    for line in sample.data.splitlines():
        words = (word for word in re.findall(rb"(?<= )[A-Za-z]{6,}(?= )", line) if sample.data.count(word) == 1)
        marks[line] = next((word.decode() for word in words if word.decode() in said), "")
    return marks


class IngestTarget:
    """Every event gets a verdict, and every accepted one a row."""

    def __init__(self):
        call = {"call_id": "c1", "name": "Bash"}
        file = {"media_type": "image/png", "file_name": "a.png", "data": {"kind": "string", "value": "AAAA"}}
        parts = [
            {"type": "tool_call", "params": {"command": "ls", "file_path": "a"}, "provider_executed": False} | call,
            {"type": "tool_result", "result": {"out": "a"}, "is_failure": False, "id": "p", "ordinal": 7} | call,
            {"type": "file", "options": {"source": {"a": 1}}} | file,
            {"type": "reasoning", "text": "hm"},
            {"type": "tool_approval_request", "approval_id": "a1", "tool_call_id": "c1"},
            {"type": "tool_approval_response", "approval_id": "a1", "approved": True, "reason": "fine"},
        ]
        plain = events("s1", "question", "answer")
        placed = {"session_id": "s1", "message_id": "m1", "provenance": "conversational"}
        full = events("s2", "again")
        full[0]["data"] |= {"created_at": "2026-01-01T00:00:00Z", "parent_session_id": "s1", "relation": "fork"}
        full[0]["data"] |= {"title": "t", "parent_message_id": "m0", "requires": ["s1"], "options": {"a": 1}}
        full[1]["data"] |= {"timestamp": "2026-01-01T00:00:00Z", "model": "m", "input_tokens": 3, "parent_id": "m"}
        full[1]["data"] |= {"superseded": True, "copied_from": "s1", "identity": "i", "compaction": False}
        batches = [plain, plain + full, *([*plain, {"kind": "part", "data": placed | part}] for part in parts)]
        self.seeds = [b"\0" + lines(*batch) for batch in batches]

    def __call__(self, data):
        context, given = memory_context(), data[1:].splitlines()
        for batch in _batches(given, []):
            admission = Admission(context, _GATE, batch, first_index=0, ids={})
            archive_lines(context, _GATE, admission.lines)
            for result in admission.results:
                spec = {"session": SESSIONS, "message": MESSAGES, "part": PARTS}.get(result.kind)
                key = (result.pk,) if spec is SESSIONS else tuple(result.pk or ())
                if result.status != "error" and key not in context.store.table(spec).rows:
                    raise Loss(f"an accepted {result.kind} has no row")
