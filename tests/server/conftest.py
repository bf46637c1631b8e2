import shutil

import pytest

from pond_core import Archive
from support.serving import client_of, fill


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The sessions of `support.serving.SESSIONS`, for tests that change nothing."""
    path = tmp_path_factory.mktemp("served") / "store"
    with Archive.open(path) as archive:
        fill(archive)
    return path


@pytest.fixture(scope="module")
def api(store):
    with Archive.open(store) as archive, client_of(archive) as client:
        yield client


@pytest.fixture
def own_archive(store, tmp_path):
    """A copy to change."""
    with Archive.open(shutil.copytree(store, tmp_path / "store", ignore=shutil.ignore_patterns("tokens"))) as archive:
        yield archive


@pytest.fixture
def own_api(own_archive):
    with client_of(own_archive) as client:
        yield client
