"""The ways in which real session files are found damaged, applied to sound ones."""

import copy
from collections.abc import Callable, Iterator

from attrs import frozen

from pond_core.model.json import dump_json
from pond_core.model.parts import Json

_OTHER_TYPES: tuple[Json, ...] = (None, 731.5, "odd value", ["odd item", 732], {"odd": "member"}, True)


@frozen
class Damage:
    """A change to one line that leaves its record readable. `reported` says that it calls for a `Problem`."""

    name: str
    change: Callable[[bytes], bytes]
    reported: bool = True

    def apply(self, lines: list[bytes], index: int) -> bytes:
        return b"".join(self.change(line) if at == index else line for at, line in enumerate(lines))


def _with_member(value: bytes) -> Callable[[bytes], bytes]:
    return lambda line: line.rstrip()[:-1] + b',"pondDamage":' + value + b"}\n"


DAMAGES = (
    Damage("a torn line", lambda line: line + line[:7] + b"\n"),
    Damage("a NUL block", lambda line: b"\0" * 4096 + line),
    Damage("half a record glued to a whole one", lambda line: line[:7] + line),
    Damage("a line that is not JSON", lambda line: line + b"error: disk full\n"),
    Damage("a line that is no object", lambda line: line + b"[1, 2]\n", reported=False),
    Damage("invalid UTF-8", _with_member(b'"\xff\xfe"')),
    Damage("a lone surrogate", _with_member(rb'"\ud83d"'), reported=False),
    Damage("a raw U+2028", _with_member('"a\u2028b"'.encode()), reported=False),
    Damage("deep nesting", _with_member(b"[" * 3000 + b"]" * 3000), reported=False),
    Damage("a BOM", lambda line: b"\xef\xbb\xbf" + line, reported=False),
    Damage("CRLF", lambda line: line.rstrip() + b"\r\n", reported=False),
    Damage("blank lines", lambda line: line + b"\n  \n", reported=False),
    Damage("a repeated record", lambda line: line + line, reported=False),
)


def mistyped(record: Json, depth: int = 4) -> Iterator[tuple[str, bytes]]:
    """The record as a line, once for each of its fields, with a value of another type in that field."""
    for number, path in enumerate(_paths(record, depth)):
        changed = holder = copy.deepcopy(record)
        for step in path[:-1]:
            holder = holder[step]
        others = [value for value in _OTHER_TYPES if type(value) is not type(holder[path[-1]])]
        holder[path[-1]] = odd = others[number % len(others)]
        yield f"{'.'.join(map(str, path))} = {odd!r}", dump_json(changed) + b"\n"


def _paths(value: Json, depth: int) -> Iterator[tuple[str | int, ...]]:
    steps: list[str | int] = list(value) if isinstance(value, dict) else []
    if isinstance(value, list):
        steps = list(range(min(len(value), 2)))
    for step in steps if depth else ():
        yield (step,)
        yield from ((step, *rest) for rest in _paths(value[step], depth - 1))
