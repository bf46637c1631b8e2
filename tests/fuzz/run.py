"""Fuzz the adapters' parsers and the ingest decoder with atheris, one process each.

    python tests/fuzz/run.py FOLDER [--seconds 600] [TARGET ...]

FOLDER keeps each target's inputs for the next run, and under `findings` one input and traceback for each kind of
failure. The seconds are CPU time. Exits 1 if anything was found.
"""

import argparse
import hashlib
import json
import os
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

HANG_SECONDS = 10


class Hang(BaseException):
    """Not an `Exception`, which sync would catch."""


def hang(*_):
    raise Hang(f"one input took over {HANG_SECONDS} s of CPU")


def load_targets(names):
    import pyarrow.compute  # noqa: F401 - before instrumenting begins

    adapters = [path.name for path in Path(__file__).parents[2].glob("packages/*/src/pond_adapter_*")]
    with atheris.instrument_imports(include=["pond_core", *adapters], enable_loader_override=False):
        from pond_core.plugins import Registry
        from support.fuzz_inputs import adapter_seeds
        from support.fuzz_targets import AdapterTarget, IngestTarget

        installed = Registry.installed().adapters
    targets = {}
    for name in names or [*installed, "ingest"]:
        with tempfile.TemporaryDirectory() as scratch:
            seeds = name != "ingest" and adapter_seeds(installed[name], Path(scratch))
            targets[name] = AdapterTarget(seeds) if seeds else IngestTarget()
    return targets


def fuzz(name, target, folder, seconds, until):
    from support.fuzz_inputs import Mutator

    inputs = folder / "inputs" / name
    inputs.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (inputs / f"seed-{number}").write_bytes(seed)
    tally = {"target": name, "executions": 0, "failures": 0}

    def attempt(data):
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            target(data)
        except (Exception, Hang) as error:
            tally["failures"] += 1
            keep(folder / "findings", name, data, error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        tally["executions"] += 1
        done = time.process_time() >= seconds or time.time() >= until
        if done or tally["executions"] % 100 == 0:
            (folder / f"{name}.json").write_text(json.dumps(tally | {"cpu_seconds": round(time.process_time())}))
        if done:
            os._exit(bool(tally["failures"]))

    signal.signal(signal.SIGPROF, hang)
    # libFuzzer's own timeout is wall time, which says nothing on a busy machine.
    flags = [
        "-timeout=86400",
        "-max_len=32768",
        "-len_control=0",
        "-seed=1",
        f"-artifact_prefix={folder}/findings/{name}-",
    ]
    # `atheris.Mutate` is replaced by the real one when fuzzing starts.
    mutator = Mutator([seed[1:] for seed in target.seeds], lambda *given: atheris.Mutate(*given))
    atheris.Setup([name, *flags, str(inputs)], attempt, custom_mutator=mutator)
    atheris.Fuzz()


def keep(findings, name, data, error):
    """Keep the shortest input for each place and kind of failure."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    kind = re.sub(r"message .*?: |'.*'|\d+", "", str(error), flags=re.DOTALL)[:100]
    path = findings / f"{name}-{hashlib.sha256(ascii((place.name, type(error), kind)).encode()).hexdigest()[:8]}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="replace")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="*", help="adapters' names, or ingest; all by default")
    parser.add_argument("--seconds", type=float, default=600, help="CPU seconds for each target")
    parser.add_argument("--wall", type=float, default=float("inf"), help="stop after this many seconds in any case")
    options = parser.parse_intermixed_args()
    folder, until = options.folder.resolve(), time.time() + options.wall
    (folder / "findings").mkdir(parents=True, exist_ok=True)
    warnings.filterwarnings("ignore", "lance is not fork-safe")  # it is imported, but never called
    children = {}
    for name, target in load_targets(options.targets).items():
        if not (child := os.fork()):
            os.dup2(os.open(folder / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            fuzz(name, target, folder, options.seconds, until)
        children[name] = child
    failed = [name for name, child in children.items() if os.waitpid(child, 0)[1]]
    for name in children:
        print((folder / f"{name}.json").read_text())
    sys.exit(f"failures in {', '.join(failed)}: see {folder}/findings" if failed else 0)


if __name__ == "__main__":
    main()
