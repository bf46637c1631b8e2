"""What may enter the archive: nothing that was erased, redacted or excluded."""

from attrs import frozen

from pond_core.context import Context
from pond_core.model.records import Session
from pond_core.store.tombstones import Tombstones, load_tombstones
from pond_core.sync.exclusions import Exclusions
from pond_core.sync.jobs import Redactor


@frozen
class Gate:
    tombstones: Tombstones
    exclusions: Exclusions | None

    def redactor(self, source: str) -> Redactor | None:
        """What blanks the redacted values, and the lines of erased sessions, in one source's bytes."""
        if not self.tombstones.values:
            return None
        from pond_core.erase.redactor import redactor_for

        return redactor_for(self.tombstones, source)

    def is_erased(self, session: Session) -> bool:
        return self.tombstones.covers(session)


def open_gate(context: Context, *, dry_run: bool = False) -> Gate:
    """Every write starts here, and so finishes an erase or a redaction that was cut short."""
    if load_tombstones(context.store).pending and not dry_run:
        from pond_core.erase.finish import finish_pending

        finish_pending(context)
    return Gate(load_tombstones(context.store), Exclusions.of(context))
