"""Made-up Codex rollouts."""

from datetime import UTC, datetime, timedelta

from pond_core.adapters import iso_time, json_lines


def timed_id(tick):
    """A version 7 UUID; a later tick gives a later id."""
    return f"019d0000-{tick:04x}-7000-8000-000000000000"


THREAD = timed_id(1)


def header(thread=THREAD, **fields):
    return "session_meta", {"id": thread, "cwd": "/srv/app", "source": "cli", **fields}


def item(kind, **fields):
    return "response_item", {"type": kind, **fields}


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def said(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return item("message", role=role, content=[{"type": kind, "text": text} for text in texts])


def tokens(total, last):
    """A report of output tokens."""
    counts = {"total_token_usage": total, "last_token_usage": last}
    return event("token_count", info={key: {"input_tokens": 0, "output_tokens": n} for key, n in counts.items()})


def turn(tick, prompt, answer, total):
    """A turn that costs 10 output tokens. Without a `tick` it has no id, as in older files."""
    start = [event("task_started", turn_id=timed_id(tick))] if tick else []
    asked = [said("user", prompt), event("user_message", message=prompt)]
    return [*start, *asked, event("agent_message", message=answer), said("assistant", answer), tokens(total, 10)]


def write(root, *bursts, folder="sessions/2026/03/01", revert=None, first_ordinal=None):
    """Write a rollout. The lines of a burst share a timestamp, and a minute passes before the next."""
    start = datetime(2026, 3, 1, 10, tzinfo=UTC)
    lines = [
        {"timestamp": iso_time(start + timedelta(minutes=minute)), "type": kind, "payload": payload}
        for minute, burst in enumerate(bursts)
        for kind, payload in burst
    ]
    if first_ordinal is not None:
        lines = [line | {"ordinal": ordinal} for ordinal, line in enumerate(lines, first_ordinal)]
    ids = "_".join(filter(None, (lines[0]["payload"]["id"], revert)))
    path = root / folder / f"rollout-2026-03-01T10-00-00-{ids}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json_lines(lines))
    return path
