"""What a release's documentation showed keeps working. Everything else may change."""

import tomllib
from pathlib import Path
from pkgutil import resolve_name

import click
import pytest

from pond_cli.root import pond

DOCUMENTED = tomllib.loads(Path(__file__).with_name("documented.toml").read_text())


@pytest.mark.parametrize(("owner", "names"), DOCUMENTED["python"].items(), ids=list(DOCUMENTED["python"]))
def test_no_documented_name_is_lost(owner, names):
    assert [name for name in names if not hasattr(resolve_name(owner), name)] == []


@pytest.mark.parametrize(("line", "flags"), DOCUMENTED["commands"].items(), ids=list(DOCUMENTED["commands"]))
def test_no_documented_command_or_flag_is_lost(line, flags):
    command = pond
    for name in line.split()[1:]:
        command = command.get_command(click.Context(command), name)
    assert set(flags) <= {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
