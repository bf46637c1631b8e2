"""What each `baton` command does. A command returns its reply as JSON and as text, with its exit status."""

import json
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pond_baton import checks, detector, handoffs, workspace
from pond_baton.archiving import archive
from pond_baton.errors import BadInput, BatonError, NotFound
from pond_baton.record import Handoff, Json, field, shape_faults
from pond_baton.store import Store, read, read_masked

INVALID, POLICY = 3, 5
_INPUT = {
    "session_id": (str, "text"),
    "messages": (list, "a list"),
    "cwd": (str, "text"),
    "harness": (str, "text"),
    "model": (str, "text"),
    "focus": (str, "text"),
    "notes": (list, "a list"),
    "signals": (dict, "an object"),
    "explicit": (bool, "true or false"),
    "client": (dict, "an object"),
}


class Reply(NamedTuple):
    json: Json
    text: str
    status: int = 0


def capture(options: Namespace) -> Reply:
    given: Json = {"explicit": options.trigger == "manual" and not options.draft} | _read_input()
    client = given.pop("client", None)
    request = handoffs.CaptureRequest(**given, trigger=options.trigger, draft=options.draft)
    if options.archive or (options.archive is None and options.trigger == "pre_compaction"):
        project = request.cwd or str(options.root.resolve())
        try:
            archived_as = archive(request.session_id, request.messages, project, client, options.archive_timeout)
            request = replace(request, archived_as=archived_as)
        except BatonError as error:
            request = replace(request, risks=[f"Pond did not archive the earlier messages ({error})."])
    made = handoffs.capture(request, options.root)
    reply = {"handoff": made.handoff, "path": str(made.path.absolute()), "brief": made.brief}
    return Reply(reply, made.brief, _exit_status(made.handoff["validation"]))


def _read_input() -> Json:
    expected = 'expected {"session_id", "messages"} on stdin'
    try:
        document = json.loads(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{expected}, but that is not JSON: {error}") from error
    if not isinstance(document, dict) or not document.get("session_id") or "messages" not in document:
        raise BadInput(expected)
    given = {key: document[key] for key in _INPUT if document.get(key) is not None or key == "messages"}
    for key, value in given.items():
        kind, in_words = _INPUT[key]
        if not isinstance(value, kind):
            raise BadInput(f"{key} must be {in_words}")
        if isinstance(value, list) and not all(isinstance(item, dict) for item in value):
            raise BadInput(f"each of the {key} must be an object")
    return given


def validate(options: Namespace) -> Reply:
    store = Store(options.root)
    is_file = options.id and options.id.endswith(".json")
    path = Path(options.id) if is_file else _path(store, options.id)
    handoff = read(path)
    if any(shape_faults(handoff)) or store.path(handoff).resolve() != path.resolve():
        validation = checks.validate(handoff, options.root, recheck=options.recheck)
    else:
        ready = options.ready or options.accept_warnings
        handoffs.check(
            handoff, options.root, recheck=options.recheck, ready=ready, accept_warnings=options.accept_warnings
        )
        validation = handoff["validation"]
    lines = [f"{check['status']:5} {check['name']:18} {check['detail']}".rstrip() for check in validation["checks"]]
    verdict = (
        f"{validation['status']}: {handoff.get('id')} is {handoff.get('status')}, {validation['freshness']['status']}"
    )
    reply = {"id": handoff.get("id"), "handoff_status": handoff.get("status")} | validation
    return Reply(reply, "\n".join([*lines, verdict]), _exit_status(validation))


def resume(options: Namespace) -> Reply:
    resumed = handoffs.resume(options.root, options.id)
    freshness = resumed.handoff["validation"]["freshness"]
    reply = {"id": resumed.handoff["id"], "prompt": resumed.brief, "freshness": freshness["status"]}
    return Reply(reply | {"stale_reasons": freshness["reasons"]}, resumed.brief)


def list_handoffs(options: Namespace) -> Reply:
    store = Store(options.root)
    rows = [_row(handoff) for handoff in store.handoffs()]
    lines = [f"{row['id'][-8:]}  {row['created_at'][:19]}Z  {row['status']:10}  {row['title']}" for row in rows]
    text = "\n".join([*lines, *store.damaged.values()]) or f"No handoffs in {store.folder}."
    return Reply({"handoffs": rows, "problems": list(store.damaged.values())}, text)


def show(options: Namespace) -> Reply:
    handoff = read_masked(_path(Store(options.root), options.id))
    return Reply(handoff, json.dumps(handoff, indent=2, ensure_ascii=False))


def detect(options: Namespace) -> Reply:
    signals = {name: value for name in detector.SIGNALS if (value := getattr(options, name)) is not None}
    previous = None
    for last in Store(options.root).handoffs()[:1]:
        age = datetime.now(UTC) - datetime.fromisoformat(last["created_at"])
        score = field(last, "automation.score")
        previous = (age.total_seconds(), score) if isinstance(score, int | float) else None
    found = detector.detect(signals, explicit=options.explicit, previous=previous)
    return Reply(asdict(found), "\n".join([f"{found.action} (score {found.score:.2f})", *found.reasons]))


def status(options: Namespace) -> Reply:
    store = Store(options.root)
    stored = store.handoffs()
    counts = Counter(handoff["status"] for handoff in stored)
    lines = [f"{store.folder}: {', '.join(f'{count} {name}' for name, count in counts.items()) or 'no handoffs'}"]
    row = None
    if ready := handoffs.latest(stored):
        freshness = workspace.freshness(options.root, ready)
        row = _row(ready) | {"freshness": freshness["status"], "stale_reasons": freshness["reasons"]}
        lines += [f"Latest: {row['id'][-8:]} ({row['freshness']}) {row['title']}", *freshness["reasons"]]
    problems = list(store.damaged.values())
    reply = {"initialized": store.folder.is_dir(), "root": str(options.root.resolve()), "counts": counts}
    return Reply(reply | {"latest": row, "problems": problems}, "\n".join(lines + problems))


def _path(store: Store, name: str | None) -> Path:
    if name:
        return store.find(name)
    for newest in store.handoffs()[:1]:
        return store.find(newest["id"])
    for damaged in store.damaged:
        return damaged
    raise NotFound(f"no handoffs in {store.folder}: make one with `baton capture`")


def _row(handoff: Handoff) -> Json:
    facts = {key: handoff[key] for key in ("id", "status", "created_at")}
    return facts | {"title": handoff["work"]["title"], "validation": field(handoff, "validation.status")}


def _exit_status(validation: Json) -> int:
    failed = [check["name"] for check in validation["checks"] if check["status"] == "fail"]
    return POLICY if any(name.startswith("policy.") for name in failed) else INVALID if failed else 0
