"""A record's `exchanges`: each a `request` of the user's and the agent's `reply`, oldest first."""

import re
from collections.abc import Sequence

from pond_baton.reading import prose
from pond_baton.record import Handoff, Json, items

NO_REQUEST = "The conversation holds no request from the user."
NO_REPLY = "The assistant has not replied yet."
OLDER_REPLY = "Said before the latest request: "
CALLS_SINCE = "\n\nThe last tool calls: "
_SHORT_WORDS, _QUESTION_WORDS, _ACKNOWLEDGING_WORDS = 6, 12, 3


def objective_at(exchanges: Sequence[Json]) -> int:
    """The index of the newest request that seems to set a task. It is a guess, so the brief does not label it."""
    remarks, taken_up = list[int](), False
    for at in reversed(range(len(exchanges))):
        exchange = exchanges[at]
        if exchange["request"] == NO_REQUEST or (_is_closing_chore(exchange) and not taken_up):
            continue
        if prose.is_small_talk(exchange["request"]) or _is_fragment(exchanges, at):
            taken_up |= bool(exchange.get("edits"))
        elif is_side_remark(exchanges, at) and not taken_up:
            remarks.append(at)
        else:  # After a task that changed no file, several remarks in a row are a subject of their own.
            return remarks[-1] if len(remarks) > 1 and not (taken_up or exchange.get("edits")) else at
    return remarks[-1] if remarks else len(exchanges) - 1


def _is_closing_chore(exchange: Json) -> bool:
    """A short request on which the agent only committed or published what it had done before."""
    is_short = prose.word_count(exchange["request"]) <= _QUESTION_WORDS
    return is_short and bool(exchange.get("publishes")) and not exchange.get("edits")


def _is_fragment(exchanges: Sequence[Json], at: int) -> bool:
    """One word, or a short answer to the agent's question that opens with a word or two: "yes, remove the file"."""
    request = exchanges[at]["request"]
    if (words := prose.word_count(request)) <= _SHORT_WORDS and answers_question(exchanges, at):
        return prose.word_count(re.split("[,，、]", request)[0]) <= 2
    return words <= 1


def is_side_remark(exchanges: Sequence[Json], at: int) -> bool:
    """A remark or question that took no tool, unlike other requests, and is short or was only acknowledged."""
    request, reply = exchanges[at]["request"], exchanges[at].get("reply")
    is_short = prose.word_count(request) <= (_QUESTION_WORDS if prose.closing_question(request) else _SHORT_WORDS)
    is_slight = is_short or bool(
        reply and (prose.is_small_talk(reply) or prose.word_count(reply) <= _ACKNOWLEDGING_WORDS)
    )
    return is_slight and bool(exchanges[at].get("aside")) and any(each.get("aside") is False for each in exchanges)


def answers_question(exchanges: Sequence[Json], at: int) -> bool:
    return at > 0 and prose.closing_question(exchanges[at - 1].get("reply") or "") is not None


def exchanges_of(handoff: Handoff) -> list[Json]:
    """Those of any record, made from its requests if it has none. An edited objective or state wins."""
    work, sources = handoff["work"], handoff.get("sources") or {}
    state = handoff["summary"]["current_state"].partition(CALLS_SINCE)[0]
    if found := [dict(each) for each in items(handoff, "exchanges")]:
        found[objective_at(found)]["request"] = work["objective"]
    else:
        requests = {work["objective"]: sources.get("work.objective")} | dict.fromkeys(items(work, "earlier_requests"))
        requests |= {work["latest_request"]: sources.get("work.latest_request")} if work.get("latest_request") else {}
        found = [{"request": text, "source": source} for text, source in requests.items()]
        if len(found) > 1:
            found[-2]["reply"] = (
                state.removeprefix(OLDER_REPLY) if state.startswith(OLDER_REPLY) else work.get("replying_to")
            )
    if state != NO_REPLY and not state.startswith(OLDER_REPLY):
        found[-1] |= {"reply": state, "reply_source": sources.get("summary.current_state")}
    return found
