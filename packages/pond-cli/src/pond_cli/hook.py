"""`pond hook`: recall on each prompt, and a handoff across compaction.

This runs before every prompt, so it imports little. Whatever goes wrong, it prints no answer and exits with 0.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pond_cli import relay

RECALL_SECONDS = 5
HANDOFF_SECONDS = 50
PROBE = "PondDoctor"
"""The event with which `pond doctor` learns that a client's hook starts."""
_PROMPT_LENGTH = 4000
_STATE_DAYS = 30
_OPTIONS = ("--storage-path", "--config-file")


def answer(arguments: list[str]) -> int:
    try:
        hook = _Hook(json.loads(sys.stdin.buffer.read()), arguments)
        if hook.event.get("hook_event_name") == PROBE:
            print(json.dumps({PROBE: True}))
            return 0
        names = hook.repeated("--event") or [hook.event["hook_event_name"]]
        if text := "\n\n".join(filter(None, (_handled(hook, name) for name in names if name in EVENTS))):
            usual = {"hookEventName": hook.event.get("hook_event_name"), "additionalContext": text}
            reply = hook.options.get("--reply")
            print(json.dumps({reply: text} if reply else {"hookSpecificOutput": usual}))
    except Exception as error:
        _complain(error)
    return 0


def _handled(hook: "_Hook", name: str) -> str | None:
    try:
        return EVENTS[name].handler(hook)
    except Exception as error:
        _complain(error)
        return None


def _complain(error: Exception) -> None:
    print(f"pond hook: {type(error).__name__}: {error}", file=sys.stderr)


class _Hook:
    def __init__(self, event: dict[str, Any], arguments: list[str]) -> None:
        words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
        self._pairs = list(pairwise(words))
        self.options = dict(self._pairs)
        self.event = event
        for usual, _, own in (field.partition(":") for field in self.repeated("--field")):
            value = event.get(own)
            event[usual] = next(iter(value), None) if isinstance(value, list) else value
        self.started = time.monotonic()

    @property
    def session_id(self) -> str:
        if self.event["session_id"] is None:
            raise LookupError("the event names no session")
        return str(self.event["session_id"])

    def repeated(self, wanted: str) -> list[str]:
        return [value for flag, value in self._pairs if flag == wanted]

    def state(self, suffix: str) -> Path:
        from pond_common.leftovers import hook_file

        return hook_file(os.environ, self.session_id, suffix)

    def pond(self, seconds: float, command: str, *arguments: str) -> Any:
        """A command's JSON reply: from the running server, or else from a process of its own."""
        chosen = [f"{flag}={value}" for flag, value in self.options.items() if flag in _OPTIONS]
        line = [command, "--format=json", *chosen, *arguments]
        deadline = self.started + seconds
        answer = relay.run(line, timeout=deadline - time.monotonic())
        if answer is None:
            import subprocess

            # -P keeps the project's own files, which are in the working folder, from being imported.
            program = [sys.executable, "-P", "-m", "pond_cli", *line]
            try:
                done = subprocess.run(program, input=b"", capture_output=True, timeout=deadline - time.monotonic())
            except subprocess.TimeoutExpired:  # whose text holds the command line, and so the prompt
                raise TimeoutError(f"pond {command} did not answer within {seconds:g} s") from None
            answer = done.returncode, done.stdout.decode(errors="replace")
        status, output = answer
        if status:
            raise RuntimeError(f"pond {command} exited with {status}: {output.strip()[:300]}")
        return json.loads(output)


