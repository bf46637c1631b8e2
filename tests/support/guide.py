"""The example adapter of docs/writing-an-adapter.md, taken from the page itself."""

import re

from support.environment import ROOT

_BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "writing-an-adapter.md").read_text(), re.DOTALL)
CHAT, PYPROJECT = (dict(_BLOCKS)[language] for language in ("json", "toml"))
ADAPTER, TESTS = (text for language, text in _BLOCKS if language == "py")


def write_root(root, chats=None):
    """Lay out a root of the example's client."""
    (root / "chats").mkdir(parents=True)
    for name, text in (chats or {"basket": CHAT}).items():
        (root / "chats" / f"{name}.jsonl").write_text(text)
    return root


def write_project(folder, adapter=ADAPTER):
    write_root(folder / "samples" / "one")
    (folder / "pond_adapter_acme.py").write_text(adapter)
    (folder / "test_acme.py").write_text(TESTS)
    (folder / "pyproject.toml").write_text(PYPROJECT)
    return folder
