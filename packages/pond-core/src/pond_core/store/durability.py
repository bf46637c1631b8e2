"""What Lance leaves undone on a local disk: flushing what it wrote, keeping it private, and checksumming it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from pond_common.atomic import seal, write_private

_CHECKSUMMED = ("data", "_indices", "_deletions")


@contextmanager
def sealing(table: Path) -> Iterator[None]:
    """Make what the block adds to a table's folder durable and private, data before the manifests that name it."""
    before = _entries(table)
    yield
    added = sorted(_entries(table) - before, key=lambda entry: entry[0] == "_versions")
    sums = []
    for folder, name in added:
        path = table / folder / name
        for item in (*(path.rglob("*") if folder == "_indices" else ()), path):
            _restrict(item)
            seal(item)
            if folder in _CHECKSUMMED and item.is_file():
                sums.append(f"{checksum(item)} {item.relative_to(table).as_posix()}\n")
    for folder in dict.fromkeys(folder for folder, _ in added):
        _restrict(table / folder)
        seal(table / folder)
    if {folder for folder, _ in added} - {folder for folder, _ in before}:
        _restrict(table)
        seal(table)
    _restrict(table / "_versions" / "latest_version_hint.json")
    if sums:
        with open(table.with_suffix(".sums"), "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write("".join(sums))


def checksum(path: Path) -> str:
    state = xxhash.xxh3_64()
    with path.open("rb") as file:
        while data := file.read(2**20):
            state.update(data)
    return state.hexdigest()


def recorded_checksums(table: Path) -> dict[str, str]:
    """By name within the table's folder. A file that was written just before a crash has none."""
    with suppress(FileNotFoundError):
        lines = (line.split(" ") for line in table.with_suffix(".sums").read_text(errors="replace").splitlines())
        return {fields[1]: fields[0] for fields in lines if len(fields) == 2 and fields[1].isprintable()}
    return {}


def prune_checksums(table: Path) -> None:
    kept = (f"{value} {name}\n" for name, value in recorded_checksums(table).items() if (table / name).exists())
    write_private(table.with_suffix(".sums"), "".join(kept).encode(), durable=False)


def _restrict(path: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):
        path.chmod(0o700 if path.is_dir() else 0o600)


def _entries(table: Path) -> set[tuple[str, str]]:
    folders = [folder for folder in table.glob("*") if folder.is_dir()]
    return {(folder.name, name) for folder in folders for name in os.listdir(folder)}  # noqa: PTH208 - names only
