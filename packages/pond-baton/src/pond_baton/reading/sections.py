"""A ledger as the sections of a handoff record, and a record as the ledger from which the next handoff starts."""

import re
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path

from pond_baton import workspace
from pond_baton.excerpts import opening
from pond_baton.reading import prose
from pond_baton.reading.ledger import Ledger, Quote, excerpt
from pond_baton.record import PRIORITIES, Handoff, Json, field, items
from pond_baton.redaction import redacted

NO_REQUEST = "The conversation holds no request from the user."
NO_REPLY = "The assistant has not replied yet."
ANSWERED = "Replied to: "
_CALLS_SINCE = "\n\nThe last tool calls: "
_OLDER_REPLY = "Said before the latest request: "

# The record's field, the ledger's table, and how many of its newest entries are kept.
_TEXT_LISTS = (
    ("work.earlier_requests", "requests", 20),
    ("work.constraints", "constraints", None),
    ("work.definition_of_done", "done_criteria", 20),
    ("summary.completed", "completed", 30),
    ("summary.discoveries", "discoveries", 12),
)
_PASSAGES = (
    ("work.objective", "objective"),
    ("work.latest_request", "latest"),
    ("work.replying_to", "replying_to"),
    ("summary.current_state", "reply"),
)
# The record's section, the ledger's table, the key of an item, and the letter of its ids.
_ITEM_LISTS = (
    ("decisions", "decisions", "decision", "D"),
    ("evidence", "trials.evidence", "claim", "E"),
    ("failed_attempts", "trials.failures", "approach", "F"),
)
# Agents often leave a to-do list behind. After this many new requests it no longer says what comes next.
_PLAN_LIFE = 3
_KEPT_ITEMS, _KEPT_LOOKUPS, _KEPT_READS = 30, 5, 10


def sections(ledger: Ledger, root: Path) -> Json:
    """The sections that come from the conversation. `sources` cites a message for each plain text in them."""
    record: Json = {"work": {"title": _title(ledger), "scope": []}, "summary": {"why_it_matters": None}, "risks": []}
    sources: Json = {}

    def place(path: str, value: object, source: object) -> None:
        section, name = path.split(".")
        record[section][name], sources[path] = value, source

    for path, name in _PASSAGES:
        place(path, *(getattr(ledger, name) or (None, None)))
    record["work"]["objective"] = record["work"]["objective"] or NO_REQUEST
    record["summary"]["current_state"] = _state(ledger)

    shown = {excerpt(quote.text) for quote in (ledger.objective, ledger.latest) if quote}
    for path, name, limit in _TEXT_LISTS:
        entries = [entry for entry in getattr(ledger, name).items() if name != "requests" or entry[0] not in shown]
        entries = entries[-limit:] if limit else entries
        if name == "completed" and ledger.answered and ledger.latest and ledger.reply:
            entries.append((ANSWERED + opening(ledger.latest.text, 100), ledger.reply.source))
        place(path, [text for text, _ in entries], [source for _, source in entries])
    started = [todo for todo in ledger.todos.values() if todo["state"] == "in_progress"]
    place("summary.in_progress", [todo["description"] for todo in started], [todo["source"] for todo in started])

    for section, name, _, letter in _ITEM_LISTS:
        record[section] = _numbered(letter, _worth_keeping(list(attrgetter(name)(ledger).values())))
    evidence_ids = {item["claim"]: item["id"] for item in record["evidence"]}
    for attempt in record["failed_attempts"]:
        attempt["evidence_ids"] = [evidence_ids[attempt["approach"]]] if attempt["approach"] in evidence_ids else []
    record["open_items"] = _numbered("O", _open_items(ledger))
    return record | _files(ledger, root) | {"sources": sources}


def _title(ledger: Ledger) -> str:
    lines = ledger.objective.text.splitlines() if ledger.objective else []
    first = next((line for line in lines if not line.rstrip().endswith(":") and len(line) > 8), " ".join(lines))
    return opening(first.lstrip("# "), 72) or "Untitled work"


def _state(ledger: Ledger) -> str:
    said = _OLDER_REPLY * ledger.reply_is_older + ledger.reply.text if ledger.reply else NO_REPLY
    calls = ledger.calls_since_reply
    return f"{said}{_CALLS_SINCE}{'; '.join(calls[-2:])}" if calls else said


def _numbered(letter: str, entries: Iterable[Json]) -> list[Json]:
    return [{"id": ""} | entry | {"id": f"{letter}-{number:03}"} for number, entry in enumerate(entries, 1)]


def _worth_keeping(entries: list[Json]) -> list[Json]:
    """All that the agent recorded itself, and the newest of the rest."""
    lookups = [entry for entry in entries if entry.get("lookup")][-_KEPT_LOOKUPS:]
    others = [entry for entry in entries if not entry.get("lookup")][-_KEPT_ITEMS:]
    return [entry for entry in entries if entry.get("recorded") or entry in lookups or entry in others]


