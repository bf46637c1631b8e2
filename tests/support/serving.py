"""A real `pond serve` process, the official MCP client, and a small archive with something to hide."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from pond_common.owner import credential
from support.environment import BIN
from support.sessions import events

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
# id: (source agent, project, parent). Ids share prefixes and every session has the same message ids, on purpose.
SESSIONS = {
    "ab-amber": ("alpha", "/srv/app", None),
    "ab-birch": ("alpha", "/srv/app/api", None),
    "ab-cedar": ("alpha", "/srv/app-secret", None),
    "ac-dune": ("beta", "/srv/app", "ab-amber"),
    "ac-ember": ("alpha/helper", "/srv/other", "ab-amber"),
    "b-fjord": ("alphabet", "agent:main:dm", None),
    "b-grove": ("beta", "agent:main2:o'brien_%", None),
    "b-heath": ("beta", None, None),
}


def word_of(session):
    """A word that only this session holds."""
    return "only" + session.partition("-")[2]


def fill(archive):
    stream = []
    for session, (agent, project, parent) in SESSIONS.items():
        word = word_of(session)
        texts = (f"why does the walrus migration deadlock {word}", f"the walrus lock order {word}", f"token {KEY}")
        head, *rest = events(session, *texts, agent=agent, project=project)
        head["data"] |= {"parent_session_id": parent, "title": f"About {word}"}
        message = {"id": f"call-{word}", "session_id": session, "role": "assistant"}
        call = {"session_id": session, "message_id": message["id"], "type": "tool_call", "provenance": "conversational"}
        call |= {"name": "Bash", "call_id": "c1", "params": {"command": f"psql --walrus {word}"}}
        stream += [head, *rest, {"kind": "message", "data": message}, {"kind": "part", "data": call}]
    assert archive.ingest(stream).rejected == 0


def post(client, route, *, headers=None, **body):
    return client.post(f"/v1/{route}", json={"protocol_version": 1} | body, headers=headers)


def rpc(client, method, params, headers=None):
    """One stateless MCP request."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", json=body, headers=headers)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def owners_token(url, env=None):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        return credential(connection, env or os.environ)


def client_of(archive, **options):
    """An application in this process, and a client whose token may do everything."""
    from starlette.testclient import TestClient

    from pond_server import create_app

    headers = bearer(archive.tokens.create(ingest=True)[0])
    return TestClient(create_app(archive, **options), base_url="http://127.0.0.1:9797", headers=headers)


def stranger(client):
    """Another client of the same application, with no credential."""
    return type(client)(client.app, base_url=str(client.base_url))


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def stop(process):
    """Ask it to stop, and fail if it does not."""
    process.terminate()
    try:
        process.wait(30)
    finally:
        process.kill()


@contextmanager
def running_server(*arguments, **options):
    """The process, with `.log()` and, if it is on a port, `.url` and an HTTP `.client` that is the owner."""
    with tempfile.NamedTemporaryFile() as log, httpx2.Client(trust_env=False, timeout=120) as client:
        command = [BIN / "pond", "serve", "--port", "0", *map(str, arguments)]
        with subprocess.Popen(command, stderr=log, **options) as server:
            try:
                server.log = Path(log.name).read_text
                eventually(lambda: "Serving" in server.log() or server.poll() is not None)
                assert server.poll() is None, server.log()
                if address := re.search(r"http://\S+", server.log()):
                    server.url = client.base_url = address[0]
                    client.headers.update(bearer(owners_token(server.url, options.get("env"))))
                    server.client = client
                yield server
            finally:
                stop(server)


@contextmanager
def running_ui(store, *program):
    """What `pond ui` put on the browser's command line, and the address that it printed."""
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("w") as stderr:
        opened, opener = Path(scratch, "opened"), Path(scratch, "browser")
        opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
        opener.chmod(0o700)
        command = [*(program or [BIN / "pond"]), "ui", "--storage-path", store]
        with subprocess.Popen(command, env=os.environ | {"BROWSER": str(opener)}, stderr=stderr) as server:
            try:
                given = eventually(lambda: opened.exists() and opened.read_text())
                yield given, re.search(r"http\S+", log.read_text())[0]
            finally:
                stop(server)


@asynccontextmanager
async def mcp_over_http(url, headers=None, **options):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def mcp_over_stdio(*arguments, cwd=None, **options):
    from mcp import Client, StdioServerParameters

    command = StdioServerParameters(command=str(BIN / "pond"), args=[*map(str, arguments)], cwd=cwd)
    return Client(command, **options)


def tool_text(reply):
    """The text of a tool's reply to `rpc`, be it a result or an error."""
    body = reply.json()
    return body["result"]["content"][0]["text"] if "result" in body else json.dumps(body["error"])
