"""The entry point of `gbrain-retrieval-reflex`: the reflex with GBrain as its only source."""

from typing import Any

from .hermes import GBRAIN_ONLY, register_reflex


def register(ctx: Any) -> None:
    register_reflex(ctx, GBRAIN_ONLY)
