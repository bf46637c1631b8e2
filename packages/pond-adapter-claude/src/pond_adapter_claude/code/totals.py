"""The requests that only the running totals of `cost-state` tell of, such as for a title or a suggested prompt.

A fork goes on from its parent's totals, which discovery finds out. What is left once they and the transcript's own
records are taken off is its subagents', which core takes off, or has been counted nowhere else.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Self

from attrs import Factory, define

from pond_adapter_claude.code import sums
from pond_adapter_claude.code.sums import Sums
from pond_core import adapters as pond
from pond_core.adapters import JsonObject, Message, as_count

INHERITED = "totals of "
"""Starts a key in a fork's context for each session that it was seen to go on from, which so outlives that file."""

_STATE = "cost-state:"
_REMEMBERED_PAUSES = 8


@define
class Totals:
    inherited: Sums | None = None  # the parent's totals, if this is known to be a fork
    last_copied: str | None = None  # the message after which the fork's own come, until that is passed
    counted: Sums = Factory(dict)  # by the transcript's own messages
    stated: Sums = Factory(dict)  # the same at the latest totals
    run: str | None = None
    earlier: Sums = Factory(dict)  # what was spent before this run, which did not go on from it
    latest: Sums = Factory(dict)
    time: datetime | str | None = None  # a text once it has been in a checkpoint
    spent_at: int = 0
    pauses: list[tuple[int, int, Sums]] = Factory(list)  # the longest since those totals: length, start, `counted`

    @classmethod
    def start(cls, context: JsonObject) -> Self:
        starts = (start for key, start in context.items() if key.startswith(INHERITED))
        start = max(starts, key=lambda start: sums.in_all(start["totals"]), default=None)
        return cls(start["totals"], start["after"]) if start else cls()

    def follow(self, messages: Sequence[Message], session_id: str | None) -> None:
        """Take note of one record's messages."""
        record = messages[0]
        if record.timestamp:
            self.time = record.timestamp
        for message in messages:
            if (message.input_tokens is None and message.output_tokens is None) or _is_state(record):
                continue
            if message.session_id == session_id and not (message.identity or "").startswith("subagent:"):
                self._count(message)
        if record.id == self.last_copied:
            self.last_copied, self.counted, self.stated, self.pauses = None, {}, {}, []

    def untold(self, state: JsonObject, message: Message) -> list[Message]:
        """Of the sessions that share a run and are no known forks, one counts: the others' totals may repeat it."""
        run, latest = str(state.get("startTime") or message.session_id), sums.of_state(state)
        if not latest:
            return []
        # Cowork's log does not name its runs, and shows a new one only by a lower total.
        fell = "startTime" not in state and sums.in_all(latest) < sums.in_all(self.latest)
        if run != self.run or fell:
            sums.add(self.earlier, self.latest)
            sums.add(self.earlier, self._before(as_count(state.get("startTime")) or 0, latest))
        self.run, self.latest = run, latest
        message.identity = f"{_STATE}{run}" if self.inherited is None else f"{_STATE}{run}:{message.session_id}"
        left, lacking = ({}, {}) if self.last_copied else self._left()
        sums.add(self.counted, left)
        sums.add(self.counted, lacking, -1)
        self.stated, self.pauses = dict(self.counted), []
        since = pond.as_time(state.get("startTime"))
        # What is left falls once more of the parent is seen, and only a message of the same id takes it back.
        models = latest if self.inherited else left
        return [self._extra(message, model, left.get(model, sums.NONE), since) for model in models]

    def _count(self, message: Message) -> None:
        now = pond.epoch_ms(message.timestamp) if message.timestamp else 0
        if now > self.spent_at:
            self.pauses.append((now - self.spent_at, self.spent_at, dict(self.counted)))
            if len(self.pauses) > _REMEMBERED_PAUSES:
                self.pauses.remove(min(self.pauses, key=lambda pause: pause[0]))
            self.spent_at = now
        sums.add(self.counted, sums.of_messages([message]))

    def _before(self, began: int, latest: Sums) -> Sums:
        """What a run's totals lack because no totals were there to go on from, as in a fork of an open session."""
        unstated, before = dict(self.counted), {}
        sums.add(unstated, self.stated, -1)
        earlier = [counted for _, start, counted in self.pauses if start < began <= self.spent_at]
        if earlier and self.inherited is None and not sums.covers(latest, sums.settled(unstated)[0]):
            before = dict(earlier[-1])
            sums.add(before, self.stated, -1)
        return before

    def _left(self) -> tuple[Sums, Sums]:
        left: Sums = {}
        for more in (self.earlier, self.latest):
            sums.add(left, more)
        for less in (self.inherited or {}, self.counted):
            sums.add(left, less, -1)
        return sums.settled(left)

    def _extra(self, state: Message, model: str, counts: Sequence[int], since: datetime | None) -> Message:
        time = self.time if isinstance(self.time, datetime) else pond.as_time(self.time)
        # Copies that went their own ways may have other totals on the same line.
        extra = pond.message_after(state, f"{time and pond.epoch_ms(time)}:{model}" + ":own" * bool(self.inherited))
        extra.identity, extra.copied_from, extra.model, extra.timestamp = state.identity, None, model, time
        extra.input_tokens, extra.output_tokens, extra.cache_read_tokens, extra.cache_write_tokens = counts
        extra.source_hash = pond.json_hash([*counts, extra.identity])
        pond.mark_doubtful(extra, "if_replayed")
        pond.mark_shared_total(extra, since=since)
        return extra


def as_totals(saved: Totals | JsonObject) -> Totals:
    return saved if isinstance(saved, Totals) else Totals(**saved)


def last_state(lines: Iterable[bytes]) -> JsonObject:
    records = (pond.load_object(line) or {} for line in reversed([line for line in lines if b'"cost-state"' in line]))
    state = next((record for record in records if record.get("type") == "cost-state"), None)
    return {"startTime": state.get("startTime")} if state else {}


def _is_state(message: Message) -> bool:
    return (message.identity or "").startswith(_STATE)
