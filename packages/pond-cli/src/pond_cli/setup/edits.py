"""Changing a file that belongs to the user."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from pond_core import InvalidRequest


def read(path: Path) -> str | None:
    """The text with its line ends as they are, or None if there is no such file."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text, so it was left alone") from None


def write_settings(path: Path, text: str | None) -> None:
    """Like `write`, but a linked file is emptied and not removed, which would leave the old text at the link's end."""
    if text is None and path.is_symlink():
        text = "{}\n" if path.suffix == ".json" else ""
    write(path, text)


def write(path: Path, text: str | None) -> None:
    """Replace a file at one stroke, keeping its mode and any link that leads to it. None removes it."""
    if text is None:
        path.unlink(missing_ok=True)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode(errors="backslashreplace"))  # which spells a lone surrogate as JSON does
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
