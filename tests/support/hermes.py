"""Runs the real Hermes Agent against a scripted model, in a network namespace that has nothing but loopback.

    hermes = Hermes(tmp_path, config={"plugins": {"enabled": ["probe"]}}, plugins={"probe": folder})
    run = hermes.chat("hello", script=[{"tool": "terminal", "args": {"command": "ls"}}, {"text": "Hi."}])
    run.requests[-1]["messages"]

A script lists the model's replies, each used once and in order; after the last the model says "Done.". A reply has any
of `text`, `think`, `tool` with `args`, and `tokens` (the prompt tokens to report: 60,000 on a tool call forces a
compaction). With `when`, it waits for a request that holds that text after its last assistant message. Requests that
offer no tools, such as those for a summary, only get replies marked `side`.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from filelock import FileLock

from support.environment import REAL_ENVIRONMENT, TOOLS, clean_environment, loopback_only

VERSION = "0.19.0"
VENV = TOOLS / "hermes"
PORT = 18080
URL = f"http://127.0.0.1:{PORT}/v1"
MODEL = "mock-model"
CONFIG = {
    "model": {"default": MODEL, "provider": "custom", "api_key": "dummy", "base_url": URL, "context_length": 64000},
    "platform_toolsets": {"cli": ["file", "terminal"]},
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "model_catalog": {"enabled": False},
    "lsp": {"enabled": False},
    "curator": {"enabled": False},
    "agent": {"environment_probe": False},
    "auxiliary": {"title_generation": {"enabled": False}},
}


def install():
    """The `hermes` command, in an environment of its own, as it pins most of its dependencies."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "hermes.lock"):
        if not (VENV / "bin" / "hermes").exists():
            for step in (
                ["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, VENV],
                ["uv", "pip", "install", "--quiet", "--python", VENV, f"hermes-agent=={VERSION}"],
            ):
                subprocess.run(step, env=REAL_ENVIRONMENT, cwd=TOOLS, check=True)
    return VENV / "bin" / "hermes"


def in_chat(monkeypatch, platform="", sender="", chat=""):
    """For a plugin that runs without Hermes: this process is a gateway, and is answering that message."""
    bound = {"HERMES_SESSION_PLATFORM": platform, "HERMES_SESSION_USER_ID": sender, "HERMES_SESSION_CHAT_ID": chat}
    monkeypatch.setitem(sys.modules, "gateway.session_context", SimpleNamespace(get_session_env=bound.get))
    monkeypatch.setitem(sys.modules, "gateway.run", SimpleNamespace(_gateway_runner_ref=object))


@dataclass
class Run:
    """`requests` are the bodies that the model received, in order."""

    status: int
    out: str
    err: str
    requests: list


class Hermes:
    """Hermes with `home` as HOME. `config` is merged into the defaults, and `plugins` maps names to folders to copy."""

    def __init__(self, home, *, root=None, config=None, plugins=None, env=None):
        install()
        self.home = Path(home)
        self.root = Path(root or self.home / ".hermes")
        self.root.mkdir(parents=True, exist_ok=True)
        self.python = VENV / "bin" / "python"
        self.env = clean_environment(self.home, TERM="dumb", **({"HERMES_HOME": str(root)} if root else {}))
        self.env["PATH"] = f"{self.env['PATH']}{os.pathsep}{VENV / 'bin'}"
        self.env |= {name: str(value) for name, value in (env or {}).items()}
        (self.root / "config.yaml").write_text(json.dumps(_merged(CONFIG, config or {}), indent=2))
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": VERSION}
        (self.root / ".update_check").write_text(json.dumps(checked))
        for name, folder in (plugins or {}).items():
            shutil.copytree(folder, self.root / "plugins" / name, dirs_exist_ok=True)

    def chat(self, prompt, *, resume=None, **options):
        """One turn, in a new session or the one to `resume`."""
        return self.run("hermes", "chat", "-Q", "-q", prompt, *(["--resume", resume] if resume else []), **options)

    def shell(self, command, **options):
        """A shell line that calls `hermes`: one that Pond printed, or one that starts a server beside it."""
        return self.run("sh", "-c", command, **options)

    def run(self, *command, script=(), cwd=None, status=0, timeout=300):
        """Any command beside the model. Its exit status is checked unless `status` is None."""
        with tempfile.NamedTemporaryFile("r") as log:
            job = {"command": list(map(str, command)), "script": list(script), "log": log.name, "timeout": timeout}
            done = subprocess.run(
                loopback_only(sys.executable, "-m", "support.hermes"),
                input=json.dumps(job | {"cwd": str(cwd or self.home), "env": self.env}),
                cwd=Path(__file__).parents[1],
                env=clean_environment(self.home),
                capture_output=True,
                text=True,
            )
            run = Run(done.returncode, done.stdout, done.stderr, [json.loads(line) for line in log])
        assert status is None or run.status == status, run.out + run.err
        return run


def _merged(base, changes):
    nested = {key for key in base.keys() & changes.keys() if type(base[key]) is type(changes[key]) is dict}
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}


class _Model(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            self._send("application/json", json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))
        else:
            self.send_error(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path != "/v1/chat/completions":
            self.send_error(404)
            return
        request = json.loads(body)
        with self.server.lock:
            print(json.dumps(request), file=self.server.log, flush=True)
            reply = _take_reply(self.server.script, request)
        message, tokens = _message(reply), reply.get("tokens", 1000)
        end = {"index": 0, "finish_reason": "tool_calls" if "tool" in reply else "stop"}
        usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": MODEL}
        if not request.get("stream"):
            answer = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
            self._send("application/json", json.dumps(head | answer))
            return
        head["object"] = "chat.completion.chunk"
        chunks = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [end | {"delta": {}}]}]
        events = [json.dumps(head | chunk) for chunk in (*chunks, {"choices": [], "usage": usage})]
        self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")))

    def _send(self, content_type, text):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _take_reply(script, request):
    messages = request["messages"]
    answered = max((index + 1 for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    news = json.dumps(messages[answered:], ensure_ascii=False)
    for index, reply in enumerate(script):
        if reply.get("side", False) == (not request.get("tools")) and reply.get("when", "") in news:
            return script.pop(index)
    return {"text": "Done."}


def _message(reply):
    message = {"role": "assistant", "content": reply.get("text")}
    if "think" in reply:
        message["reasoning_content"] = reply["think"]
    if "tool" in reply:
        call = {"name": reply["tool"], "arguments": json.dumps(reply.get("args", {}))}
        message["tool_calls"] = [{"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": call}]
    return message


def _run_beside_the_model(job):
    with Path(job["log"]).open("w") as log:
        server = ThreadingHTTPServer(("127.0.0.1", PORT), _Model)
        server.script, server.log, server.lock = job["script"], log, threading.Lock()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        child = subprocess.Popen(
            job["command"], cwd=job["cwd"], env=job["env"], stdin=subprocess.DEVNULL, start_new_session=True
        )
        try:
            return child.wait(job["timeout"])
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(_run_beside_the_model(json.load(sys.stdin)))
