import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pond_core import Archive
from support.searching import add, call, ids, marked, result, session, thought

PIECES = [*"aAbB1 %_'\"\\\n\t.*-\0éÉßİ数据🎉", "abc", "ABC", "file", "No such ", "e\u0301", "ﬁle", "ª1ª", "--", "''"]
KINDS = {
    "conversation": lambda text: text,
    "tools": result,
    "reasoning": thought,
}
_random = random.Random(0)
TEXTS = {
    f"s{n}": (within, "x" + "".join(_random.choices(PIECES, k=_random.choice((1, 5, 30, 900)))))
    for n, within in enumerate(list(KINDS) * 50)
}


@st.composite
def substrings(draw):
    text = draw(st.sampled_from([text for _, text in TEXTS.values()]))
    start = draw(st.integers(0, len(text) - 1))
    return text[start : start + draw(st.sampled_from((1, 2, 3, 4, 6, 12, 300)))]


@pytest.fixture(scope="module", params=["unindexed", "indexed", "half indexed"])
def archive(request, tmp_path_factory):
    sessions = [session(name, KINDS[within](text)) for name, (within, text) in TEXTS.items()]
    indexed = {"unindexed": 0, "half indexed": 100, "indexed": len(sessions)}[request.param]
    with Archive.open(tmp_path_factory.mktemp("store")) as archive:
        if indexed:
            add(archive, *sessions[:indexed]).optimize()
        yield add(archive, *sessions[indexed:])


@settings(max_examples=70)
@given(
    substrings() | st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join),
    st.sampled_from(["all", "all", *KINDS]),
)
@example("%", "all")
@example("_", "all")
@example("a%c", "all")
@example("\\", "all")
@example("abc\\", "all")
@example("'", "all")
@example("abc\u0301", "all")
@example("数据🎉", "all")
def test_exact_finds_just_what_a_scan_finds(archive, needle, within):
    expected = {name for name, (kind, text) in TEXTS.items() if within in (kind, "all") and needle in text}
    response = archive.search(needle, mode="exact", within=within, limit=200)
    assert (set(ids(response)), response.matched_total) == (expected, len(expected))
    assert all(hit.matches[0].highlights for hit in response.sessions)


def test_a_hit_shows_the_matching_lines(tmp_path):
    output = "noise\n" * 500 + "cat: a: No such file\n" + "noise\n" * 500 + "cat: b: No such file\nno such file\n"
    with Archive.open(tmp_path) as archive:
        add(archive, session("s", call("Bash", {"command": "cat a b"}), result(output)))
        response = archive.search("No such file", mode="exact", within="tools")
    [match] = response.sessions[0].matches
    assert (match.text, marked(match)) == ("cat: a: No such file\ncat: b: No such file", ["No such file"] * 2)
    assert "| Bash result |" in response.render()


def test_a_word_that_the_index_left_out_of_a_huge_result_is_pointed_to(tmp_path):
    log = " ".join(f"request{number}" for number in range(30_000))
    with Archive.open(tmp_path / "store") as archive:
        add(archive, session("log", "Read the log", call("Bash", {}), result(log)))
        assert "use the mode exact" in archive.search("request15000", within="tools").render()
        assert not archive.search("request30000", within="tools").warnings
