"""What another client is given of a session: its live branch, made plain and made to fit."""

import base64
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pond_core import File, FileData, Message, Reasoning, Session, Text, ToolCall, ToolResult, Transcript
from pond_core.restore.conversation import plain_conversation
from pond_core.testing import exchanges
from support.plain import assert_plain

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n....").decode()


def message(role, id, *parts, parent=None, **fields):
    parts = [Text(text=part) if isinstance(part, str) else part for part in parts or ([id] if role != "system" else [])]
    return Message(id=id, session_id="s", role=role, parent_id=parent, parts=parts, **fields)


def user(id, *parts, **fields):
    return message("user", id, *parts, **fields)


def answer(id, *parts, **fields):
    return message("assistant", id, *parts, **fields)


def call(call_id, name="run", params=None):
    return ToolCall(call_id=call_id, name=name, params=params)


def result(id, call_id, value, **fields):
    return message("tool", id, ToolResult(call_id=call_id, result=value), **fields)


def plain(*messages, destination="there", **options):
    source = Transcript(Session(id="s", source_agent="old"), list(messages))
    conversation = plain_conversation(source, destination=destination, now=NOW, **options)
    assert_plain(conversation.transcript)
    return conversation


def texts(conversation):
    return [part.text for one in conversation.transcript.messages for part in one.parts if isinstance(part, Text)]


def results(conversation):
    return [entry[3] for entry in exchanges(conversation.transcript.messages) if entry[0] == "call"]


def test_an_edited_prompt_and_its_answer_are_left_behind():
    conversation = plain(
        user("q1"),
        answer("a1", parent="q1"),
        user("typo", parent="a1"),
        answer("puzzled", parent="typo"),
        user("q2", parent="a1"),
        answer("a2", parent="q2"),
        message("system", "late progress", parent="typo"),
    )
    assert texts(conversation) == ["q1", "a1", "q2", "a2"]
    assert conversation.omitted == {"abandoned": 2, "harness_records": 1}


def test_a_command_hung_on_the_first_record_does_not_replace_the_conversation():
    conversation = plain(
        user("first"), user("ask", parent="first"), answer("reply", parent="ask"), user("ls", parent="first")
    )
    assert texts(conversation) == ["first", "ask", "reply", "ls"]


def test_a_second_root_starts_afresh_unless_it_is_a_compaction():
    first = [user("q1"), answer("a1", parent="q1"), user("q2", parent="a1")]
    assert texts(plain(*first, user("anew"), answer("a3", parent="anew"))) == ["anew", "a3"]
    summary = user("summary", compaction=True, parent="boundary")
    after = [message("system", "boundary"), summary, answer("a3", parent="summary")]
    assert texts(plain(*first, *after)) == ["q1", "a1", "q2", "a3"]


def test_parallel_calls_that_look_like_branches_all_stay():
    conversation = plain(
        user("q"),
        answer("c1", call("one"), parent="q", response_id="r"),
        answer("c2", call("two"), parent="c1", response_id="r"),
        result("r2", "two", "second", parent="c2"),
        result("r1", "one", "first", parent="c1"),
        answer("done", parent="r1"),
    )
    assert results(conversation) == [["first"], ["second"]]
    assert conversation.omitted == {}


def test_both_halves_of_a_split_record_stay():
    conversation = plain(
        user("q"),
        answer("c", call("one"), parent="q"),
        result("r", "one", "out", parent="c"),
        user("r:text", "and hurry", parent="r"),
        answer("done", parent="r"),
    )
    assert texts(conversation) == ["q", "and hurry", "done"]


def test_a_changed_message_is_given_in_its_latest_form_and_a_retracted_one_not_at_all():
    conversation = plain(
        user("q1"),
        answer("a1", "draft", parent="q1", superseded=True),
        answer("a1~0123456789abcdef", "final", parent="q1"),
        user("q2", parent="a1"),
        answer("rewound", parent="q2", superseded=True),
    )
    assert texts(conversation) == ["q1", "final", "q2"]


@pytest.mark.parametrize(
    "parents",
    [(None, None, None, None), (None, "q1", None, "q2"), (None, "q1", "gone", "q2"), ("a1", "q1", "a2", "q2")],
    ids=["no links", "answers name prompts", "dangling", "cycles"],
)
def test_missing_or_broken_links_fall_back_to_source_order(parents):
    names = ["q1", "a1", "q2", "a2"]
    roles = [user, answer] * 2
    messages = [role(name, parent=parent) for role, name, parent in zip(roles, names, parents, strict=True)]
    assert texts(plain(*messages)) == names


def test_reasoning_and_scaffolding_are_left_out_and_counted():
    conversation = plain(
        message("system", "prompt", content="You are Old."),
        user("q", Text(text="<reminder/>", provenance="injected"), "why?"),
        answer("a", Reasoning(text="hm"), "because"),
    )
    assert texts(conversation) == ["why?", "because"]
    assert conversation.omitted == {"harness_records": 1, "injected_text": 1, "reasoning": 1}


