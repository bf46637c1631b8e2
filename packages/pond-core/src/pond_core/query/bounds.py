"""Validators for the fields of requests. They raise `InvalidRequest`, which every surface knows how to report."""

from collections.abc import Callable
from typing import Any, TypeAlias

from attrs import Attribute

from pond_core.errors import InvalidRequest

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]


def between(least: float, most: float | None = None) -> Validator:
    """None passes: the field's type says whether it may be None."""

    def check(_: object, attribute: "Attribute[Any]", value: float | None) -> None:
        if value is not None and not least <= value <= (2**62 if most is None else most):
            allowed = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
            raise InvalidRequest(f"{attribute.name} must be {allowed}, not {value}")

    return check


def one_of(*choices: str) -> Validator:
    def check(_: object, attribute: "Attribute[Any]", value: str) -> None:
        if value not in choices:
            raise InvalidRequest(f"{attribute.name.rstrip('_')} must be one of {', '.join(choices)}, not {value!r}")

    return check
