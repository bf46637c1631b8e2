"""The user's home, and Pond's own folders in it."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

_XDG_DEFAULTS = {"config": ".config", "data": ".local/share", "state": ".local/state", "cache": ".cache"}


def home_dir(env: Mapping[str, str]) -> Path:
    """The home folder that an environment names."""
    home = env.get("USERPROFILE") if sys.platform == "win32" else env.get("HOME")
    return Path(home) if home else Path.home()


def user_dir(kind: Literal["config", "data", "state", "cache"], env: Mapping[str, str]) -> Path:
    """Pond's folder of that kind, in the given environment: XDG's on Linux and macOS, under AppData on Windows."""
    if base := env.get(f"XDG_{kind.upper()}_HOME"):
        return Path(base) / "pond"
    if sys.platform == "win32":
        return Path(env.get("LOCALAPPDATA") or home_dir(env) / "AppData" / "Local") / "pond" / kind
    return home_dir(env) / _XDG_DEFAULTS[kind] / "pond"


def expand_home(path: str, env: Mapping[str, str]) -> Path:
    """The path, with the home folder in place of a leading `~`."""
    return home_dir(env) / path[2:].lstrip("/") if path[:2] in ("~", "~/", "~\\") else Path(path)
