"""What every request is, and validators and converters for its fields.

A request's class is the one definition of its arguments: a field, and a `:param` line in the docstring. `Archive`'s
methods, the flags, the MCP tools and OpenAPI follow from it. After a change, run `scripts/generate.py`.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from attrs import Attribute, frozen

from pond_core.context import Progress
from pond_core.errors import InvalidRequest
from pond_core.operations.descriptions import choices_of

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


@frozen(kw_only=True)
class LongRequest(Request[Response_co]):
    """One that may take a while.

    :param progress: Called with the name of a stage, how much of it is done, and its total.
    """

    progress: Progress | None = None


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


def strings(values: str | Iterable[str]) -> tuple[str, ...]:
    """A converter for a field that takes one text or several."""
    return (values,) if isinstance(values, str) else tuple(values)


def choice(_: object, attribute: "Attribute[Any]", value: str | None) -> None:
    """The value must be among those that the field's type lists."""
    choices = choices_of(attribute.type)
    if value not in choices and not (value is None and attribute.default is None):
        raise InvalidRequest(f"{attribute.name.rstrip('_')} must be one of {', '.join(choices)}, not {value!r}")
