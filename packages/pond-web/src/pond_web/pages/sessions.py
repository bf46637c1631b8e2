"""Recent sessions, by project."""

from pond_core import Archive, SessionSummary
from pond_web.pages.parameters import Query, client_names, filters, project_filter, whole_number
from pond_web.templating import render

_PAGE = 150


def sessions(archive: Archive, query: Query) -> str:
    page, narrowed = whole_number(query, "page", 1), filters(query)
    found = archive.sessions(limit=_PAGE, offset=(page - 1) * _PAGE, **narrowed)
    projects: dict[str | None, list[SessionSummary]] = {}
    for session in found.sessions:
        projects.setdefault(session.project, []).append(session)
    return render(
        "sessions.html",
        query=dict(query),
        clients=client_names(archive, query),
        found=found,
        projects=projects,
        project_filter=project_filter,
        page=page,
        narrowed=bool(narrowed),
    )
