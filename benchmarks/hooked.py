"""Prompts sent through the real `pond hook`, in a scratch home, with a server to answer it."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import POND
from pond_common.folders import user_dir

POINTER = re.compile(r"^\d+\. .*\(session (.*), message .*\)$", re.MULTILINE)
MODELS = {"HF_HUB_CACHE": os.environ.get("HF_HUB_CACHE") or str(user_dir("cache", os.environ) / "models")}
"""For a scratch home to find the embedding model that is here already."""
_TRIES = 4
"""On a busy machine the hook may give up, which must not count as silence."""


@contextmanager
def hook_on(store: Path, *, embeddings: bool) -> Iterator[Callable[[str, str, str], str]]:
    """Gives a function from a prompt, its folder and its session's id to the text that the model would be given."""

    def ask(prompt: str, folder: str, session_id: str) -> str:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session_id, "prompt": prompt, "cwd": folder}
        for _ in range(_TRIES):
            done = subprocess.run([POND, "hook"], input=json.dumps(event), capture_output=True, text=True, env=env)
            if not done.stderr:
                return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
        raise SystemExit(done.stderr)

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "POND_STORAGE_PATH": str(store.absolute())}
        if embeddings:
            env |= {"POND_EMBEDDINGS_ENABLED": "1"} | MODELS
        with subprocess.Popen([POND, "serve", "--transport", "none"], env=env, stderr=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and not any(path.is_socket() for path in Path(home).rglob("*")):
                    time.sleep(0.2)
                subprocess.run([POND, "recall", "warming up"], env=env, capture_output=True, check=True)
                yield ask
            finally:
                server.terminate()
