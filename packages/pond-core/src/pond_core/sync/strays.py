"""Files whose session is gone from its client. Only while the archive holds it can an exclusion or erase reach them."""

from collections.abc import Collection, Sequence

from pond_core.model.clients import client_of
from pond_core.parsing.jobs import ClientBytes, Job
from pond_core.store.store import Store
from pond_core.writing.excluded_sources import key_of
from pond_core.writing.exclusions import STRAY
from pond_core.writing.sessions import stored_sessions


def stray_verdicts(store: Store, jobs: Sequence[Job], added: Collection[str]) -> dict[int, str]:
    """The verdict on each job that is the file of a session which neither its client nor the archive has.

    `added` are the sessions of this sync, which a dry run has not stored.
    """
    owners = {
        job.number: (job.head.sidecar_of, job.head.adapter)
        for job in jobs
        if job.head.sidecar_of and isinstance(job.input, ClientBytes) and job.input.source.orphaned
    }
    names = {name for own, client in owners.values() for name in (own, f"{own}~{client}")}
    stored = stored_sessions(store, names).values() if names else ()
    held = {key_of(session.id, client_of(session.source_agent)) for session in stored}
    return {number: STRAY for number, owner in owners.items() if owner not in held and owner[0] not in added}
