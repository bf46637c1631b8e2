"""What a subagent is, and the walks over a family of sessions.

A session is a subagent's if its `relation` says so, or if its `source_agent` names a kind after a slash
(`claude-code/Explore`). Either is enough, and it needs no parent. It is its parent's subagent unless it is a fork or a
continuation: those are conversations of their own, even when they carry on a subagent's.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from pond_core.model.records import Session

T = TypeVar("T")

IS_SUBAGENT = "(contains(source_agent, '/') OR coalesce(relation, '') = 'subagent')"
"""Whether a row of the sessions table is a subagent's, in SQL that both Lance and DataFusion read."""
HAS_STARTER = f"(parent_session_id IS NOT NULL AND coalesce(relation, 'subagent') = 'subagent' AND {IS_SUBAGENT})"
"""Whether `starter_of` gives such a row's parent."""


def is_subagent(session: Session) -> bool:
    return session.relation == "subagent" or "/" in session.source_agent


def starter_of(session: Session) -> str | None:
    """The session that started this one as its subagent."""
    started = session.relation == "subagent" or (session.relation is None and "/" in session.source_agent)
    return session.parent_session_id if started else None


def walk(
    first: Iterable[T], following: Callable[[list[T]], Iterable[T]], key: Callable[[T], Hashable] = lambda each: each
) -> list[T]:
    """`first` and all that `following` leads to, a generation at a time. Each comes once, even if links form a ring."""
    found: dict[Hashable, T] = {}
    newest = first
    while generation := {key(each): each for each in newest if key(each) not in found}:
        found |= generation
        newest = following(list(generation.values()))
    return list(found.values())


def with_descendants(ids: Iterable[str], parents: Mapping[str, str | None]) -> set[str]:
    """These sessions and all below them, given the parent of each session that has one."""
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    return set(walk(ids, lambda newest: (child for parent in newest for child in children[parent])))


def root_of(session_id: str, parents: Mapping[str, str | None]) -> str:
    return walk([session_id], lambda newest: filter(None, map(parents.get, newest)))[-1]
