"""Other readings of some bytes, in which an encoded value shows as itself. Each can put a change back where it was."""

import binascii
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_PERCENT = re.compile(rb"%([0-9A-Fa-f]{2})")
# A line's end, as it is or in JSON, with the next line's indentation or number; and the backslashes of JSON's \/.
_BREAK = re.compile(
    rb"[\n\r\\](?:(?:(?<=\n)|(?<=\r)\n|(?<=\\)\\{0,3}+(?:r\\{1,4})?n) {0,16}(?:\d{1,6}(?:\xe2\x86\x92|\t|\\{1,4}t))?"
    rb"|(?<=\\)\\{0,6}+(?=/))"
)
_STANDARD = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
BASE64 = _STANDARD + b"-_"
_AS_STANDARD = bytes(b if b in _STANDARD else b"+/A"[b"-_".find(b)] for b in range(256))


class _Shortened:
    """`raw`, which lies at `offset`, with `kept` bytes in place of each match of a pattern."""

    def __init__(self, raw: bytes, offset: int, data: bytes, pattern: re.Pattern[bytes], kept: int) -> None:
        self.data = data
        self._raw, self._offset, self._pattern, self._kept = raw, offset, pattern, kept

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        stays = np.ones(len(self._raw), dtype=bool)
        for found in self._pattern.finditer(self._raw):
            stays[found.start() + self._kept : found.end()] = False
        return np.flatnonzero(stays)

    def put_back(self, start: int, fill: bytes) -> tuple[int, bytes]:
        places = self._places[start : start + len(fill)].tolist()
        pieces = []
        for number, (place, new) in enumerate(zip(places, fill, strict=True)):
            if self._kept and _PERCENT.match(self._raw, place):
                pieces.append(b"***" if new == ord("*") else b"%%%02X" % new)
            elif self._kept:
                pieces.append(bytes([new]))
            else:
                gap = self._raw[places[number - 1] + 1 : place] if number else b""
                # Without its slash, an escape would break the record.
                pieces += (gap if new == ord("/") else gap.rstrip(b"\\").ljust(len(gap)), bytes([new]))
        return self._offset + places[0], b"".join(pieces)


def without_breaks(data: bytes) -> _Shortened:
    return _Shortened(data, 0, _BREAK.sub(b"", data), _BREAK, 0)


def percent_decoded(data: bytes, reach: int) -> Iterator[_Shortened]:
    """Each stretch that lies within `reach` of an escape."""
    spans: list[list[int]] = []
    for found in _PERCENT.finditer(data):
        if not spans or found.start() - reach > spans[-1][1]:
            spans.append([max(found.start() - reach, 0), 0])
        spans[-1][1] = found.end() + reach
    for start, end in spans:
        raw = data[start:end]
        yield _Shortened(raw, start, _PERCENT.sub(lambda found: binascii.a2b_hex(found[1]), raw), _PERCENT, 1)


class Base64:
    """All of `raw` read as base64 in either alphabet, once from each of the four places at which a group can start.

    What is no base64 decodes to noise, which matches nothing. A change is put back encoded, so a blob stays valid.
    """

    def __init__(self, raw: bytes) -> None:
        self._raw, self._size = raw, len(raw) // 4 * 4 + 8
        self._text = raw.translate(_AS_STANDARD).ljust(self._size + 3, b"A")
        self.data = b"".join(binascii.a2b_base64(self._text[shift : shift + self._size]) for shift in range(4))

    def put_back(self, start: int, fill: bytes) -> tuple[int, bytes]:
        shift, inside = divmod(start, self._size // 4 * 3)
        lead, end = inside % 3, start + len(fill)
        group = shift + inside // 3 * 4
        encoded = binascii.b2a_base64(self.data[start - lead : start] + fill + self.data[end : end + 2])
        last = -(-(lead + len(fill)) * 4 // 3)
        pairs = zip(self._raw[group + lead : group + last], encoded[lead:last], strict=False)
        return group + lead, bytes(new if old in BASE64 and new != _AS_STANDARD[old] else old for old, new in pairs)
