"""The reflex: pointers to relevant past work, put before the model ahead of its answer.

This folder is also a Hermes plugin, so it uses only the standard library, `pond_common` and relative imports.
"""

from typing import Any

__all__ = ["register"]


def register(ctx: Any) -> None:
    """Hermes's entry point. The imports wait until now because `pond hook` loads this package on every prompt."""
    from .bundled import load_common

    load_common()
    from .hermes import register_reflex

    register_reflex(ctx, getattr(getattr(ctx, "manifest", None), "name", None))
