"""The user's home, and Pond's own folders in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pond_common import xdg


def home_dir(env: Mapping[str, str]) -> Path:
    """The home folder that an environment names."""
    return Path(xdg.home(env))


def user_dir(kind: Literal["config", "data", "state", "cache"], env: Mapping[str, str]) -> Path:
    """Pond's folder of that kind, in the given environment: XDG's on Linux and macOS, under AppData on Windows."""
    return Path(xdg.folder(kind, env))


def expand_home(path: str, env: Mapping[str, str]) -> Path:
    """The path, with the home folder in place of a leading `~`."""
    return home_dir(env) / path[2:].lstrip("/") if path[:2] in ("~", "~/", "~\\") else Path(path)
