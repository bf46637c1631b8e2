"""A request to stop is never lost, wherever it lands."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.serving import running_server

SIGNALLED = """
import signal, threading
from pond_cli.app import App
from pond_core.isolation import CallFailed, here
from pond_server.commands import serving

def stop():
    signal.raise_signal(signal.SIGTERM)

def in_a_finalizer():
    type("Finalized", (), {"__del__": lambda _: stop()})()

def in_a_plugin_whose_own_exit_is_survived():
    try:
        list(here(stop))
    except CallFailed:
        pass

with serving(App.for_this_process()):
    %s()
    threading.Event().wait()
"""


@pytest.mark.parametrize("place", ["in_a_finalizer", "in_a_plugin_whose_own_exit_is_survived"])
def test_a_signal_stops_the_server_whatever_code_it_interrupts(place):
    done = subprocess.run([sys.executable, "-c", SIGNALLED % place], capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stderr) == (0, "")


INTERRUPTED_WHILE_LOADING = """
import signal, sys, pond_cli.main

def lose_one(event, arguments):
    if event == "import" and arguments[0] == "click":
        type("Finalized", (), {"__del__": lambda _: signal.raise_signal(signal.SIGINT)})()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lose_one)
pond_cli.main.main()
"""


def test_ctrl_c_is_not_lost_while_the_command_loads():
    command = [sys.executable, "-c", INTERRUPTED_WHILE_LOADING, "serve", "--transport", "none"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "pond: interrupted")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a signal's sender prefer a thread")
@pytest.mark.parametrize("transport", ["none", "http"])
def test_a_signal_stops_the_server_whichever_thread_takes_it(transport):
    with running_server("--transport", transport) as server:
        threads = Path(f"/proc/{server.pid}/task")
        time.sleep(0.5)  # a main thread that is still at work would notice by itself
        second = min(int(thread.name) for thread in threads.iterdir() if int(thread.name) != server.pid)
        os.kill(second, signal.SIGTERM)
        assert server.wait(20) == 0


UNWRITABLE_LOG = """
import logging, os, time
from pond_cli.app import App
from pond_server.commands import serving

reader, writer = os.pipe()
os.close(reader)
os.dup2(writer, 2)
with serving(App.for_this_process()):
    logging.getLogger().addHandler(counter := logging.Handler())
    counter.emit = lambda record: print(record.msg, flush=True)
    logging.error("a line")
    time.sleep(0.5)
"""


def test_a_log_that_cannot_be_written_does_not_feed_on_its_own_failures():
    done = subprocess.run([sys.executable, "-c", UNWRITABLE_LOG], capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (0, "a line\n")
