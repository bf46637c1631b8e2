"""The Hermes tools without Hermes, against the real server."""

import json
import sys
from types import SimpleNamespace

import pytest

from pond_plugin_hermes import pond as plugin
from support.past import LONG_SQL


@pytest.fixture
def tools(past, monkeypatch):
    def tools(**entry):
        config = SimpleNamespace(load_config=lambda: {"plugins": {"entries": {"pond": entry}}})
        monkeypatch.setitem(sys.modules, "hermes_cli.config", config)
        monkeypatch.setenv("POND_STORAGE_PATH", str(past))
        handlers = {}
        plugin.register(SimpleNamespace(register_tool=lambda name, handler, **_: handlers.update({name: handler})))
        return lambda name, **arguments: json.loads(handlers[name](arguments, session_id="now"))

    return tools


def test_gets_and_sql_keep_to_the_selected_sources_and_output_is_capped(tools):
    call = tools(sources=["hermes", "openclaw"], syncIntervalMinutes=0)
    assert "Friday" in call("pond_get_session", id="from-hermes")["text"]
    assert call("pond_get_session", id="from-claude")["status"] == "error"
    assert call("pond_get_message", id="m-from-claude")["status"] == "error"
    listed = call("pond_sql", query="SELECT session_id FROM sessions")["text"]
    assert "main-dm" in listed and "from-claude" not in listed
    long = call("pond_sql", query=LONG_SQL, limit=10**9)["text"]
    assert len(long.encode()) <= 32_000 and "[Cut at 32 KB" in long


@pytest.mark.parametrize(("program", "said"), [("/nonexistent/pond", "install Pond"), ("false", "exited with 1")])
def test_a_server_that_does_not_start_is_an_error(tools, program, said):
    assert said in tools(binaryPath=program)("pond_search", query="osprey")["error"]


@pytest.mark.parametrize("limit", [float("inf"), "many", [1]])
def test_an_argument_that_is_no_number_is_an_error(tools, limit):
    assert tools(binaryPath="false")("pond_search", query="osprey", limit=limit)["status"] == "error"
