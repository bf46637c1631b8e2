"""Archiving what a live sync saw a file gain, after the file was deleted or rewritten."""

from functools import partial
from pathlib import Path

from pond_core.adapters.protocol import Source
from pond_core.context import Context
from pond_core.errors import StorageError
from pond_core.model.events import Problem
from pond_core.model.json import valid_text
from pond_core.model.notices import is_prompt_log
from pond_core.operations.sync import SyncReport, SyncRequest
from pond_core.store.heads import select_heads, true_name
from pond_core.store.originals import chain, digest, load_blocks, read_bytes
from pond_core.sync.archiving import archive_sources
from pond_core.sync.discovery import Found
from pond_core.sync.idle import load_cache


def archive_vanished(context: Context, path: Path, offset: int, data: bytes) -> SyncReport:
    """The file is synced as it was, so exclusions, erases and redactions apply as ever."""
    report, pending, adapters = SyncReport(), [], context.registry().adapters
    for head in select_heads(context.store, "path", [valid_text(str(path))]):
        if head.host != context.config.sync.host or head.adapter not in adapters or not head.revisions:
            continue
        last = head.revisions[-1]
        if is_prompt_log(head.name) or not offset <= last.size < offset + len(data):
            continue
        try:
            blocks = chain(load_blocks(context.store, [head.source]), last)
            archived = b"".join(read_bytes(context.store, blocks))
        except StorageError as error:  # which must not stand in the way of the sync that mends it
            report.problems.append(Problem(f"its last lines are lost: {error.message}", path=head.path))
            continue
        if data.startswith(archived[offset:]) or any(block.redacted for block in blocks):
            whole, mark = archived[:offset] + data, digest(data)
            source = Source(
                key=head.key,
                name=true_name(head.name, last.context),
                path=path,
                fingerprint=mark,
                size=len(whole),
                read=partial(bytes, whole),
                sidecar_of=head.sidecar_of,
            )
            pending.append(Found(adapters[head.adapter], source, mark))
    if pending:
        archive_sources(context, SyncRequest(), pending, {}, load_cache(context), report)
    return report
