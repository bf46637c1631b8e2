"""`pond hook`: recall on each prompt, and a handoff across compaction, for Claude Code and Codex.

This runs before every prompt, so it imports little. Whatever goes wrong, it prints no answer and exits with 0.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pond_cli import relay

RECALL_SECONDS = 5
HANDOFF_SECONDS = 50
_PROMPT_LENGTH = 4000
_STATE_DAYS = 30
_OPTIONS = ("--client", "--storage-path", "--config-file")


def main(arguments: list[str]) -> int:
    if "--help" in arguments or "-h" in arguments:
        from pond_cli.app import App
        from pond_cli.root import run

        return run(["hook", "--help"], App.for_this_process())
    try:
        event = json.loads(sys.stdin.buffer.read())
        name = event["hook_event_name"]
        if name in _HANDLERS and (context := _HANDLERS[name](_Hook(event, arguments))):
            print(json.dumps({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}))
    except Exception as error:
        print(f"pond hook: {type(error).__name__}: {error}", file=sys.stderr)
    return 0


class _Hook:
    def __init__(self, event: dict[str, Any], arguments: list[str]) -> None:
        words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
        self.options = {flag: words[words.index(flag) + 1] for flag in _OPTIONS if flag in words}
        self.event = event
        self.session_id = str(event["session_id"])
        self.started = time.monotonic()

    def state(self, suffix: str) -> Path:
        from pond_common.leftovers import hook_file

        return hook_file(os.environ, self.session_id, suffix)

    def pond(self, seconds: float, command: str, *arguments: str) -> Any:
        """A command's JSON reply: from the running server, or else from a process of its own."""
        chosen = [f"{flag}={value}" for flag, value in self.options.items() if flag != "--client"]
        line = [command, "--format=json", *chosen, *arguments]
        deadline = self.started + seconds
        answer = relay.run(line, timeout=deadline - time.monotonic())
        if answer is None:
            import subprocess

            # -P keeps the project's own files, which are in the working folder, from being imported.
            program = [sys.executable, "-P", "-m", "pond_cli", *line]
            done = subprocess.run(program, input=b"", capture_output=True, timeout=deadline - time.monotonic())
            answer = done.returncode, done.stdout.decode(errors="replace")
        status, output = answer
        if status:
            raise RuntimeError(f"pond {command} exited with {status}: {output.strip()[:300]}")
        return json.loads(output)


def _recall(hook: _Hook) -> str | None:
    from pond_reflex.blocks import compose, from_pond
    from pond_reflex.turns import is_trivial, without_blocks

    prompt = without_blocks(hook.event["prompt"]).replace("\0", " ")[:_PROMPT_LENGTH]
    if is_trivial(prompt):
        return None
    cwd = hook.event.get("cwd") or "."  # clients run a hook in the session's folder
    reply = hook.pond(RECALL_SECONDS, "recall", f"--cwd={cwd}", f"--exclude-session={hook.session_id}", "--", prompt)
    record = hook.state(".shown")
    shown = record.read_text(encoding="utf-8") if record.exists() else ""
    block, pointers = compose(from_pond(reply), shown)
    if pointers:
        _keep(record, shown + "".join(f"{pointer.mark}\n" for pointer in pointers))
    return block


def _capture(hook: _Hook) -> None:
    hook.state(".brief").unlink(missing_ok=True)
    transcript = hook.event.get("transcript_path")
    is_codex = Path(transcript or "").name.startswith("rollout-")
    client = hook.options.get("--client") or ("codex-cli" if is_codex else "claude-code")
    hook.pond(HANDOFF_SECONDS, "sync", client, *([f"--path={transcript}"] if transcript else []))
    made = hook.pond(HANDOFF_SECONDS, "handoff", "--trigger=pre_compaction", "--", hook.session_id)
    _keep(hook.state(".brief"), made["brief"])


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


def _keep(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in path.parent.iterdir():
            if old.stat().st_mtime < time.time() - _STATE_DAYS * 86400:
                old.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


_HANDLERS: dict[str, Callable[[_Hook], str | None]] = {
    "UserPromptSubmit": _recall,
    "PreCompact": _capture,
    "SessionStart": _brief,
}
