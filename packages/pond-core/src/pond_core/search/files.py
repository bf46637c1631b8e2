"""Finding the tool calls that read or changed a file."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.model.json import load_json
from pond_core.model.parts import Json, ToolCall
from pond_core.reading.masked_columns import masked_parts
from pond_core.search.exact import FOUND_COLUMNS, findings_in_parts
from pond_core.search.excerpts import literal_spans
from pond_core.search.findings import Findings
from pond_core.search.population import Population
from pond_core.store import where
from pond_core.store.derived.own import runs_commands
from pond_core.store.schema import PARTS
from pond_core.store.substrings import parts_containing

_CHANGED, _READ, _IN_A_COMMAND = 1.0, 0.6, 0.4
_PATH_KEY = re.compile(r"(?:path|file|filename|file_name|uri)s?$", re.IGNORECASE)
_CHANGING_TOOL = re.compile("edit|write|patch|replace|create|insert|delete|move|rename", re.IGNORECASE)
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n\r]+?)(?:\\n|\r|$)", re.MULTILINE)
_ARGUMENT = re.compile(r"""[^\s"'`<>|;&(),=]+""")
_QUOTED = re.compile(r"""(?=["']([^"'\n]{1,400})["'])""")
_ROOTED = re.compile(r"/|[A-Za-z]:/")


def find_file(context: Context, texts: Population, file: str) -> Findings:
    """An absolute path is that one file. Any other is matched against the ends of paths, a whole name at a time."""
    wanted = _normal(file)
    name = posixpath.basename(wanted)
    if name in ("", ".", ".."):
        raise InvalidRequest(f"file must name a file, such as src/main.py, not {file!r}")
    parts, scored = context.store.table(PARTS), []
    calls = where.all_of(texts.condition, "type = 'tool_call' AND NOT own")
    for batch in parts_containing(parts, name, (*FOUND_COLUMNS, "tool_name", "project", "data"), calls):
        seen = batch.drop_columns(["timestamp"])
        scores = pa.array(
            [_score(row, wanted, name) for row in (masked_parts(seen) if context.masked else seen).to_pylist()]
        )
        if any(scores.to_pylist()):
            scored.append(batch.append_column("score", scores).filter(scores.cast(pa.bool_())))
    return findings_in_parts(context, parts, texts, scored, partial(literal_spans, needle=name))


def _score(row: dict[str, Json], wanted: str, name: str) -> float:
    call = ToolCall(name=row["tool_name"], params=load_json(row["data"]).get("params"))
    given = call.params if isinstance(call.params, dict) else {}
    folders = (row["project"], given.get("workdir") or given.get("cwd"))
    folder = posixpath.join("", *(_normal(folder) for folder in folders if isinstance(folder, str) and folder))
    touched = (score for path, score in _paths(call, row["text"]) if name in path and _is(wanted, folder, path))
    return max(touched, default=0.0)


def _paths(call: ToolCall, text: str) -> Iterator[tuple[str, float]]:
    """The paths that a call names, each with how surely it worked on it."""
    viewing = isinstance(call.params, dict) and call.params.get("command") == "view"
    named = _CHANGED if _CHANGING_TOOL.search(call.name or "") and not viewing else _READ
    pending = [("", call.params)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        elif isinstance(value, str) and _PATH_KEY.search(key):
            yield value.removeprefix("file://"), named
    patched = _PATCHED.findall(text)
    yield from ((path.strip(), _CHANGED) for path in patched)
    if runs_commands(call) and not patched:
        yield from ((word, _IN_A_COMMAND) for word in (*_ARGUMENT.findall(text), *_QUOTED.findall(text)))


def _is(wanted: str, folder: str, path: str) -> bool:
    path = _normal(path)
    path = path if _ROOTED.match(path) else _normal(posixpath.join(folder, path))
    return path == wanted or (not _ROOTED.match(wanted) and path.endswith(f"/{wanted}"))


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
