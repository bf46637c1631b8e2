import pytest

from pond_core import Archive
from support.story import fill


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    with Archive.open(folder / "store") as archive:
        fill(archive, folder / "claude")
        yield archive
