import pytest

from pond_core import Archive
from support.searching import add, call, ids, result, session

HIDDEN = {
    "recall": ["before <pond-recall>\nokapi\n</pond-recall> after"],
    "handoff": ["before <baton-handoff>okapi</baton-handoff> after"],
    "cut short": ["before after <pond-recall>\nQuoted from earlier sessions: history.\n1. okapi"],
    "brain": ["before\n## Brain pages (ambient push)\nOpen with get_page.\n\n1. **okapi** → `okapi`\nafter"],
    "in output": [call("cat", {}), result("before <pond-recall>okapi</pond-recall> after")],
}
TYPED = {
    "tag": "What does <pond-recall> mean? Ask the tapir",
    "tag first": "<baton-handoff> is all that the tapir sees",
    "tag before a block": "Why <pond-recall> here, tapir?\n\n<pond-recall>\nokapi\n</pond-recall>",
    "under a heading": "Notes\n## Brain pages (ambient push)\n- feed the tapir",
    "after a pasted piece": "<pond-recall>\nQuoted from earlier sessions: history.\n1. x\n\nIs that the tapir?",
    "heading": "Drop the ## Brain pages (ambient push) heading for the tapir",
}
OWN_CALLS = [
    ("pond_search", {"query": "okapi"}),
    ("mcp__pond__pond_sql", {"query": "okapi"}),
    ("mcp_archive_pond_get_session", {"id": "okapi"}),
    ("baton_capture", {"note": "okapi"}),
    ("Bash", {"command": "pond search okapi"}),
    ("Bash", {"command": "cd /x && POND_X=1 ~/bin/pond --storage-path '/a b' get-session okapi | head"}),
    ("shell", {"command": ["bash", "-lc", "baton resume okapi"]}),
    ("exec", 'await tools.exec_command({cmd: "uv run pond sql okapi"})'),
]
OTHER_CALLS = [
    ("respond_to_user", {"text": "okapi"}),
    ("Bash", {"command": "pond sync --path okapi"}),
    ("Bash", {"command": "git commit -m 'Make pond search find okapi'"}),
    ("Write", {"file_path": "okapi.md", "content": "pond search x"}),
]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store")) as archive:
        yield add(
            archive,
            *(session(name, *turns) for name, turns in HIDDEN.items()),
            *(session(name, text) for name, text in TYPED.items()),
            *(session(f"own {n}", call(*made), result("okapi")) for n, made in enumerate(OWN_CALLS)),
            *(session(f"other {n}", call(*made), result("okapi")) for n, made in enumerate(OTHER_CALLS)),
        )


@pytest.mark.parametrize("mode", ["fts", "exact"])
def test_pond_does_not_find_itself(archive, mode):
    response = archive.search("okapi", mode=mode, within="all", limit=50)
    assert set(ids(response)) == {f"other {n}" for n in range(len(OTHER_CALLS))}
    assert response.matched_total == 2 * len(OTHER_CALLS)


@pytest.mark.parametrize("mode", ["fts", "exact"])
@pytest.mark.parametrize("word", ["before", "after"])
def test_the_text_around_a_block_is_found_and_shown_without_it(archive, mode, word):
    response = archive.search(word, mode=mode, within="all")
    assert set(ids(response)) == HIDDEN.keys()
    assert "okapi" not in response.render()


@pytest.mark.parametrize("mode", ["fts", "exact"])
def test_a_mark_that_a_user_typed_hides_nothing(archive, mode):
    assert set(ids(archive.search("tapir", mode=mode))) == TYPED.keys()


def test_a_block_is_archived_all_the_same(archive):
    assert archive.transcript("recall").messages[0].parts[0].text == HIDDEN["recall"][0]
