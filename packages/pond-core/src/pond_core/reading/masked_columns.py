"""Stored columns with credentials masked, for whatever filters, counts or computes on a masked caller's behalf.

A column is first searched as a whole for hints of a credential, and only the few rows with one are looked at.
"""

from collections.abc import Callable
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from pond_common.credential_rules import HINT
from pond_common.secrets import mask_json, mask_secrets
from pond_core.model.json import dump_json, load_json
from pond_core.model.text import plain_text

Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)

_FEW = 64  # texts, which are looked at in less time than the search for hints takes to set up
_LABEL_BYTES = 100


def masked_texts(texts: pa.Array, mask: Callable[[str], str | None] = mask_secrets) -> pa.Array:
    if texts.nbytes < _LABEL_BYTES * len(texts) and len(labels := texts.unique()) <= _FEW < len(texts):
        return masked_texts(labels, mask).take(pc.index_in(texts, labels))
    suspect = _suspect(texts)
    return _replaced(texts, suspect, list(map(mask, texts.filter(suspect).to_pylist())))


def masked_documents(documents: pa.Array) -> pa.Array:
    """Of JSON texts, which stay valid."""
    return masked_texts(documents, _masked_document)


def masked_part_texts(texts: pa.Array, data: pa.Array) -> pa.Array:
    """The `text` of parts. A credential may be known only by its key, which is in `data` alone."""
    suspect = pc.or_(_suspect(texts), _suspect(data))
    rows = zip(texts.filter(suspect).to_pylist(), data.filter(suspect).to_pylist(), strict=True)
    return _replaced(texts, suspect, [_masked_part_text(*row) for row in rows])


def masked_parts(rows: Rows) -> Rows:
    """Rows of parts that have `text` and `data`, with these masked, and `tool_name` and `project` if they are there."""
    columns = {name: _whole(rows[name]) for name in rows.column_names}
    columns["text"] = masked_part_texts(columns["text"], columns["data"])
    columns["data"] = masked_documents(columns["data"])
    labels = {name: masked_texts(columns[name]) for name in ("tool_name", "project") if name in columns}
    return type(rows).from_pydict(columns | labels)


def _masked_part_text(text: str | None, data: str | None) -> str | None:
    stored = load_json(data) if data else {}
    value = stored.get("params", stored.get("result"))
    if value is not None and (masked := mask_json(value)) != value:
        text = plain_text(masked)
    return text and mask_secrets(text)


def _masked_document(document: str) -> str:
    value = load_json(document)
    masked = mask_json(value)
    return document if masked == value else dump_json(masked).decode()


def _suspect(texts: pa.Array) -> pa.Array:
    if len(texts) - texts.null_count <= _FEW:
        return texts.is_valid()
    return pc.match_substring_regex(texts.view(pa.binary()), HINT).fill_null(False)


def _replaced(texts: pa.Array, chosen: pa.Array, values: list[str | None]) -> pa.Array:
    return pc.replace_with_mask(texts, chosen, pa.array(values, texts.type)) if values else texts


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
