"""The further messages of an entry: a command's output, why a turn ended, the user's answers, and subagents' work."""

import re
from collections.abc import Callable, Iterator

from pond_adapter_pi.layout import is_stamped, run_in, session_id_in
from pond_adapter_pi.messages import subagent_runs, take_usage
from pond_core import adapters as pond
from pond_core.adapters import JsonObject, Message, as_list, as_object, as_str

# pi's own extensions that ask the user something.
_QUESTIONS = ("question", "questionnaire")
_NAMES: dict[str | None, str] = {"user": "To subagent", "assistant": "From subagent"}


def further_messages(message: Message, context: JsonObject, file_of: Callable[[JsonObject], str]) -> Iterator[Message]:
    """Out of what is left of the entry in the message's options. `context` names the runs that have a file."""
    body = as_object(as_object(message.options.get("source")).get("message"))
    if body.get("role") == "bashExecution":
        output = pond.message_after(message, "output")
        failed = bool(body.get("exitCode") or body.get("cancelled"))
        output.role, output.parts = "tool", [pond.command_output(pond.take_text(body, "output"), failed=failed)]
        _mark_spill(output, body)
        yield output
    elif (reason := body.get("stopReason")) in ("error", "aborted"):
        yield pond.message_after(message, reason, content=pond.notice(reason, as_str(body.get("errorMessage"))))
    elif message.role == "tool":
        _mark_spill(message, as_object(body.get("details")))
        yield from _answer(message, as_object(body.get("details")))
        for number, run in enumerate(subagent_runs(body), 1):
            file = file_of(run)
            steps = _run(message, f"subagent-{number}", run, has_file=run_in(file) in context)
            yield from _unless_archived(steps, file)


def _mark_spill(message: Message, details: JsonObject) -> None:
    match message.parts:
        case [pond.ToolResult() as result] if path := as_str(details.get("fullOutputPath")):
            pond.mark_spilled(result, path)


def _unless_archived(steps: Iterator[Message], file: str) -> Iterator[Message]:
    """What a parent holds of a subagent counts only as far as the subagent's own archived file lacks it."""
    for step in steps:
        if run := run_in(file):
            step.identity, step.copied_from = run, step.copied_from or run
        elif is_stamped(file):
            if step.copied_from:  # without an identity, nothing else would tell that a fork only repeats it
                continue
            step.identity, step.copied_from = None, session_id_in(file)
        yield step


def _answer(message: Message, details: JsonObject) -> Iterator[Message]:
    if any(type(part) is pond.ToolResult and part.name in _QUESTIONS for part in message.parts):
        given = [details.get("answer"), *(as_object(one).get("label") for one in as_list(details.get("answers")))]
        if text := "\n".join(filter(None, map(as_str, given))):
            answer = pond.message_after(message, "answer")
            answer.role, answer.parts = "user", [pond.Text(text=text)]
            yield answer


def _run(message: Message, label: str, run: JsonObject, *, has_file: bool) -> Iterator[Message]:
    """A subagent as its parent has it: its words, and its tokens by response if those were kept, else as one sum.

    Without a file of its own, its task and answers are shown as attachments, which cannot pass for the parent's words.
    """
    steps = list(map(as_object, as_list(run.get("messages"))))
    itemised = any(step.get("usage") for step in steps)
    for number, step in enumerate(steps if itemised else [*steps, run], 1):
        blocks = list(map(as_object, as_list(step.get("content"))))
        name = None if has_file else _NAMES.get(as_str(step.get("role")))
        if said := "\n".join(filter(None, (pond.take_str(block, "text") for block in blocks))) if name else "":
            shown = pond.message_after(message, f"{label}.{number}:said")
            file = pond.File(file_name=f"{name} {run['agent']}", data=pond.FileData("string", said))
            shown.role, shown.parts = "assistant", [file]
            yield shown
        words = [pond.take_str(block, key) for block in blocks for key in ("thinking", "text")]
        extra = pond.message_after(message, f"{label}.{number}", content="\n".join(filter(None, words)) or None)
        extra.timestamp = pond.as_time(step.get("timestamp")) or message.timestamp
        take_usage(extra, step)
        if step.get("usage") is not None:
            extra.model = as_str(step.get("model")) or _model_in(as_str(step.get("resolvedModel")))
            extra.options = pond.source_options({key: step[key] for key in ("provider", "usage") if key in step})
            pond.mark_borrowed(extra, is_sum=not itemised)
        if extra.content or extra.options:
            yield extra


def _model_in(selector: str | None) -> str | None:
    """Of `provider/model`, which may end with how hard the model is to think."""
    return selector and re.sub(r"^[^/]*/|:(?:off|minimal|low|medium|x?high|max)$", "", selector)