def _recall(hook: _Hook) -> str | None:
    from pond_common.recall import from_pond
    from pond_reflex.blocks import compose
    from pond_reflex.turns import is_trivial, without_blocks

    prompt = without_blocks(hook.event["prompt"]).replace("\0", " ")[:_PROMPT_LENGTH]
    prompt = prompt.encode(errors="replace").decode()  # no argument can hold half of a surrogate pair
    if is_trivial(prompt):
        return None
    cwd = hook.event.get("cwd") or "."  # clients run a hook in the session's folder
    # A host whose projects are no folders says itself what may be shown.
    within = f"--scope={json.dumps(scope)}" if (scope := hook.event.get("pond_scope")) else f"--cwd={cwd}"
    reply = hook.pond(RECALL_SECONDS, "recall", within, f"--exclude-session={hook.session_id}", "--", prompt)
    record = hook.state(".shown")
    shown = record.read_text(encoding="utf-8") if record.exists() else ""
    block, pointers = compose(from_pond(reply), shown)
    if pointers:
        _keep(record, shown + "".join(f"{pointer.mark}\n" for pointer in pointers))
    return block


def _capture(hook: _Hook) -> None:
    hook.state(".brief").unlink(missing_ok=True)
    transcript = hook.event.get("transcript_path")
    client = hook.options.get("--client") or _client_of(Path(transcript or ""))
    hook.pond(HANDOFF_SECONDS, "sync", client, "--no-embed", *([f"--path={transcript}"] if transcript else []))
    made = hook.pond(HANDOFF_SECONDS, "handoff", "--trigger=pre_compaction", "--", hook.session_id)
    _keep(hook.state(".brief"), made["brief"])


def _client_of(transcript: Path) -> str:
    """Only for a hook written by hand: `pond init` names the client, which spares loading the plugins."""
    from fnmatch import fnmatch

    from pond_core.connect import Hooks, Launch
    from pond_core.plugins import Plugins

    clients = Plugins().clients(os.environ, Launch())
    patterns = [(step.transcripts, each.name) for each in clients for step in each.steps if isinstance(step, Hooks)]
    fitting = [(pattern, name) for pattern, name in patterns if pattern and fnmatch(transcript.name, pattern)]
    if not fitting:
        raise LookupError(f"no installed adapter knows {transcript}; give --client")
    return max(fitting, key=lambda fit: len(fit[0]))[1]


def _brief(hook: _Hook) -> str | None:
    if hook.event.get("source") != "compact":
        return None
    waiting = hook.state(".brief")
    if not waiting.exists():
        # The client's file keeps what it compacted, so a capture that was missed can still be made.
        _capture(hook)
    brief = waiting.read_text(encoding="utf-8")
    waiting.unlink()
    return brief


def _late_brief(hook: _Hook) -> str | None:
    """The work may have gone on since the compaction, so the brief is made anew."""
    waiting = hook.state(".brief")
    if not (_has_new_summary(hook) or waiting.exists()):
        return None
    _capture(hook)
    brief = waiting.read_text(encoding="utf-8")
    waiting.unlink()
    return brief


def _has_new_summary(hook: _Hook) -> bool:
    """Only what the transcript has gained since the last prompt is read."""
    word, transcript = hook.options.get("--summary"), Path(hook.event.get("transcript_path") or "")
    if not (word and transcript.is_file()):
        return False
    mark = hook.state(".read")
    with transcript.open("rb") as file:
        file.seek(int(mark.read_text() or 0) if mark.exists() else 0)
        found = any(word.encode() in line for line in file)
        _keep(mark, str(file.seek(0, os.SEEK_END)))
    return found


def _keep(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in path.parent.iterdir():
            if old.stat().st_mtime < time.time() - _STATE_DAYS * 86400:
                old.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


class _Event(NamedTuple):
    """`timeout` is the client's. It is longer than the hook's own, so that the hook is the one to give up, quietly."""

    handler: Callable[[_Hook], str | None]
    feature: str
    timeout: int
    matcher: str | None = None


EVENTS = {
    "UserPromptSubmit": _Event(_recall, "recall", RECALL_SECONDS + 5),
    "PreCompact": _Event(_capture, "handoff", HANDOFF_SECONDS + 10),
    "SessionStart": _Event(_brief, "handoff", HANDOFF_SECONDS + 10, "compact"),
    "NextPrompt": _Event(_late_brief, "handoff", HANDOFF_SECONDS + 10),
}
