"""People on IRC, talking to a real Hermes gateway. For a loopback-only namespace."""

import json
import shlex
import socket
import subprocess
import sys

PORT, BOT, CHANNEL = 16667, "hermes", "#team"
ENVIRONMENT = {
    "IRC_SERVER": "127.0.0.1",
    "IRC_PORT": PORT,
    "IRC_USE_TLS": "false",
    "IRC_NICKNAME": BOT,
    "IRC_CHANNEL": CHANNEL,
    "IRC_ALLOW_ALL_USERS": "true",
}


def conversation(steps):
    """A shell line that starts the gateway and takes the steps: each `[sender, recipient, text]`, or a shell line."""
    return shlex.join([sys.executable, __file__, json.dumps(steps)])


def _talk(stream, steps):
    def wait_for(*texts):
        assert any(all(text in line for text in texts) for line in stream), f"the gateway left before {texts}"

    def send(line):
        print(line, end="\r\n", file=stream, flush=True)

    wait_for("USER")
    send(f":irc 001 {BOT} :Welcome")
    wait_for("JOIN")
    for step in steps:
        if isinstance(step, str):
            subprocess.run(step, shell=True, check=True)
            continue
        sender, recipient, text = step
        send(f":{sender}!{sender}@irc PRIVMSG {recipient} :{f'{BOT}: ' if recipient == CHANNEL else ''}{text}")
        wait_for(f"PRIVMSG {sender if recipient == BOT else recipient}", "Session reset" if text == "/new" else "Done.")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", PORT)) as server, subprocess.Popen(["hermes", "gateway", "run"]) as gateway:
        try:
            server.settimeout(180)
            connection, _ = server.accept()
            connection.settimeout(180)
            _talk(connection.makefile("rw", encoding="utf-8", newline=""), json.loads(sys.argv[1]))
        finally:
            gateway.kill()
