import subprocess
import sys

SIGNALLED_IN_A_FINALIZER = """
import signal, threading
from pond_cli.app import App
from pond_server.commands import serving

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

with serving(App.for_this_process()):
    Finalized()
    threading.Event().wait()
"""


def test_a_request_to_stop_is_never_lost():
    done = subprocess.run([sys.executable, "-c", SIGNALLED_IN_A_FINALIZER], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
