"""Addresses. Ids go in the query, where no slash or dot of theirs means anything."""

from collections.abc import Collection
from urllib.parse import quote, urlencode


def url(path: str, /, **query: object) -> str:
    """A page's address as another page gives it: relative, so that a signed-in browser stays below its own path.

    Values that are empty, false or None are left out.
    """
    given = urlencode({name: 1 if value is True else value for name, value in query.items() if value}, safe="/")
    return f".{path}?{given}" if given else f".{path}"


class PageLinks:
    """How a served transcript points to sessions and messages."""

    served = True

    def session(self, session_id: str) -> str | None:
        return url("/session", id=session_id)

    def anchor(self, session_id: str, message_id: str) -> str:
        return f"m-{quote(message_id, safe='')}"

    def message(self, session_id: str, message_id: str, **query: object) -> str:
        return f"{url('/session', id=session_id, at=message_id, **query)}#{self.anchor(session_id, message_id)}"


class FileLinks(PageLinks):
    """An export can point only to what it holds, and its sessions may share message ids."""

    served = False

    def __init__(self, session_ids: Collection[str]) -> None:
        self._numbers = {session_id: number for number, session_id in enumerate(session_ids)}

    def session(self, session_id: str) -> str | None:
        return f"#s{self._numbers[session_id]}" if session_id in self._numbers else None

    def anchor(self, session_id: str, message_id: str) -> str:
        return f"s{self._numbers[session_id]}-{quote(message_id, safe='')}"

    def message(self, session_id: str, message_id: str, **query: object) -> str:
        return f"#{self.anchor(session_id, message_id)}"
