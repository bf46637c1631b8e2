"""Exclusions that name nothing. One may be for a folder that is yet to come, or be a slip that lets sessions in."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from pond_common.paths import as_typed, comparable, spellings
from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.store.heads import load_heads
from pond_core.store.schema import SESSIONS
from pond_core.store.store import Store
from pond_core.writing.exclusions import Exclusions

_BETWEEN_PATHS = re.compile(r"\s*[,;]\s*|[\s:]+(?=~|(?<!\b\w:)/)")
_LONGEST_EXACT, _ALIKE = 3, 0.75


def refuse_slips(exclusions: Exclusions, stores: Sequence[Store], entering: Collection[str]) -> None:
    """`entering` are the projects of the sessions that want in. What is archived cannot be taken back so easily."""
    let_in = [project for project in entering if not exclusions.mark_for(project)]
    if slips := {entry: near for entry in exclusions.absent() if (near := _near(exclusions, entry, let_in))}:
        for entry in exclusions.unmatched(slips, *_known(stores, entering, ())):
            raise InvalidRequest(f"nothing was archived: {_named(entry, slips[entry])}")


def unmatched_exclusions(context: Context, verdicts: Iterable[str] = ()) -> list[str]:
    """A warning for each. `verdicts` are those that the store does not hold, as in a dry run."""
    if not (exclusions := Exclusions.of(context)) or not (absent := exclusions.absent()):
        return []
    projects, verdicts = _known([context.store], (), verdicts)
    return [
        _named(entry, _near(exclusions, entry, {*projects, *_folders_around(exclusions, entry)}))
        for entry in exclusions.unmatched(absent, projects, verdicts)
    ]


def _named(entry: str, near: list[str]) -> str:
    named = f"sync.exclude_projects has {entry!r}, which is neither a folder nor any session's project"
    return f"{named}; near it: {', '.join(near[:5])}. Correct it, or make the folder if you mean it" if near else named


def _known(stores: Sequence[Store], projects: Iterable[str], verdicts: Iterable[str]) -> tuple[set[str], set[str]]:
    stored = (name for store in stores for name in store.table(SESSIONS).scan(["project"])[0].unique().to_pylist())
    withheld = (head.withheld or "" for store in stores for head in load_heads(store, "withheld IS NOT NULL"))
    return {*projects, *filter(None, stored)}, {*verdicts, *withheld}


def _meant(exclusions: Exclusions, entry: str) -> set[str]:
    """It may be several paths in one string."""
    parts = filter(None, (entry, *_BETWEEN_PATHS.split(entry)))
    return {comparable(form) for part in parts for form in spellings(as_typed(part, exclusions.env))}


def _folders_around(exclusions: Exclusions, entry: str) -> Iterator[str]:
    """Those reached by taking, at each step, the name as it is or else any like it."""
    for path in filter(Path.is_absolute, map(Path, _meant(exclusions, entry))):
        found = [Path(path.anchor)]
        with suppress(OSError, ValueError):
            for name in path.parts[1:]:
                alike = (each for above in found for each in above.iterdir() if _is_alike(each.name, name))
                found = [above / name for above in found if (above / name).is_dir()] or [*filter(Path.is_dir, alike)]
            yield from map(str, found)


def _near(exclusions: Exclusions, entry: str, projects: Iterable[str]) -> list[str]:
    """The folders, at or above the projects, that differ from it only in case, punctuation or a letter or two."""
    meant = _meant(exclusions, entry)
    pairs = {("/".join(comparable(p).split("/")[: own.count("/") + 1]), own) for p in projects for own in meant}
    return sorted({folder for folder, own in pairs if _is_alike(folder, own)})


def _is_alike(*paths: str) -> bool:
    """`client-2` is no slip for `client-1`, nor `app-b` for `app-a`."""
    one, other = (re.findall(r"[^\W\d_]+|\d+", path.casefold()) for path in paths)
    return "".join(one) == "".join(other) or (
        len(one) == len(other)
        and all(
            a == b or (a.isalpha() and len(b) > _LONGEST_EXACT and SequenceMatcher(None, a, b).ratio() >= _ALIKE)
            for a, b in zip(one, other, strict=True)
        )
    )
