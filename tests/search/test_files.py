import pytest

from pond_core import Archive, InvalidRequest, to_json
from support.searching import add, call, ids, result, session

PATCH = "*** Begin Patch\n*** Update File: src/main.py\n@@\n-import other.py\n*** End Patch"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store")) as archive:
        yield add(
            archive,
            session("edit", "rename the flag", call("Edit", {"file_path": "/work/app/src/main.py"})),
            session("patch", "fix the crash", call("apply_patch", PATCH)),
            session("read", "explain the flag", call("read", {"path": "./src/main.py"})),
            session("shell", call("exec_command", {"cmd": "sed -n 1,9p 'main.py'", "workdir": "/work/app/src"})),
            session("windows", call("view", {"filePath": "C:\\code\\src\\main.py"}), project="C:\\code"),
            session("spaces", call("Bash", {"command": 'wc "my notes.txt"'})),
            session("lookalike", call("Read", {"file_path": "/work/app/src/domain.py"})),
            session("mention", "see src/main.py", call("Write", {"file_path": "/a.md", "content": "src/main.py"})),
            session("listing", call("Bash", {"command": "ls"}), result("src/main.py")),
        )


def test_sessions_that_changed_a_file_come_before_those_that_read_it(archive):
    response = archive.search(file="src/main.py")
    found = ids(response)
    assert (set(found[:2]), set(found[2:4]), found[4:]) == ({"edit", "patch"}, {"read", "windows"}, ["shell"])
    assert {hit.matches[0].tool_name for hit in response.sessions[:2]} == {"Edit", "apply_patch"}


@pytest.mark.parametrize(
    ("file", "found"),
    [
        ("/work/app/src/main.py", {"edit", "patch", "read", "shell"}),
        ("C:\\code\\src\\main.py", {"windows"}),
        ("/src/main.py", set()),
        ("ain.py", set()),
        ("other.py", set()),
        ("my notes.txt", {"spaces"}),
    ],
)
def test_a_path_is_matched_a_whole_name_at_a_time(archive, file, found):
    assert set(ids(archive.search(file=file))) == found


def test_a_query_is_run_on_the_sessions_that_touched_the_file(archive):
    assert set(ids(archive.search("flag see", file="main.py"))) == {"edit", "read"}
    assert ids(archive.search("flag", file="absent.py")) == []


@pytest.mark.parametrize("file", ["", ".", "/"])
def test_a_path_without_a_name_is_refused(archive, file):
    with pytest.raises(InvalidRequest, match="must name a file"):
        archive.search(file=file)


def test_a_prompt_that_matches_lists_the_files_that_came_with_it(tmp_path):
    file = {"type": "file", "provenance": "conversational", "session_id": "with", "message_id": "m0"}
    file |= {"data": {"kind": "bytes", "value": "AAAA"}, "media_type": "image/png"}
    files = [{"kind": "part", "data": file | {"file_name": "chart.png"}}, {"kind": "part", "data": file}]
    with Archive.open(tmp_path) as archive:
        add(archive, session("with", "a heron") + files, session("without", "a heron"))
        for mode in ("fts", "exact"):
            hits = to_json(archive.search("heron", mode=mode))["sessions"]
            assert {hit["session_id"]: hit["matches"][0].get("parts_summary") for hit in hits} == {
                "with": [{"kind": "file", "label": "chart.png"}, {"kind": "file", "label": "image/png"}],
                "without": None,
            }
