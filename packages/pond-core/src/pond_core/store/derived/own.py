"""Pond's own words in a session. They are archived but never searched, or every search would find the one before."""

from pond_common import marks
from pond_core.model.parts import ToolCall

_COMMAND_KEYS = ("command", "cmd")
_SHELLS = ("bash", "shell", "exec", "terminal")


def is_own_call(call: ToolCall, text: str | None) -> bool:
    """Whether a call, whose plain text is given, goes to Pond itself: as a tool, or as a command that reads."""
    return marks.is_own_tool(call.name or "") or (runs_commands(call) and marks.is_own_command(text or ""))


def runs_commands(call: ToolCall) -> bool:
    if isinstance(call.params, dict) and any(key in call.params for key in _COMMAND_KEYS):
        return "file_text" not in call.params and "new_str" not in call.params  # an editor with subcommands
    return any(word in (call.name or "").lower() for word in _SHELLS)
