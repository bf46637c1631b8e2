"""What may enter the archive: nothing that was erased, redacted or excluded."""

from attrs import frozen

from pond_common.folders import expand_home
from pond_core.access.scope import Scope
from pond_core.context import Context
from pond_core.model.records import Session
from pond_core.store.tombstones import Tombstones, load_tombstones
from pond_core.sync.jobs import Redactor


@frozen
class Gate:
    tombstones: Tombstones
    excluded: Scope | None

    def redactor(self, source: str) -> Redactor | None:
        """What blanks the redacted values, and the lines of erased sessions, in one source's bytes."""
        if not self.tombstones.values:
            return None
        from pond_core.erase.redactor import redactor_for

        return redactor_for(self.tombstones, source)

    def withholds(self, session: Session) -> str | None:
        """Why a session must stay out: "erased" or "excluded"."""
        erased = self.tombstones.sessions
        if session.id in erased or (session.is_subagent and session.parent_session_id in erased):
            return "erased"
        if self.excluded and self.excluded.admits(session.project, session.source_agent):
            return "excluded"
        return None


def open_gate(context: Context, *, dry_run: bool = False) -> Gate:
    """Every write starts here, and so finishes an erase or a redaction that was cut short."""
    if load_tombstones(context.store).pending and not dry_run:
        from pond_core.erase.finish import finish_pending

        finish_pending(context)
    tombstones = load_tombstones(context.store)
    projects = [
        str(expand_home(project, context.env)) if project.startswith("~") else project
        for project in context.config.sync.exclude_projects
    ]
    return Gate(tombstones, Scope(project_prefixes=projects) if projects else None)
