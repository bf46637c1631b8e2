"""Sync and status tell what was archived but not understood."""

import pytest

from pond_core.plugins import Registry
from support.notes import append, open_notes, record


@pytest.fixture
def archive(tmp_path):
    with open_notes(tmp_path / "store") as opened:
        yield opened


def counts(report):
    return {(each.type, each.version): each.count for client in report.drift for each in client.unread}


def test_unknown_records_are_counted_by_type_and_version_by_every_sync_and_by_status(archive, home):
    new = record("hologram", version="9.1")
    append(home, "a", record("user", "hi"), new, record("tick/slow"), '{"type": "hologram", "version": "9.2"}')
    expected = {("hologram", "9.1"): 1, ("hologram", "9.2"): 1}
    assert counts(archive.sync(dry_run=True)) == counts(archive.sync()) == expected

    append(home, "a", "\n", new)
    expected["hologram", "9.1"] = 2
    grown, idle = archive.sync(), archive.sync()
    archive.rebuild()
    for report in (grown, idle, archive.status()):
        assert counts(report) == expected
        assert "notes: 3 records" in report.render() and "2 of type hologram, from version 9.1" in report.render()


def test_a_source_without_conversation_is_named_until_it_has_one(archive, home):
    strange, junk = append(home, "strange", record("header"), record("turn", "hi")), append(home, "junk", "\x01\x02\n")
    append(home, "just opened", record("header"))
    append(home, "empty")
    assert archive.sync().drift[0].paths == archive.status().drift[0].paths == [str(junk), str(strange)]
    assert "no conversation was found in 2 sources" in archive.sync().render()

    append(home, "strange", record("user", "hi"))
    assert archive.sync().drift[0].paths == [str(junk)]
    archive.erase("strange")
    assert counts(archive.status()) == counts(archive.sync()) == {}


def test_known_bookkeeping_is_not_mentioned(archive, home):
    append(home, "a", record("header"), record("user", "hi"), record("tick/fast"))
    assert archive.sync().drift == archive.status().drift == []


def test_no_bundled_adapter_escapes_the_word_check():
    adapters = Registry.installed().adapters.values()
    assert [each.name for each in adapters if not (hasattr(each, "scaffolding") or hasattr(each, "duplicates"))] == []


def test_a_first_line_that_is_still_being_written_is_no_drift(archive, home):
    append(home, "a", '{"type": "user", "te')
    assert archive.sync().drift == archive.status().drift == []
    append(home, "a", 'xt": "hi"}\n')
    assert archive.sync().messages_added == 1


def test_the_first_sync_after_an_upgrade_says_that_it_parsed_again(tmp_path, home):
    append(home, "a", record("user", "hi"))
    with open_notes(tmp_path / "store", version=1) as archive:
        archive.sync()
    with open_notes(tmp_path / "store", version=2) as archive:
        first, second = archive.sync().render(), archive.sync().render()
    assert first.startswith("Parsed 1 archived source again") and "Up to date" not in first
    assert second.startswith("Up to date.")
