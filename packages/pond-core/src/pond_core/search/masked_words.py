"""Keeping a masked caller's words from matching inside credentials, which the word index holds like any other text."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import Factory, define

from pond_common.marks import without_own_blocks
from pond_common.secrets import unmasked_pieces
from pond_core.context import Context
from pond_core.reading.masked_columns import masked_part_texts, masked_texts
from pond_core.search.population import Integers, Mask, Population, distinct
from pond_core.store import where
from pond_core.store.cache import cached
from pond_core.store.derived.humps import with_humps
from pond_core.store.fulltext import spaced_stems
from pond_core.store.schema import CONVERSATION, PART_KEY, PARTS
from pond_core.store.table import Table

_ROWS_A_READ = 4096
_reading = threading.Lock()


@define
class _Fragment:
    """Which rows of a table's file have been looked at, and the words left in those that hold a credential."""

    seen: Mask
    stems: dict[int, str] = Factory(dict)


def hides_words(context: Context) -> bool:
    """The operator's recall is masked too. It can guess nothing that the operator cannot read, and must be quick."""
    return context.masked and bool(context.scopes)


def stems_left(context: Context, texts: Population, places: Integers) -> dict[int, str]:
    """By place, for those of these texts that hold a credential: `spaced_stems` of the rest of each.

    A row is read when it is first asked about, and what was learned lasts as long as its file.
    """
    left: dict[int, str] = {}
    for source, table in enumerate(texts.tables):
        chosen = places[texts.source[places] == source]
        with _reading:
            found = _stems_by_row(context, table, texts.row_id[chosen])
        holding = chosen[np.isin(texts.row_id[chosen], list(found))]
        left |= {place: found[int(texts.row_id[place])] for place in holding.tolist()}
    return left


def _stems_by_row(context: Context, table: Table, row_ids: Integers) -> dict[int, str]:
    fragments = _fragments(table)
    numbers, offsets = row_ids >> 32, row_ids & 0xFFFFFFFF
    asked = {number: numbers == number for number in distinct(numbers).tolist()}
    unseen = np.zeros(len(row_ids), bool)
    for number, rows in asked.items():
        unseen[rows] = ~fragments[number].seen[offsets[rows]]
    if unseen.any():
        wanted = distinct(row_ids[unseen]).tolist()
        for row_id, text in _said(table, wanted) if table.spec is CONVERSATION else _done(context, table, wanted):
            pieces = with_humps(pa.array(unmasked_pieces(without_own_blocks(text)), pa.string())).to_pylist()
            fragments[row_id >> 32].stems[row_id] = "|".join(map(spaced_stems, pieces))
        for number, rows in asked.items():
            fragments[number].seen[offsets[rows]] = True
    return {row_id: stems for number in asked for row_id, stems in fragments[number].stems.items()}


@cached()
def _fragments(table: Table) -> dict[int, _Fragment]:
    return dict(table.by_fragment(_unseen))


def _unseen(fragment: Any) -> _Fragment:
    return _Fragment(np.zeros(fragment.physical_rows, bool))


def _said(table: Table, row_ids: list[int]) -> Iterator[tuple[int, str]]:
    """The id and the masked text of each row that masking changes."""
    for start in range(0, len(row_ids), _ROWS_A_READ):
        chosen = row_ids[start : start + _ROWS_A_READ]
        rows = table.take(chosen, ("terms", "size")).to_pydict()
        texts = pa.array([terms[:size] for terms, size in zip(rows["terms"], rows["size"], strict=True)], pa.string())
        yield from _changed(chosen, texts, masked_texts(texts))


def _done(context: Context, table: Table, row_ids: list[int]) -> Iterator[tuple[int, str]]:
    """Likewise, but read from the parts, as the index holds only an abridgement."""
    parts = context.store.table(PARTS)
    wanted = table.take(row_ids, PART_KEY).append_column("row", pa.array(row_ids, pa.int64()))
    keys = parts.scan(PART_KEY, where.is_in("session_id", wanted["session_id"].unique().to_pylist()), with_row_id=True)
    pairs = wanted.join(keys, PART_KEY, join_type="left outer").sort_by("_rowid")
    yield from ((row_id, "") for row_id in pairs["row"].filter(pc.is_null(pairs["_rowid"])).to_pylist())
    for batch in pairs.drop_null().to_batches(_ROWS_A_READ):
        rows = parts.take(batch["_rowid"].to_pylist(), ("type", "tool_name", "text", "data"))
        kind, name, text, data = (column.combine_chunks() for column in rows.columns)
        name = pc.if_else(pc.equal(kind, "tool_call"), name, None)
        stored, masked = (
            pc.binary_join_element_wise(*columns, "\n", null_handling="replace")
            for columns in ((text, name), (masked_part_texts(text, data), masked_texts(name)))
        )
        yield from _changed(batch["row"].to_pylist(), stored, masked)


def _changed(row_ids: list[int], stored: pa.Array, masked: pa.Array) -> Iterator[tuple[int, str]]:
    return ((row_ids[at], masked[at].as_py()) for at in pc.indices_nonzero(pc.not_equal(stored, masked)).to_pylist())
