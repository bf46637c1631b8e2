"""What a tool's result holds besides its output: words that the user typed, or the name of the file that has it all."""

import re

from pond_adapter_claude.code.prompts import split_prompt
from pond_core.adapters import JsonObject, Part, Text, ToolCall, ToolResult, as_label, as_list, as_object, mark_spilled

_SPILLED = re.compile(
    r"(?:\A\s*<persisted-output>\n|\AError: result \(|^Output truncated \()[^\n]*? saved to:? ([^\n]+?)\.?$",
    re.MULTILINE,
)
_REFUSAL = re.compile(
    r"(?:The user doesn't want to proceed|Permission for this tool use was denied)[^\n]*[Tt]he user said:\n"
    r"(?!The user wants to clarify)(.*?)(?:\n\nNote: The user's next message.*)?\Z",
    re.DOTALL,
)
_ANSWERED = ("User has answered your questions: ", "Your questions have been answered: ")
_ANSWER = re.compile(r'"="(.*?)"(?=, "|\.(?: You can now|\Z)| user notes: | selected preview:|\Z)', re.DOTALL)


def note_spill(result: ToolResult, details: JsonObject) -> None:
    found = _SPILLED.search(text) if "saved to" in (text := _text(result)) else None
    if path := as_label(details.get("persistedOutputPath")) or (found and found[1]):
        mark_spilled(result, path)


def typed_in(result: ToolResult, details: JsonObject) -> list[Part]:
    """The user's answers to the agent's questions, or what they said in refusing a call. `details` may be missing."""
    text, answers = _text(result), []
    if "questions" in details and "answers" in details:
        notes = (as_object(note).get("notes") for note in as_object(details.get("annotations")).values())
        for answer in (*as_object(details["answers"]).values(), *notes):
            answers += as_list(answer) or [answer]
    elif text.startswith(_ANSWERED):
        answers = _ANSWER.findall(text)
    elif result.is_failure and (refusal := _REFUSAL.match(text)):
        answers = [span for span, provenance in split_prompt(refusal[1]) if provenance == "conversational"]
    return [Text(text=answer) for answer in answers if as_label(answer)]


def asked_in(call: ToolCall) -> list[Part]:
    """The plan or the questions that a call put to the user, without which the answers make no sense."""
    if call.name == "ExitPlanMode" and (plan := as_label(as_object(call.params).get("plan"))):
        return [Text(text=plan)]
    questions = as_list(as_object(call.params).get("questions")) if call.name == "AskUserQuestion" else []
    return [Text(text=text) for question in questions if (text := as_label(as_object(question).get("question")))]


def _text(result: ToolResult) -> str:
    first = next(iter(as_list(result.result)), None)
    return as_label(result.result) or as_label(as_object(first).get("text")) or ""
