import pytest

from pond_core import Archive


@pytest.fixture
def root(home):
    """Claude Code's default root."""
    return home / ".claude"


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path / "store") as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store")) as opened:
        yield opened
