"""One shape for what every client records in its own way, so that all sessions read alike."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pond_core.adapters.fields import as_count, as_object, epoch_ms
from pond_core.model.events import Unread
from pond_core.model.notices import (
    BORROWED,
    DOUBTFUL,
    NOTICES,
    REMAINDER,
    RUNNING_TOTAL,
    SHARED_TOTAL,
    SPILLED,
    STAND_IN,
    Doubt,
    Notice,
)
from pond_core.model.parts import File, Json, Text, ToolResult
from pond_core.model.records import TOKEN_FIELDS, Message, Session


def notice(kind: Notice, text: str | None = None) -> str:
    """The `content` of the system message for an API `error` or an `aborted` turn, with the client's own words.

    `rewound` says that the conversation goes on from that message's parent, even if no further one follows.
    `unanswered` says that the answers to the prompts after it are lost.
    """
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


def mark_spilled(part: ToolResult | Text | File, path: str, *, with_folder: bool = False) -> None:
    """Say that a part's whole text is in a side file. Only the last name in `path` counts, or the last two."""
    part.options[SPILLED] = "/".join(path.replace("\\", "/").split("/")[-2 if with_folder else -1 :])


def mark_running_total(
    message: Message, scope: Literal["whole", "share"] | None = None, *, span: tuple[int, int] | None = None
) -> None:
    """Say that a system message's tokens are a total so far, which later versions of its id will replace.

    Each archived version then counts its increase, at its own time. A `whole` total includes the session's `share`s.
    If the total can start again, give each run an id and the `span` of the log that it counts, by which copies agree.
    """
    facts = {"scope": scope} | ({"span": list(span)} if span else {})
    message.options[RUNNING_TOTAL] = {name: getattr(message, name) for name in TOKEN_FIELDS} | facts


def mark_remainder(message: Message, *, total: int, held: Sequence[str], as_of: datetime | None) -> None:
    """Say that a system message has what a session's `total` has beyond the messages whose ids the source `held`.

    The total counts from the message's time on, and keeps the tokens of messages that the client deletes. Pond takes
    off those that it has archived from any copy, and supersedes them. `as_of` is when the session last changed.
    """
    facts = {"total": total, "held": list(held), "as_of": as_of and epoch_ms(as_of)}
    message.options[REMAINDER] = {name: getattr(message, name) for name in TOKEN_FIELDS} | facts
    message.source_hash = 0  # it stays one message, which core keeps up to date


def mark_shared_total(message: Message, *, since: datetime | None = None) -> None:
    """Say that the tokens of a system message with a model include those of the session's subagents up to its time.

    Pond takes off what it has archived of them from any copy, unless that was before `since`, when the count began, or
    has come off an earlier such message.
    """
    facts = {"since": since and epoch_ms(since)}
    message.options[SHARED_TOTAL] = {name: getattr(message, name) for name in TOKEN_FIELDS} | facts


def mark_borrowed(message: Message, *, is_sum: bool = False, names_model: bool = False) -> None:
    """Say that a system message's tokens are those of a subagent's response or, with `is_sum`, of its whole run.

    Its `copied_from` names the subagent, or else it shares an `identity` with a message of the subagent's. Pond counts
    only what the subagent's own archived messages lack. With `names_model`, the subagent's own record of that response
    takes this message's model.
    """
    facts = {"is_sum": is_sum, "names_model": names_model}
    message.options[BORROWED] = {name: getattr(message, name) for name in TOKEN_FIELDS} | facts


def mark_stand_ins(session: Session, prefix: str | None) -> None:
    """Say that the messages whose ids begin so give way once the session has any other conversation.

    Without a prefix, they are those that the source takes back itself as another one brings them.
    """
    session.options[STAND_IN] = prefix


def mark_doubtful(message: Message, when: Doubt) -> None:
    """Have `pond usage` warn of a system message's tokens, where the source holds too little to get them right.

    Tokens that may repeat another session's are in doubt `if_counted` or `if_replayed`. A part of a count is `too_low`.
    A running total that began after a run which no sync saw is `restarted`.
    """
    message.options[DOUBTFUL] = when


def unread_usage(usage: Json, *keys: str, version: str | None = None, record: Json = None) -> list[Unread]:
    """An `Unread` for token counts that lack one of the `keys` and have others, as after the client renamed them.

    If there are none, the same for another field of the `record` that has all the keys.
    """
    counts = as_object(usage)
    is_renamed = any(key not in counts for key in keys) and any(as_count(counts[key]) for key in counts.keys() - keys)
    others = () if usage is not None else map(as_object, as_object(record).values())
    is_renamed = is_renamed or any(all(as_count(other.get(key)) is not None for key in keys) for other in others)
    return [Unread("usage/unknown-keys", version)] if is_renamed else []
