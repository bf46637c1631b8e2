"""What may enter the archive: nothing that was erased, redacted or excluded."""

from attrs import frozen

from pond_core.model.records import Session
from pond_core.store.originals import Redactor
from pond_core.store.redaction.redactor import redactor_for
from pond_core.store.tombstones import Tombstones
from pond_core.writing.exclusions import Exclusions


@frozen
class Gate:
    tombstones: Tombstones
    exclusions: Exclusions | None

    def redactor(self, source: str) -> Redactor | None:
        """What blanks the redacted values, and the lines of erased sessions, in one source's bytes."""
        return redactor_for(self.tombstones, source)

    def is_erased(self, session: Session) -> bool:
        return self.tombstones.covers(session)
