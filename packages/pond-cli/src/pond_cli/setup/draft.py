"""Changing a client's settings files in memory, with the rest of each file kept."""

import json
import re
from collections.abc import Callable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from attrs import Factory, define

from pond_cli.setup import edits
from pond_core import InvalidRequest
from pond_core.connect import Key


def _dump_json(settings: Any, old: str) -> str:
    indent = re.match(r"\{\r?\n([ \t]+)", old)
    ending = "\n" if not old or old.endswith("\n") else ""
    return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + ending if settings else ""


def _dump_toml(settings: Any, old: str) -> str:
    """The blank line that set a last table apart goes with it."""
    text = re.sub(r"(\r?\n)\s*\Z", r"\1", tomlkit.dumps(settings))
    tomlkit.parse(text)
    return text


class _Syntax(NamedTuple):
    """`parse` gives a document to change, and `dump` writes that in the manner of the old text."""

    values: Callable[[str], Any]
    parse: Callable[[str], Any]
    dump: Callable[[Any, str], str]


SYNTAXES = {
    ".json": _Syntax(json.loads, lambda text: json.loads(text.strip() or "{}"), _dump_json),
    ".toml": _Syntax(lambda text: tomlkit.parse(text).unwrap(), tomlkit.parse, _dump_toml),
}


@define
class Draft:
    """See `pond_core.connect.Draft`. `hooks` says which of "recall" and "handoff" are to be there."""

    wanted: bool
    hooks: dict[str, bool] = Factory(dict)
    obstacles: list[str] = Factory(list)
    _stored: dict[Path, str] = Factory(dict)
    _written: dict[Path, str] = Factory(dict)

    @property
    def changed(self) -> dict[Path, str]:
        return {file: text for file, text in self._written.items() if text != self.text(file, stored=True)}

    def text(self, file: Path, *, stored: bool = False) -> str:
        if file not in self._stored:
            self._stored[file] = (edits.read(file) or "").removeprefix("\ufeff")
        return self._stored[file] if stored else self._written.get(file, self._stored[file])

    def write(self, file: Path, text: str) -> None:
        if text != self.text(file):
            self._written[file] = text if text.strip() else ""

    def get(self, file: Path, key: Key = (), default: Any = None, *, stored: bool = False) -> Any:
        if file.suffix not in SYNTAXES:
            raise InvalidRequest(f"{file} was left alone: Pond edits only {' and '.join(SYNTAXES)} settings")
        text = self.text(file, stored=stored)
        value = SYNTAXES[file.suffix].values(text) if text.strip() else {}
        for depth, name in enumerate(key):
            if not isinstance(value, Mapping):
                raise ValueError(f"{'.'.join(key[:depth]) or 'its content'} is not a table")
            if name not in value:
                return default
            value = value[name]
        return value

    def put(self, file: Path, key: Key, value: Any) -> None:
        if self.get(file, key) == value:
            return
        syntax, text = SYNTAXES[file.suffix], self.text(file)
        document = syntax.parse(text)
        # Make the tables that are missing, or remove the highest that holds nothing else.
        while len(key) > 1 and (value is None or self.get(file, key[:-1]) is None):
            if value is None and len(self.get(file, key[:-1])) > 1:
                break
            key, value = key[:-1], None if value is None else {key[-1]: value}
        table = reduce(getitem, key[:-1], document)
        if value is None:
            del table[key[-1]]
        else:
            table[key[-1]] = value
        self.write(file, syntax.dump(document, text))
