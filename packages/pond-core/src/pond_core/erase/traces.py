"""Keeping exclusions in force for what an erased session leaves behind: its forks, and the side files that it shared.

They are excluded through that session, which is about to go. So each is given traces of the folders that it worked in.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pond_core.context import Context
from pond_core.model.records import Session
from pond_core.store.heads import Head, load_heads
from pond_core.store.vault import StoreVault
from pond_core.writing.exclusions import traces_of
from pond_core.writing.folders import traces_in, with_traces, worked_in
from pond_core.writing.visits import folders_visited


def leave_traces(context: Context, sessions: Mapping[str, Session], chosen: Collection[str]) -> None:
    heads = [head for head in load_heads(context.store) if head.revisions]
    if not (heirs := list(_heirs(heads, sessions, chosen))):
        return
    traces: dict[str, set[str]] = defaultdict(set)
    for name, folder in {*folders_visited(context), *((s.id, f) for s in sessions.values() for f in worked_in(s))}:
        traces[name] |= traces_of(folder, context.env)
    for head in (head for head in heads if not head.sidecar_of):
        for name in head.sessions:
            traces[name] |= traces_in(head)
    marked = []
    for head, erased in heirs:
        above = {above for name in erased for above in _lineage(name, sessions)}
        marked.append(with_traces(head, {trace for name in above for trace in traces[name]}))
    StoreVault(context.store).put_heads(marked)


def _heirs(
    heads: list[Head], sessions: Mapping[str, Session], chosen: Collection[str]
) -> Iterator[tuple[Head, set[str]]]:
    """Each head that stays, with the chosen sessions whose text it may hold."""
    claims: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for head in heads:
        if head.sidecar_of and head.sidecar_of in chosen:
            claims[head.host, head.path, head.name].add(head.sidecar_of)
    for head in heads:
        if head.sidecar_of:
            erased = set() if head.sidecar_of in chosen else claims[head.host, head.path, head.name]
        else:
            staying = (sessions[name] for name in head.sessions if name in sessions and name not in chosen)
            erased = {parent for session in staying if (parent := session.parent_session_id) and parent in chosen}
        if erased:
            yield head, erased


def _lineage(name: str | None, sessions: Mapping[str, Session]) -> set[str]:
    found = set()
    while name and name in sessions and name not in found:
        found.add(name)
        name = sessions[name].parent_session_id
    return found
