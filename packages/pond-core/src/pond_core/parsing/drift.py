"""What an adapter did not understand of a source."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from attrs import Factory, define

from pond_core.adapters.fields import as_object
from pond_core.adapters.protocol import Adapter
from pond_core.model.events import Event, Unread
from pond_core.model.json import valid_text
from pond_core.model.parts import Json, Part
from pond_core.model.records import Message

_MAX_KINDS = 50
_MAX_LABEL = 60


@define
class Drift:
    """`unread` counts the records of unknown types, by type and client version.

    `seen` has "conversation", "bookkeeping" and "hollow" (a user's or assistant's message with nothing in it).
    """

    bookkeeping: tuple[str, ...] = ()
    unread: Counter[tuple[str, str | None]] = Factory(Counter)
    seen: set[str] = Factory(set)

    @classmethod
    def of(cls, adapter: Adapter, events: Iterable[Event] = (), state: Json = None) -> "Drift":
        """`state` is what an earlier parse of the source's start came to."""
        drift = cls(tuple(getattr(adapter, "bookkeeping", ())))
        if state:
            drift.unread.update({(kind, version): count for kind, version, count in state["unread"]})
            drift.seen.update(state["seen"])
        for event in events:
            drift.note(event)
        return drift

    def note(self, event: Event) -> None:
        if isinstance(event, Message):
            if event.parts or event.compaction:
                self.seen.add("conversation")
                if event.timestamp is None and as_object(event.options.get("source")).get("timestamp"):
                    self.note(Unread("timestamp/unknown-format"))
            elif event.role != "system":
                self.seen.add("hollow")
        elif isinstance(event, Part):
            self.seen.add("conversation")
        elif isinstance(event, Unread):
            kind = _label(event.type) or "(no type)"
            if _is_listed(kind, self.bookkeeping):
                self.seen.add("bookkeeping")
            else:
                key = (kind, _label(event.version))
                self.unread[key if key in self.unread or len(self.unread) < _MAX_KINDS else ("(others)", None)] += 1

    @property
    def is_mute(self) -> bool:
        """Whether there was no conversation, and the adapter's known types do not account for that."""
        return "conversation" not in self.seen and (self.seen != {"bookkeeping"} or bool(self.unread))

    def state(self) -> Json:
        return {"unread": [[*key, count] for key, count in self.unread.items()], "seen": sorted(self.seen)}

    def findings(self) -> Json:
        """What the user is to be told, or None."""
        return {"unread": self.state()["unread"], "mute": self.is_mute} if self.unread or self.is_mute else None


@lru_cache(1024)
def _is_listed(kind: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(kind, pattern) for pattern in patterns)


def _label(value: object) -> str | None:
    """A label that is too long is not cut, as a piece of a credential could be neither masked nor redacted."""
    if value is None:
        return None
    return valid_text(text) if len(text := str(value)) <= _MAX_LABEL and text.isprintable() else "(unreadable)"
