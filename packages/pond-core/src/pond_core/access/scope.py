"""The part of an archive that a caller may see."""

from collections.abc import Iterable

from attrs import field, frozen

from pond_core.errors import InvalidRequest
from pond_core.store import where


def _names(values: Iterable[str]) -> tuple[str, ...]:
    names = (values,) if isinstance(values, str) else tuple(values)
    if not all(names):
        raise InvalidRequest("a scope cannot hold an empty name")
    return names


@frozen(kw_only=True)
class Scope:
    """Projects, by exact value or by prefix, and source agents. What is left empty does not restrict.

    A prefix ends at `/` or `:`, so `/srv/app` admits itself and `/srv/app/x`, never `/srv/app-secret`. A source agent
    admits itself and its subagents. A session with no project is outside every scope that names projects.
    """

    projects: tuple[str, ...] = field(default=(), converter=_names)
    project_prefixes: tuple[str, ...] = field(default=(), converter=_names)
    source_agents: tuple[str, ...] = field(default=(), converter=_names)

    def admits(self, project: str | None, source_agent: str) -> bool:
        in_projects = not (self.projects or self.project_prefixes) or (
            project is not None and (project in self._exact_projects() or project.startswith(self._project_starts()))
        )
        in_agents = not self.source_agents or any(
            source_agent == agent or source_agent.startswith(f"{agent}/") for agent in self.source_agents
        )
        return in_projects and in_agents

    def predicate(self) -> str | None:
        """`admits` as a filter on any table's `project` and `source_agent` columns."""
        projects = [where.equals("project", project) for project in self._exact_projects()]
        projects += [where.starts_with("project", start) for start in self._project_starts()]
        agents = [where.at_or_below("source_agent", agent) for agent in self.source_agents]
        return where.all_of(*(where.any_of(*options) for options in (projects, agents) if options))

    def _exact_projects(self) -> tuple[str, ...]:
        return (*self.projects, *self.project_prefixes, *(p[:-1] for p in self.project_prefixes if p[-1] == "/"))

    def _project_starts(self) -> tuple[str, ...]:
        ends = {prefix: ("",) if prefix[-1] in "/:" else ("/", ":") for prefix in self.project_prefixes}
        return tuple(prefix + end for prefix in ends for end in ends[prefix])
