"""An exact search within all reaches every archived text of a session."""

from base64 import b64encode

import pytest

from pond_core import Scope
from support.notes import append, open_notes, record

KEY = "ghp_" + "a1B2c3D4e5F6" * 3
PLACES = ("injected", "system", "pasted", "encoded", "side")


def text(place):
    return f"the {place} wombat knows {KEY} well"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    append(home, "injected", record("injected", text("injected")))
    append(home, "system", record("system", text("system")))
    append(home, "pasted", record("file", data=["string", text("pasted")]))
    append(home, "encoded", record("file", data=["bytes", b64encode(text("encoded").encode()).decode()]))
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
    assert not archive.search("wombat", mode="exact").sessions


def test_a_masked_caller_neither_sees_nor_finds_a_credential(archive):
    masked = archive.restricted(mask_secrets=True)
    assert found(masked, "wombat").keys() == found(archive, KEY[:12]).keys() == set(PLACES)
    assert KEY[4:] not in str(found(masked, "wombat"))
    assert found(masked, KEY[:12]) == {}


def test_a_scoped_caller_finds_nothing_outside_its_scope(archive):
    assert found(archive.restricted(Scope(source_agents=("other",))), "wombat") == {}
