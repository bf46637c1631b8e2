"""Messages as Arrow rows. This runs for every record, so it builds tuples and leaves the rest to Arrow."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import xxhash

from pond_core.model.json import dump_json, valid_text
from pond_core.model.parts import JsonObject, ToolCall, ToolResult
from pond_core.model.records import TOKEN_FIELDS, Message
from pond_core.model.text import part_text, search_text
from pond_core.search.documents import documents, is_own_call
from pond_core.store.rows import part_storage
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.spec import TableSpec

_MESSAGE_COLUMNS = (
    *("session_id", "message_id", "timestamp", "role", "parent_id", "content", "search_text", "model", "response_id"),
    *(*TOKEN_FIELDS, "compaction", "part_count", "options", "identity", "copied_from", "digest", "gist"),
)
_PART_COLUMNS = (
    *("row", "id", "ordinal", "type", "provenance", "tool_name", "call_id", "is_failure", "own"),
    *("text", "data", "payload", "options"),
)
_MAX_OPEN_CALLS = 200
_SIGN = 2**63


class Encoder:
    """Collects the rows of one chunk."""

    def __init__(self) -> None:
        self.rows = 0
        self.bytes = 0
        self._messages: list[tuple[Any, ...]] = []
        self._parts: list[tuple[Any, ...]] = []
        self._documents: dict[TableSpec, list[dict[str, object]]] = defaultdict(list)

    def add(self, message: Message, stamp: JsonObject, open_calls: dict[str, list[Any]]) -> str | None:
        """Add a message's rows, and return what was said in it.

        `open_calls` remembers each unanswered call's name, and whether it went to Pond, for its result.
        """
        row = self.rows
        texts, owns, parts, substance = [], [], [], [message.role, str(message.timestamp), message.content or ""]
        for ordinal, part in enumerate(message.parts):
            text, own, name, call_id, failed = part_text(part), False, None, None, None
            if type(part) is ToolCall:
                name, call_id, own = part.name, part.call_id, is_own_call(part, text)
                if call_id:
                    open_calls[call_id] = [name, own]
                    if len(open_calls) > _MAX_OPEN_CALLS:
                        del open_calls[next(iter(open_calls))]
            elif type(part) is ToolResult:
                call_id, failed = part.call_id, bool(part.is_failure)
                called, own = open_calls.pop(call_id or "", None) or (None, is_own_call(ToolCall(name=part.name), None))
                name = part.name or called
            data, payload = part_storage(part)
            place = ordinal if part.ordinal is None else part.ordinal
            options = dump_json(part.options) if part.options else None
            parts.append(
                (
                    row,
                    part.id,
                    place,
                    part.type,
                    part.provenance,
                    name,
                    call_id,
                    failed,
                    own,
                    text,
                    data,
                    payload,
                    options,
                )
            )
            texts.append(text)
            owns.append(own)
            substance.append(text or payload or "")
        said = search_text(message) if parts else None
        found = list(documents(message, said, texts, owns)) if parts else ()

        joined = "\0".join(substance).encode(errors="replace")
        bare = message.timestamp is None and not parts
        gist = xxhash.xxh3_64_intdigest(joined + dump_json(message.options) if bare else joined)
        digest = message.source_hash if message.source_hash is not None else _whole_hash(message, parts, gist)
        identity = None if message.identity is None else _signed(xxhash.xxh3_64_intdigest(dump_json(message.identity)))
        options = dump_json({**message.options, "pond": stamp})
        self._messages.append(
            (
                *(message.session_id, message.id, message.timestamp, message.role, message.parent_id, message.content),
                *(said, message.model, message.response_id, message.input_tokens, message.output_tokens),
                *(message.cache_read_tokens, message.cache_write_tokens, bool(message.compaction), len(parts), options),
                *(identity, message.copied_from, _signed(digest), _signed(gist)),
            )
        )
        self._parts += parts
        for spec, document in found:
            document["row"] = row
            self._documents[spec].append(document)
        self.rows += 1
        self.bytes += len(joined) + len(options) + 200
        return said

    def tables(self) -> dict[str, pa.Table]:
        tables = {
            MESSAGES.name: _table(MESSAGES, _MESSAGE_COLUMNS, self._messages),
            PARTS.name: _table(PARTS, _PART_COLUMNS, self._parts),
        }
        for spec, rows in self._documents.items():
            names = list(rows[0])
            tables[spec.name] = _table(spec, names, [[row[name] for name in names] for row in rows])
        return tables


def _signed(number: int) -> int:
    return (number + _SIGN) % (2 * _SIGN) - _SIGN


def _whole_hash(message: Message, parts: list[tuple[Any, ...]], gist: int) -> int:
    tokens = [getattr(message, name) for name in TOKEN_FIELDS]
    fields = [message.parent_id, message.model, message.response_id, tokens, message.options]
    # A result's name may come from a call that this parse has not seen, so it is no part of the record.
    described = [(part[3:5], part[6:8], part[10], part[12]) for part in parts]
    return xxhash.xxh3_64_intdigest(dump_json(fields) + repr(described).encode(errors="replace"), seed=gist)


def _table(spec: TableSpec, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    kinds = [pa.int64() if name == "row" else spec.schema.field(name).type for name in names]
    return pa.table([_array(column, kind) for column, kind in zip(columns, kinds, strict=True)], names=list(names))


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError:
        return pa.array([valid_text(value) if isinstance(value, str) else value for value in values], kind)
