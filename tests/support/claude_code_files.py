"""Made-up Claude Code transcripts."""

from pond_core.adapters import json_lines

SESSION = "aaaaaaaa-0000-4000-8000-000000000001"
OTHER = "bbbbbbbb-0000-4000-8000-000000000002"


def record(kind, uuid, parent=None, **fields):
    common = {"sessionId": SESSION, "cwd": "/srv/app", "timestamp": "2026-03-01T10:00:00.000Z", "isSidechain": False}
    return {"type": kind, "uuid": uuid, "parentUuid": parent, **common, **fields}


def user(uuid, content, parent=None, **fields):
    return record("user", uuid, parent, message={"role": "user", "content": content}, **fields)


def assistant(uuid, content, parent=None, *, response=None, tokens=(0, 0), model="claude-sonnet-4-6", **fields):
    message = {
        "id": response or f"msg_{uuid}",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": content}] if isinstance(content, str) else content,
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
    }
    return record("assistant", uuid, parent, message=message, **fields)


def write(root, records, name=f"-srv-app/{SESSION}.jsonl"):
    path = root / "projects" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(records if isinstance(records, bytes) else json_lines(records))
    return path
