"""Counting what a parent holds of a subagent's tokens, as far as the subagent's own archived messages lack them.

The counts follow from what is stored alone. So this runs after the messages are written, and changes nothing the second
time. While no message of the subagent is archived, `replay.py` alone says which copy counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from pond_core.model.json import load_json
from pond_core.model.lineage import is_subagent, root_of, with_descendants
from pond_core.model.notices import BORROWED
from pond_core.model.records import TOKEN_FIELDS, Session
from pond_core.store import where
from pond_core.store.restate import Changes, restate
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.store import Store
from pond_core.writing.counts import HAS_TOKENS, Row, marked_counts, take_off, token_counts
from pond_core.writing.sessions import stored_starters

_COLUMNS = ("session_id", "message_id", "seq", "model", "response_id", "replayed", *TOKEN_FIELDS)
_MAY_BE_BORROWED = "role = 'system' AND copied_from IS NOT NULL AND NOT superseded"
_PROMPT = tuple(name for name in TOKEN_FIELDS if name != "output_tokens")


def settle_borrowed(store: Store, written: Sequence[Session], parsed: pa.Table) -> None:
    """For the subagents among the `written`, and those whose tokens the `parsed` messages hold."""
    marked = marked_counts(parsed, BORROWED)
    names = {*(session.id for session in written if is_subagent(session)), *marked["copied_from"].to_pylist()}
    settle_subagents(store, names | set(claimants(store, marked["identity"].to_pylist()).values()))


def claimants(store: Store, identities: Iterable[int | None]) -> dict[int, str]:
    """For each identity, a session that has it on a message of its own."""
    wanted = {identity for identity in identities if identity is not None}
    found = store.table(MESSAGES).select("identity", wanted, ["identity", "session_id"], "copied_from IS NULL")
    return dict(zip(*found.to_pydict().values(), strict=True))


def settle_subagents(store: Store, names: set[str]) -> None:
    """For those of these sessions that are subagents."""
    starters = stored_starters(store) if names else {}
    subagents = names & starters.keys()
    held = defaultdict[str, list[Row]](list)
    for child, row in _held(store, with_descendants({root_of(name, starters) for name in subagents}, starters)):
        if child in subagents and root_of(child, starters) == root_of(row["session_id"], starters):  # not a fork's copy
            held[child].append(row)
    own = defaultdict[str, list[Row]](list)
    spent = where.all_of("copied_from IS NULL", HAS_TOKENS)
    for row in store.table(MESSAGES).select("session_id", held.keys(), _COLUMNS, spent).to_pylist():
        own[row["session_id"]].append(row)
    answered, changes = _answered(store, held), dict[tuple[str, str], Changes]()
    for child, rows in held.items():
        for row, left in _lacking(rows, own[child], answered=child in answered):
            counts = left if any(token_counts(left)) else row["borrowed"]
            wanted = {name: counts[name] for name in TOKEN_FIELDS} | {"replayed": counts is not left}
            if counts is left:
                wanted["model"] = row["model"] or next((each["model"] for each in reversed(own[child])), None)
            if row | wanted != row:
                changes[row["session_id"], row["message_id"]] = wanted
    restate(store, messages=changes)


def _held(store: Store, family: set[str]) -> Iterator[tuple[str, Row]]:
    """The marked messages of these sessions, each after its subagent, which `copied_from` or `identity` names."""
    columns = (*_COLUMNS, "identity", "copied_from", "options")
    found = store.table(MESSAGES).select("session_id", family, columns, _MAY_BE_BORROWED).to_pylist()
    rows = [row | {"borrowed": mark} for row in found if (mark := load_json(row["options"]).get(BORROWED))]
    owners = claimants(store, (row["identity"] for row in rows if row["copied_from"] not in family))
    for row in sorted(rows, key=lambda row: (row["session_id"], row["seq"])):
        yield owners.get(row["identity"], row["copied_from"]), row


def _answered(store: Store, names: Iterable[str]) -> set[str]:
    """The sessions in which the agent has the last word, and calls no tool with it."""
    turns = "role <> 'system' AND NOT superseded"
    messages = store.table(MESSAGES).select(
        "session_id", set(names), ["session_id", "message_id", "seq", "role"], turns
    )
    last = {row["session_id"]: row for row in messages.sort_by("seq").to_pylist()}
    spoken = {(name, row["message_id"]) for name, row in last.items() if row["role"] == "assistant"}
    calls = store.table(PARTS).select("session_id", dict(spoken), ["session_id", "message_id"], "type = 'tool_call'")
    return {name for name, _ in spoken - set(zip(*calls.to_pydict().values(), strict=True))}


def _lacking(held: list[Row], own: list[Row], *, answered: bool) -> Iterator[tuple[Row, Row]]:
    """Each held row with what the subagent's `own` rows lack of it.

    A response is known by its id, or else by the size of its prompt, which grows with each one. If none is known though
    the subagent got as far as an answer, the two files may count in different ways: then only a larger prompt is news.
    """
    unused = [dict(row) for row in sorted(own, key=lambda row: row["seq"])]
    responses = defaultdict[str, list[Row]](list)
    for row in unused:
        responses[row["response_id"] or row["message_id"]].append(row)
    by_prompt = defaultdict[tuple[int, ...], list[Row]](list)
    for rows in responses.values():
        by_prompt[_prompt(rows)] += rows
    lefts = [row | row["borrowed"] for row in held]
    matches = [responses.get(left["response_id"]) or by_prompt.get(_prompt([left])) for left in lefts]
    largest = max(map(sum, by_prompt), default=0) if answered and not any(matches) else -1
    for row, left, match in zip(held, lefts, matches, strict=True):
        if left["is_sum"] or _prompt([left]) == _prompt(own) or sum(_prompt([left])) <= largest:
            match = unused
        for other in match or ():
            take_off(left, other)
        yield row, left


def _prompt(rows: list[Row]) -> tuple[int, ...]:
    return tuple(sum(row[name] or 0 for row in rows) for name in _PROMPT)
