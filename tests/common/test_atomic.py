import errno
import os
import sys

import pytest

from pond_common.atomic import drafting, seal, write_private


def refusing(code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    return refuse


def test_a_failure_leaves_the_earlier_file_and_no_draft(tmp_path):
    write_private(path := tmp_path / "new/file", b"old")
    with pytest.raises(KeyboardInterrupt), drafting(path) as file:
        file.write(b"torn")
        raise KeyboardInterrupt
    assert [(found, found.read_bytes()) for found in path.parent.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize(("keep_mode", "mode"), [(False, 0o600), (True, 0o664)])
def test_a_file_is_private_unless_it_is_to_keep_its_mode(tmp_path, keep_mode, mode):
    (path := tmp_path / "file").touch()
    path.chmod(0o664)
    with drafting(path, keep_mode=keep_mode) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", mode)


def test_a_name_may_be_as_long_as_the_system_allows(tmp_path):
    write_private(path := tmp_path / ("n" * 255), b"data")
    assert path.read_bytes() == b"data"


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_file_made_meanwhile_can_be_spared(tmp_path, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(os, "link", refusing(errno.EPERM))
    with pytest.raises(FileExistsError), drafting(tmp_path / "file", replace=False) as file:
        file.write(b"slower")
        write_private(tmp_path / "file", b"faster", replace=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"faster"]


def test_the_bytes_reach_the_disk_before_the_name_does(tmp_path, monkeypatch):
    path, flushed = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append((os.fstat(descriptor).st_ino, path.exists())))
    write_private(path, b"data")
    write_private(tmp_path / "cache", b"data", durable=False)
    assert flushed == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_drive_that_cannot_flush_is_written_to_but_a_failing_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", refusing(errno.EINVAL))
    write_private(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", refusing(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        write_private(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_on_windows_a_file_is_flushed_through_a_descriptor_that_can_write(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "fsync", lambda descriptor: os.write(descriptor, b"flushed"))
        seal(tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"flushed"
