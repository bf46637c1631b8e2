import pytest

from support import environment


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({}, pytest.skip),
        ({"CI": "true"}, pytest.fail),
        ({"CI": "true", "POND_TEST_NO_SHARED": "0"}, pytest.fail),
        ({"CI": "true", "POND_TEST_NO_SHARED": "1"}, pytest.skip),
    ],
)
def test_a_missing_corpus_fails_in_ci_unless_the_run_says_that_it_has_none(variables, outcome, monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "REAL_ENVIRONMENT", variables)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="corpus is not in") as raised:
        environment.require(tmp_path / "corpus")
    assert raised.type is outcome.Exception
