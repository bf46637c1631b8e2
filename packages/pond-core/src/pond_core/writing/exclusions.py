"""The projects that the configuration keeps out, and the verdicts that follow. An idle sync loads this."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Literal

from pond_common.paths import Projects, as_typed, comparable, spellings
from pond_core.adapters.protocol import Adapter, ProjectJudge, SlugReader, Source
from pond_core.context import Context
from pond_core.model.ids import short_hash
from pond_core.model.records import Session

EXCLUDED, MIXED, WAITING = "excluded", "mixed", "waiting"
"""Why a source is left out. A verdict is `WAITING`, or one of the others with a colon and the mark of the setting."""

STRAY = "stray"
"""The verdict on a file whose session is neither in its client's folder nor in the archive."""

_QUIET_SECONDS = 3600
_SLUG_CHARACTERS = 100  # clients cut long ones short


class Exclusions:
    """`sync.exclude_projects`. Links are followed as they stand when this is made."""

    def __init__(self, typed: Iterable[str], env: Mapping[str, str]) -> None:
        self.env, self._marks = env, {text: short_hash(text)[:12] for text in typed}
        self._by_mark = {mark: Projects.typed([text], env) for text, mark in self._marks.items()}
        self.folders = [form for text in self._marks for form in spellings(as_typed(text, env))]
        self._by_trace = {
            _trace(comparable(form)): mark
            for text, mark in self._marks.items()
            for form in spellings(as_typed(text, env))
        }
        self._found: dict[str | None, str | None] = {}

    @classmethod
    def of(cls, context: Context) -> "Exclusions | None":
        typed = context.config.sync.exclude_projects
        return cls(typed, context.env) if typed else None

    def mark_for(self, project: str | None) -> str | None:
        """The mark of the setting that excludes a project, if one does."""
        if project not in self._found:
            self._found[project] = next((mark for mark, below in self._by_mark.items() if project in below), None)
        return self._found[project]

    def mark_among(self, traces: Collection[str]) -> str | None:
        """The same, for the folders that left these traces."""
        return next((mark for trace, mark in self._by_trace.items() if trace in traces), None)

    def stands(self, verdict: str | None) -> bool:
        """A verdict holds while its setting does. Otherwise removing a link would let in all that it had kept out."""
        return (verdict or "").partition(":")[2] in self._by_mark

    def absent(self) -> list[str]:
        """The entries that are no folder here, and that no earlier one covers."""
        paths = {text: as_typed(text, self.env) for text in self._marks}
        own = (text for text, path in paths.items() if self.mark_for(path) == self._marks[text])
        return [text for text in own if not os.path.isdir(paths[text])]  # noqa: PTH112

    def unmatched(self, entries: Iterable[str], projects: Collection[str], verdicts: Collection[str]) -> list[str]:
        """The entries that cover none of these projects, and gave none of these verdicts."""
        used = {*map(self.mark_for, projects), *(verdict.partition(":")[2] for verdict in verdicts)}
        return [text for text in entries if self._marks[text] not in used]

    def may_cover(self, adapter: Adapter | None, session: Session) -> bool:
        """Whether a session that names no project could belong to an excluded one."""
        return not isinstance(adapter, ProjectJudge) or any(adapter.may_lie_in(session, f) for f in self.folders)

    def filed(self, adapter: Adapter | None, name: str) -> Literal["inside", "elsewhere", "unknown"]:
        """What a source's folder says. `work-app-two` may be `/work/app/two`, but `work-shop` is not in `/work/app`."""
        slug = _slug(adapter.project_slug(name) or "") if isinstance(adapter, SlugReader) else ""
        excluded = [_slug(folder) for folder in self.folders]
        if slug and slug in excluded:
            return "inside"
        may_be_below = any(not start or f"{slug}-".startswith(f"{start}-"[:_SLUG_CHARACTERS]) for start in excluded)
        return "unknown" if may_be_below or not slug else "elsewhere"


def traces_of(folder: str, env: Mapping[str, str]) -> set[str]:
    """Hashes of the folder and all above it: enough to tell that an exclusion covers it, without keeping its name."""
    forms = map(comparable, spellings(as_typed(folder, env) if folder.startswith("~") else folder))
    return {_trace(form[: end.start()]) for form in forms for end in re.finditer(r"[/:]|\Z", form)}


def _trace(folder: str) -> str:
    return short_hash(folder.rstrip("/:"))[:12]


def reason_of(verdict: str) -> str:
    return verdict.partition(":")[0]


def is_quiet(source: Source) -> bool:
    """Whether its client has had time to record the project. The rows of a database have no time of their own."""
    with suppress(OSError):
        return source.read is not None or source.path.stat().st_mtime < time.time() - _QUIET_SECONDS
    return False


def _slug(path: str) -> str:
    return re.sub("[^a-z0-9]+", "-", path.lower()).strip("-")
