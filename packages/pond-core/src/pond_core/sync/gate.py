"""What may enter the archive: nothing that was erased, redacted or excluded."""

from attrs import frozen

from pond_core.access.scope import Scope
from pond_core.config import expand_home
from pond_core.context import Context
from pond_core.model.records import Session
from pond_core.store.tombstones import Tombstones, load_tombstones
from pond_core.sync.jobs import Redactor


@frozen
class Gate:
    tombstones: Tombstones
    excluded: Scope | None
    redactor: Redactor | None

    def withholds(self, session: Session) -> str | None:
        """Why a session must stay out: "erased" or "excluded"."""
        erased = self.tombstones.sessions
        if session.id in erased or (session.relation == "subagent" and session.parent_session_id in erased):
            return "erased"
        if self.excluded and self.excluded.admits(session.project, session.source_agent):
            return "excluded"
        return None


def open_gate(context: Context) -> Gate:
    """Every write starts here."""
    tombstones = load_tombstones(context.store)
    projects = [
        str(expand_home(project, context.env)) if project.startswith("~") else project
        for project in context.config.sync.exclude_projects
    ]
    return Gate(tombstones, Scope(project_prefixes=projects) if projects else None, None)
