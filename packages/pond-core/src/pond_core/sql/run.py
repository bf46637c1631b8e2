"""A query's way from its caller to a worker, and its result's way back."""

import time

from pond_core.context import Context
from pond_core.errors import InvalidRequest, StorageError
from pond_core.model.json import valid_text
from pond_core.operations.sql import SqlRequest, SqlResponse
from pond_core.sql import statement
from pond_core.sql.channel import Job
from pond_core.sql.local_time import zone_name
from pond_core.sql.pool import Pool

_PAGE_BYTES = 64 * 2**20
_MOST_BYTES = 2 * 2**30
_LONGEST_ERROR = 1000


def run_query(context: Context, request: SqlRequest) -> SqlResponse:
    statement.check(request.query)
    started = time.monotonic()
    everything = request.limit is None and request.max_bytes is None
    job = Job(
        location=context.store.location,
        scopes=context.scopes,
        masked=context.masked,
        zone=zone_name(),
        query=valid_text(request.query),
        limit=request.limit,
        max_bytes=request.max_bytes or (_MOST_BYTES if everything else _PAGE_BYTES),
        timeout_seconds=request.timeout_seconds,
    )
    batches, ending = context.store.companion("sql", Pool).run(job)
    if "error" in ending:
        kind = StorageError if ending["error"] == StorageError.code else InvalidRequest
        message = ending["message"]
        raise kind(message[:_LONGEST_ERROR] + "…" * (len(message) > _LONGEST_ERROR), **ending["details"])

    from pond_core.operations.sql_values import read_batches

    table = read_batches(batches)
    if ending.get("cut") == "bytes" and (everything or not table.num_rows):
        raise InvalidRequest(
            f"the result is larger than its limit of {job.max_bytes / 2**20:,.0f} MiB; "
            "select fewer rows, or cut long text with left(text, 500)"
        )
    return SqlResponse(
        columns=table.column_names,
        row_count=table.num_rows,
        truncated="cut" in ending,
        elapsed_ms=round((time.monotonic() - started) * 1000),
        table=table,
    )
