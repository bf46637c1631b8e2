"""Changing a file that belongs to the user."""

from pathlib import Path

from pond_common.atomic import drafting
from pond_core import InvalidRequest


def read(path: Path) -> str | None:
    """The text with its line ends as they are, or None if there is no such file."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text, so it was left alone") from None


def write(path: Path, text: str | None) -> None:
    """Replace a file at one stroke, keeping its mode and any link that leads to it. None removes it."""
    if text is None:
        path.unlink(missing_ok=True)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with drafting(target, keep_mode=True) as file:
        file.write(text.encode(errors="backslashreplace"))  # which spells a lone surrogate as JSON does
