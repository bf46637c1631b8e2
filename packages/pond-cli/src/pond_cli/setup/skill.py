"""The skill that teaches an agent when and how to use Pond."""

from importlib.resources import files

_MARK = "<!-- `pond init` keeps this file up to date."


def skill_text() -> str:
    return files("pond_cli.setup").joinpath("SKILL.md").read_text(encoding="utf-8")


def is_managed(text: str) -> bool:
    """Whether an installed skill is Pond's to replace or remove."""
    return _MARK in text
