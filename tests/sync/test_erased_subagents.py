import pytest

from pond_core import Archive
from support.originals import originals
from support.sessions import append, lines, record, restored, said, table, write_session


def claude(number, text, *, aside):
    if not aside:
        return lines(record(2 * number, text))
    above = f"side-{number - 1}" if number else None
    return lines(record(2 * number, text, uuid=f"side-{number}", parentUuid=above, isSidechain=True))


def copilot(number, text, *, aside):
    event = {"type": "user.message", "id": f"{aside}-{number}", "data": {"content": text}}
    return lines(event | ({"agentId": "helper"} if aside else {}))


@pytest.mark.parametrize(
    ("name", "line", "child"),
    [
        (".claude/projects/-work-app/s1.jsonl", claude, "s1/agent-side-0"),
        (".copilot/session-state/s1/events.jsonl", copilot, "s1/helper"),
    ],
)
def test_an_erased_subagent_that_writes_again_stays_erased_and_its_parent_goes_on(
    archive, home, tmp_path, name, line, child
):
    path = home / name
    path.parent.mkdir(parents=True)
    path.write_bytes(line(0, "one", aside=False) + line(0, "SECRET task", aside=True))
    archive.sync()
    archive.erase([child])

    torn = line(2, "SECRET half", aside=True)
    for more in (line(1, "SECRET more", aside=True) + line(1, "two", aside=False) + torn[:-25], torn[-25:]):
        append(path, more)
        assert archive.sync(dry_run=True).skipped == []
        assert archive.sync().skipped == []
    append(path, line(3, "SECRET glued", aside=True)[:-1] + line(2, "three", aside=False))
    archive.sync()

    for again in (lambda: None, archive.rebuild, lambda: archive.sync(verify=True)):
        again()
        assert said(archive) == ["one", "two", "three"]
        assert table(archive, "sessions").to_table()["session_id"].to_pylist() == ["s1"]
    assert b"SECRET" not in originals(archive)
    assert [len(data) for data in restored(archive, "s1", tmp_path / "out").values()] == [path.stat().st_size]
    assert archive.verify().damage == []


@pytest.mark.parametrize("direction", ["to", "from_"])
def test_what_another_store_saw_later_of_an_erased_subagent_is_erased_by_a_copy(archive, root, tmp_path, direction):
    path = write_session(root, claude(0, "one", aside=False) + claude(0, "SECRET task", aside=True))
    archive.sync()
    archive.erase(["s1/agent-side-0"])
    append(path, claude(1, "SECRET more", aside=True) + claude(1, "two", aside=False))
    with Archive.open(tmp_path / "other") as other:
        other.sync()
        archive.copy(**{direction: other.location})
        destination = other if direction == "to" else archive
        assert said(destination) == ["one", "two"]
        assert b"SECRET" not in originals(destination)
