"""The archived texts that are no part's `text`: system text, the content of attachments, and side files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pond_core.context import Context
from pond_core.errors import StorageError
from pond_core.model.clients import client_of
from pond_core.model.json import load_json
from pond_core.model.notices import MAX_SPILLED_BYTES, PREVIEW, SIDE_FILE, is_prompt_log
from pond_core.model.parts import FileData
from pond_core.model.text import as_text, attached_text, plain_text
from pond_core.reading.masked_records import masked_value
from pond_core.search.population import Population
from pond_core.store import where
from pond_core.store.heads import select_heads
from pond_core.store.originals import chain, load_blocks, read_files
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.substrings import containing

Row = dict[str, Any]

_OF_THE_MESSAGE = ("session_id", "message_id", "role", "timestamp", "superseded")
_NO_MEDIA = " AND ".join(
    f"""NOT contains(data, '"media_type":"{kind}')"""
    for kind in ("image/png", "image/jpeg", "image/gif", "image/webp", "audio/", "video/")
)
_MEDIA_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|heic|wav|mp[34]|m4a|mov|webm|zip|gz|zst)\Z", re.IGNORECASE)
_FILLED = f"""type = 'tool_result' AND contains(options, '"{SIDE_FILE}"')"""
_SHOWN = f"""type IN ('tool_result', 'text', 'file') AND contains(options, '"{SIDE_FILE}"')"""


def unindexed_texts(context: Context, texts: Population, needle: str) -> Iterator[Row]:
    """The texts that hold the needle, not yet masked, each with its `kind` and what a match says of its message.

    One that mostly `repeats` its session says so.
    """
    found = (row for rows in (_system, attached_texts, _beside) for row in rows(context, texts, needle))
    return (row for row in found if row["text"] and needle in row["text"])


def _system(context: Context, texts: Population, needle: str) -> Iterator[Row]:
    condition = where.all_of(texts.condition, containing("content", needle))
    for batch in context.store.table(MESSAGES).batches((*_OF_THE_MESSAGE, "content"), condition):
        yield from ({"text": row.pop("content"), "kind": "text"} | row for row in batch.to_pylist())


def attached_texts(context: Context, texts: Population, needle: str, among: str | None = None) -> Iterator[Row]:
    condition = where.all_of(texts.condition, "type = 'file'", _NO_MEDIA, among)
    parts = context.store.table(PARTS)
    row_ids = parts.scan(["type"], condition, with_row_id=True)["_rowid"].to_pylist()
    for start in range(0, len(row_ids), 64):
        for row in parts.take(row_ids[start : start + 64], (*_OF_THE_MESSAGE, "data", "payload")).to_pylist():
            if payload := row.pop("payload"):
                text = attached_text(FileData(load_json(row.pop("data"))["data"]["kind"], payload))
                if text and needle in text:
                    yield row | {"text": text, "kind": "text"}


def _beside(context: Context, texts: Population, _: str) -> Iterator[Row]:
    """A side file that fills a tool's result is found as that result, so here its preview is read in its place."""
    labels = zip(*(texts.sessions[name].to_pylist() for name in ("session_id", "source_agent")), strict=True)
    numbers = {
        (client_of(agent), name.removesuffix(f"~{client_of(agent)}")): number
        for number, (name, agent) in enumerate(labels)
    }
    heads = select_heads(context.store, "sidecar_of", (name for _, name in numbers))
    heads = [h for h in heads if (h.adapter, h.sidecar_of) in numbers and not _MEDIA_NAME.search(h.name)]
    parts = context.store.table(PARTS)
    for row in parts.scan((*_OF_THE_MESSAGE, "tool_name", "options"), _filled(texts.condition)).to_pylist():
        preview = masked_value(context, load_json(row.pop("options")).get(PREVIEW))
        yield row | {"text": plain_text(preview), "kind": "tool_result"}
    if not heads:
        return
    shown = {str(load_json(each).get(SIDE_FILE)) for each in parts.scan(["options"], _SHOWN)["options"].to_pylist()}
    blocks, chains = load_blocks(context.store, (head.source for head in heads)), {}
    for head in heads:
        is_shown = head.source in shown and all(last.size <= MAX_SPILLED_BYTES for last in head.revisions[-1:])
        for revision in head.revisions[: -1 if is_shown else None]:
            with suppress(StorageError):
                owner = numbers[head.adapter, f"{head.sidecar_of}"]
                chains[owner, head.name, revision.tip] = chain(blocks, revision)
    firsts = _first_messages(texts, sorted({owner for owner, *_ in chains}))
    for (owner, name, _tip), data in read_files(context.store, chains):
        label = context.mask(name).rpartition("/")[2]
        facts = {"text": as_text(data), "kind": "side_file", "tool_name": label, "repeats": is_prompt_log(name)}
        yield firsts[owner] | facts


def _filled(condition: str | None) -> str | None:
    return where.all_of(condition, _FILLED, "NOT own")


def _first_messages(texts: Population, numbers: list[int]) -> dict[int, Row]:
    """A side file belongs to no message, but a match needs one to lead to its session."""
    rows = texts.tables[0].take(texts.row_id[texts.starts[numbers]].tolist(), _OF_THE_MESSAGE[:2]).to_pylist()
    unplaced = {"role": "system", "timestamp": None, "superseded": False}
    return {number: row | unplaced for number, row in zip(numbers, rows, strict=True)}
