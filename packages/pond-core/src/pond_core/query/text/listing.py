"""A list of sessions as text."""

from pond_core.query.responses import SessionsResponse, SessionSummary
from pond_core.query.text.layout import cells, flowed, one_line, session_name
from pond_core.style import Style, counted


def render_sessions(response: SessionsResponse, style: Style) -> str:
    offset, arguments = response.arguments.get("offset", 0), response.arguments
    if not response.sessions:
        if response.warnings:
            return "\n".join(map(style.warning, response.warnings))
        if response.total:
            return f"There {'is' if response.total == 1 else 'are'} only {counted(response.total, 'session')}."
        if arguments.keys() - {"limit", "offset", "include_subagents"}:
            return "No session matches these filters."
        return f"No sessions yet. {style.shell('sync')} archives what your clients have written."
    lines = [line for session in response.sessions for line in _entry(session, style)]
    last = offset + len(response.sessions)
    span = f"{offset + 1:,}-{last:,} of " if offset or response.has_more else ""
    lines += ["", f"{span}{counted(response.total, 'session')}, the last active first."]
    if response.has_more:
        lines.append(f"More: {style.command('sessions', **arguments | {'offset': last})}")
    lines.append(f"Read: {style.command('get_session', id=response.sessions[0].session_id)}")
    return "\n".join(lines)


def _entry(session: SessionSummary, style: Style) -> list[str]:
    when = style.time(session.updated_at or session.created_at)
    name = one_line(session_name(session), style.width and style.width - cells(when) - 2)
    facts = (session.session_id, session.source_agent, counted(session.message_count, "message"), session.project)
    return [f"{when}  {style.strong(name)}", *map(style.faint, flowed(facts, style.width, "  "))]
