import gc
import os
from pathlib import Path

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from pond_core import InvalidRequest, Scope
from pond_server import caller_archive, create_app, sign_in
from pond_server.exports import Export
from support.environment import pond, pond_json
from support.serving import KEY, bearer, eventually, post, rpc, running_server, tool_text
from support.sessions import events


def data_routes(api):
    return [*(path for path in api.get("/openapi.json").json()["paths"] if path.startswith("/v1/")), "/mcp"]


def statuses(api, **options):
    return {api.post(path, json={}, **options).status_code for path in data_routes(api)}


def test_a_token_is_printed_once_stored_as_a_hash_and_revoked_at_once(own_api, own_archive):
    store = ("--storage-path", own_archive.location)
    assert post(own_api, "search", query="walrus").status_code == 200
    secret = pond("token", "create", "--project-prefix", "/srv/app", "--source-agent", "beta", *store).stdout.strip()

    assert statuses(own_api) == statuses(own_api, headers=bearer(secret[:-1] + "x")) == {401}
    hits = post(own_api, "search", query="walrus", headers=bearer(secret)).json()["sessions"]
    assert [hit["session_id"] for hit in hits] == ["ac-dune"]
    files = [path.read_bytes() for path in Path(own_archive.location).rglob("*") if path.is_file()]
    assert not any(secret.rpartition("_")[2].encode() in data for data in files)
    assert "reads beta sessions in /srv/app and below" in pond("token", "list", *store).stdout

    [listed] = pond_json("token", "list", *store)["tokens"]
    pond("token", "revoke", listed["id"][:4], *store)
    assert statuses(own_api, headers=bearer(secret)) == {401}
    assert statuses(own_api) == {401}, "revoking the last token must not open the archive"
    assert own_api.get("/health").status_code == 200

    pond("token", "reset", *store)
    assert post(own_api, "search", query="walrus").status_code == 200
    assert statuses(own_api, headers=bearer(secret)) == {401}


def test_a_tokens_id_with_another_secret_is_refused(own_archive):
    secret, _ = own_archive.tokens.create()
    assert own_archive.tokens.find(secret)
    assert own_archive.tokens.find(secret[:-1] + ("0" if secret[-1] != "0" else "1")) is None


def test_a_restricted_handle_makes_no_token(own_archive):
    with pytest.raises(InvalidRequest):
        own_archive.restricted().tokens.create()


def test_beyond_loopback_a_token_is_needed_before_any_exists(own_archive):
    api = TestClient(create_app(own_archive, host="0.0.0.0"), base_url="http://192.0.2.7:9797")
    assert statuses(api) == {401}
    assert post(api, "search", query="x", headers=bearer(own_archive.tokens.create()[0])).status_code == 200
    assert api.get("/health", headers={"Host": "rebound.example"}).status_code == 403


def test_ingest_needs_its_right_and_stays_in_scope(own_api, own_archive):
    scope = Scope(project_prefixes=["/work"])
    reader, writer = (bearer(own_archive.tokens.create(scope, ingest=right)[0]) for right in (False, True))

    def accepted(batch):
        return post(own_api, "ingest", events=batch, headers=writer).json()["accepted"]

    assert post(own_api, "ingest", events=events("new", "hi"), headers=reader).status_code == 403
    assert accepted(events("new", "hi")) == 3
    assert accepted(events("elsewhere", "hi", project="/srv/app")) == 0
    accepted(events("ab-amber", "planted", start=9))
    accepted(events("ab-amber", "planted", start=9)[1:])
    assert not own_archive.restricted(Scope(project_prefixes=["/srv"])).search("planted").sessions


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:9797"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1@rebound.example"},
        {"Host": "192.0.2.7:9797"},
        {"Host": "rebound.example:9797", "Origin": "http://rebound.example:9797"},
        {"Origin": "https://pages.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
    ],
)
def test_every_route_refuses_a_foreign_host_or_origin(api, headers):
    assert statuses(api, headers=headers) == {403}
    assert {api.get(path, headers=headers).status_code for path in ("/health", "/openapi.json", "/")} == {403}


@pytest.mark.parametrize(
    "headers", [{"Host": "LOCALHOST:9797"}, {"Host": "[::1]:9797"}, {"Origin": "http://127.0.0.1:9797"}]
)
def test_the_servers_own_names_pass(api, headers):
    assert post(api, "search", query="x", headers=headers).status_code == 200


def test_the_operator_can_allow_more_names(store):
    env = os.environ | {"POND_ALLOWED_HOSTS": "one.example, two.example:8443"}
    with running_server("--storage-path", store, "--allowed-host", "three.example", env=env) as server:
        for name, status in {"one": 200, "two": 200, "three": 200, "four": 403}.items():
            assert server.client.get("/health", headers={"Host": f"{name}.example"}).status_code == status
            assert server.client.get("/health", headers={"Origin": f"https://{name}.example"}).status_code == status


def test_a_cookie_opens_pages_and_never_the_api(own_archive):
    def page(request):
        return PlainTextResponse(str(caller_archive(request).sessions().total))

    def login(request):
        response = PlainTextResponse("welcome")
        sign_in(request, response, request.query_params["token"])
        return response

    app = create_app(own_archive, routes=[Route("/page", page), Route("/login", login)], operator_secret="this-run")
    browser = TestClient(app, base_url="http://localhost")
    secret, token = own_archive.tokens.create(Scope(projects=["/srv/app-secret"]))
    assert browser.get("/page").status_code == browser.get("/login?token=wrong").status_code == 401
    assert "HttpOnly" in browser.get(f"/login?token={secret}").headers["set-cookie"]
    assert browser.get("/page").text == "1"
    assert statuses(browser) == {401}
    own_archive.tokens.revoke(token.id)
    assert browser.get("/page").status_code == 401
    browser.get("/login?token=this-run")
    assert browser.get("/page").text == "7"


def test_a_masked_handle_masks_a_whole_transcript_too(own_archive):
    assert KEY in repr(own_archive.transcript("ab-amber"))
    masked = repr(own_archive.restricted(mask_secrets=True).transcript("ab-amber"))
    assert KEY not in masked and "[masked:" in masked


def test_an_export_is_its_makers_alone_and_goes_with_an_erase(own_api, own_archive):
    maker, other = (bearer(own_archive.tokens.create()[0]) for _ in range(2))
    call = {"name": "pond_sql", "arguments": {"query": "SELECT title FROM sessions", "format": "csv"}}
    uri = next(word for word in tool_text(rpc(own_api, "tools/call", call, maker)).split() if "://" in word)

    def read(headers, **more):
        return rpc(own_api, "resources/read", {"uri": uri} | more, headers).json()

    assert "onlyamber" in read(maker)["result"]["contents"][0]["text"]
    assert read(other)["error"]["data"]["pond_code"] == "not_found"
    assert "error" in read(maker, _meta={"pond/scope": {"source_agents": ["beta"]}})
    pond("erase", "ab-birch", "--yes", "--storage-path", own_archive.location)
    assert read(maker)["error"]["data"]["pond_code"] == "not_found"


def test_an_erased_export_leaves_memory_though_nobody_asks_again(own_api, own_archive):
    def held():
        return [kept for kept in gc.get_objects() if type(kept) is Export and b"unasked" in kept.data]

    query = "SELECT title AS unasked FROM sessions"
    rpc(own_api, "tools/call", {"name": "pond_sql", "arguments": {"query": query, "format": "csv"}})
    assert held()
    own_archive.erase(["ab-birch"])
    eventually(lambda: not held())
