"""Search by substring over the whole text of parts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pond_common.marks import without_own_blocks
from pond_common.secrets import unmasked_pieces
from pond_core.context import Context
from pond_core.model.parts import JsonObject
from pond_core.operations.search import Within
from pond_core.reading.masked_columns import masked_part_texts
from pond_core.search.excerpts import literal_spans
from pond_core.search.findings import Findings, Marker, Passage, load_parts
from pond_core.search.leftovers import Matched, leftover_texts
from pond_core.search.population import Integers, Population, distinct, microseconds
from pond_core.search.unindexed import attached_texts, unindexed_texts
from pond_core.store import where
from pond_core.store.cache import remembered
from pond_core.store.schema import PARTS
from pond_core.store.substrings import parts_containing
from pond_core.store.table import Table

_SAID = "type IN ('text', 'file') AND provenance = 'conversational' AND role IN ('user', 'assistant')"
_TOOLS = "type IN ('tool_call', 'tool_result') AND NOT own"
_REASONING = "type = 'reasoning' AND provenance = 'conversational'"
_KINDS = {
    "conversation": _SAID,
    "tools": _TOOLS,
    "reasoning": _REASONING,
    "all": "NOT own",
}
_FOUND_COLUMNS = ("session_id", "message_id", "timestamp")
_SCORED = pa.schema([*map(PARTS.schema.field, _FOUND_COLUMNS), ("_rowid", pa.uint64()), ("score", pa.float64())])
_OTHER = 2**63  # row ids from here on stand for the passages that are not parts
_KEPT = 2000
_ROOM, _OVERHEAD = 4 * 2**20, 2**13  # bytes of remembered matches: in all, and at least for one search


def find_exact(context: Context, texts: Population, within: Within, needle: str) -> Findings:
    parts = context.store.table(PARTS)
    condition, matched = where.all_of(texts.condition, _KINDS[within]), Matched(needle)

    def scored() -> list[pa.RecordBatch]:
        columns, found = (*_FOUND_COLUMNS, "data") if context.masked else _FOUND_COLUMNS, []
        for hits in (_counted(context, batch, needle) for batch in parts_containing(parts, needle, columns, condition)):
            for row in hits.select(("session_id", "message_id", "text")).to_pylist() if within == "all" else ():
                matched.add(row["session_id"], row["message_id"], row["text"])
            found.append(hits.select(_SCORED.names))
        return found

    if within == "all":  # which needs the texts each time
        counted = scored()
    else:  # a caller who wants more hits asks again
        key = (needle, condition, context.masked)
        counted = [*remembered(parts, find_exact, [key], lambda _: [scored()], _ROOM, _bytes)[0]]
    others: list[tuple[JsonObject, Passage]] = []
    if within == "conversation":
        others += _passages(context, attached_texts(context, texts, needle, _SAID), needle)
    elif within == "all":
        rest = unindexed_texts(context, texts, needle)
        new = (row for row in rest if not (row.pop("repeats", False) and row["session_id"] in matched.sessions))
        others += _passages(context, new, needle)
        for row, passage in others:
            matched.add(row["session_id"], row["message_id"], passage.text)
        others += _passages(context, leftover_texts(context, texts, needle, matched), needle)
    if others:
        rows = [row | {"_rowid": _OTHER + place} for place, (row, _) in enumerate(others)]
        counted.append(pa.RecordBatch.from_pylist(rows, _SCORED))
    mark = partial(literal_spans, needle=needle)
    return findings_in_parts(context, parts, texts, counted, mark, [passage for _, passage in others])


def _bytes(batches: Sequence[pa.RecordBatch]) -> int:
    return _OVERHEAD + sum(int(batch.nbytes) for batch in batches)


def _passages(context: Context, rows: Iterable[JsonObject], needle: str) -> Iterator[tuple[JsonObject, Passage]]:
    """Each with its row. Only the stretch around the first match is kept, as a side file may be huge."""
    for row in rows:
        text = without_own_blocks(context.mask(row.pop("text")))
        if count := _count(context, text, needle):
            session, at = row.pop("session_id"), text.find(needle)
            passage = Passage(text=text[max(at - _KEPT, 0) : at + len(needle) + _KEPT], **row)
            holder = f"/{passage.tool_name}" if passage.kind == "side_file" else passage.message_id
            score = _share(count, len(text))
            yield {"session_id": session, "message_id": holder, "timestamp": row["timestamp"], "score": score}, passage


def findings_in_parts(
    context: Context,
    parts: Table,
    texts: Population,
    scored: Sequence[pa.RecordBatch],
    mark: Marker,
    others: Sequence[Passage] = (),
) -> Findings:
    """From rows with the columns of `_SCORED`. A `score` is at most 1."""

    def load(chosen: Integers) -> list[Passage]:
        row_ids = rows["_rowid"].take(chosen).to_pylist()
        stored = iter(load_parts(context, parts, [row_id for row_id in row_ids if row_id < _OTHER]))
        return [next(stored) if row_id < _OTHER else others[row_id - _OTHER] for row_id in row_ids]

    rows = pa.Table.from_batches([batch.select(_SCORED.names).cast(_SCORED) for batch in scored], _SCORED)
    rows = rows.append_column("session", pc.index_in(rows["session_id"], texts.sessions["session_id"]))
    rows = rows.filter(pc.is_valid(rows["session"])).sort_by("_rowid")
    session, score = rows["session"].to_numpy().astype(np.int64), rows["score"].to_numpy()
    message = session << 32 | rows["message_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    best = np.zeros(len(texts.sessions))
    np.maximum.at(best, session, score)
    holders = np.bincount(distinct(message) >> 32, minlength=len(best))
    return Findings(
        session=session,
        message=message,
        time=microseconds(rows["timestamp"]),
        score=score,
        evidence={"best_passage": 0.5 * best, "whole_session": 0.5 * holders / (holders + 2)},
        load=load,
        mark=mark,
    )


def _counted(context: Context, batch: pa.RecordBatch, needle: str) -> pa.RecordBatch:
    """A text scores by how much of it the needle is. A mark matches nothing, as the candidates were chosen unmasked."""
    seen = masked_part_texts(batch["text"], batch["data"]) if context.masked else batch["text"]
    # Python finds a substring several times faster than Arrow does.
    found = (_count(context, without_own_blocks(text), needle) if needle in text else 0 for text in seen.to_pylist())
    counts = np.fromiter(found, np.int64)
    score = _share(counts, pc.binary_length(seen).to_numpy())
    return batch.append_column("score", pa.array(score)).filter(pa.array(counts > 0))


def _count(context: Context, text: str, needle: str) -> int:
    return sum(piece.count(needle) for piece in unmasked_pieces(text)) if context.masked else text.count(needle)


def _share(counts: Any, sizes: Any) -> Any:
    return counts / (counts + 0.1 + sizes / 2000)
