"""What is on disk now: the repository's state, file hashes, and how far both have moved since a handoff."""

import hashlib
import re
import subprocess
from pathlib import Path, PurePosixPath, PureWindowsPath

from pond_baton.record import Handoff, Json, field, items, now

_SENSITIVE = re.compile(r"(^|/)(\.env(\.\w+)?|\.netrc|\.npmrc|id_[a-z0-9]+|credentials(\.\w+)?|[^/]+\.(pem|key|p12))$")


def repository(root: Path) -> Json | None:
    """The state of the git repository around `root`, if there is one with a commit."""
    if not (commit := head(root)):
        return None
    remote = _git(root, "config", "--get", "remote.origin.url")
    changes = _git(root, "status", "--porcelain")
    return {
        "vcs": "git",
        "remote_hint": re.sub(r"://[^/@]*@", "://", remote) if remote else None,
        "head": commit,
        "dirty": None if changes is None else bool(changes),
    }


def head(root: Path) -> str | None:
    return _git(root, "rev-parse", "--verify", "--quiet", "HEAD")


def _git(root: Path, *arguments: str) -> str | None:
    # No index lock is taken, since the agent may be running git too; and no monitor that the repository names is run.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=3)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def is_inside(root: Path, path: str) -> bool:
    """Whether a record's path stays below `root`, links followed."""
    if ".." in PureWindowsPath(path).parts or PureWindowsPath(path).drive:
        return False
    try:
        return (root / PurePosixPath(path)).resolve().is_relative_to(root.resolve())
    except (OSError, RuntimeError, ValueError):
        return False


def describe(root: Path, path: str) -> Json:
    """An artifact's facts on disk. The hash of a short credentials file could be reversed, so it gets none."""
    sensitive = bool(_SENSITIVE.search(path))
    return {
        "content_hash": None if sensitive else _hash(root / path),
        "sensitive": sensitive,
        "missing": not _exists(root / path),
    }


def drift(root: Path, artifact: Json) -> str | None:
    """How a file differs from what the handoff recorded."""
    path = artifact["path"]
    if not is_inside(root, path):
        return None
    if artifact.get("missing"):
        return f"{path} has appeared" if _exists(root / path) else None
    if not _exists(root / path):
        return f"{path} is gone"
    recorded = artifact.get("content_hash")
    return f"{path} has changed" if recorded and recorded != _hash(root / path) else None


def moved_head(root: Path, handoff: Handoff) -> str | None:
    recorded = field(handoff, "project.repository.head")
    current = head(root) if recorded else None
    if not recorded or (current and current.startswith(recorded)):
        return None
    return f"HEAD moved from {recorded[:10]} to {current[:10] if current else 'nothing'}"


def freshness(root: Path, handoff: Handoff) -> Json:
    """`stale` if HEAD moved, `partially_stale` if a changed file has since changed again or gone, else `fresh`."""
    moved = moved_head(root, handoff)
    written = (artifact for artifact in items(handoff, "artifacts") if artifact["role"] != "read")
    drifted = [reason for artifact in written if (reason := drift(root, artifact))]
    status = "stale" if moved else "partially_stale" if drifted else "fresh"
    return {"status": status, "checked_at": now(), "reasons": [moved, *drifted] if moved else drifted}


def is_folder(path: Path) -> bool:
    return _exists(path) and path.is_dir()


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _hash(path: Path) -> str | None:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return None
        with path.open("rb") as stream:
            return "sha256:" + hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None
