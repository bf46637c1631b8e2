"""The projects and clients that a filter means, as people type them. Only what the caller may see is looked at."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pond_common.paths import Projects, as_typed, is_absolute
from pond_core.access.repository import Repository
from pond_core.context import Context
from pond_core.errors import InvalidRequest, UnknownAdapter
from pond_core.model.clients import adapter_name
from pond_core.model.json import valid_text

_MAX_NAMED = 8


def projects(context: Context, pattern: str) -> list[str]:
    """The archived projects that a value of `Filters.project` selects. A masked caller's are matched as masked."""
    shown = {project: context.mask(project) for project in _known_projects(context)}
    if pattern.startswith("re:"):
        return _matching(shown, pattern.removeprefix("re:"))
    text = pattern.removeprefix("lit:") if pattern.startswith("lit:") else pattern.strip()
    if re.match(r"\.\.?(?:[\\/]|\Z)", pattern.strip()):
        if context.scopes:
            raise InvalidRequest(f"project {text!r} has no meaning to a server; give its path or a part of that")
        if Path(text) == Path():
            return Repository.around(Path.cwd()).projects(context.labels())
        return [project for project in shown if project in Projects.typed([text], context.env)]
    text = as_typed(text, context.env) + "/" * text.endswith("/") if text.startswith("~") else text
    folder, piece = Projects(below=[text] if is_absolute(text) else ()), _folded(text)
    return [project for project, seen in shown.items() if piece in _folded(f"{seen}/") or seen in folder]


def source_agent(context: Context, name: str) -> str:
    """A client's full name, with the kind of subagent if one is given.

    A slip is refused. A name unlike any other stays, as it may be an app's that has yet to ingest.
    """
    if name in (stored := {labels.source_agent for labels in context.labels()}):
        return name
    client, slash, kind = name.strip().rstrip("/").partition("/")
    try:
        client = adapter_name(client, {*_clients(stored), *context.registry().adapters})
    except UnknownAdapter as error:
        nearest = error.details.get("nearest", client)
        if nearest and (client.isalpha() or difflib.get_close_matches(client.lower(), [nearest], cutoff=0.8)):
            raise InvalidRequest(error.message.replace("adapter", "client", 1), **error.details) from None
    full = client + slash + kind
    return full if full in stored else next((agent for agent in stored if agent.casefold() == full.casefold()), full)


def unknown_project(context: Context, pattern: str) -> list[str]:
    if projects(context, pattern):
        return []
    shown = [context.mask(project) for project in _known_projects(context)]
    by_name = {_last_name(project): project for project in shown}
    near = [by_name[name] for name in difflib.get_close_matches(_last_name(pattern), by_name, 3)]
    return [f"No session has a project that matches {pattern!r}.{_named(' Near it:', near)}"]


def unknown_repository(context: Context, repository: Repository) -> list[str]:
    found = repository.projects(context.labels())
    return [] if found else [f"No session was held in {' or '.join(repository.folders[:_MAX_NAMED])}."]


def unknown_agent(context: Context, name: str) -> list[str]:
    agent, known = source_agent(context, name), {labels.source_agent for labels in context.labels()}
    if any(f"{each}/".startswith(f"{agent}/") for each in known):
        return []
    kinds = [context.mask(each) for each in known if each.startswith(f"{agent.partition('/')[0]}/")]
    return [f"No session is from {agent!r}.{_named(' There are sessions from', sorted(kinds or _clients(known)))}"]


def empty_scope(context: Context) -> list[str]:
    """It repeats the caller's own scopes, which says nothing of what lies outside them."""
    limits = [
        " or ".join(names)
        for scope in context.scopes
        for names in (
            [f"in {name}" for name in scope.projects] + [f"at or below {name}" for name in scope.project_prefixes],
            [f"from {name}{_meant(context, name)}" for name in scope.source_agents],
        )
        if names
    ]
    return [f"The scope matches no session: it admits only sessions {', '.join(limits)}."] if limits else []


def _meant(context: Context, name: str) -> str:
    """A scope is a right, so it takes its names as they are."""
    with suppress(UnknownAdapter):
        if (full := adapter_name(name, context.registry().adapters)) != name and "/" not in name:
            return f" (write {full})"
    return ""


def _known_projects(context: Context) -> list[str]:
    return sorted({labels.project for labels in context.labels() if labels.project})


def _clients(agents: Collection[str]) -> set[str]:
    return {agent.partition("/")[0] for agent in agents}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").casefold()


def _last_name(project: str) -> str:
    return _folded(project).rstrip("/").rpartition("/")[2][:200]


def _named(lead: str, names: list[str]) -> str:
    return f"{lead} {', '.join(names[:_MAX_NAMED])}{', and more' * (len(names) > _MAX_NAMED)}." if names else ""


def _matching(shown: dict[str, str], expression: str) -> list[str]:
    """By RE2, which takes linear time."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:  # with no text at all, a bad expression would not be compiled
        found = pc.match_substring_regex(pa.array([*shown.values(), ""]), valid_text(expression)).to_pylist()
    except pa.ArrowInvalid as error:
        raise InvalidRequest(f"cannot use the project pattern {expression!r}: {error}") from None
    return [project for project, matches in zip(shown, found, strict=False) if matches]
