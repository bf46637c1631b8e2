"""How a tool call ended, from the many ways in which clients report it."""

import re
from dataclasses import dataclass

from pond_baton.excerpts import opening
from pond_baton.reading.conversation import Call, as_object
from pond_baton.record import field
from pond_baton.redaction import mask

_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|</?tool_use_error>")
_CODEX_HEADER = re.compile(r"\A(?:Command: |Chunk ID: |Wall time|Exit code: |Script \w+).*?^Output:\s*", re.S | re.M)
_STATUS = re.compile(
    r"^\W?(?:exit[ _]code|exit status|(?:process|command) exited with (?:code|status)|exited with exit code"
    r"|shellId: \S+ completed with exit code)[:= ]+(-?\d+)\W?$",
    re.I | re.M,
)
_RUNNING = re.compile(
    r"(?:Process running with session|Script running with cell|running in background with) ID:? (\w+)"
)
_REFUSED = re.compile(
    r"The user doesn't want to proceed|\[Request interrupted by user|\[Operation Cancelled|The user rejected"
    r"|(?:exec command|patch) rejected by user|BLOCKED: (?:User denied|\w+ denied by user)"
)
_FEEDBACK = re.compile(r"the user said:\s*(.+?)(?:\n\nNote: The user's next|\Z)", re.S)
_ERROR_OPENING = re.compile(
    r"\s*(?:error\b[: ]|fatal:|traceback \(most|script failed|\w+ (?:verification )?failed(?: for|:)|<tool_use_error>)",
    re.I,
)
_FAILING = re.compile(r"\b[1-9]\d* (?:failed|failures?|failing|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|\berror TS\d+", re.M)
_PASSING = re.compile(r"\b\d+ (?:passed|passing)\b|\b0 (?:failures|errors|issues)|All checks passed|^OK$|^PASS$")
# The most telling kind of line comes first.
_CAUSES = (
    re.compile(r"^(?:E +)?[\w.]*(?:Error|Exception)\b:|^(?:FAILED|--- FAIL:|panic:|fatal:) "),
    re.compile(r"\berror\b[: \[]|^\S+:\d+:\d+: ", re.I),
    re.compile(r"fail|not found|no such|denied|cannot|can't|unable|invalid|timed out|refused|requires", re.I),
)


@dataclass(frozen=True)
class Outcome:
    """`running` names a process that a later call reports on. `refused` means that the user stopped the call."""

    text: str = ""
    failed: bool = False
    status: int | None = None
    running: str | None = None
    refused: bool = False


def outcome_of(call: Call) -> Outcome:
    raw = call.output or ""
    wrapper = as_object(raw) if raw.lstrip().startswith("{") else {}
    texts = [wrapper[key] for key in ("output", "stdout", "stderr", "error") if isinstance(wrapper.get(key), str)]
    text = "\n".join(texts).strip() if texts else raw
    header = _CODEX_HEADER.match(text)
    frame = header[0] if header else f"{text[:200]}\n{text[-200:]}"

    codes = (field(wrapper, key) for key in ("exit_code", "metadata.exit_code", "exitCode", "returncode"))
    status = next((code for code in codes if isinstance(code, int)), None)
    if status is None and (stated := _STATUS.search(frame)):
        status = int(stated[1])
    declared = call.is_error or bool(wrapper.get("error")) or wrapper.get("success") is False
    running = _RUNNING.search(frame)
    return Outcome(
        text=_STATUS.sub("", _ANSI.sub("", text[header.end() :] if header else text)).strip(),
        failed=bool(status) if status is not None else declared or bool(_ERROR_OPENING.match(text)),
        status=status,
        running=running[1] if running else None,
        refused=bool(_REFUSED.match(text)),
    )


def feedback(outcome: Outcome) -> str | None:
    """What the user typed on refusing a call."""
    said = _FEEDBACK.search(outcome.text) if outcome.refused else None
    return mask(said[1].strip()) if said else None


def reports_failure(outcome: Outcome) -> bool:
    """Whether a check's own summary says that it failed. A pipe into `tail` hides the exit status."""
    return bool(_FAILING.search(outcome.text[-3000:]))


def cause(outcome: Outcome) -> str:
    """The line of output that best says why a call failed."""
    lines = _lines(outcome)
    telling = (line for pattern in _CAUSES for line in lines if pattern.search(line) and line[-1] != ":")
    return opening(next(telling, lines[-1] if lines else ""), 180)


def tally(outcome: Outcome) -> str:
    """A check's closing count, or the whole of a one-line output."""
    lines = _lines(outcome)
    counts = (line for line in reversed(lines) if _PASSING.search(line) or _FAILING.search(line))
    return opening(next(counts, lines[0] if len(lines) == 1 and "no output" not in lines[0] else ""), 100)


def _lines(outcome: Outcome) -> list[str]:
    stripped = (line.strip("=_ \t") for line in mask(outcome.text)[-20_000:].splitlines())
    return [line for line in stripped if line.strip("-") and not line.startswith("Process Group PGID")]
