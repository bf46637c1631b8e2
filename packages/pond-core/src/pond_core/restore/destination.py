"""Writing restored files below a root: all of them or none, and never over or through anything that is there."""

import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import IO

import zstandard

from pond_common.atomic import drafting
from pond_core.adapters.protocol import Adapter, Original, RestoredFile, Source
from pond_core.errors import AlreadyExists, WriteFailed
from pond_core.model.records import Message
from pond_core.model.text import part_text
from pond_core.parsing.sources import source_bytes


def write_files(root: Path, files: Sequence[RestoredFile], holds: Callable[[Path, RestoredFile], bool]) -> set[str]:
    """Write the files that are missing, and return the names of those that were there.

    `holds` says whether an existing file can stand for a restored one. If any cannot, nothing is written.
    """
    try:
        present = _survey(root, files, holds)
        with _undone_on_failure() as made:
            for file in files:
                if file.name not in present:
                    _write(root / file.name, file.chunks(), made)
    except OSError as error:
        detail = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        message = (
            f"cannot restore into {root} ({detail}); nothing was left there; fix that, or choose another --out-dir"
        )
        raise WriteFailed(message, detail=detail) from error
    return present


def starts_with(path: Path, chunks: Iterable[bytes]) -> bool:
    """Whether the file equals the bytes or extends them."""
    try:
        with _open_unpacked(path) as stream:
            return all(stream.read(len(chunk)) == chunk for chunk in chunks)
    except zstandard.ZstdError:
        return False


def holds_conversation(adapter: Adapter, path: Path, file: RestoredFile) -> bool:
    """Whether the file at `path` has every message of `file`, in the same session, as the adapter reads both.

    That recognises an earlier restore, although a timestamp in it differs or the client has since gone on.
    """
    with tempfile.TemporaryDirectory(prefix="pond-") as folder:
        planned = Path(folder, file.name)
        planned.parent.mkdir(parents=True, exist_ok=True)
        planned.write_bytes(file.read())
        try:
            wanted = _said(adapter, planned)
            return bool(wanted) and wanted <= _said(adapter, path)
        except Exception:  # whatever the adapter cannot read is not the session
            return False


def _open_unpacked(path: Path) -> IO[bytes]:
    if path.suffix != ".zst":
        return path.open("rb")
    reader = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
    return io.BufferedReader(reader)


def _survey(root: Path, files: Sequence[RestoredFile], holds: Callable[[Path, RestoredFile], bool]) -> set[str]:
    for file in files:
        _check_name(file.name)
    present, obstacles = set(), {}
    if os.path.lexists(root) and not root.is_dir():
        obstacles[root] = "is not a folder"
    for file in files if not obstacles else ():
        path = _existing(root, file.name)
        if path is None:
            continue
        if path.is_symlink():
            obstacles[path] = "is a link"
        elif not str(path).startswith(str(root / file.name)):
            obstacles[path] = "is not a folder"
        elif path.is_file() and holds(path, file):
            present.add(file.name)
        else:
            obstacles[path] = "already holds something else"
    if obstacles:
        path, reason = next(iter(obstacles.items()))
        more = f" (and {len(obstacles) - 1} more paths are taken)" if len(obstacles) > 1 else ""
        message = f"{path} {reason}{more}; nothing was written; move it away, or choose another --out-dir"
        raise AlreadyExists(message, existing=[str(path) for path in obstacles])
    return present


def _check_name(name: str) -> None:
    # Names come from other machines and from plugins, so what only Windows would follow is refused everywhere.
    steps = name.replace("\\", "/").split("/")
    if "\0" in name or not {"", ".", ".."}.isdisjoint(steps) or PureWindowsPath(name).drive:
        detail = f"the file name {name!r} would leave the destination"
        raise WriteFailed(f"{detail}; nothing was written; restore with --to another client instead", detail=detail)


def _existing(root: Path, name: str) -> Path | None:
    """What is at the name, or else the link or file that stands where one of its folders should be."""
    path = root
    for step in name.split("/")[:-1]:
        path /= step
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return path
    # A plain file would hide the compressed one, which may have grown since it was archived.
    return next((path for path in (root / name, root / f"{name}.zst") if os.path.lexists(path)), None)


@contextmanager
def _undone_on_failure() -> Iterator[list[Path]]:
    made: list[Path] = []
    try:
        yield made
    except BaseException:
        for path in reversed(made):
            with suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise


def _write(path: Path, chunks: Iterable[bytes], made: list[Path]) -> None:
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(mode=0o700)
        made.append(folder)
    # The file gets its name only when whole, so that a killed run leaves no torn session to block the next one.
    with drafting(path, replace=False) as stream:
        stream.writelines(chunks)
    made.append(path)


def _said(adapter: Adapter, path: Path) -> set[tuple[str, str, int]]:
    """Each message's session, id and words, but nothing that a restore may change, such as a time or a folder."""
    originals = (
        Original(key=source.key, name=source.name, stream=io.BytesIO(source_bytes(source)), context=source.context)
        for source in adapter.discover(path)
        if isinstance(source, Source) and source.sidecar_of is None
    )
    return {
        (event.session_id, event.id, hash(tuple(map(part_text, event.parts))))
        for original in originals
        for event in adapter.parse(original)
        if isinstance(event, Message) and event.parts
    }
