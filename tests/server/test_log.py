"""What the servers and the scheduled sync log, and what they must not."""

import json
import logging
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import anyio
import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from pond_core import Scope
from pond_server import caller_archive
from support.environment import BIN, pond
from support.serving import KEY, bearer, client_of, eventually, post, rpc, running_server, stranger
from support.sessions import conversation, write_session

PRIVATE = "quokkaprivate"


@pytest.fixture
def logged(caplog):
    """Gives the facts of the one request since it was last called."""
    caplog.set_level(logging.INFO, "pond")

    def only_request(*names):
        [facts] = [record.facts for record in caplog.records if record.message == "request"]
        assert PRIVATE not in caplog.text + repr([getattr(record, "facts", None) for record in caplog.records])
        caplog.clear()
        return tuple(facts[name] for name in names) if names else facts

    return only_request


def events_in(log, name=None):
    return [event for event in map(json.loads, log.splitlines()) if name in (None, event["event"])]


def python(script, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-c", script, *arguments], text=True, timeout=120, check=True, **options)


def test_a_request_says_who_read_what_and_within_which_scopes(own_api, own_archive, logged):
    secret, token = own_archive.tokens.create(Scope(project_prefixes="/srv/app"), name="ci")
    narrower = {"source_agents": ["alpha"]}
    reply = post(own_api, "search", headers=bearer(secret), query=f"onlybirch {PRIVATE}", scope=narrower)
    facts = logged()
    assert facts.pop("duration_ms") > 0
    assert facts == {
        "via": "http",
        "operation": "/v1/search",
        "token": "ci",
        "token_id": token.id,
        "scope": [{"project_prefixes": ["/srv/app"]}, narrower],
        "sessions": ["ab-birch"],
        "request_id": reply.headers["x-pond-request-id"],
        "status": 200,
        "outcome": "ok",
    }
    post(own_api, "sql", headers=bearer(secret), query=f"SELECT '{PRIVATE}' FROM sessions")
    assert logged("sessions", "rows") == ([], 3)
    post(own_api, "get-session", headers=bearer(secret), id="ab-cedar")
    assert logged("sessions", "outcome") == ([], "not_found")


def test_every_way_of_reading_names_the_session(api, logged):
    for read, operation in (
        (lambda: post(api, "get-session", id="ab-bi"), "/v1/get-session"),
        (lambda: post(api, "get-message", id="call-onlybirch"), "/v1/get-message"),
        (lambda: rpc(api, "tools/call", {"name": "pond_search", "arguments": {"query": "onlybirch"}}), "pond_search"),
        (lambda: api.get("/search", params={"q": f"onlybirch {PRIVATE}"}), "/search"),
        (lambda: api.get("/session?id=ab-birch"), "/session"),
        (lambda: api.get("/export?id=ab-birch"), "/export"),
    ):
        read()
        assert logged("operation", "sessions", "outcome") == (operation, ["ab-birch"], "ok")
    pointers = post(api, "recall", text="why does the walrus migration deadlock onlyamber").json()["pointers"]
    assert pointers
    assert logged("sessions") == ([pointer["session_id"] for pointer in pointers],)


def test_refusals_and_mistakes_are_logged_without_what_was_sent(api, logged):
    def call(name, **arguments):
        return rpc(api, "tools/call", {"name": name, "arguments": arguments})

    for send, expected in (
        (lambda: post(stranger(api), "search", headers=bearer(PRIVATE)), ("/v1/search", "unauthorized")),
        (lambda: stranger(api).post("/sign-in", content=f"token={PRIVATE}"), ("/sign-in", "unauthorized")),
        (lambda: api.get("/health", headers={"host": PRIVATE}), (None, "forbidden")),
        (lambda: api.get(f"/{PRIVATE}?q={PRIVATE}"), (None, "not_found")),
        (lambda: api.get(f"/session?id={PRIVATE}"), ("/session", "not_found")),
        (lambda: post(api, "sql", query=f"SELECT {PRIVATE}"), ("/v1/sql", "validation_failed")),
        (lambda: call("pond_sql", query=f"SELECT {PRIVATE}"), ("pond_sql", "validation_failed")),
        (lambda: call("pond_get_session", id=PRIVATE), ("pond_get_session", "not_found")),
        (lambda: call(PRIVATE), ("tools/call", "validation_failed")),
        (lambda: rpc(api, PRIVATE, {}), ("mcp", "validation_failed")),
    ):
        send()
        assert logged("operation", "outcome") == expected


def test_a_plugins_route_is_logged_by_its_pattern_even_when_it_fails(own_archive, logged):
    def peek(request):
        caller_archive(request).transcript("ab-birch")
        return PlainTextResponse(str(int(request.path_params["word"])))

    client = client_of(own_archive, routes=[Route("/peek/{word}", peek)])
    client.get("/peek/1")
    assert logged("operation", "sessions", "outcome") == ("/peek/{word}", ["ab-birch"], "ok")
    with pytest.raises(ValueError, match=PRIVATE):
        client.get(f"/peek/{PRIVATE}")
    assert logged("status", "outcome") == (500, "internal")


def test_a_servers_json_log_has_requests_syncs_and_commands_and_nothing_but_json(home, own_archive):
    write_session(home / ".claude", conversation(f"an aardvark {KEY}") + f'{{"{PRIVATE}\n'.encode())
    store = ("--storage-path", own_archive.location)
    with running_server("--with-sync", "--log-format", "json", *store) as server:
        eventually(lambda: events_in(server.log(), "sync"))
        post(server.client, "search", query=f"aardvark {PRIVATE}")
        pond("get-session", "ab-birch", *store)
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
            connection.sendall(f"{PRIVATE}\r\n\r\n".encode())
            connection.recv(1)
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 130
        log = server.log()
    assert not [word for word in (PRIVATE, "aardvark", KEY, "Bearer") if word in log]
    requests = [(e["via"], e["operation"], e["token"], e["sessions"]) for e in events_in(log, "request")]
    assert ("http", "/v1/search", "owner", ["s1"]) in requests
    assert ("relay", "get-session", "owner", ["ab-birch"]) in requests
    first = events_in(log, "sync")[0]
    assert (first["sessions_added"], first["problems"], first["outcome"]) == (1, 1, "ok")
    assert events_in(log, "Invalid HTTP request received.")
    assert events_in(log)[-1]["event"] == "pond: interrupted"


def test_a_server_that_cannot_start_says_why_in_json():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = pond("serve", "-v", "--log-format", "json", "--port", taken.getsockname()[1], status=1)
    [failure] = events_in(done.stderr)
    assert (failure["level"], "cannot listen" in failure["event"]) == ("error", True)


def test_over_stdio_calls_are_logged_beside_the_protocol(store, tmp_path):
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    arguments = ["mcp", "--log-format", "json", "--storage-path", str(store), "--source-agent", "alpha"]

    async def main():
        with (tmp_path / "log").open("w") as log:
            transport = stdio_client(StdioServerParameters(command=str(BIN / "pond"), args=arguments), log)
            async with Client(transport) as client:
                await client.call_tool("pond_search", {"query": f"onlybirch {PRIVATE}"})
                await client.read_resource("stats://pond")

    anyio.run(main)
    seen = [(e["via"], e["operation"], e["scope"], e["sessions"]) for e in events_in((tmp_path / "log").read_text())]
    scope = [{"source_agents": ["alpha"]}]
    assert seen == [("stdio", "pond_search", scope, ["ab-birch"]), ("stdio", "stats://pond", scope, [])]


NOISY = """
import logging, os, sys, threading, time
from pond_cli.app import App
from pond_cli.log import start_log
from pond_common.events import LOG, event

format, private, forged = sys.argv[1:]
start_log(App.for_this_process(), format)
with event("request", token=forged):
    LOG.warning("%s at https://me:%s@store/x?sig=%s", forged, private, private)
other = logging.getLogger("other")
other.warning("cannot read %r", private)
other.warning(f"cannot read {private}", extra={"facts": {"query": private}})
failing = threading.Thread(target=int, args=[private])
failing.start()
failing.join()
arrived = threading.Event()
logging.root.addHandler(logging.Handler())
logging.root.handlers[-1].emit = lambda record: arrived.set()
os.write(2, f"thread 'main' panicked at src/text.rs:1:2:\\nnot a boundary of `{private}`\\n".encode())
assert arrived.wait(60)
"""


@pytest.mark.parametrize("format", ["text", "json"])
def test_no_name_forges_a_line_and_no_library_leaks_into_one(format):
    log = python(NOISY, format, PRIVATE, "ci\n2026 [info] request\r\u2028\x1b[2K").stderr
    assert len(log.splitlines()) == 6
    assert not [word for word in (PRIVATE, "\x1b") if word in log]
    assert all(word in log for word in ("cannot read %r", "ValueError", "panicked at src/text.rs:1:2"))
    assert format == "text" or len(events_in(log)) == 6


def test_a_scheduled_sync_logs_and_its_file_is_started_anew_when_it_is_large(home):
    write_session(home / ".claude", conversation("an aardvark"))
    file = home / ".local/state/pond/schedule.log"
    file.parent.mkdir(parents=True, exist_ok=True)
    for earlier in (b"a", b"b"):
        file.write_bytes(earlier * 10_000_000)
        with file.open("a") as log:
            subprocess.run(
                [BIN / "pond", "sync", "--log-format", "json"], stdout=subprocess.DEVNULL, stderr=log, check=True
            )
        [sync] = events_in(file.read_text(), "sync")
        assert sync["sessions_added"] == (earlier == b"a")
    assert sorted(path.name for path in file.parent.glob("schedule*")) == ["schedule.log", "schedule.log.1"]


def test_one_shot_commands_and_a_stdio_handshake_do_not_load_structlog(home):
    write_session(home / ".claude", conversation("an aardvark"))
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    for arguments in (["sync"], ["search", "aardvark"], ["status"], ["serve", "--help"], ["mcp"]):
        command = [sys.executable, "-c", LOADED, *arguments]
        done = subprocess.run(command, input=ping, capture_output=True, text=True, check=True)
        assert done.stdout.endswith("click: True, structlog: False\n"), arguments


LOADED = """
import atexit, sys
from pond_cli.main import main
atexit.register(lambda: print(f"click: {'click' in sys.modules}, structlog: {'structlog' in sys.modules}"))
main()
"""

EMBEDDED = """
import logging, sys
from starlette.routing import Route
from starlette.testclient import TestClient
from pond_core import Archive
from pond_server import OpenRoute, create_app

with Archive.open(sys.argv[1]) as archive:
    app = create_app(archive, routes=[OpenRoute("/fails", lambda request: 1 / 0)])
    client = TestClient(app, base_url="http://localhost", raise_server_exceptions=False)
    assert [client.get(path).status_code for path in ("/health", "/fails")] == [200, 500]
assert not logging.root.handlers and logging.getLogger("pond").level == logging.NOTSET
assert "structlog" not in sys.modules
"""


def test_the_library_configures_nothing_and_prints_nothing(store):
    done = python(EMBEDDED, store)
    assert (done.stdout, done.stderr) == ("", "")
