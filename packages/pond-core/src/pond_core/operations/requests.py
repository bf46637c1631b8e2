"""What every request is, and validators for its fields."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from attrs import Attribute, frozen

from pond_core.errors import InvalidRequest

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]
Response_co = TypeVar("Response_co", covariant=True)


class Request(Generic[Response_co]):
    """An operation's arguments. `Archive.run` answers it, for the archive's operator alone."""

    __slots__ = ()
    single_use: ClassVar[bool] = False
    """Whether running it uses it up, so that it cannot be tried again."""


class OpenRequest(Request[Response_co]):
    """One that a restricted handle runs too, within its scope."""

    __slots__ = ()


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
