"""The `console` and `python` blocks of the documentation run, against a store of the demo sessions."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from pond_cli.root import COMMANDS
from support.environment import ROOT, pond

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The guide's adapter is built and installed by a test of its own.
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text()) and page.name != "writing-an-adapter.md"]


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    pond("demo", "--keep", store)
    return store


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, demo_store, tmp_path):
    env = os.environ | {"POND_STORAGE_PATH": str(shutil.copytree(demo_store, tmp_path / "store"))}
    (folder := tmp_path / "work").mkdir()
    blocks = BLOCK.findall(page.read_text())
    shell = [
        line
        for kind, text in blocks
        if kind == "console"
        for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE)
    ]
    python = "\n".join(text for kind, text in blocks if kind == "python")
    for command in [
        *(["bash", "-o", "pipefail", "-c", line] for line in shell),
        *[[sys.executable, "-c", python]] * bool(python),
    ]:
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for section in COMMANDS.values() for name in section if f"pond {name}" not in text] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {
        page: re.findall(
            r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        )
        for page in PAGES
    }
    assert [(page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    listed = {(ROOT / link).resolve() for link in links[ROOT / "README.md"]}
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page not in listed] == []
