import pytest

from pond_adapter_copilot import CopilotAdapter
from pond_core.adapters import Skipped, json_lines
from pond_core.testing import AdapterSuite, exchanges, read_transcripts
from support.environment import all_roots

COPILOT = CopilotAdapter()


class TestCopilot(AdapterSuite):
    adapter = COPILOT
    roots = all_roots(adapter.name)


def event(kind, agent=None, **data):
    return {"type": kind, "data": data} | ({"agentId": agent} if agent else {})


def read(root, *events):
    (root / "session-state/s").mkdir(parents=True)
    events = [event("session.start", sessionId="s", context={"cwd": "/work/app"}), *events]
    log = json_lines(each | {"id": f"e{index}"} for index, each in enumerate(events))
    (root / "session-state/s/events.jsonl").write_bytes(log)
    return read_transcripts(COPILOT, root)


def shutdown(*counts):
    usage = dict(zip(("inputTokens", "outputTokens", "cacheReadTokens"), counts, strict=True))
    return event("session.shutdown", modelMetrics={"m": {"usage": usage}})


@pytest.mark.parametrize("second", [shutdown(300, 30, 90), shutdown(200, 20, 50)], ids=["carried on", "started again"])
def test_usage_is_counted_once_across_a_resume(tmp_path, second):
    answers = [event("assistant.message", model="m", content="Yes.", outputTokens=count) for count in (10, 20)]
    messages = read(tmp_path, answers[0], shutdown(100, 10, 40), answers[1], second)["s"].messages
    fields = ("input_tokens", "output_tokens", "cache_read_tokens")
    assert [sum(getattr(message, field) or 0 for message in messages) for field in fields] == [210, 30, 90]


def test_an_inline_subagent_is_a_session_of_its_own(tmp_path):
    found = read(
        tmp_path,
        event("user.message", content="Delegate.", transformedContent="<now/> Delegate."),
        event("subagent.started", "c1", agentName="explore"),
        event("assistant.message", "c1", content="Found it."),
        event("assistant.message", content="Done."),
    )
    assert exchanges(found["s"].messages) == [("user", "Delegate."), ("assistant", "Done.")]
    assert found["s"].messages[-1].parent_id == "e1"
    child = found["s/c1"].session
    assert (child.source_agent, child.parent_session_id, child.project) == ("copilot-cli/explore", "s", "/work/app")


def test_files_beside_the_log_come_along_except_locks(tmp_path):
    read(tmp_path)
    for name in ("plan.md", "inuse.12.lock"):
        (tmp_path / "session-state/s" / name).write_text("x")
    log, lock, plan = COPILOT.discover(tmp_path)
    assert (log.sidecar_of, type(lock), plan.sidecar_of) == (None, Skipped, "s")
