"""Letting the latest copy of a session decide which messages stand, where its source says when it last changed.

A ledger lets a copy take back only what it brought itself. This runs after that, and before anything is written.
"""

from collections import defaultdict
from collections.abc import Sequence

from pond_core.adapters.fields import as_count, epoch_ms
from pond_core.model.events import Retract
from pond_core.model.ids import base_id
from pond_core.model.records import TOKEN_FIELDS
from pond_core.model.revisions import is_gutted
from pond_core.writing.batch import AS_OF, Batch, Run, Share
from pond_core.writing.ledger import Entry


def follow_latest_copies(batch: Batch, shares: Sequence[Share]) -> None:
    copies = defaultdict(list)
    for share in shares:
        for step in share.piece.steps:
            if isinstance(step, Retract) and step.as_of and (name := share.run.ids.get(step.session_id)):
                copies[name].append((epoch_ms(step.as_of), share.run, step))
    for name, found in copies.items():
        session, entries = batch.sessions[name], list(batch.ledgers[name].entries.values())
        as_of, run, step = max(reversed(found), key=lambda copy: copy[0])
        if as_of >= (as_count(session.options.get(AS_OF)) or 0):
            session.options = session.options | {AS_OF: as_of}
            others = [entry for entry in entries if entry.head != run.job.head.id]
            retracted = set(step.message_ids)
            for entry in (entry for entry in others if entry.id in run.order[name]):
                entry.superseded = base_id(entry.id) in retracted
            if others and step.whole_until and step.whole_until >= (session.updated_at or step.whole_until):
                _take_back_absent(entries, run, name)
        else:
            for _, run, step in found:
                is_passed = bool(step.whole_until and step.whole_until < (session.updated_at or step.whole_until))
                for entry in (entry for entry in entries if entry.id in run.order[name]):
                    entry.superseded = entry.stored[0] if entry.stored else entry.superseded or is_passed


def _take_back_absent(entries: Sequence[Entry], run: Run, name: str) -> None:
    held = {base_id(entry.id): entry for entry in entries if entry.id in run.order[name]}
    standing = sorted((entry for entry in entries if not entry.superseded), key=lambda entry: entry.place)
    later = [base_id(each) for each in run.order[name]]
    earlier = [base_id(entry.id) for entry in standing if base_id(entry.id) not in later[-1:]]
    if is_gutted(earlier, later, damaged=run.damaged, compacted=name in run.compacted):
        return
    for entry in (entry for entry in standing if entry.id not in run.order[name] and entry.head != run.job.head.id):
        entry.superseded = True
        if replacement := held.get(base_id(entry.id)):
            replacement.tokens = replacement.tokens if any(replacement.tokens) else entry.tokens
            entry.tokens = (None,) * len(TOKEN_FIELDS)
