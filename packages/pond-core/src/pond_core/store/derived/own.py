"""Pond's own words in a session. They are archived but never searched, or every search would find the one before."""

import re

from pond_core.model.parts import ToolCall

MARKS = ("<pond-recall>", "<baton-handoff>", "## Brain pages (ambient push)")
"""How each of Pond's blocks starts."""

_BLOCK = re.compile(rf"<(pond-recall|baton-handoff)>.*?(?:</\1>|\Z)|{re.escape(MARKS[2])}.*", re.DOTALL)
# Clients put the server's name, and a separator of their own, in front of an MCP tool's.
_TOOL = re.compile(
    r"^(?:mcp_+)?(?:pond|baton)_|[\W_](?:pond_(?:search|get_session|get_message|sql)|baton_(?:capture|resume|status))$"
)
_READING = {
    "pond": "search|recall|sessions|get-session|get-message|sql|handoff|export|secrets|hook",
    "baton": "capture|resume|list|show|status",
}
_COMMAND = (
    r"""(?:^|[;&|(`]|\b(?:cmd|command)["']?\s*[:=]\s*["'`]|sh\s+-\w*c\s+["']?)[ \t]*"""
    r"(?:(?:\w+=\S*|do|then|env|time|nice|timeout[ ]\S+|uvx|uv[ ]run)[ \t]+){0,8}(?:[\w./~$-]{0,200}/)?(?:"
    + "|".join(
        rf"""{program}(?:\.exe)?(?:[ \t]+-[\w-]+(?:[= ](?:"[^"]*"|'[^']*'|\S+))?){{0,4}}[ \t]+(?:{commands})(?![\w-])"""
        for program, commands in _READING.items()
    )
    + ")"
)
_COMMAND_KEYS = ("command", "cmd")
_SHELLS = ("bash", "shell", "exec", "terminal")


def without_own_blocks(text: str) -> str:
    """The text without recalled history and handoff briefs. A block that is never closed runs to the end."""
    return _BLOCK.sub("\n", text) if MARKS[0] in text or MARKS[1] in text or MARKS[2] in text else text


def is_own_call(call: ToolCall, text: str | None) -> bool:
    """Whether a call, whose plain text is given, goes to Pond itself: as a tool, or as a command that reads."""
    name = call.name or ""
    if ("pond" in name or "baton" in name) and _TOOL.search(name):
        return True
    if not text or not ("pond" in text or "baton" in text):
        return False
    return runs_commands(call) and re.search(_COMMAND, text, re.MULTILINE) is not None


def runs_commands(call: ToolCall) -> bool:
    if isinstance(call.params, dict) and any(key in call.params for key in _COMMAND_KEYS):
        return "file_text" not in call.params and "new_str" not in call.params  # an editor with subcommands
    return any(word in (call.name or "").lower() for word in _SHELLS)
