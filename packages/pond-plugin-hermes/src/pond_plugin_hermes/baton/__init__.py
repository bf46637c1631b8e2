"""The `baton` context engine for Hermes: a bridge to the `baton` command."""

from importlib import import_module
from typing import Any

from .bundled import load_common

load_common()

from .bridge.command import CommandError  # noqa: E402
from .bridge.engine import BatonEngine  # noqa: E402

__all__ = ["BatonEngine", "CommandError", "register"]


def register(ctx: Any) -> None:
    # Hermes keeps only the first engine registered, so this one stands back if another plugin's is selected.
    if _selected_engine() in (None, "compressor", "baton"):
        ctx.register_context_engine(BatonEngine())


def _selected_engine() -> object:
    try:
        return (import_module("hermes_cli.config").load_config().get("context") or {}).get("engine")
    except ImportError:
        return None
