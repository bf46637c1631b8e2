"""What `pond hook` adds to a prompt, over the start of a bare Python.

    python benchmarks/hook.py STORE [--rounds N]

The prompts are the titles of the store's newest sessions, and a few that have nothing to do with it. Each run is a new
process and a new conversation. The kinds of run take turns, so that drift falls on all alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from pond_cli import relay

POND = Path(sys.executable).with_name("pond")
UNRELATED = ("What is the tallest mountain in Africa?", "Write a limerick about a teapot", "Convert 70 F to Celsius")
BARE, TRIVIAL = "python -c pass", "a trivial prompt"


def timed(command, stdin=""):
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    if done.stderr:
        raise SystemExit(done.stderr)
    return (time.perf_counter() - started) * 1000, done.stdout


def hook(prompt, folder=None):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": str(uuid.uuid4()), "prompt": prompt, "cwd": folder}
    return timed([POND, "hook"], json.dumps(event))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:
        os.environ.update(POND_STORAGE_PATH=str(options.store.absolute()), XDG_STATE_HOME=state)
        listed = json.loads(timed([POND, "sessions", "--limit", "400", "--format", "json"])[1])["sessions"]
        listed = [session for session in listed if session.get("project")]
        folders = dict.fromkeys(UNRELATED, listed[0]["project"])
        folders |= {session.get("title") or session.get("preview"): session["project"] for session in listed}
        prompts = [*filter(None, folders)][: options.rounds]
        alone = [hook(prompt, folders[prompt])[0] for prompt in prompts[:8]]
        times = {BARE: [], TRIVIAL: [], "with a server": [], "without one": alone}

        with subprocess.Popen([POND, "serve", "--transport", "none"], stderr=subprocess.DEVNULL) as server:
            try:
                while relay.run(["recall", prompts[0]], timeout=60) is None:
                    if server.poll() is not None:
                        raise SystemExit("pond serve ended")
                    time.sleep(0.2)
                answered = 0
                for prompt in prompts:
                    times[BARE].append(timed([sys.executable, "-c", "pass"])[0])
                    times[TRIVIAL].append(hook("thanks")[0])
                    milliseconds, output = hook(prompt, folders[prompt])
                    times["with a server"].append(milliseconds)
                    answered += bool(output)
            finally:
                server.terminate()

    bare = statistics.median(times[BARE])
    print(
        f"{len(prompts)} prompts, {answered} of which got pointers\n{'ms':18}{'median':>8}{'p90':>8}{'over bare':>11}"
    )
    for name, runs in times.items():
        median, p90 = statistics.median(runs), statistics.quantiles(runs, n=10)[-1]
        print(f"{name:18}{median:8.0f}{p90:8.0f}{median - bare:11.0f}")


if __name__ == "__main__":
    main()
