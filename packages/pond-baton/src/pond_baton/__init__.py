"""Baton: a validated handoff for the next agent, made from a conversation without a language model."""

from pond_baton.brief import BUDGET, render
from pond_baton.checks import validate
from pond_baton.detector import Detection, detect
from pond_baton.errors import BatonError
from pond_baton.handoffs import Captured, CaptureRequest, capture, resume
from pond_baton.record import advance
from pond_baton.store import Store

__all__ = [
    "BUDGET",
    "BatonError",
    "CaptureRequest",
    "Captured",
    "Detection",
    "Store",
    "advance",
    "capture",
    "detect",
    "render",
    "resume",
    "validate",
]
