"""A session, to read or to download."""

import re
import shlex
from collections.abc import Callable

from starlette.responses import Response

from pond_core import Archive, ExportResponse, InvalidRequest, SessionSummary, TranscriptPageRequest
from pond_web.pages.parameters import Query, whole_number
from pond_web.standalone import standalone_page
from pond_web.templating import render
from pond_web.wording import client

_PAGE = 100
_LONGEST_BLOCK = 20_000
_DOWNLOADS: dict[str, tuple[Callable[[ExportResponse], str], str, str]] = {
    "markdown": (ExportResponse.render, "md", "text/markdown"),
    "html": (standalone_page, "html", "text/html"),
    "json": (ExportResponse.render_json, "json", "application/json"),
}


def transcript(archive: Archive, query: Query) -> str:
    """With `alone`, only the message `at` is shown, and nothing of it is cut."""
    alone = bool(query.get("alone") and query.get("at"))
    request = TranscriptPageRequest(
        _session_id(query),
        number=whole_number(query, "page", 1),
        size=1 if alone else _PAGE,
        at=query.get("at") or None,
        everything=bool(query.get("everything")),
    )
    page = archive.run(request)
    commands = _resume_commands(archive, page.session)
    return render("transcript.html", page=page, alone=alone, longest=None if alone else _LONGEST_BLOCK, resume=commands)


def download(archive: Archive, query: Query) -> Response:
    if (format := query.get("format", "markdown")) not in _DOWNLOADS:
        raise InvalidRequest(f"`format` must be one of {', '.join(_DOWNLOADS)}")
    write, suffix, media_type = _DOWNLOADS[format]
    export = archive.export(_session_id(query), everything=bool(query.get("everything")))
    name = re.sub(r"[^A-Za-z0-9-]+", "_", export.session.session_id)[:100]
    disposition = f'attachment; filename="{name}.{suffix}"'
    return Response(write(export), media_type=media_type, headers={"content-disposition": disposition})


def _session_id(query: Query) -> str:
    if not query.get("id"):
        raise InvalidRequest("the address lacks a session's `id`")
    return query["id"]


def _resume_commands(archive: Archive, session: SessionSummary) -> dict[str, str]:
    """By client, the session's own first. A subagent is resumed through its parent."""
    if session.relation == "subagent":
        return {}
    own, given = client(session.source_agent), session.session_id
    names = [adapter.name for adapter in archive.adapters().adapters if adapter.resumable]
    return {
        name: shlex.join(
            ["pond", "resume", *(["--to", name, "--", given] if given[:1] == "-" else [given, "--to", name])]
        )
        for name in sorted(names, key=lambda name: (name != own, name))
    }
