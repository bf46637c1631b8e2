"""The process that runs SQL: `python -m pond_core.sql.worker`. It takes jobs until its input closes."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
from typing import IO

import pyarrow as pa

from pond_core.config import Config
from pond_core.context import Context
from pond_core.errors import PondError, StorageError
from pond_core.model.json import dump_json
from pond_core.model.parts import JsonObject
from pond_core.plugins import Registry
from pond_core.sql import channel, limits
from pond_core.sql.engine import Query
from pond_core.store.store import Store

_GRACE_SECONDS = 5


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the caller's to act on
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    working = threading.Event()
    limits.confine()
    threading.Thread(target=limits.watch_memory, args=[working], daemon=True).start()
    store = None
    try:
        channel.send(replies, channel.READY)
        while True:
            job = pickle.loads(channel.receive(sys.stdin.buffer)[1])
            store = store or Store(job.location)
            # The caller kills a late worker. This ends one whose caller has died, and needs no interpreter lock.
            faulthandler.dump_traceback_later(job.timeout_seconds + _GRACE_SECONDS, exit=True)
            working.set()
            ending = _answer(store, job, replies)
            working.clear()
            faulthandler.cancel_dump_traceback_later()
            channel.send(replies, channel.END, dump_json(ending | {"peak_bytes": limits.peak_bytes()}))
    except (EOFError, BrokenPipeError):
        os._exit(0)  # the engine's threads may still be reading ahead


def _answer(store: Store, job: channel.Job, replies: IO[bytes]) -> JsonObject:
    context = Context(
        store=store, config=Config(), env={}, registry=lambda: Registry({}), scopes=job.scopes, masked=job.masked
    )
    rows, room = job.limit, job.max_bytes
    try:
        for batch in Query(context, job.query, job.zone).batches(None if rows is None else rows + 1):
            kept = batch[:rows]
            full = kept.nbytes > room
            if full:
                kept = kept[: _rows_within(kept, room)]
            channel.send(replies, channel.BATCH, _encoded(kept))
            if len(kept) < len(batch):
                return {"cut": "bytes" if full else "rows"}
            rows, room = None if rows is None else rows - len(kept), room - kept.nbytes
    except PondError as error:
        if isinstance(error, StorageError):
            store.reconnect()
        return {"error": error.code, "message": error.message, "details": error.details}
    return {}


def _rows_within(batch: pa.RecordBatch, room: int) -> int:
    fits, exceeds = 0, len(batch)
    while exceeds - fits > 1:
        middle = (fits + exceeds) // 2
        fits, exceeds = (middle, exceeds) if batch[:middle].nbytes <= room else (fits, middle)
    return fits


def _encoded(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue())


if __name__ == "__main__":
    main()
