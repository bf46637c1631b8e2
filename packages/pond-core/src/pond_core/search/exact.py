"""Substring search over the whole text of parts."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pond_common.marks import without_own_blocks
from pond_common.secrets import unmasked_pieces
from pond_core.context import Context
from pond_core.operations.search import Within
from pond_core.reading.masked_columns import masked_part_texts
from pond_core.search.excerpts import literal_spans
from pond_core.search.findings import Findings, Marker, load_parts
from pond_core.search.population import Population, distinct, microseconds
from pond_core.store import where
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
    "all": where.any_of(*(f"({kind})" for kind in (_SAID, _TOOLS, _REASONING))),
}
FOUND_COLUMNS = ("session_id", "message_id", "timestamp")


def find_exact(context: Context, texts: Population, within: Within, needle: str) -> Findings:
    parts = context.store.table(PARTS)
    columns = (*FOUND_COLUMNS, "data") if context.masked else FOUND_COLUMNS
    batches = parts_containing(parts, needle, columns, where.all_of(texts.condition, _KINDS[within]))
    counted = [_counted(context, batch, needle) for batch in batches]
    return findings_in_parts(context, parts, texts, counted, partial(literal_spans, needle=needle))


def findings_in_parts(
    context: Context, parts: Table, texts: Population, scored: Sequence[pa.RecordBatch], mark: Marker
) -> Findings:
    """From rows with `FOUND_COLUMNS`, `_rowid` and a `score` up to 1."""
    numbers = [("_rowid", pa.uint64()), ("score", pa.float64())]
    schema = pa.schema([*((name, PARTS.schema.field(name).type) for name in FOUND_COLUMNS), *numbers])
    rows = pa.Table.from_batches([batch.select(schema.names).cast(schema) for batch in scored], schema)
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
        load=lambda chosen: load_parts(context, parts, rows["_rowid"].take(chosen).to_pylist()),
        mark=mark,
    )


def _counted(context: Context, batch: pa.RecordBatch, needle: str) -> pa.RecordBatch:
    """A text scores by how much of it the needle is. A mark matches nothing, as the candidates were chosen unmasked."""
    seen = masked_part_texts(batch["text"], batch["data"]) if context.masked else batch["text"]

    def count(text: str) -> int:
        text = without_own_blocks(text)
        return sum(piece.count(needle) for piece in unmasked_pieces(text)) if context.masked else text.count(needle)

    # Python finds a substring several times faster than Arrow does.
    counts = np.array([count(text) if needle in text else 0 for text in seen.to_pylist()], np.int64)
    score = counts / (counts + 0.1 + pc.binary_length(seen).to_numpy() / 2000)
    return batch.drop_columns(["text"]).append_column("score", pa.array(score)).filter(pa.array(counts > 0))
