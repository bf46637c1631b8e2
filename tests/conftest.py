import os

import pytest
from hypothesis import HealthCheck, settings

from support.environment import clean_environment

settings.register_profile(
    "pond", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pond")


def _enter(patch, home):
    environment = clean_environment(home)
    for name in os.environ.keys() - environment.keys() - {"PYTEST_CURRENT_TEST"}:
        patch.delenv(name)
    for name, value in environment.items():
        patch.setenv(name, value)
    return home


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Keeps fixtures that outlive a test away from the real home too."""
    with pytest.MonkeyPatch.context() as patch:
        yield _enter(patch, tmp_path_factory.mktemp("session-home"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty HOME and a cleaned environment, for this process and its children."""
    return _enter(monkeypatch, tmp_path_factory.mktemp("home"))
