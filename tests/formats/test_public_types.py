"""Whoever is handed a value of Pond's can import its type, and so annotate it."""

import inspect
import runpy
import sys
from importlib import import_module
from typing import Literal, get_args, get_origin, get_type_hints

import attrs
import pyarrow

import pond_core
from support.environment import ROOT

GENERATOR = runpy.run_path(ROOT / "scripts/generate.py")
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, GENERATOR["PUBLIC_MODULES"])
    for name in GENERATOR["public_names"](module)
}
NAMED_CHOICES = {
    value: name
    for module in list(sys.modules.values())
    if module.__name__.startswith("pond_core")
    for name, value in vars(module).items()
    if get_origin(value) is Literal
}


def types_in(hint):
    """Pond's own classes and named sets of choices, each with its name."""
    kind = get_origin(hint) or hint
    if kind is Literal and hint in NAMED_CHOICES:
        yield NAMED_CHOICES[hint], hint
    elif isinstance(kind, type) and kind.__module__.startswith("pond_"):
        yield kind.__name__, kind
    for part in hint if isinstance(hint, list) else get_args(hint):
        yield from types_in(part)


def hints(value):
    """Names that a module imports only for type checkers are looked up among the public ones."""
    public = {name.rpartition(".")[2]: each for name, each in PUBLIC.items()}
    return get_type_hints(value, localns=public | {"pa": pyarrow} | vars(sys.modules[value.__module__]))


def mentioned(value):
    """The annotations of a function, or a class's bases and the annotations of its public fields and methods."""
    if inspect.isfunction(value):
        yield from hints(value).values()
    elif inspect.isclass(value) and value.__module__.startswith("pond_"):
        yield from (base for base in value.__mro__ if not base.__name__.startswith("_"))
        yield from (hint for name, hint in hints(value).items() if not name.startswith("_"))
        for name, member in vars(value).items():
            if not name.startswith("_"):
                yield from mentioned(getattr(member, "fget", None) or getattr(member, "__func__", member))
    else:
        yield value


def unexported(names):
    return {
        f"{name}, in {owner}"
        for owner, value in names.items()
        for hint in mentioned(value)
        for name, kind in types_in(hint)
        if kind not in PUBLIC.values()
    }


def test_every_type_in_a_public_signature_or_field_is_exported():
    assert sorted(unexported(PUBLIC)) == []


def test_the_walk_finds_a_type_deep_in_an_annotation():
    @attrs.frozen
    class Reply:
        contexts: dict[str, list[pond_core.archive.Context | None]]

    Reply.__module__ = "pond_core.archive"
    assert "Context, in Reply" in unexported({"Reply": Reply})
