import json
import re

import pytest

from pond_adapter_claude.code import ClaudeCodeAdapter
from pond_core import Archive
from pond_core.testing import AdapterSuite
from support.environment import CORPUS, SAMPLES, all_roots, needs_shared, sample_roots

COLUMNS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
}


class TestClaudeCode(AdapterSuite):
    adapter = ClaudeCodeAdapter()
    roots = sample_roots(adapter.name)
    made_up_types = ("holo-recap",)


@pytest.mark.slow
class TestClaudeCodeWithTheCorpus(TestClaudeCode):
    roots = all_roots(TestClaudeCode.adapter.name)


def final_usage(path):
    """The last usage of each response in a file, under the uuid of its first record, which a fork keeps."""
    first, usage = {}, {}
    for record in map(json.loads, path.read_bytes().splitlines()):
        if record.get("type") == "assistant":
            usage[first.setdefault(record["message"]["id"], record["uuid"])] = record["message"]["usage"]
    return usage


def usage_outside_answers(folder):
    """That of the client's own requests, and what parents hold of the subagents whose files are missing."""
    present = {path.stem.removeprefix("agent-") for path in folder.rglob("agent-*.jsonl")} | {None}
    usage = {}
    for record in (json.loads(line) for path in folder.rglob("*.jsonl*") for line in path.read_bytes().splitlines()):
        result, data = record.get("toolUseResult"), record.get("data", {})
        if came := record.get("attachment", {}).get("came"):
            usage[record["uuid"]] = came["usage"]
        elif isinstance(result, dict) and "usage" in result and result.get("agentId") not in present:
            usage[record["uuid"]] = result["usage"]
        elif data.get("agentId") not in present and data["message"]["type"] == "assistant":
            usage[data["message"]["message"]["id"]] = data["message"]["message"]["usage"]
    return usage


def with_last_outputs(responses, folder):
    """A subagent's file may have its last response's output from before that ended. Its parent has the whole."""
    files = {path.stem.removeprefix("agent-"): path for path in folder.rglob("agent-*.jsonl")}
    for record in (json.loads(line) for path in folder.rglob("*.jsonl") for line in path.read_bytes().splitlines()):
        if (
            isinstance(result := record.get("toolUseResult"), dict)
            and "usage" in result
            and result.get("agentId") in files
        ):
            responses[[*final_usage(files[result["agentId"]])][-1]] = result["usage"]
    return responses


def last_totals(path):
    states = [json.loads(line) for line in path.read_bytes().splitlines() if line.startswith(b'{"type":"cost-state"')]
    return {
        (path, model): {re.sub("([A-Z])", r"_\1", key).lower(): count for key, count in usage.items()}
        for state in states[-1:]
        for model, usage in state["modelUsage"].items()
    }


@pytest.mark.parametrize("folder", [SAMPLES, pytest.param(CORPUS, marks=[needs_shared, pytest.mark.slow])])
def test_token_sums_equal_an_independent_count(tmp_path, folder):
    responses = usage_outside_answers(folder / "claude-code")
    for path in (folder / "claude-code").rglob("*.jsonl"):
        responses |= final_usage(path)
    responses = with_last_outputs(responses, folder / "claude-code")
    for path in (folder / "claude-code").rglob("*.jsonl"):
        if totals := last_totals(path):  # which stand for all of the session's requests
            family = [path, *path.with_suffix("").rglob("*.jsonl")]
            told = {*usage_outside_answers(path.with_suffix("")), *(key for one in family for key in final_usage(one))}
            responses = {key: usage for key, usage in responses.items() if key not in told} | totals
    with Archive.open(tmp_path) as archive:
        archive.sync("claude-code", path=folder / "claude-code")
        sums = ", ".join(f"sum({column}) AS {column}" for column in COLUMNS)
        (found,) = archive.sql(f"SELECT {sums} FROM messages WHERE NOT replayed").to_pylist()
    assert found == {column: sum(usage.get(key, 0) for usage in responses.values()) for column, key in COLUMNS.items()}
