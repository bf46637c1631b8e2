"""The reflex: pointers to relevant past work, put before the model ahead of its answer.

This folder is also a Hermes plugin as it stands, so it uses only the standard library and relative imports.
"""

from typing import Any

__all__ = ["register"]


def register(ctx: Any) -> None:
    """Hermes's entry point. The import waits until now because `pond hook` loads this package on every prompt."""
    from .hermes import register_reflex

    register_reflex(ctx, getattr(getattr(ctx, "manifest", None), "name", None))
