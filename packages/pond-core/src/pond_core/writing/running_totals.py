"""Turning the archived versions of a running total into its increases, so that each day keeps its tokens.

The counts follow from the stored versions alone, whichever copies of a source brought them and in whatever order. So
this runs after they are written, and changes nothing the second time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import pyarrow as pa
from attrs import define

from pond_core.adapters.fields import as_object
from pond_core.model.days import EPOCH
from pond_core.model.ids import base_id
from pond_core.model.json import dump_json, load_json
from pond_core.model.notices import DOUBTFUL, RUNNING_TOTAL
from pond_core.model.records import TOKEN_FIELDS
from pond_core.store import where
from pond_core.store.restate import restate
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.writing.counts import marked_counts, token_counts

_MARK = f'"{RUNNING_TOTAL}":'
_MARKED = f"role = 'system' AND contains(options, {where.literal(_MARK)})"
_COLUMNS = ("session_id", "message_id", "head", "timestamp", "model", "superseded", "options", *TOKEN_FIELDS)


@define(eq=False)
class _Version:
    row: dict[str, Any]
    total: list[int]
    scope: str | None
    span: list[int]
    options: dict[str, Any]

    @property
    def order(self) -> tuple[datetime, int, str]:
        return self.row["timestamp"] or EPOCH, sum(self.total), self.row["message_id"]


def spread_totals(store: Store, session_ids: Sequence[str], parsed: pa.Table) -> None:
    """For those of the sessions that have a running total among the `parsed` messages."""
    marked = set(marked_counts(parsed, RUNNING_TOTAL)["session_id"].to_pylist())
    if not (names := [name for name in session_ids if name in marked or name.rpartition("~")[0] in marked]):
        return
    sessions: dict[str, dict[tuple[str, str], list[_Version]]] = defaultdict(lambda: defaultdict(list))
    changes: dict[tuple[str, str], dict[str, object]] = defaultdict(dict)
    for row in store.table(MESSAGES).select("session_id", names, _COLUMNS, _MARKED).to_pylist():
        options = load_json(row["options"])
        if mark := as_object(options.get(RUNNING_TOTAL)):
            # The ledger notes in a message's counts, and not in a new version, that another copy has seen more of it.
            if sum(token_counts(row)) > sum(token_counts(mark)):
                mark.update({name: row[name] for name in TOKEN_FIELDS})
                changes[row["session_id"], row["message_id"]]["options"] = dump_json(options).decode()
            version = _Version(row, token_counts(mark), mark.get("scope"), mark.get("span", []), options)
            sessions[row["session_id"]][base_id(row["message_id"]), row["head"] if version.span else ""].append(version)
    for name, totals in sessions.items():
        shares = [_current(versions).total for versions in totals.values() if versions[0].scope == "share"]
        runs = _runs([versions for versions in totals.values() if versions[0].span])
        for version in _without_a_gap_before(runs):
            if version.options.pop(DOUBTFUL, None):
                changes[name, version.row["message_id"]]["options"] = dump_json(version.options).decode()
        for versions in (*runs, *(versions for versions in totals.values() if not versions[0].span)):
            for version, counts in _increases(_without(versions, shares)):
                if counts != token_counts(version.row):
                    tokens = {field: count or None for field, count in zip(TOKEN_FIELDS, counts, strict=True)}
                    changes[name, version.row["message_id"]].update(tokens)
    restate(store, messages=changes)


def _current(versions: Iterable[_Version]) -> _Version:
    """Of copies that diverged, the one that has seen most. A total that the client dropped stands as it last was."""
    return max(versions, key=lambda v: (0, 0, v.order) if v.row["superseded"] else (1, sum(v.total), v.order))


def _runs(totals: list[list[_Version]]) -> list[list[_Version]]:
    """Copies number their runs as they saw them, and a span may be a little off, so they are joined by overlap."""
    runs: list[list[_Version]] = []
    for versions in sorted(totals, key=lambda versions: _current(versions).span):
        if runs and 2 * _current(versions).span[0] < sum(_current(runs[-1]).span):
            runs[-1] += versions
        else:
            runs.append(list(versions))
    return runs


def _without_a_gap_before(runs: list[list[_Version]]) -> Iterator[_Version]:
    for earlier, later in pairwise(runs):
        yield from later if _current(earlier).span[1] + 1 >= _current(later).span[0] else ()


def _without(versions: list[_Version], shares: list[list[int]]) -> list[_Version]:
    """A copy that has only the session's whole total includes the shares, which another copy counts apart."""
    wholes = [version for version in versions if version.scope == "whole"] if shares else []
    for version in wholes:
        version.total = [max(total - sum(parts), 0) for total, *parts in zip(version.total, *shares, strict=True)]
    current = _current(versions)
    for version in wholes:
        if version.row["model"] != current.row["model"]:  # it names only the session's latest model
            version.total = [0] * len(TOKEN_FIELDS)
    return versions


def _increases(versions: list[_Version]) -> Iterator[tuple[_Version, list[int]]]:
    """They add up to the current total, even if an earlier one was higher."""
    final, so_far = _current(versions).total, [0] * len(TOKEN_FIELDS)
    for version in sorted(versions, key=lambda version: version.order):
        now = [min(max(old, new), end) for old, new, end in zip(so_far, version.total, final, strict=True)]
        yield version, [new - old for old, new in zip(so_far, now, strict=True)]
        so_far = now
