"""A project's handoffs, as JSON files in `.baton/handoffs/`."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pond_baton.errors import BadInput, BatonError, Conflict, NotFound
from pond_baton.record import Handoff, content, digest, field, is_frozen, shape_faults
from pond_baton.redaction import exposed_fields, redact
from pond_common.atomic import write_private
from pond_common.leftovers import FOLDER, remember_root


class Store:
    """`damaged` collects the files that a listing had to pass over, each with the reason."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / FOLDER / "handoffs"
        self.damaged: dict[Path, str] = {}

    def path(self, handoff: Handoff) -> Path:
        stamp = re.sub(r"[-:]", "", handoff["created_at"][:19])
        return self.folder / f"{stamp}Z--{handoff['id'][-8:]}.json"

    def save(self, handoff: Handoff) -> Path:
        """Write a handoff whole or not at all. The content of a ready one cannot change."""
        path = self.path(handoff)
        stored = read_masked(path) if path.exists() else {}
        if is_frozen(stored) and content(handoff) not in (content(stored), content(read(path))):
            raise Conflict(f"handoff {handoff['id']} is {stored['status']} and cannot change: capture a new one")
        try:
            self.folder.parent.mkdir(mode=0o700, exist_ok=True)
            self.folder.mkdir(exist_ok=True)
            remember_root(self.root, os.environ)
            if not (ignore := self.folder.parent / ".gitignore").exists():
                ignore.write_text("*\n")
            write_private(path, json.dumps(handoff, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n")
        except OSError as error:
            raise BatonError(f"cannot write {path}: {error.strerror}") from error
        return path

    def discard(self, draft: Handoff) -> None:
        self.path(draft).unlink(missing_ok=True)

    def handoffs(self, session_id: str | None = None) -> list[Handoff]:
        """The well-formed handoffs, of one session or of all, newest first."""
        found = self._read_all(None if session_id is None else digest(session_id))
        return sorted(found, key=lambda handoff: (handoff["created_at"], handoff["id"]), reverse=True)

    def find(self, name: str) -> Path:
        """The file of the handoff whose id starts or ends with `name`, be the record well-formed or not."""
        found = [path for path in self._files() if name and _is_named(path, name)]
        if not found:
            raise NotFound(f"no handoff {name!r} in {self.folder}: `baton list` shows them")
        if len(found) > 1:
            raise Conflict(f"{name!r} fits several handoffs: {', '.join(path.stem[-8:] for path in found)}")
        return found[0]

    def get(self, name: str) -> Handoff:
        path = self.find(name)
        return _well_formed(read_masked(path), path)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def _read_all(self, session: str | None) -> Iterator[Handoff]:
        for path in self._files():
            try:
                if session is None or session == field(read(path), "origin.session_id"):
                    yield _well_formed(read_masked(path), path)
            except BadInput as error:
                self.damaged[path] = str(error)


def read(path: Path) -> Handoff:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error
    if not isinstance(record, dict):
        raise BadInput(f"{path} does not hold a JSON object")
    return record


def read_masked(path: Path) -> Handoff:
    """Pond 0.1 knew fewer credentials, and wrote the others in clear."""
    record = read(path)
    if not any(shape_faults(record)) and any(exposed_fields(record)):
        redact(record)
    return record


def _well_formed(record: Handoff, path: Path) -> Handoff:
    if fault := next(shape_faults(record), None):
        raise BadInput(f"{path} is not a handoff: {fault}")
    return record


def _is_named(path: Path, name: str) -> bool:
    try:
        own = str(read(path).get("id"))
    except BadInput:
        return path.stem.endswith(f"--{name[-8:]}")
    return own.startswith(name) or own.endswith(name)
