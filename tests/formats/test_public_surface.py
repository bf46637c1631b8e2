"""What a release offered stays. `python tests/formats/test_public_surface.py` adds what is new to the list."""

import inspect
from pathlib import Path

import attrs
import click

import pond_core
import pond_core.adapters
import pond_core.testing
from pond_cli.root import pond

LIST = Path(__file__).with_name("public-surface.txt")


def arguments(name, function):
    return {f"{name}({argument})" for argument in inspect.signature(function).parameters if argument != "self"}


def python_names(module):
    for name in module.__all__:
        value, full = getattr(module, name), f"{module.__name__}.{name}"
        yield full
        if inspect.isfunction(value):
            yield from arguments(full, value)
        elif attrs.has(value):
            yield from (f"{full}.{field.name}" for field in attrs.fields(value))
    for name in vars(pond_core.Archive) if module is pond_core else ():
        if not name.startswith("_"):
            yield f"pond_core.Archive.{name}"


def command_lines(command, line):
    yield line
    yield from (
        f"{line} {flag}" for option in command.params if isinstance(option, click.Option) for flag in option.opts
    )
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_lines(command.get_command(context, name), f"{line} {name}")


def surface():
    modules = (pond_core, pond_core.adapters, pond_core.testing)
    return {name for module in modules for name in python_names(module)} | set(command_lines(pond, "pond"))


def test_no_name_or_flag_is_lost_and_none_is_added_by_accident():
    listed, present = set(LIST.read_text().splitlines()), surface()
    assert sorted(listed - present) == [], "these were released, and programs may use them"
    assert sorted(present - listed) == [], "these are new: add them to the list if they are meant to be public"


if __name__ == "__main__":
    LIST.write_text("".join(f"{name}\n" for name in sorted(surface() | set(LIST.read_text().splitlines()))))
