import os

import attrs
import pytest

from pond_core import Archive, UnknownAdapter
from pond_core.adapters import FoundFile, Message, Retract, Session, Text, ToolResult, find_files
from support.environment import pond_json
from support.sessions import canonical_rows, conversation, events, restored, said, write_session


@attrs.define
class Notes:
    """Reads `id words` lines. `-id` retracts, and `!` breaks the adapter."""

    name: str = "notes"
    version: int = 1
    dress: object = str

    def default_roots(self, env):
        return []

    def discover(self, root):
        return (found.source(found.name) for found in find_files(root, "projects") if isinstance(found, FoundFile))

    def parse(self, original, state=None):
        yield Session(id="s1", source_agent=self.name)
        for line in original.stream.read().decode().splitlines():
            name, _, words = line.partition(" ")
            if name == "!":
                raise RuntimeError("unexpected record")
            if name.startswith("-"):
                yield Retract("s1", (name[1:],))
            elif name == "?":
                yield Message(id="odd", session_id="s1", role="user", parts=[ToolResult(), Text(text=words)])
                yield Message(id="stray", session_id="other", role="user")
            else:
                yield Message(id=name, session_id="s1", role="user", source_hash=sum(line.encode()))
                yield Text(text=self.dress(words))


def sync_notes(tmp_path, text, **traits):
    if text is not None:
        write_session(tmp_path / "notes", text.encode())
    archive = Archive.open(tmp_path / "store", adapters=[Notes(**traits)])
    return archive, archive.sync(path=tmp_path / "notes")


def test_a_retracted_message_stays_and_its_replacement_follows(tmp_path):
    archive, _ = sync_notes(tmp_path, "a first\nb draft\n-b\nb final\n")
    assert said(archive) == ["first", "(draft)", "final"]
    archive, report = sync_notes(tmp_path, "a first\nb draft\n-b\nb final\n-a\n")
    assert (said(archive), report.messages_added) == (["(first)", "(draft)", "final"], 0)


def test_bytes_are_archived_even_where_the_adapter_fails(tmp_path):
    sync_notes(tmp_path, "a one\nb two\n")
    archive, report = sync_notes(tmp_path, "a one\n!\nb two\n")
    assert "RuntimeError: unexpected record" in report.problems[0].reason
    assert said(archive) == ["one", "two"]
    assert list(restored(archive, "s1", tmp_path / "out").values()) == [b"a one\n!\nb two\n"]


def test_an_invalid_event_is_refused_alone(tmp_path):
    archive, report = sync_notes(tmp_path, "? kept\na next\n")
    assert said(archive) == ["kept", "next"]
    assert ["part_role_mismatch" in report.problems[0].reason, "session_mismatch" in report.problems[1].reason] == [
        True
    ] * 2


def test_an_id_that_another_client_holds_is_qualified(archive, root, tmp_path):
    write_session(root, conversation("from claude"))
    archive.sync()
    for text in ("a from notes\n", "a from notes\nb more\n"):
        sync_notes(tmp_path, text)
    assert (said(archive, "s1"), said(archive, "s1~notes")) == (["from claude"], ["from notes", "more"])


def test_a_better_adapter_reads_deleted_files_again_and_ids_survive(tmp_path):
    sync_notes(tmp_path, "a one\nb two\n")
    archive, _ = sync_notes(tmp_path, "a one\nb too\n")
    ids = [message.id for message in archive.transcript("s1").messages]
    next((tmp_path / "notes").rglob("*.jsonl")).unlink()

    with Archive.open(archive.location, adapters=[Notes(dress=str.title)]) as improved:
        assert improved.rebuild().messages == 3
    assert said(archive) == ["One", "(Two)", "Too"]
    sync_notes(tmp_path, None, version=2, dress=str.upper)
    assert said(archive) == ["ONE", "(TWO)", "TOO"]
    assert [message.id for message in archive.transcript("s1").messages] == ids


def test_rebuild_changes_nothing_and_spares_what_it_cannot_parse(archive, root, tmp_path):
    path = write_session(root, conversation("one", "two"), "s1")
    write_session(root, path.read_bytes() + conversation("forked", start=2, session="s2"), "s2")
    archive.sync()
    archive.ingest(events("s3", "sent", "in"))
    sync_notes(tmp_path, "a noted\n")
    before = canonical_rows(archive)

    report = archive.rebuild()
    assert (report.sessions, report.failed) == (3, 1)
    assert report.problems[0].reason == "the notes adapter is not installed"
    assert canonical_rows(archive) == before
    assert archive.sync().archived == 0


def test_a_plugin_that_fails_to_load_is_named_and_the_rest_work(root, tmp_path):
    write_session(root, conversation("one"))
    info = tmp_path / "pond_adapter_broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: pond-adapter-broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[pond]\nbroken = no_such_module\n")
    report = pond_json("sync", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert report["sessions_added"] == 1
    assert "pond-adapter-broken" in report["warnings"][0]
    assert "no_such_module" in report["warnings"][0]


def test_without_adapters_sync_says_what_to_install(tmp_path):
    with pytest.raises(UnknownAdapter, match="pond-adapter-claude"):
        Archive.open(tmp_path, adapters=[]).sync()
