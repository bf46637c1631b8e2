"""The owner gets in unasked, and nobody else on the machine does, as a caller or by posing as the server."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, NotConnected
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx2
import pytest

from pond_common.owner import NotOwnServer, Owner, credential, key_file
from pond_core import Archive, PondError
from pond_server import listen
from support.environment import ROOT, pond
from support.serving import bearer, owners_token, post, running_server, running_ui
from support.sessions import events

needs_second_user = pytest.mark.skipif(
    os.geteuid() != 0 or not (shutil.which("setpriv") and shutil.which("curl")), reason="needs root, setpriv and curl"
)


def as_other_user(*command):
    other = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    return subprocess.run([*other, *map(str, command)], capture_output=True, text=True, cwd="/")


def status_for_other_user(url, *options):
    curl = ["curl", "-q", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code} %{redirect_url}"]
    return as_other_user(*curl, *options, url).stdout.strip()


@contextmanager
def impostor(answer):
    """A server's port, and the requests that reached it. `answer` gives a reply's headers from a request's."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_HEAD(self):
            seen.append(f"{self.requestline}\n{self.headers}")
            self.send_response(200)
            for name, value in answer(self.headers, self.connection.getsockname()).items():
                self.send_header(name, value)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port, seen
        server.shutdown()


@needs_second_user
def test_another_user_can_neither_read_nor_add_through_serve_or_ui(tmp_path):
    with Archive.open(store := tmp_path / "store") as archive:
        archive.ingest(events("mine", "the merger closes on Friday"))
    planted = json.dumps({"protocol_version": 1, "events": events("mine", "forged", start=1)})
    with running_server("--storage-path", store) as server, running_ui(store) as (opened, printed):
        pages, described = printed.partition("/sign-in")[0], server.client.get("/openapi.json").json()["paths"]
        for site in (server.url, pages):
            assert status_for_other_user(f"{site}/health") == "200"
            for path in ("/mcp", *described.keys() - {"/health"}):
                assert status_for_other_user(site + path, "-d", planted) == "401", path
            for path in ("/", "/search?q=merger", "/session?id=mine", "/export?id=mine", "/overview"):
                assert status_for_other_user(site + path) == "401", path

        assert status_for_other_user(opened) == f"303 {pages}/", "the browser's command line is of no use to others"
        with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
            assert "merger" in browser.get(opened).text
        assert post(server.client, "search", query="forged").json()["sessions"] == []


@needs_second_user
def test_another_user_can_use_nothing_in_the_state_folder(store):
    with TemporaryDirectory() as shared:
        (state := Path(shared, "pond")).mkdir()
        for folder in (state, state.parent):
            folder.chmod(0o755)
        env = os.environ | {"XDG_STATE_HOME": shared}
        with running_server("--storage-path", store, env=env) as server:
            assert sorted(as_other_user("ls", state).stdout.split()) == ["owner.key", "relay"]
            assert as_other_user("cat", key_file(env)).returncode != 0
            assert as_other_user("ls", state / "relay").returncode != 0

            os.chown(key_file(env), 54321, 54321)
            assert post(server.client, "search", query="x").status_code == 401, "a key that is another's is none"


def test_the_owner_stays_in_whatever_happens_to_tokens_and_can_renew(own_archive):
    store = ("--storage-path", own_archive.location)
    own_archive.tokens.reset()
    with running_server(*store) as server:
        assert post(server.client, "ingest", events=events("new", "a quokka")).json()["accepted"] == 3
        own_archive.tokens.revoke(own_archive.tokens.create()[1].id)
        assert post(server.client, "search", query="quokka").json()["sessions"]

        pond("token", "owner", "--renew")
        assert post(server.client, "search", query="quokka").status_code == 401
        assert post(server.client, "search", query="quokka", headers=bearer(owners_token(server.url))).is_success

        [example] = re.findall(r"^pond token owner(?:.*\\\n)*.*", (ROOT / "docs/http.md").read_text(), re.MULTILINE)
        port = str(urlsplit(server.url).port)
        line = example.replace("9797", port).replace("why did we drop the retry loop", "quokka")
        done = subprocess.run(["sh", "-c", line], env=os.environ | {"POND_PORT": port}, capture_output=True)
        assert json.loads(done.stdout)["sessions"][0]["session_id"] == "new"


def test_a_credential_is_for_one_server_and_ui_lets_nobody_ingest(own_archive):
    with running_server("--storage-path", own_archive.location) as server, running_ui(own_archive.location) as (_, ui):
        site, _, secret = ui.partition("/sign-in#")
        with httpx2.Client(base_url=site, trust_env=False, timeout=120) as pages:
            assert post(pages, "search", query="x", headers=server.client.headers).status_code == 401
            for token in (secret, owners_token(site), own_archive.tokens.create(ingest=True)[0]):
                assert post(pages, "search", query="x", headers=bearer(token)).status_code == 200
                assert post(pages, "ingest", events=events("new", "hi"), headers=bearer(token)).status_code == 403


def test_whoever_takes_the_port_gets_nothing_even_by_asking_the_real_server(store, tmp_path):
    with running_server("--storage-path", store) as real:

        def passes_on(headers, _):
            reply = real.client.head("/health", headers={"x-pond-challenge": headers["x-pond-challenge"]})
            return {name: reply.headers[name] for name in ("x-pond-run", "x-pond-proof")}

        for answer in (lambda *_: {}, Owner({"HOME": str(tmp_path)}).proof, passes_on):
            with impostor(answer) as (port, seen), pytest.raises(NotOwnServer):
                owners_token(f"http://127.0.0.1:{port}")
            assert len(seen) == 1 and "pond_" not in seen[0]

    with impostor(lambda *_: {}) as (port, _):
        refused = pond("token", "owner", "--port", port, status=1)
    assert (refused.stdout, "not a Pond server of yours" in refused.stderr) == ("", True)
    assert "no server answers" in pond("token", "owner", "--port", port, status=1).stderr


def test_a_credential_cannot_go_out_on_another_connection_than_the_one_that_was_proved():
    with impostor(Owner(os.environ).proof) as (port, _), closing(HTTPConnection("127.0.0.1", port)) as connection:
        headers = bearer(credential(connection))
        connection.close()
        with pytest.raises(NotConnected):
            connection.request("HEAD", "/", headers=headers)


def test_a_key_that_others_could_read_or_that_is_damaged_is_replaced():
    owner = Owner(os.environ)
    with impostor(owner.proof) as (port, _):
        for spoil in (lambda: key_file(os.environ).chmod(0o644), lambda: key_file(os.environ).write_text("")):
            before = owners_token(f"http://127.0.0.1:{port}")
            spoil()
            assert owner.recognises(owners_token(f"http://127.0.0.1:{port}"))
            assert not owner.recognises(before)
            assert key_file(os.environ).stat().st_mode & 0o777 == 0o600


def test_servers_that_start_together_agree_on_one_key():
    with impostor(Owner(os.environ).proof) as (port, _), ThreadPoolExecutor(5) as pool:
        for _ in range(20):
            key_file(os.environ).unlink(missing_ok=True)
            assert len(set(pool.map(owners_token, [f"http://127.0.0.1:{port}"] * 5))) == 1


def test_nobody_can_listen_where_localhost_leads_first():
    try:
        taken = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("there is no IPv6 loopback")
    with taken, pytest.raises(PondError, match="localhost"), listen(("127.0.0.1", taken.getsockname()[1])):
        pass
    with listen(("127.0.0.1", 0)) as listener, pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", listener.getsockname()[1]), family=socket.AF_INET6)
