"""Meaning's say in whether recall speaks."""

import pytest

from support.searching import add, session, with_embeddings

GARDEN = session(
    "garden",
    "My tomato seedlings are leggy and the soil stays wet. Should I move the pots off the balcony?",
    "Repot the seedlings deeper, in a clay container with compost. An alpine mix drains well, so no root will rot.",
    "And the basil in the other container? Is alpine grit too sharp for a young root? It wilts every afternoon.",
    "Basil likes rich soil and morning sun. Water it daily, and keep the grit for thyme.",
)
BY_CHANCE = "Mount the postgres volume in the container as root"


def recalled(archive, prompt):
    return [pointer.session_id for pointer in archive.recall(prompt).pointers]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with with_embeddings(tmp_path_factory.mktemp("store")) as archive:
        assert recalled(add(archive, GARDEN), BY_CHANCE) == ["garden"]  # no vectors yet
        archive.optimize(only="embed")
        return archive.location


def test_words_that_are_shared_by_chance_get_no_pointer(store):
    with with_embeddings(store) as archive:
        assert recalled(archive, BY_CHANCE) == []
        assert recalled(archive, "Which container and soil did we pick for the tomato seedlings?") == ["garden"]


def test_words_decide_if_the_model_cannot_be_loaded(store, tmp_path):
    with with_embeddings(store, cache=tmp_path) as archive:
        response = archive.recall(BY_CHANCE)
    assert len(response.pointers) == 1
    assert "Only words were matched" in response.warnings[0]
