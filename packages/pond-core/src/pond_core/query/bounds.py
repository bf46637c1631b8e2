"""Validators for the fields of requests. They raise `InvalidRequest`, which every surface knows how to report."""

from collections.abc import Callable
from typing import Any, TypeAlias

from attrs import Attribute, frozen

from pond_core.errors import InvalidRequest

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]


@frozen
class _Range:
    least: float
    most: float | None

    def __call__(self, _: object, attribute: "Attribute[Any]", value: float | None) -> None:
        if value is not None and not self.least <= value <= (2**62 if self.most is None else self.most):
            allowed = f"{self.least:,} or more" if self.most is None else f"from {self.least:,} to {self.most:,}"
            raise InvalidRequest(f"{attribute.name} must be {allowed}, not {value}")


def between(least: float, most: float | None = None) -> Validator:
    """None passes: the field's type says whether it may be None. The validator has `least` and `most`, for schemas."""
    return _Range(least, most)


def one_of(*choices: str) -> Validator:
    def check(_: object, attribute: "Attribute[Any]", value: str) -> None:
        if value not in choices:
            raise InvalidRequest(f"{attribute.name.rstrip('_')} must be one of {', '.join(choices)}, not {value!r}")

    return check
