"""A store that any release wrote opens, whole, in this one."""

import json
import tarfile
from pathlib import Path

import pytest

from formats.make_store import view_rows
from pond_core import Archive
from pond_core.store.store import FORMAT_VERSION
from support.sessions import events, restored, said


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"version-{request.param}.tar.xz")) as packed:
        packed.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "expected.json").read_text())


def test_it_reads_restores_and_takes_writes(released, tmp_path):
    with Archive.open(tmp_path / "store", env={"HOME": str(tmp_path / "clients")}) as archive:
        assert archive.verify().damage == []
        assert view_rows(archive) == released["rows"]
        assert archive.search("spatial index").sessions
        assert archive.search("password is", mode="exact").sessions[0].session_id == "sent"
        for row in released["rows"]["sessions"]:
            if row["source_agent"] in ("claude-code", "codex-cli"):
                root = tmp_path / "clients" / (".claude" if row["source_agent"] == "claude-code" else ".codex")
                files = restored(archive, row["session_id"], tmp_path / row["session_id"])
                assert files
                assert files == {name: (root / name).read_bytes() for name in files}

        report = archive.sync()
        assert (report.sessions_added, report.messages_added, report.problems) == (0, 0, [])
        assert any(released["erased"] in skipped.path for skipped in report.skipped)
        archive.ingest(events("later", "still open-sesame"))
        assert said(archive, "later") == ["still ***********"]


def test_its_backup_restores(released, tmp_path):
    with Archive.open(tmp_path / "new") as archive:
        archive.copy(from_=tmp_path / "backup.pond")
        assert view_rows(archive) == released["rows"]
