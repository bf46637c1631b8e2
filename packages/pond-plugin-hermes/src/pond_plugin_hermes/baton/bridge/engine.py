"""The context engine. Hermes deep-copies it, so it holds only plain values."""

import json
import logging
import os
import uuid
from importlib import import_module
from pathlib import Path
from typing import Any

from pond_common.hermes import Caller, entry, plugins_config, working_folder
from pond_common.leftovers import FOLDER
from pond_common.secrets import mask_secrets

from .command import CommandError, fails_soft, run, timeout_seconds
from .history import Message, after_handoff, without_handoff
from .tools import KINDS, NOTE_FIELDS, SCHEMAS, Notes

try:
    from agent.context_engine import ContextEngine
except ImportError:  # Outside Hermes the engine still works, as a plain class.
    ContextEngine = object

MAX_TOKENS = 160_000
_TAIL_SHARE, _CHARACTERS_A_TOKEN = 0.15, 4
_MEMORY_LENGTH, _KEPT_NOTICES = 6000, 5
_log = logging.getLogger("baton")


class BatonEngine(ContextEngine):  # type: ignore[misc]
    name = "baton"
    # The model's next reply and its tool results must still fit after the last reading below the threshold.
    threshold_percent = 0.85
    protect_first_n, protect_last_n = 0, 2

    def __init__(self) -> None:
        self.context_length, self.threshold_tokens = 0, MAX_TOKENS
        self._model: str | None = None
        self._session_id = ""
        self._hermes_home = os.environ.get("HERMES_HOME") or str(Path.home() / ".hermes")
        self.on_session_reset()

    def on_session_reset(self) -> None:
        self.last_prompt_tokens = self.last_completion_tokens = self.last_total_tokens = self.compression_count = 0
        self._session_id = ""
        self._just_compacted = False
        self._last_resume_stale = False
        self._notices: list[str] = []
        self._handoff_ids: list[str] = []

    def on_session_start(self, session_id: str, **details: Any) -> None:
        self._session_id = session_id
        self._hermes_home = str(details.get("hermes_home") or self._hermes_home)
        self._just_compacted = False

    def on_session_end(self, session_id: str, messages: list[Message]) -> None:
        """Save a draft, unless this end is only the one that Hermes announces after a compaction."""
        if self._just_compacted or not any(message.get("role") == "assistant" for message in messages or ()):
            return
        try:
            self._session_id = session_id or self._session_id
            run("capture", _root(), "--trigger", "hook", "--draft", stdin=self._conversation(messages))
        except (CommandError, OSError) as error:  # the agent may have removed the folder that it worked in
            _log.debug("no draft was saved: %s", error)

    def update_model(self, model: str, context_length: int, *_: object, **__: object) -> None:
        self._model, self.context_length = model, context_length
        self.threshold_tokens = min(int((context_length or 0) * self.threshold_percent) or MAX_TOKENS, MAX_TOKENS)

    def update_from_response(self, usage: dict[str, Any]) -> None:
        self._just_compacted = False
        if usage:
            self.last_prompt_tokens = usage.get("prompt_tokens") or 0
            self.last_completion_tokens = usage.get("completion_tokens") or 0
            self.last_total_tokens = usage.get("total_tokens") or self.last_prompt_tokens + self.last_completion_tokens

    def should_compress(self, prompt_tokens: int | None = None) -> bool:
        return (self.last_prompt_tokens if prompt_tokens is None else prompt_tokens) >= self.threshold_tokens

    def compress(
        self,
        messages: list[Message],
        current_tokens: int | None = None,
        focus_topic: str | None = None,
        force: bool = False,
        memory_context: str = "",
    ) -> list[Message]:
        conversation = [message for message in messages if message.get("role") != "system"]
        if not conversation:
            return messages
        room = int(self.threshold_tokens * _TAIL_SHARE * _CHARACTERS_A_TOKEN)
        pressure = max(current_tokens or 0, self.last_prompt_tokens, 0) / max(self.threshold_tokens, 1)
        details = {"signals": {"context": min(pressure, 1)}, "explicit": bool(force), "focus": focus_topic}
        try:
            banner, brief = self._capture(conversation, details)
            banner += f"\nIt was asked to focus on: {focus_topic}" if focus_topic else ""
            banner += f"\nFrom memory:\n{_sanitized(memory_context)}" if (memory_context or "").strip() else ""
            compacted = after_handoff(conversation, banner, brief, room)
        except Exception as error:
            if isinstance(error, CommandError) and not fails_soft():
                raise
            self._notify(f"No handoff was made: {error}")
            compacted = without_handoff(conversation, str(error), room)
        self.compression_count += 1
        self.last_prompt_tokens, self._just_compacted = 0, True
        return compacted

    def _capture(self, messages: list[Message], details: dict[str, Any]) -> tuple[str, str]:
        """The banner and the brief of a new handoff."""
        root = _root()
        # Pond gets part of the time, so that a slow archive costs its own line in the brief and not the handoff.
        flags = ("--trigger", "pre_compaction", "--archive-timeout", f"{timeout_seconds() * 0.7:g}")
        reply = run("capture", root, *flags, stdin=self._conversation(messages) | details)
        handoff, brief = reply.get("handoff"), reply.get("brief")
        if not isinstance(handoff, dict):
            raise CommandError("baton capture printed no handoff")
        validation = handoff.get("validation") or {}
        if validation.get("status") == "fail":
            failed = (check for check in validation.get("checks") or () if check.get("status") == "fail")
            raise ValueError("validation failed" + "".join(f"; {c.get('name')}: {c.get('detail')}" for c in failed))
        if not isinstance(brief, str) or not brief.strip():
            raise CommandError("baton capture printed no brief")
        for risk in handoff.get("risks") or ():
            self._notify(str(risk.get("description")))
        self._notes().clear()
        self._handoff_ids.append(str(handoff.get("id")))
        project = (handoff.get("project") or {}).get("root_hint") or root.name
        facts = f"Baton handoff {handoff.get('id')} · {handoff.get('created_at')} · project {project}"
        return f"[{facts}]\nThis brief stands for the earlier messages. Its constraints still apply.", brief

    def _conversation(self, messages: list[Message]) -> dict[str, Any]:
        notes = self._notes().read()
        given = {"session_id": self._session_id, "messages": messages, "harness": "hermes", "model": self._model}
        # Hermes marks what it has stored. Its database is then the copy for Pond to archive.
        stored = any(message.get("_db_persisted") for message in messages)
        client = {"adapter": "hermes", "path": str(Path(self._hermes_home, "state.db"))} if stored else None
        return given | {"notes": notes, "client": client}

    def _notes(self) -> Notes:
        self._session_id = self._session_id or str(uuid.uuid4())
        return Notes(_root(), self._session_id)

    def _notify(self, notice: str) -> None:
        _log.warning("%s", notice)
        self._notices = [*self._notices, notice][-_KEPT_NOTICES:]

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return SCHEMAS

    def handle_tool_call(self, name: str, args: dict[str, Any], **_: object) -> str:
        tools = {"baton_capture": self._record, "baton_resume": self._resume, "baton_status": self._status}
        if name not in tools:
            return json.dumps({"error": "unknown_tool", "message": f"{name} is not one of {', '.join(tools)}"})
        try:
            return json.dumps(tools[name](args if isinstance(args, dict) else {}), ensure_ascii=False)
        except (CommandError, OSError) as error:
            if isinstance(error, CommandError) and not fails_soft():
                raise
            return json.dumps({"error": "baton_failed", "message": str(error)})

    def _record(self, args: dict[str, Any]) -> dict[str, Any]:
        given = [key for key in NOTE_FIELDS if isinstance(args.get(key), str) and args[key].strip()]
        note = {key: mask_secrets(args[key]) for key in given}
        if note.get("kind") not in KINDS or "text" not in note:
            return {"error": "invalid_arguments", "message": f"give text, and a kind out of {', '.join(KINDS)}"}
        self._notes().add(note)
        return {"success": True, "recorded": note["kind"]}

    def _resume(self, args: dict[str, Any]) -> dict[str, Any]:
        name = str(args.get("id") or "")
        if not Caller.current(self._session_id).is_trusted(entry(plugins_config(), "pond")):
            # A gateway's chats all work in one folder, so its other handoffs are other people's.
            own = [made for made in self._handoff_ids if made.startswith(name) or made.endswith(name)]
            if not own:
                return {"error": "not_found", "message": "only this conversation's own handoffs can be read here"}
            name = own[-1]
        reply = run("resume", _root(), *(["--", name] if name else []))
        self._last_resume_stale = bool(reply.get("stale_reasons"))
        return {"id": reply.get("id"), "prompt": reply.get("prompt"), "stale_reasons": reply.get("stale_reasons") or []}

    def _status(self, _: dict[str, Any]) -> dict[str, Any]:
        return {
            "initialized": (_root() / FOLDER).is_dir(),
            "engine": self.name,
            "compression_count": self.compression_count,
            "last_resume_stale": self._last_resume_stale,
            "pending_capture_records": len(self._notes().read()),
            "context": {
                "last_prompt_tokens": max(self.last_prompt_tokens, 0),
                "threshold_tokens": self.threshold_tokens,
                "context_length": self.context_length,
            },
            "notices": self._notices,
        }


def _root() -> Path:
    return Path(working_folder())


def _sanitized(memory: str) -> str:
    try:
        return str(import_module("agent.context_engine").sanitize_memory_context(memory))
    except (ImportError, AttributeError):
        return memory[:_MEMORY_LENGTH]