def test_every_call_gets_its_own_result_whatever_its_id():
    conversation = plain(
        user("q"),
        answer("a1", call("a|b", "mcp.tool/x", "free text"), call(None), call("0")),
        *(result(f"r{n}", id, value) for n, (id, value) in enumerate([("0", "zero"), (None, "no id"), ("a|b", "bar")])),
        answer("a2", call("0"), call("never")),
        result("r3", "0", [{"type": "text", "text": "again"}, {"type": "image", "source": {"data": PNG}}]),
        result("r4", "0", {"exit": 1, "took": 2}),
        result("r5", "nobody", "orphan"),
    )
    assert results(conversation) == [
        ["bar"],
        ["no id"],
        ["zero"],
        ['again [A file in this result was left out.] {"exit":1,"took":2}'],
        ["[No result was recorded for this call.]"],
    ]
    assert exchanges(conversation.transcript.messages)[1][1:3] == ("mcp_tool_x", {"input": "free text"})
    assert conversation.omitted == {"files": 1, "missing_results": 1, "results_without_call": 1}


def test_only_images_that_a_model_accepts_are_sent_on():
    payloads = [
        ("bytes", PNG),
        ("url", f"data:image/gif;base64,{PNG}"),
        ("bytes", "[removed]"),
        ("url", "file:///a.png"),
    ]
    files = [File(media_type="image/jpeg", data=FileData(*payload)) for payload in payloads]
    conversation = plain(user("q", *files, File(file_name="a.txt", data=FileData("string", "notes"))))
    image = File(media_type="image/png", data=FileData("bytes", PNG))
    assert conversation.transcript.messages[0].parts == [image, image, Text(text="[Attached: a.txt]\nnotes")]
    assert conversation.omitted == {"files": 2}


def long_history(prefix, count=20):
    for number in range(count):
        yield user(f"{prefix}q{number}")
        yield answer(f"{prefix}c{number}", call(f"{prefix}{number}"))
        yield result(f"{prefix}r{number}", f"{prefix}{number}", f"start {'x' * 4000} end")


def test_the_summary_replaces_what_came_before_only_where_that_would_not_fit():
    summary = message("system", "c", content="summary", compaction=True, options={"first_kept_id": "q19"})
    session = [*long_history(""), summary, user("next")]
    assert texts(plain(*session)) == [*(f"q{number}" for number in range(20)), "next"]
    assert texts(short := plain(*session, max_tokens=5000)) == ["summary", "q19", "next"]
    assert short.omitted == {"before_compaction": 57}


def test_a_summary_in_front_of_a_real_message_does_not_take_it_along():
    merged = user("m", Text(text="summary", provenance="injected"), "next", compaction=True)
    assert texts(plain(user("q"), merged)) == ["q", "next"]
    assert texts(plain(merged)) == ["summary", "next"]


def test_without_a_readable_summary_old_tool_output_goes_first_and_then_old_turns():
    session = [*long_history(""), message("system", "encrypted", compaction=True), user("next")]
    trimmed = plain(*session, max_tokens=15_000)
    assert len(texts(trimmed)) == 21
    assert "characters left out" in results(trimmed)[0][0]
    assert results(trimmed)[-1] == [f"start {'x' * 4000} end"]
    first, gap, *_, last = texts(cut := plain(*session, max_tokens=2000))
    assert (first, last) == ("q0", "next")
    assert "left out" in gap
    assert cut.omitted["oldest_turns"] > 20


def test_one_huge_prompt_is_cut_in_the_middle():
    (text,) = texts(plain(user("q", f"look {'é' * 100_000} why?"), max_tokens=2000))
    assert text.startswith("look") and text.endswith("why?") and len(text.encode()) <= 8000


def test_the_restored_id_changes_only_with_the_conversation_or_its_destination():
    first = plain(user("q")).restored_id
    assert plain(user("q"), message("system", "noise")).restored_id == first
    assert plain(user("q"), answer("a")).restored_id != first
    assert plain(user("q"), destination="elsewhere").restored_id != first


_IDS = st.sampled_from([None, "a", "b", "c", "d", "a~00ff", "x y" * 30])
_PARTS = {
    "user": st.builds(Text, text=st.none() | st.text(max_size=3)) | st.builds(File),
    "tool": st.builds(ToolResult, call_id=_IDS, result=st.none() | st.integers() | st.lists(st.just({"type": 1}))),
}
_PARTS["assistant"] = st.one_of(*_PARTS.values(), st.builds(ToolCall, call_id=_IDS, name=_IDS, params=_IDS))


@settings(max_examples=200)
@given(
    st.lists(
        st.one_of(
            st.builds(
                Message,
                id=_IDS.filter(bool),
                session_id=st.just("s"),
                role=st.just(role),
                parent_id=_IDS,
                response_id=_IDS,
                timestamp=st.none() | st.integers(0, 9).map(lambda days: NOW - timedelta(days)),
                parts=st.lists(parts, max_size=3),
                compaction=st.sampled_from([False, False, False, True]),
                superseded=st.sampled_from([False, False, False, True]),
            )
            for role, parts in _PARTS.items()
        ),
        max_size=8,
    )
)
def test_any_session_becomes_what_renderers_are_promised(messages):
    plain(*messages)
