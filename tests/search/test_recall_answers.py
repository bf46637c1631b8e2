"""Recall gives the last word on a matter, knows a chore that was done before, and an error that only a tool printed."""

import pytest

from pond_core import Archive
from support.searching import add, call, result, session

CACHE = ("Should the cart cache use Redis or memcached?", "Redis for the cart cache, because it has persistence.")
LEAK = ("The thumbnail generator leaks memory", "The thumbnail memory leak is caused by the decoder, so I disabled it.")
QUEUE = ("Which broker for the invoice queue?", "RabbitMQ for the invoice queue, because it is the broker we know.")
ASIDE = ("Add a footer", "Added.")
CHORES = (
    "get rid of uncommitted changes",
    "bump the version to 1.4 and tag a release",
    "fix the merge conflicts and rebase on main",
    "upgrade the outdated dependencies",
)
LOG = "uploading layer\n" * 300 + "FATAL: kubelet evicted pod web-7 with DiskPressure\n" + "cleanup\n" * 40
SAID = {"type": "text", "provenance": "conversational"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store")) as archive:
        pruned = "assistant", SAID | {"text": "A machine ran out of room. I pruned old images."}
        yield add(
            archive,
            session("cache", *CACHE, "Ops will not host that. Other way then.", "Switched to memcached.", *ASIDE),
            session("leak", *LEAK, "still happens", "Try now.", "hm", "I was wrong. It was an open file handle."),
            session("queue", *QUEUE, *ASIDE, *ASIDE, "Move the invoice queue to SQS instead", "It is on SQS."),
            session(
                "limit",
                "What limit should otter uploads have?",
                "Otter uploads are limited to 90 MB.",
                "Hmm, too generous. Make it 5 MB.",
                "Uploads now stop at 5 MB.",
            ),
            session("kept", "Why do walrus exports stall?", "Walrus exports stall on a lock.", *ASIDE, "wrong", "Oh."),
            session(
                "open", "Why is the ferry timetable blank?", "The ferry timetable was blank for a typo.", "still is"
            ),
            *(session(f"chore{number}", *[chore] * 4) for number, chore in enumerate(CHORES)),
            session("deploy", "Look", call("Bash", {}), result(LOG), pruned, *ASIDE),
            session("read", call("Read", {}), result("The otter sleeps in its holt\n12\tfatal: badger sett flooded")),
        )


@pytest.mark.parametrize(
    ("prompt", "shown", "retracted"),
    [
        ("what did we decide about the cart cache?", "Switched to memcached", "persistence"),
        ("thumbnail generator is leaking memory again", "open file handle", "decoder"),
        ("which broker does the invoice queue have?", "It is on SQS", "RabbitMQ"),
        ("which limit did we give otter uploads?", "stop at 5 MB", "90 MB"),
        ("walrus exports stall again", "on a lock", "wrong"),
        ("the ferry timetable is blank again", "Later: still is", "typo"),
    ],
)
def test_the_last_word_on_the_matter_is_quoted(archive, prompt, shown, retracted):
    [pointer] = archive.recall(prompt).pointers
    assert shown in pointer.preview and retracted not in pointer.preview


@pytest.mark.parametrize("chore", CHORES)
def test_a_chore_gets_nothing_though_it_was_done_before(archive, chore):
    assert archive.recall(chore).pointers == archive.recall(f"please {chore} for Friday").pointers == []


def test_asking_how_a_chore_was_done_is_no_chore(archive):
    assert archive.recall("how did we bump the version and tag a release?").pointers[0].session_id == "chore1"


@pytest.mark.parametrize("prompt", ["pod evicted with DiskPressure again", "have we seen DiskPressure before?"])
def test_an_error_that_only_a_tool_printed_is_recalled_with_its_outcome(archive, prompt):
    [pointer] = archive.recall(prompt).pointers
    assert pointer.session_id == "deploy" and "DiskPressure" in pointer.preview and "pruned" in pointer.preview


@pytest.mark.parametrize("prompt", ["the otter sleeps in a holt", "badger sett flooded", "draw a pod of whales"])
def test_other_tool_output_is_not(archive, prompt):
    assert archive.recall(prompt).pointers == []
