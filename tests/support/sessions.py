"""Made-up Claude Code sessions and canonical events, and a look at what a store holds."""

import json
from pathlib import Path

import lance

from pond_core import Archive
from pond_core.adapters import Text


def record(number, text=None, *, session="s1", cwd="/work/app", **fields):
    """Line `number` of a conversation in which the user speaks first."""
    role = "assistant" if number % 2 else "user"
    return {
        "type": role,
        "uuid": f"{session}-u{number}",
        "parentUuid": f"{session}-u{number - 1}" if number else None,
        "sessionId": session,
        "cwd": cwd,
        "timestamp": f"2026-01-01T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}.000Z",
        "message": {"role": role, "content": [{"type": "text", "text": text or f"turn {number}"}]},
    } | fields


def lines(*records):
    return b"".join(json.dumps(item, ensure_ascii=False).encode() + b"\n" for item in records)


def conversation(*texts, start=0, **fields):
    return lines(*(record(number, text, **fields) for number, text in enumerate(texts, start)))


def write_session(root, data, session="s1", folder="-work-app"):
    path = Path(root) / "projects" / folder / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def said(archive, session="s1"):
    """Each message's text in order; a superseded one is in parentheses."""
    texts = [
        (message.superseded, " ".join(part.text for part in message.parts if isinstance(part, Text)))
        for message in archive.transcript(session).messages
    ]
    return [f"({text})" if superseded else text for superseded, text in texts if text]


def restored(archive, session, folder):
    """The files of an exact restore, by name."""
    archive.resume(session, out_dir=folder, exact=True)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def events(session, *texts, start=0, agent="my-agent", project="/work/app"):
    found = [{"kind": "session", "data": {"id": session, "source_agent": agent, "project": project}}]
    for number, text in enumerate(texts, start):
        message = {"id": f"m{number}", "session_id": session, "role": "assistant" if number % 2 else "user"}
        part = {"session_id": session, "message_id": f"m{number}", "type": "text", "provenance": "conversational"}
        found += [{"kind": "message", "data": message}, {"kind": "part", "data": part | {"text": text}}]
    return found


def table(store, name):
    location = store.location if isinstance(store, Archive) else store
    return lance.dataset(f"{location}/tables/{name}.lance")


def canonical_rows(store):
    """Every parsed row of a local store, sorted, less what depends on where and by whom it was synced."""
    found = {}
    for path in sorted(Path(store.location if isinstance(store, Archive) else store).glob("tables/*.lance")):
        if path.stem not in ("originals", "sources", "tombstones"):
            rows = table(store, path.stem).to_table().to_pylist()
            for row in rows:
                row.pop("head", None), row.pop("host", None)
                if path.stem == "messages":
                    row["options"] = {k: v for k, v in json.loads(row["options"]).items() if k != "pond"}
            found[path.stem] = sorted(rows, key=repr)
    return found
