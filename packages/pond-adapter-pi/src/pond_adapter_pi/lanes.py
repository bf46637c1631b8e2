"""Making a file of format 4, whose entries lie in lanes, readable for the `pi` command, which knows formats 1 to 3."""

import attrs

from pond_core.adapters import (
    RestoredFile,
    Target,
    as_time,
    iso_time,
    json_lines,
    load_object,
)

_CHANGES = (
    "the header is that of format 3, as the pi command does not open format 4",
    "an entry is added at the end, so that pi continues the main lane",
)


def as_version_3(file: RestoredFile, target: Target) -> RestoredFile:
    """pi passes over the lines that it does not know, so only the header and the last entry matter."""
    first, _, rest = file.read().partition(b"\n")
    header = load_object(first)
    if not header or header.get("kind") != "header":
        return file
    del header["kind"]
    created_at = as_time(header.pop("createdAt", None)) or target.now
    header = {"type": "session"} | header | {"version": 3, "timestamp": iso_time(created_at)}
    last = {
        "type": "custom",
        "customType": "pond.main-lane",
        "id": "pond-main-lane",
        "parentId": _main_leaf(rest),
        "timestamp": iso_time(target.now),
    }
    content = json_lines([header]) + rest + (b"\n" if rest and not rest.endswith(b"\n") else b"") + json_lines([last])
    return attrs.evolve(file, content=content, changes=(*file.changes, *_CHANGES))


def _main_leaf(lines: bytes) -> str | None:
    leaf = None
    for record in filter(None, map(load_object, lines.split(b"\n"))):
        if record.get("kind") in ("entry", "lane") and record.get("lane", "main") == "main":
            leaf = record.get("id" if record["kind"] == "entry" else "leafId")
    return leaf
