from pond_core import Archive, ToolCall
from pond_core.model.branches import live_branch
from support.environment import CORPUS, needs_shared


@needs_shared
def test_a_local_command_that_hangs_on_the_first_record_does_not_cost_the_conversation(tmp_path):
    """Claude Code itself would send only the command here, which is no use to whoever continues the work."""
    [source] = (CORPUS / "claude-code").rglob("71c9afe9*.jsonl")
    with Archive.open(tmp_path) as archive:
        archive.sync("claude-code", path=source)
        messages = archive.transcript(source.stem).messages
    branch = live_branch(messages)
    assert [part.name for message in branch for part in message.parts if isinstance(part, ToolCall)] == ["Read", "Edit"]
    assert branch[-2:] == messages[-2:]
