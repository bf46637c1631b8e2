"""Whether it is time for a handoff: a fixed formula over signals between 0 and 1, with its reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pond_baton.errors import BadInput

RECOMMEND, PREPARE, READINESS = 0.70, 0.85, 0.80
COOLDOWN_SECONDS, COOLDOWN_RISE = 20 * 60, 0.15

_FORMULAS = (
    {"context": 0.70, "turn": 0.15, "elapsed": 0.10, "change": 0.05},
    {"stuck": 0.60, "boundary": 0.25, "change": 0.05},
    {"phase_change": 0.35, "unresolved_questions": 0.30},
    {"session_age": 0.20},
)
SIGNALS = (*dict.fromkeys(name for formula in _FORMULAS for name in formula), "readiness")


@dataclass(frozen=True)
class Detection:
    score: float
    action: Literal["none", "recommend", "prepare"]
    reasons: tuple[str, ...]
    suppressed: bool = False


def detect(
    signals: Mapping[str, float], *, explicit: bool = False, previous: tuple[float, float] | None = None
) -> Detection:
    """Score the signals. `previous` is the age in seconds and the score of the last handoff, for the cooldown."""
    for name, value in signals.items():
        if name not in SIGNALS:
            raise BadInput(f"unknown signal {name!r}: use {', '.join(SIGNALS)}")
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise BadInput(f"the signal {name} must be a number from 0 to 1, not {value!r}")

    def total(formula: Mapping[str, float]) -> float:
        return round(sum(weight * signals.get(name, 0) for name, weight in formula.items()), 4)

    best = max(_FORMULAS, key=total)
    score = 1.0 if explicit else total(best)
    terms = (f"{name} {signals[name]:.2f} × {weight:.2f}" for name, weight in best.items() if signals.get(name))
    reasons = ("explicit request",) if explicit else tuple(terms)
    if score < RECOMMEND:
        return Detection(score, "none", reasons)
    if previous and not explicit:
        age, earlier = previous
        if age < COOLDOWN_SECONDS and round(score - earlier, 4) < COOLDOWN_RISE:
            cooling = f"cooldown: a handoff scored {earlier:.2f} only {age // 60:.0f} min ago"
            return Detection(score, "none", (*reasons, cooling), suppressed=True)
    prepared = score >= PREPARE and signals.get("readiness", 0) >= READINESS
    return Detection(score, "prepare" if prepared else "recommend", reasons)
