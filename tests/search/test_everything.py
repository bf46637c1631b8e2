"""An exact search within all reaches every archived text of a session."""

from base64 import b64encode

import pytest

from pond_core import Archive, Scope
from support.notes import Notes, append, open_notes, record
from support.sessions import events

KEY = "ghp_" + "a1B2c3D4e5F6" * 3
PLACES = ("injected", "system", "pasted", "encoded", "side", "unknown")


def text(place):
    return f"the {place} wombat knows {KEY} well"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    append(home, "injected", record("injected", text("injected")))
    append(home, "system", record("system", text("system")))
    append(home, "pasted", record("file", data=["string", text("pasted")]))
    append(home, "encoded", record("file", data=["bytes", b64encode(text("encoded").encode()).decode()]))
    append(home, "unknown", record("voice", heard=[{"words": text("unknown")}], password="hunter2hunter2X9"))
    append(home, "side", record("user", "hello"))
    append(home, "side/plan.md", text("side"))
    with open_notes(home / "store") as opened:
        opened.sync("notes", path=home / "notes")
        yield opened


def found(archive, needle, **options):
    hits = archive.search(needle, mode="exact", within="all", **options).sessions
    return {hit.session_id: hit.matches[0].text for hit in hits}


def test_each_kind_of_text_is_found_in_its_session(archive):
    assert found(archive, "wombat") == {place: text(place) for place in PLACES}
    assert found(archive, "wombat", session_id="side").keys() == {"side"}
    assert "side file plan.md" in archive.search("side wombat", mode="exact", within="all").render()


@pytest.mark.parametrize("mode", ["fts", "exact"])
def test_attached_text_is_in_the_conversation(archive, mode):
    hits = archive.search("wombat", mode=mode).sessions
    assert {hit.session_id: hit.matches[0].text for hit in hits} == {name: text(name) for name in ("pasted", "encoded")}
    assert [hit.title for hit in hits] == [None, None]
    assert text("encoded") in archive.get_message(hits[0].matches[0].message_id.replace("pasted", "encoded")).render()
    masked = archive.restricted(mask_secrets=True)
    shown = masked.search("wombat", mode=mode).render()
    assert "wombat" in shown and KEY[4:] not in shown


def test_a_long_attachment_is_indexed_in_part_and_read_whole_by_an_exact_search(tmp_path, home):
    append(home, "a", record("file", data=["string", "heron\n" + "some more filler\n" * 20_000 + "ibis"]))
    with open_notes(tmp_path / "store") as archive:
        archive.sync()
        assert archive.search("heron").sessions and not archive.search("ibis").sessions
        assert archive.search("ibis", mode="exact").sessions


def test_what_is_only_kept_is_found_and_what_is_declared_only_as_a_last_resort(tmp_path, home, monkeypatch):
    monkeypatch.setattr(Notes, "scaffolding", ("(voice).help",), raising=False)
    append(
        home,
        "a",
        record("user", "a heron"),
        record("voice", 'says "ü"\nso', help="boilerplate on a heron flying", echo="a heron"),
    )
    with open_notes(tmp_path / "store") as archive:
        archive.sync()
        assert found(archive, '"ü"\nso').keys() == {"a"}
        assert found(archive, "boilerplate").keys() == {"a"}
        assert archive.search("heron", mode="exact", within="all").matched_total == 1


def test_a_masked_caller_neither_sees_nor_finds_a_credential(archive):
    masked = archive.restricted(mask_secrets=True)
    assert found(masked, "wombat").keys() == found(archive, KEY[:12]).keys() == set(PLACES)
    assert KEY[4:] not in str(found(masked, "wombat"))
    assert found(masked, KEY[:12]) == found(masked, "hunter2") == {}
    assert found(archive, "hunter2").keys() == {"unknown"}


def test_a_scoped_caller_finds_nothing_outside_its_scope(archive):
    assert found(archive.restricted(Scope(source_agents=("other",))), "wombat") == {}


def test_remembered_exact_matches_hold_for_one_caller_and_one_state_of_the_archive(tmp_path):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"

    def found(archive):
        return {hit.session_id for hit in archive.search(token[4:20], mode="exact").sessions}

    with Archive.open(tmp_path / "store") as archive:
        archive.ingest(events("one", f"Use {token} here"))
        assert (found(archive), found(archive.restricted(mask_secrets=True)), found(archive)) == (
            {"one"},
            set(),
            {"one"},
        )
        archive.ingest(events("two", f"Use {token} there"))
        assert found(archive) == {"one", "two"}
        archive.erase("one")
        assert found(archive) == {"two"}