def _open_items(ledger: Ledger) -> list[Json]:
    """What is left to do, the first thing first."""
    todos = sorted(ledger.todos.values(), key=lambda todo: todo["state"] != "in_progress")
    outdated = ledger.requests_since_plan >= _PLAN_LIFE
    planned = [
        todo
        | {"priority": "low" if outdated else "high" if todo["state"] == "in_progress" else "medium"}
        | {"requests_since": ledger.requests_since_plan}
        for todo in todos
    ]
    listed = sorted([*planned, *ledger.noted_items.values()], key=lambda item: PRIORITIES.index(item["priority"]))
    for at, item in enumerate(listed):
        doubt = "If nothing newer is asked, see whether this older to-do still stands: " * (outdated and "todo" in item)
        listed[at] = item | {"suggested_action": doubt + item["description"], "blocked_by": []}

    def turn(description: str, action: str, quote: Quote) -> list[Json]:
        facts: Json = {"description": description, "suggested_action": action, "blocked_by": [], "source": quote.source}
        return [{"priority": "high"} | facts]

    if ledger.latest and not ledger.answered:
        request = ledger.latest.text
        if prose.is_small_talk(request) and not ledger.replying_to:
            request = next(reversed(ledger.requests), request)
        unfinished = turn("The latest request is unfinished", f"Carry on with: {opening(request, 200)}", ledger.latest)
        return listed + unfinished if todos and not ledger.requests_since_plan else unfinished + listed
    if ledger.reply and (question := prose.closing_question(ledger.reply.text)):
        return turn("A question to the user is open", f"Get the user's answer to: {question}", ledger.reply) + listed
    return listed


def _files(ledger: Ledger, root: Path) -> Json:
    reads = [path for path, facts in ledger.files.items() if facts["role"] == "read"][-_KEPT_READS:]
    artifacts, outside = [], []
    for path, facts in ledger.files.items():
        if path.startswith("~") or not workspace.is_inside(root, path):
            outside += [{"path": path} | facts] * (facts["role"] != "read")
        elif (facts["role"] != "read" or path in reads) and not workspace.is_folder(root / path):
            artifacts.append({"path": path} | facts | workspace.describe(root, path))
    return {"artifacts": artifacts, "outside_files": outside}


def carry_over(ledger: Ledger, parent: Handoff) -> None:
    """Start a ledger from an earlier handoff."""
    parent = redacted(parent)
    sources = parent.get("sources") or {}

    def cite(source: object) -> str:
        # An index means something only within the messages of the capture that first saw the item.
        if isinstance(source, str) and not re.fullmatch(r"#\d+", source):
            return source
        return f"{source if isinstance(source, str) else ''}@{parent['id'][-8:]}"

    for path, name in _PASSAGES:
        text = (field(parent, path) or "").partition(_CALLS_SINCE)[0].removeprefix(_OLDER_REPLY)
        if text not in ("", NO_REQUEST, NO_REPLY):
            setattr(ledger, name, Quote(text, cite(sources.get(path))))
    for path, name, _ in _TEXT_LISTS:
        cited = iter(sources[path] if isinstance(sources.get(path), list) else ())
        entries = {text: cite(next(cited, None)) for text in items(parent, path)}
        getattr(ledger, name).update({text: entries[text] for text in entries if not text.startswith(ANSWERED)})
    if ledger.latest and not prose.is_small_talk(ledger.latest.text):
        ledger.requests[excerpt(ledger.latest.text)] = ledger.latest.source
    ledger.reply_is_older = parent["summary"]["current_state"].startswith(_OLDER_REPLY)
    ledger.answered = any(text.startswith(ANSWERED) for text in items(parent, "summary.completed"))
    ages = (item.get("requests_since") for item in items(parent, "open_items"))
    ledger.requests_since_plan = next((age for age in ages if isinstance(age, int)), 0)
    _carry_items(ledger, parent, cite)


def _carry_items(ledger: Ledger, parent: Handoff, cite: Callable[[object], str]) -> None:
    def carried(section: str) -> list[Json]:
        return [item | {"source": cite(item.get("source"))} for item in items(parent, section)]

    for section, name, key, _ in _ITEM_LISTS:
        attrgetter(name)(ledger).update({item[key]: item | {"evidence_ids": []} for item in carried(section)})
    for item in carried("artifacts") + carried("outside_files"):
        ledger.files[item["path"]] = {key: item.get(key) for key in ("role", "description", "source")}
    for item in carried("open_items"):
        if item.get("todo"):
            ledger.todos[str(item["todo"])] = {"state": "pending"} | item
        elif item.get("recorded") or not parent.get("sources"):
            ledger.noted_items[item["description"]] = item | {"priority": item.get("priority") or "medium"}
