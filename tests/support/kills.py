"""Running an operation in a process that is killed while it writes."""

import itertools
import multiprocessing
import os
import pkgutil
import signal
import time

import pond_core
from pond_adapter_claude.code import pond_adapters
from pond_core import Archive
from pond_core.store.table import Table
from pond_core.transfer.backup import Backup

# Victims are forked from a process that has imported everything and opened nothing, which saves a second on each.
_FORKS = multiprocessing.get_context("forkserver")
_AREAS = ("erase", "store", "sync", "transfer")
_MODULES = [
    f"pond_core.{area}.{module.name}"
    for area in _AREAS
    for module in pkgutil.iter_modules([f"{pond_core.__path__[0]}/{area}"])
]
_FORKS.set_forkserver_preload(["pytest", "pond_core.archive", "pond_adapter_claude.code", *_MODULES])


def run_and_kill(store, operation, arguments, *, write, delay):
    """Kill it `delay` seconds after it begins its write number `write`. If it ends first, say how many it made."""
    reader, writer = _FORKS.Pipe(duplex=False)
    victim = _FORKS.Process(target=_victim, args=(store, operation, arguments, dict(os.environ), write, writer))
    victim.start()
    writer.close()
    with reader:
        if (writes := reader.recv()) is None:
            time.sleep(delay)
            victim.kill()
        victim.join()
        if writes is None and victim.exitcode == 0:
            writes = reader.recv()
    assert victim.exitcode in (0, -signal.SIGKILL)
    return writes


def _victim(store, operation, arguments, env, write, parent):
    writes = itertools.count()

    def announcing(method):
        def announced(*given):
            if next(writes) == write:
                parent.send(None)
            return method(*given)

        return announced

    Table.writing = announcing(Table.writing)
    Backup.replace_frames, Backup.put_heads = announcing(Backup.replace_frames), announcing(Backup.put_heads)
    getattr(Archive.open(store, env=env, adapters=pond_adapters()), operation)(**arguments)
    parent.send(next(writes))
    os._exit(0)
