"""Recognising and blanking values that the store does not hold.

A value is known by its length, a salted hash, and 16 bits of a hash of four bytes at its middle. The last lets one
vectorised pass find the few places at which the full hash is worth computing.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from attrs import asdict, frozen

from pond_core.store.tombstones import Tombstone, Tombstones

MIN_BYTES = 6

_ANCHOR_BYTES = 4
_MULTIPLIER = 0x9E3779B1
_STRETCH = 2**20
_ESCAPE_DEPTH = 3  # JSON in a string in JSON, as tool arguments and their echoes are written
_OPEN_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*(\\(?:u[0-9a-fA-F]{0,3})?)$")


@frozen(kw_only=True)
class Pattern:
    """One spelling of a value. With a `source`, it applies to that source alone."""

    length: int
    anchor: int
    salt: str
    digest: str
    fill: str
    source: str | None = None

    @property
    def anchor_offset(self) -> int:
        return max(self.length - _ANCHOR_BYTES, 0) // 2


class ValueRedactor:
    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._by_anchor: dict[int, list[Pattern]] = defaultdict(list)
        self._anchors = np.zeros(2**16, dtype=bool)
        self.reach = 0
        for pattern in patterns:
            self._by_anchor[pattern.anchor].append(pattern)
            self._anchors[pattern.anchor] = True
            self.reach = max(self.reach, pattern.length + 16)

    def find(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Where each value starts, with the bytes to put there."""
        for first in range(0, len(data) - _ANCHOR_BYTES + 1, _STRETCH):
            count = min(_STRETCH, len(data) - _ANCHOR_BYTES + 1 - first)
            anchors = (np.ndarray((count,), "<u4", data, first, (1,)) * np.uint32(_MULTIPLIER)) >> 16
            places = np.flatnonzero(self._anchors[anchors])
            for place, anchor in zip(places.tolist(), anchors[places].tolist(), strict=True):
                for pattern in self._by_anchor[anchor]:
                    start = first + place - pattern.anchor_offset
                    if start >= 0 and _digest(pattern.salt, data[start : start + pattern.length]) == pattern.digest:
                        kept = _rest_of_escape(data[max(start - 16, 0) : start])
                        yield start + kept, pattern.fill.encode() * (pattern.length - kept)

    def apply(self, data: bytes) -> bytes:
        if not (found := list(self.find(data))):
            return data
        blanked = bytearray(data)
        for start, fill in found:
            blanked[start : start + len(fill)] = fill
        return bytes(blanked)


@lru_cache(maxsize=64)
def redactor_for(tombstones: Tombstones, source: str | None) -> ValueRedactor | None:
    general, by_source = _patterns(tombstones)
    if source is not None and source not in by_source:
        return redactor_for(tombstones, None)
    patterns = general + by_source.get(source, [])
    return ValueRedactor(patterns) if patterns else None


def value_redactor(values: Iterable[str]) -> ValueRedactor:
    return ValueRedactor(_patterns(Tombstones.of(row for value in values for row in value_tombstones(value)))[0])


def value_tombstones(value: str) -> list[Tombstone]:
    """One for each way in which JSON writers spell the value. Digits stay digits, in case they are a JSON number."""
    spellings = {value}
    for _ in range(_ESCAPE_DEPTH):
        spellings |= {escaped for spelling in spellings for escaped in _escapes(spelling)}
    fill = "9" if value.isdigit() else "*"
    return [_tombstone(spelling.encode(errors="surrogateescape"), fill, None) for spelling in sorted(spellings)]


def line_tombstone(line: bytes, source: str) -> Tombstone:
    """Turns one record of a source into a blank line, which keeps the other records' offsets and line numbers."""
    return _tombstone(line, " ", source)


@lru_cache(maxsize=4)
def _patterns(tombstones: Tombstones) -> tuple[list[Pattern], dict[str | None, list[Pattern]]]:
    by_source: dict[str | None, list[Pattern]] = {}
    for row in tombstones.values:
        pattern = Pattern(**json.loads(row.data or ""))
        by_source.setdefault(pattern.source, []).append(pattern)
    return by_source.pop(None, []), by_source


def _tombstone(value: bytes, fill: str, source: str | None) -> Tombstone:
    salt, middle = os.urandom(16).hex(), max(len(value) - _ANCHOR_BYTES, 0) // 2
    anchor = (int.from_bytes(value[middle : middle + _ANCHOR_BYTES], "little") * _MULTIPLIER % 2**32) >> 16
    pattern = Pattern(
        length=len(value), anchor=anchor, salt=salt, digest=_digest(salt, value), fill=fill, source=source
    )
    return Tombstone("value", salt, datetime.now(UTC), data=json.dumps(asdict(pattern)))


def _digest(salt: str, value: bytes) -> str:
    return hashlib.sha256(salt.encode() + value).hexdigest()


def _escapes(text: str) -> set[str]:
    plain, only_ascii = (json.dumps(text, ensure_ascii=choice)[1:-1] for choice in (False, True))
    upper = re.sub(r"\\\\|\\u(\w{4})", lambda found: f"\\u{found[1].upper()}" if found[1] else found[0], only_ascii)
    html_safe = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)
    return {plain, only_ascii, upper, html_safe, plain.replace("/", "\\/")}


def _rest_of_escape(before: bytes) -> int:
    """How many bytes a JSON escape that is open at this place still needs. Blanking them would break the record."""
    escape = _OPEN_ESCAPE.search(before) if b"\\" in before else None
    return 0 if escape is None else 1 if escape[1] == b"\\" else 6 - len(escape[1])
