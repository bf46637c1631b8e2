"""How a response's one text rendering is dressed for its reader: a person at a terminal, or an agent."""

import json
from datetime import datetime
from typing import Protocol

from pond_core.days import local


class Style:
    """Plain text for agents, with follow-ups spelled as MCP tool calls. A terminal overrides what differs."""

    width: int | None = None
    """The columns at hand, if lines should be fitted to them."""

    def strong(self, text: str) -> str:
        return text

    def faint(self, text: str) -> str:
        return text

    def hit(self, text: str) -> str:
        """Words that matched a query."""
        return text

    def warning(self, text: str) -> str:
        return text

    def time(self, time: datetime | None) -> str:
        """On the user's clock, so that the day shown is the day that a filter takes."""
        return local(time).isoformat(timespec="seconds").replace("+00:00", "Z") if time else "no time"

    def command(self, operation: str, /, **arguments: object) -> str:
        """How the reader asks for an operation next, such as `command("get_session", id=…, limit=50)`."""
        given = ", ".join(
            f"{name.rstrip('_')}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()
        )
        return f"pond_{operation}({given})"

    def shell(self, operation: str, /, **arguments: object) -> str:
        """A command that only the command line has, quoted for the middle of a sentence."""
        return "`" + " ".join(["pond", operation, *(f"--{name} {value}" for name, value in arguments.items())]) + "`"


PLAIN = Style()


class Renderable(Protocol):
    def render(self, style: Style = PLAIN) -> str: ...


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
