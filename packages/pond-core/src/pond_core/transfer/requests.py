"""Copying an archive."""

from collections.abc import Mapping
from pathlib import Path

from attrs import Factory, frozen

from pond_common.folders import expand_home
from pond_core.context import Context, Progress
from pond_core.errors import InvalidRequest
from pond_core.model.events import Problem
from pond_core.style import PLAIN, Style, counted

__all__ = ["CopyReport"]


def file_kind(place: str, env: Mapping[str, str]) -> str | None:
    """The suffix of a backup or a file of events, or None for a store: any URL or folder, even ~/.pond."""
    if "://" in place or expand_home(place, env).is_dir():
        return None
    return next((suffix for suffix in (".pond", ".jsonl") if place.endswith(suffix)), None)


@frozen(kw_only=True)
class CopyReport:
    """`sources` were copied and `sessions` parsed or written. `withheld` names what the destination has erased."""

    sources: int = 0
    unchanged: int = 0
    sessions: int = 0
    bytes: int = 0
    tombstones: int = 0
    withheld: list[str] = Factory(list)
    problems: list[Problem] = Factory(list)

    def render(self, style: Style = PLAIN) -> str:
        counts = {"source": self.sources, "session": self.sessions, "tombstone": self.tombstones}
        copied = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
        lines = [style.strong(f"Copied {copied} ({self.bytes / 1e6:,.1f} MB)." if copied else "Nothing new to copy.")]
        if self.unchanged:
            lines.append(style.faint(f"{counted(self.unchanged, 'source')} already there."))
        lines += (f"Left out, as the destination has erased it: {name}" for name in self.withheld)
        return "\n".join(lines + [style.warning(f"{p.path}: {p.reason}") for p in self.problems[:20]])


@frozen(kw_only=True)
class CopyRequest:
    """Copy this archive `to` another place, or another place into it (`from_`). Only what is missing is copied.

    A place is a store's folder or URL, a `.pond` backup file, or a `.jsonl` file of canonical events.
    """

    to: str | Path | None = None
    from_: str | Path | None = None
    progress: Progress | None = None

    def _run(self, context: Context) -> CopyReport:
        from pond_core.transfer.run import copy_from, copy_to

        context.require_operator("copy")
        if bool(self.to) == bool(self.from_):
            raise InvalidRequest("copy takes one of `to` and `from_`")
        return (
            copy_to(context, str(self.to), self.progress)
            if self.to
            else copy_from(context, str(self.from_), self.progress)
        )
