"""A sync in a process of its own."""

import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

from pond_core import PondError, SyncReport, from_json
from pond_core.adapters import load_json


class BulkSync:
    """Starts `command`, which prints its report as JSON."""

    def __init__(self, command: Sequence[str]) -> None:
        env = os.environ | {"POND_EMBEDDINGS_ENABLED": "0"}
        self._process = subprocess.Popen(  # out of the terminal's reach, since it is stopped from here
            command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
        )

    def report(self, stopping: threading.Event) -> SyncReport | None:
        """Wait for its end, or end it once `stopping` is set."""
        with self._process as process:
            output = None
            while output is None:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=0.5)
                if stopping.is_set():
                    self.end()
                    return None
        if not output:
            raise PondError(f"it ended with status {process.returncode}")
        if "error" in (reply := load_json(output)):
            raise PondError(reply["error"]["message"])
        return from_json(SyncReport, reply)

    def end(self) -> None:
        self._process.terminate()
