import json

from pond_adapter_claude.export import ClaudeExportAdapter
from pond_core.testing import AdapterSuite, exchanges, read_samples, read_transcripts
from pond_core.testing.values import lost_values
from support.environment import all_roots

EXPORT = ClaudeExportAdapter()


class TestClaudeExport(AdapterSuite):
    adapter = EXPORT
    roots = all_roots(adapter.name)


def test_blocks_win_over_their_repeat_and_tools_without_ids_are_paired(tmp_path):
    prompt = {
        "sender": "human",
        "text": "Sum this.",
        "attachments": [{"file_name": "n.txt", "file_type": "txt", "extracted_content": "2 2"}],
        "files": [{"file_name": "n.txt"}, {"file_name": "cat.png"}],
    }
    blocks = [
        {"type": "thinking", "thinking": "Easy."},
        {"type": "tool_use", "name": "repl", "input": {"code": "2+2"}},
        {"type": "tool_result", "name": "repl", "content": [{"type": "text", "text": "4"}], "is_error": False},
        {"type": "text", "text": "Four."},
        {"type": "token_budget"},
    ]
    answer = {"sender": "assistant", "text": "Easy.\nFour.", "content": blocks}
    conversations = [{"uuid": "c", "chat_messages": [prompt, answer]}, {"uuid": "empty", "chat_messages": []}]
    (tmp_path / "conversations.json").write_text(json.dumps(conversations))
    found = read_transcripts(EXPORT, tmp_path)
    messages = found["c"].messages
    assert exchanges(messages) == [
        ("user", "Sum this."),
        ("call", "repl", {"code": "2+2"}, ["4"]),
        ("assistant", "Four."),
    ]
    assert [part.file_name for part in messages[0].parts[1:]] == ["n.txt", "cat.png"]
    assert found["empty"].messages == []
    assert not lost_values(read_samples(EXPORT, tmp_path)[0])


def test_citations_become_links(tmp_path):
    cited = {"start_index": 0, "end_index": 4, "details": {"type": "web_search_citation", "url": "https://a.test/x(1)"}}
    answer = {"sender": "assistant", "content": [{"type": "text", "text": "High at six.", "citations": [cited, cited]}]}
    (tmp_path / "conversations.json").write_text(json.dumps([{"uuid": "c", "chat_messages": [answer]}]))
    (message,) = read_transcripts(EXPORT, tmp_path)["c"].messages
    assert [part.text for part in message.parts] == [
        "High at six.",
        "Sources: [https://a.test/x(1)](https://a.test/x%281%29)",
    ]
