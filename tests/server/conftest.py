import shutil

import pytest
from starlette.testclient import TestClient

from pond_core import Archive
from pond_server import create_app
from support.serving import fill


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The sessions of `support.serving.SESSIONS`, for tests that change nothing."""
    path = tmp_path_factory.mktemp("served") / "store"
    with Archive.open(path) as archive:
        fill(archive)
    return path


@pytest.fixture(scope="module")
def api(store):
    with Archive.open(store) as archive, TestClient(create_app(archive), base_url="http://127.0.0.1:9797") as client:
        yield client


@pytest.fixture
def own_archive(store, tmp_path):
    """A copy to change."""
    with Archive.open(shutil.copytree(store, tmp_path / "store")) as archive:
        yield archive


@pytest.fixture
def own_api(own_archive):
    with TestClient(create_app(own_archive), base_url="http://127.0.0.1:9797") as client:
        yield client
