"""Erase and redact in the damaged files that a repair moved aside."""

import shutil
from pathlib import Path

import pytest

from pond_core.store.carve import zstd_frames
from pond_core.store.originals import compress
from support.environment import pond
from support.sessions import conversation, write_session
from support.traces import files_holding

GONE, KEPT, SECRET = "zyxquorblat", "heronwadesby", "qvxplorbnat7"


@pytest.fixture
def synced(archive, root):
    """Two sessions whose clients' files are gone."""
    write_session(root, conversation(f"about {GONE}"))
    write_session(root, conversation(f"{KEPT} with {SECRET}", session="s2"), "s2")
    archive.sync()
    shutil.rmtree(root)
    return archive


def spoil(archive, table, change):
    [path] = Path(archive.location).glob(f"tables/{table}.lance/data/*")
    path.write_bytes(change(path.read_bytes()))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def altered_frame(data):
    """The frame of s2's original, and one as long with other content, as a flipped bit may leave."""
    [(frame, plain)] = [found for found in zstd_frames(data) if KEPT.encode() in (found[1] or b"")]
    others = (compress(plain.replace(b"with", b"wit%c" % letter)) for letter in b"abcdefgijklmnopqrstuvwxyz")
    return frame, next(other for other in others if len(other) == len(frame))


def in_quarantine(archive, word):
    """In files of any state, which Lance may be unable to read."""
    copy = Path(archive.location).parent / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for number, path in enumerate(Path(archive.location).glob("quarantine/*")):
        shutil.copy(path, copy / str(number))
    return bool(files_holding(copy, word))


@pytest.mark.parametrize(("table", "torn"), [("parts", False), ("originals", True)])
def test_a_damaged_file_that_is_no_only_copy_goes(synced, table, torn):
    spoil(synced, table, lambda data: data[:-20] if torn else flipped(data, data.index(KEPT.encode())))
    assert synced.verify(repair=True).damage == []
    assert in_quarantine(synced, GONE)
    report = synced.erase("s1")
    assert (len(report.leftovers), report.unreached) == (1, [])
    assert files_holding(synced.location, GONE) == []


def test_the_only_copy_of_another_session_stays_until_that_is_erased(synced):
    spoil(synced, "originals", lambda data: data.replace(*altered_frame(data)))
    spoil(synced, "parts", lambda data: flipped(data, data.index(KEPT.encode())))
    assert synced.verify(repair=True).damage

    assert synced.erase("s1").unreached == []
    assert files_holding(synced.location, GONE) == []
    assert in_quarantine(synced, SECRET)
    assert synced.redact(SECRET).unreached == []
    assert (in_quarantine(synced, SECRET), in_quarantine(synced, KEPT[1:])) == (False, True)
    assert synced.erase("s2").unreached == []
    assert list(Path(synced.location).glob("quarantine/*")) == []


def test_a_block_that_cannot_be_searched_is_kept_and_named(synced):
    spoil(synced, "originals", lambda data: flipped(data, data.index(altered_frame(data)[0])))
    synced.verify(repair=True)
    assert synced.erase("s1").unreached == []
    said = pond("redact", SECRET, "--yes", "--storage-path", synced.location, status=1).stdout
    [block] = Path(synced.location).glob("quarantine/*")
    assert f"{block}: it is too damaged to search, and may be all that is left of session s2" in said
