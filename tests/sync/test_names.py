import pytest

from pond_core import UnknownAdapter
from pond_core.model.clients import adapter_name
from support.sessions import conversation, write_session

KNOWN = ["chatgpt-export", "claude-ai-export", "claude-code", "codex-cli", "hermes", "opencode", "pi-coding-agent"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, "claude-code") for typed in ("claude", "Claude Code", " claude_code ", "ClaudeCode", "claude-cli")),
        *((typed, "claude-ai-export") for typed in ("claude.ai", "claude export")),
        ("CODEX", "codex-cli"),
        ("Chat GPT", "chatgpt-export"),
        ("pi", "pi-coding-agent"),
        ("hermes-agent", "hermes"),
        ("Open Code", "opencode"),
        ("acme", "acme-notes"),
    ],
)
def test_a_name_is_understood_as_people_type_it(typed, meant):
    assert adapter_name(typed, [*KNOWN, "acme-notes"]) == meant


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("cluade", r"did you mean claude-code\?.*known: acme-chat"),
        ("openai codex", "did you mean codex-cli"),
        ("acme", "may mean acme-chat or acme-notes"),
        ("", "no adapter is named ''; known"),
    ],
)
def test_an_unknown_or_ambiguous_name_is_refused(typed, said):
    with pytest.raises(UnknownAdapter, match=said):
        adapter_name(typed, [*KNOWN, "acme-notes", "acme-chat"])


def test_sync_and_rebuild_take_short_names(archive, root):
    write_session(root, conversation("one"))
    assert archive.sync("Claude Code").sessions_added == 1
    assert archive.rebuild("claude").sessions == 1
