"""Sorting oh-my-pi's files: sessions, the folder beside each, packed sessions, and the images that they name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from attrs import evolve

from pond_adapter_omp.history import HISTORY, typed
from pond_adapter_pi import layout as pi
from pond_core import adapters as pond

_SETTINGS = ("agent.db", "history.db", "config.yml", "models.yml", *pi.PONDS_FILES)
_BLOB = re.compile(rb'"blob:sha256:([0-9a-f]{64})"')


def discover(root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    root = root / "agent" if root.name == ".omp" else root
    folders = [folder for folder in ("sessions", "archive/sessions") if (root / folder).is_dir()]
    if not folders and any((root / name).exists() for name in _SETTINGS):
        yield from HISTORY.discover(root / "history.db", (), typed)
        return  # a root without sessions, and no stray folder to search
    found: dict[str, pond.Source] = {}
    for file in pond.find_files(root, *folders or ["sessions"]):
        each = file if isinstance(file, pond.Problem) else _classify(file)
        if not isinstance(each, pond.Source) or found.setdefault(each.key, each) is each:
            yield each
        else:  # `omp gc` or a change of the folders' names was interrupted
            yield evolve(each, key=each.path.relative_to(root).as_posix())
    yield from _blobs(root, [each for each in found.values() if not each.sidecar_of])
    yield from HISTORY.discover(root / "history.db", {key.rpartition("_")[2] for key in found}, typed)


def _classify(file: pond.FoundFile) -> pond.Source | pond.Skipped:
    file = evolve(file, name=file.name.removeprefix("archive/"))
    name, owner = file.name.removesuffix(".gz"), pi.spawner_in(file.name)
    # The project's folder is no part of a key, since the client renames it.
    key = name.split("/", 2)[-1] if owner else pi.source_key(name)
    if name.endswith(".jsonl") and "local" not in key.split("/")[1:2]:
        parent = _session_in(file.path.parent) if owner and not pi.is_stamped(file.path.parent.name) else None
        source = file.source(key, context={"parent": parent} if parent else {})
        return source if name == file.name else evolve(source, name=name, read=partial(_unpacked, file.path))
    if owner and not name.endswith((".lock", ".tmp")):
        return file.source(file.name.split("/", 2)[-1], sidecar_of=owner)
    return pond.Skipped(str(file.path), "belongs to no session")


def _session_in(folder: Path) -> str | None:
    """A subagent's subagents lie in a folder that is named as its file."""
    with suppress(OSError), folder.with_name(f"{folder.name}.jsonl").open("rb") as file:
        return _scan(islice(pond.bounded_lines(file), 2))["session"]  # type: ignore[no-any-return]
    return None


def _unpacked(path: Path) -> bytes:
    import gzip
    import zlib

    allowance, pieces = pond.Allowance(path.stat().st_size), []
    try:
        with gzip.open(path) as file:
            while piece := file.read(2**20):
                allowance.take(len(piece))
                pieces.append(piece)
    except (EOFError, zlib.error) as error:
        raise OSError(f"the gzip file is damaged ({error})") from error
    return b"".join(pieces)


def _blobs(root: Path, sessions: Sequence[pond.Source]) -> Iterator[pond.Source | pond.Skipped]:
    files, owners = pond.own_files(root / "blobs", "[0-9a-f]{64}", restored_to="blobs"), defaultdict(set)
    for found in pond.scan_sources(sessions, _scan, topic=str(root)) if files else ():
        for name in found["blobs"] if found and found["session"] else ():
            owners[name].add(found["session"])
    for file in files:
        yield from pond.claimed(file, owners[file.path.name])


def _scan(lines: Iterator[bytes]) -> pond.JsonObject:
    first = [pond.load_object(line) or {} for line in islice(lines, 2)]
    session = next((pond.as_str(each.get("id")) for each in first if each.get("type") == "session"), None)
    rest = (line for group in ([pond.dump_json(first)], lines) for line in group)
    return {"session": session, "blobs": sorted({name.decode() for line in rest for name in _BLOB.findall(line)})}
