"""One shape for what every client records in its own way, so that all sessions read alike."""

from pond_core.model.notices import NOTICES, SPILLED, Notice
from pond_core.model.parts import Json, Text, ToolResult
from pond_core.model.records import Message


def notice(kind: Notice, text: str | None = None) -> str:
    """The `content` of the system message for an API `error` or an `aborted` turn, with the client's own words."""
    return f"{NOTICES[kind]} {text}" if text else NOTICES[kind]


def message_after(message: Message, label: str, *, content: str | None = None) -> Message:
    """A further system message out of the same record, for a notice or the tokens of an extra request.

    Call it once `message` has its time, parent and marks of a copy. `label` tells it from the record's other messages.
    """
    return Message(
        id=f"{message.id}:{label}",
        session_id=message.session_id,
        role="system",
        timestamp=message.timestamp,
        parent_id=message.parent_id and message.id,
        content=content,
        identity=message.identity and f"{message.identity}:{label}",
        copied_from=message.copied_from,
        source_hash=message.source_hash,
    )


def shell_input(command: str) -> Text:
    """The part of a user message for a shell command that the user ran with `!`."""
    return Text(text=f"! {command}")


def slash_command(name: str, arguments: str | None = None) -> Text:
    """The part of a user message for a slash command, as it was typed."""
    return Text(text=f"/{name.removeprefix('/')} {arguments}" if arguments else f"/{name.removeprefix('/')}")


def command_output(output: Json, *, name: str = "shell", failed: bool = False) -> ToolResult:
    """The part of a tool message for what a `!` command printed or, with `name="command"`, a slash command."""
    return ToolResult(name=name, result=output, is_failure=failed)


def mark_spilled(result: ToolResult, path: str) -> None:
    """Say that a result's whole output is in a side file, of which only the last name in `path` counts."""
    result.options[SPILLED] = path.replace("\\", "/").rpartition("/")[2]
