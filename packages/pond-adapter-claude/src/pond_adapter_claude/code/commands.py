"""Records that are a `!` command, a slash command, or what one of them printed."""

import re

from pond_core.adapters import Part, Role, command_output, mark_spilled, shell_input, slash_command

_ELEMENT = re.compile(r"\s*<((?:bash|command|local-command)-[\w-]+|skill-format)>(.*?)</\1>\s*", re.DOTALL)
_SPILLED = re.compile(r"\s*<persisted-output>\n[^\n]*? saved to: ([^\n]+)")
_ESCAPED = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ESCAPE = re.compile("|".join(_ESCAPED))
_OUTPUTS = {"bash": "shell", "local-command": "command"}
# These work the client and say nothing to the model. As prompts, they would open half of all sessions' previews.
CONTROLS = frozenset(
    "clear color config effort exit fast login logout model output-style quit resume theme".split()  # noqa: SIM905
)


def read_command(text: str) -> tuple[Role, Part] | None:
    """The command or the output, if the text is that and nothing else."""
    elements, at = {}, 0
    while (element := _ELEMENT.match(text, at)) and element[1] not in elements:
        elements[element[1]], at = element[2], element.end()
    if at < len(text):
        return None
    if elements.keys() == {"bash-input"}:
        return "user", shell_input(elements["bash-input"])
    if name := elements.get("command-name"):
        command = slash_command(name, elements.get("command-args"))
        if name.removeprefix("/") in CONTROLS:
            command.provenance = "injected"
        return "user", command
    for kind, tool in _OUTPUTS.items():
        streams = [elements[tag] for tag in (f"{kind}-stdout", f"{kind}-stderr") if tag in elements]
        if streams and "bash-input" not in elements:
            output = command_output("\n".join(_plain(stream) for stream in streams if stream), name=tool)
            if spilled := _SPILLED.match(streams[0]):
                mark_spilled(output, spilled[1])
            return "tool", output
    return None


def _plain(output: str) -> str:
    """Only some versions escape it, and then no angle bracket is left."""
    return output if "<" in output or ">" in output else _ESCAPE.sub(lambda found: _ESCAPED[found[0]], output)
