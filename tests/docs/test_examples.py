"""The `console` and `python` blocks of the documentation run, against a store of the demo sessions."""

import doctest
import os
import re
import shutil
import subprocess
import sys

import pytest

from pond_cli import root
from support.environment import ROOT, pond

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TESTED_APART = ("tutorial.md", "writing-an-adapter.md")
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text()) and page.name not in TESTED_APART]


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    pond("demo", "--keep", store)
    return store


def check_shell_session(page, folder, env):
    """Type the page's commands into one shell. Each must succeed, and print any output that is shown below it."""
    steps = [step for kind, text in BLOCK.findall(page.read_text()) if kind == "console" for step in STEP.findall(text)]
    script = "".join(f"{{ {command}\n}} 2>&1 || exit\nprintf '\\0'\n" for command, _ in steps)
    done = run(["bash", "-o", "pipefail", "-c", script], folder, env)
    outputs = done.stdout.split("\0")
    assert done.returncode == 0, f"{steps[len(outputs) - 1][0]}\n{outputs[-1]}{done.stderr}"
    for (command, shown), output in zip(steps, outputs[:-1], strict=True):
        assert not shown or matches(shown, output), f"{command}\n{output}"


def matches(shown, output):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown.replace("…", "..."), output.replace("…", "..."), flags)


def run(command, folder, env):
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, demo_store, tmp_path):
    env = os.environ | {"POND_STORAGE_PATH": str(shutil.copytree(demo_store, tmp_path / "store"))}
    (folder := tmp_path / "work").mkdir()
    check_shell_session(page, folder, env)
    if python := "\n".join(text for kind, text in BLOCK.findall(page.read_text()) if kind == "python"):
        done = run([sys.executable, "-c", python], folder, env)
        assert done.returncode == 0, f"{python}\n{done.stdout}{done.stderr}"


def test_the_tutorial_works_from_a_clone_and_leaves_the_readers_own_things_alone(home):
    check_shell_session(ROOT / "docs/tutorial.md", ROOT, os.environ)
    assert [
        name for name in ("pond-tutorial", ".local/share/pond", ".claude", ".codex") if (home / name).exists()
    ] == []


@pytest.mark.parametrize("session", ["$ false\n$ true\n", "$ false && echo\n$ true\n", "$ echo one two\none … three\n"])
def test_an_example_that_fails_or_prints_something_else_is_noticed(session, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```console\n{session}```\n")
    with pytest.raises(AssertionError):
        check_shell_session(page, tmp_path, os.environ)


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES if page.parent.name != "reference")
    assert [name for name in root.pond.list_commands(None) if f"pond {name}" not in text] == []
