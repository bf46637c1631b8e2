"""The filters that listing, search and usage share."""

from datetime import date
from pathlib import PurePath

from attrs import field, frozen

from pond_core.access.repository import Repository
from pond_core.errors import InvalidRequest
from pond_core.model import days
from pond_core.model.json import LOCAL


def _text(value: str | PurePath | None) -> str | None:
    if not isinstance(value, str | PurePath | None):
        raise InvalidRequest(f"a filter takes one text, not {value!r}; for several projects or clients, use a Scope")
    return None if value is None else str(value)


@frozen(kw_only=True)
class Filters:
    """What narrows a listing, a search or a report. Their requests inherit these fields.

    `project` is part of a path, in any case, or a regular expression after `re:`; `lit:` makes the rest plain text
    whatever it starts with. `.` is the repository around the current folder, and `repository` names any other.
    `source_agent` matches itself and its subagents. Dates are inclusive, and are days in `timezone` (such as
    `Europe/Oslo`), by default this machine's. Subagent sessions are left out unless `include_subagents`, a
    `session_id` or a subagent's `source_agent` asks for them. `exclude_session` covers its subagents too.
    """

    project: str | None = field(default=None, converter=_text)
    repository: Repository | None = field(default=None, metadata=LOCAL)
    session_id: str | None = None
    source_agent: str | None = field(default=None, converter=_text)
    from_date: date | None = field(default=None, converter=days.as_day)
    to_date: date | None = field(default=None, converter=days.as_day)
    timezone: str | None = None
    include_subagents: bool = False
    exclude_session: str | None = None


@frozen(kw_only=True)
class ProjectMatch:
    """A project filter as HTTP requests spell it."""

    contains: str | None = None
    regex: str | None = None

    def as_filter(self) -> str:
        """The same, as a value of `Filters.project`."""
        if (self.contains is None) == (self.regex is None):
            raise InvalidRequest("filters.project takes either `contains` or `regex`")
        return f"lit:{self.contains}" if self.regex is None else f"re:{self.regex}"
