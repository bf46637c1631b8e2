import pytest

from support.past import archive_the_past


@pytest.fixture(scope="session")
def past(tmp_path_factory):
    """A store of `support.past.SESSIONS`, to be read only."""
    return archive_the_past(tmp_path_factory.mktemp("past") / "store")
