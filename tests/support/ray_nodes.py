"""A Ray cluster of two nodes, in a network namespace that has nothing but loopback."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.environment import BIN, clean_environment, loopback_only

HEAD, SECOND = "127.0.0.2", "127.0.0.3"
ADDRESS = f"{HEAD}:6379"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "dummy-token",
}
# Ray's workers import a library only when a task needs it, so an import shows which node did what.
_WITNESS = """
import pathlib, sys
def note(event, arguments):
    if event == "import" and arguments[0] in ("fastembed", "pond_adapter_claude"):
        pathlib.Path(__file__).with_name(arguments[0] + ".used").touch()
sys.addaudithook(note)
"""


class Nodes:
    def __init__(self, folder, head):
        self._folder, self._head = folder, head

    def command(self, *command):
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        return ["nsenter", "--target", str(self._head.pid), *user, "--net", *map(str, command)]

    def pond(self, *arguments):
        command, env = self.command(BIN / "pond", *arguments), os.environ | _SETTINGS
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def that_used(self, library):
        return sorted(path.parent.name for path in self._folder.glob(f"*/{library}.used"))


@contextmanager
def two_nodes(folder):
    start = [BIN / "ray", "start", "--block", "--num-cpus=1", "--object-store-memory=200000000"]
    start += ["--disable-usage-stats", "--node-ip-address"]
    with ExitStack() as stack:
        sockets = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))  # a short path
        first = [*start, HEAD, "--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={sockets}"]
        nodes = Nodes(folder, stack.enter_context(_node(folder / "head", loopback_only(*first))))
        stack.enter_context(_node(folder / "second", nodes.command(*start, SECOND, f"--address={ADDRESS}")))
        yield nodes


@contextmanager
def _node(home, command):
    home.mkdir(parents=True)
    Path(home, "sitecustomize.py").write_text(_WITNESS)
    env, log = clean_environment(home, PYTHONPATH=str(home), PYTHONUNBUFFERED="1", **_SETTINGS), home / "log"
    with log.open("w") as file:
        node = subprocess.Popen(command, env=env, cwd=home, stdout=file, stderr=file, process_group=0)
    try:
        deadline = time.monotonic() + 240
        while "Ray runtime started" not in log.read_text():
            assert node.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield node
    finally:
        node.send_signal(signal.SIGTERM)  # on which it stops the processes that it started
        node.wait()
