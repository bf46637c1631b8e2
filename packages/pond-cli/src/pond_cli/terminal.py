"""Text for a person at a terminal. Archived text cannot reach the terminal as control sequences."""

import re
import shlex
from datetime import datetime

from pond_core import Style

# Renderings carry Unicode noncharacters for emphasis. They become ANSI codes only after the text has been made inert.
_STRONG, _FAINT, _HIT, _WARNING, _END = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_ANSI = {_STRONG: "\x1b[1m", _FAINT: "\x1b[2m", _HIT: "\x1b[1;33m", _WARNING: "\x1b[31m", _END: "\x1b[0m"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_POSITIONAL = ("id", "query", "text")


class TerminalStyle(Style):
    def __init__(self, *, color: bool, width: int | None) -> None:
        self.color = color
        self.width = width

    def strong(self, text: str) -> str:
        return self._mark(_STRONG, text)

    def faint(self, text: str) -> str:
        return self._mark(_FAINT, text)

    def hit(self, text: str) -> str:
        return self._mark(_HIT, text)

    def warning(self, text: str) -> str:
        return self._mark(_WARNING, text)

    def time(self, time: datetime | None) -> str:
        try:
            return time.astimezone().strftime("%Y-%m-%d %H:%M") if time else "no time"
        except (OverflowError, ValueError):
            return super().time(time)

    def command(self, operation: str, /, **arguments: object) -> str:
        words = ["pond", operation.replace("_", "-")]
        for name, value in arguments.items():
            flag = [] if name in _POSITIONAL else [f"--{name.rstrip('_').replace('_', '-')}"]
            words += flag if value is True else [*flag, str(value)]
        return shlex.join(words)

    def finish(self, text: str) -> str:
        """The text as it goes to the terminal."""
        inert = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
        return re.sub(f"[{''.join(_ANSI)}]", lambda found: _ANSI[found[0]], inert) if self.color else inert

    def _mark(self, mark: str, text: str) -> str:
        return f"{mark}{text.replace(_END, _END + mark)}{_END}" if self.color and text else text
