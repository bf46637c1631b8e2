"""The further messages of an entry: a command's output, why a turn ended, the user's answers, and subagents' work."""

from collections.abc import Iterator

from pond_adapter_pi.layout import is_beside_a_session
from pond_adapter_pi.messages import subagent_runs, take_usage
from pond_core import adapters as pond
from pond_core.adapters import JsonObject, Message, as_list, as_object, as_str

# pi's own extensions that ask the user something.
_QUESTIONS = ("question", "questionnaire")


def further_messages(message: Message) -> Iterator[Message]:
    """Out of what is left of the entry in the message's options."""
    body = as_object(as_object(message.options.get("source")).get("message"))
    if body.get("role") == "bashExecution":
        output = pond.message_after(message, "output")
        failed = bool(body.get("exitCode") or body.get("cancelled"))
        output.role, output.parts = "tool", [pond.command_output(pond.take_text(body, "output"), failed=failed)]
        yield output
    elif (reason := body.get("stopReason")) in ("error", "aborted"):
        yield pond.message_after(message, reason, content=pond.notice(reason, as_str(body.get("errorMessage"))))
    elif message.role == "tool":
        yield from _answer(message, as_object(body.get("details")))
        for number, run in enumerate(subagent_runs(body), 1):
            if not is_beside_a_session(as_str(run.get("sessionFile")) or ""):
                yield from _unsaved_run(message, f"subagent-{number}", run)


def _answer(message: Message, details: JsonObject) -> Iterator[Message]:
    if any(type(part) is pond.ToolResult and part.name in _QUESTIONS for part in message.parts):
        given = [details.get("answer"), *(as_object(one).get("label") for one in as_list(details.get("answers")))]
        if text := "\n".join(filter(None, map(as_str, given))):
            answer = pond.message_after(message, "answer")
            answer.role, answer.parts = "user", [pond.Text(text=text)]
            yield answer


def _unsaved_run(message: Message, label: str, run: JsonObject) -> Iterator[Message]:
    """A subagent without a file: its words, and its tokens by response if those were kept, else as one sum."""
    steps = list(map(as_object, as_list(run.get("messages"))))
    itemised = any(step.get("usage") for step in steps)
    for number, step in enumerate(steps if itemised else [*steps, run], 1):
        blocks = map(as_object, as_list(step.get("content")))
        words = [pond.take_str(block, key) for block in blocks for key in ("thinking", "text")]
        extra = pond.message_after(message, f"{label}.{number}", content="\n".join(filter(None, words)) or None)
        extra.timestamp = pond.as_time(step.get("timestamp")) or message.timestamp
        take_usage(extra, step)
        if step.get("usage") is not None:
            extra.model = as_str(step.get("model"))
            extra.options = pond.source_options({key: step[key] for key in ("provider", "usage") if key in step})
        if extra.content or extra.options:
            yield extra
