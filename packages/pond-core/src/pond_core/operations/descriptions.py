"""Reading what a request, or the method that runs it, says of itself. `--help` loads this, so it stays light."""

import inspect
import re
from typing import Literal, NamedTuple, get_args, get_origin


class Description(NamedTuple):
    """A docstring taken apart: its prose, and the line on each argument."""

    text: str
    arguments: dict[str, str]


def describe(documented: object) -> Description:
    """The description of a request's class or of a method of `Archive`. A class's own lines precede its bases'."""
    owners = getattr(documented, "__mro__", [documented])
    docstrings = [re.split("^:param ", inspect.cleandoc(owner.__doc__ or ""), flags=re.MULTILINE) for owner in owners]
    arguments: dict[str, str] = {}
    for name, _, line in (line.partition(":") for _, *lines in docstrings for line in lines):
        arguments.setdefault(name, " ".join(line.split()))
    return Description(docstrings[0][0].strip(), arguments)


def choices_of(kind: object) -> tuple[str, ...]:
    """The values that a `Literal`, or an optional one, allows. Any other type has none."""
    return next((get_args(part) for part in (kind, *get_args(kind)) if get_origin(part) is Literal), ())
