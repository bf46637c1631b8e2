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
