"""What was erased or redacted, as those know it who write outside the store and cannot open it, such as Baton.

Each store leaves its tombstones, which hold only ids and hashes, in a file in the user's state folder.
"""

import binascii
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from pond_common.atomic import write_private
from pond_common.folders import user_dir
from pond_common.leftovers import copy_id

ANCHOR_BYTES, MULTIPLIER = 4, 0x9E3779B1

_Patterns: TypeAlias = dict[int, list[dict[str, Any]]]
_TOKEN = re.compile(r"[\w%+/.~-]{8,}", re.ASCII)


def anchor_of(data: bytes, at: int) -> int:
    return (int.from_bytes(data[at : at + ANCHOR_BYTES], "little") * MULTIPLIER % 2**32) >> 16


def salted_digest(salt: str, value: bytes) -> str:
    return hashlib.sha256(salt.encode() + value).hexdigest()


def keep_out(env: Mapping[str, str], store_id: str, session_ids: Iterable[str], patterns: Iterable[str]) -> None:
    """`patterns` are the JSON of the store's tombstones of values. Those that hold only in some places are left out."""
    values = [p for p in map(json.loads, patterns) if not any(map(p.get, ("source", "guarded", "keep", "needs_mark")))]
    data = json.dumps({"sessions": sorted(session_ids), "values": values})
    write_private(user_dir("state", env) / "kept-out" / f"{store_id}.json", data.encode())


def erased_by(session_id: str) -> Path | None:
    """The file that says that this session was erased, if one does."""
    return _known()[0].get(session_id) or _known()[0].get(copy_id(session_id))


def without_redacted(text: str) -> str:
    """The text with stars for each redacted value, and for each word that holds one in percent escapes or base64."""
    if not (patterns := _known()[1]):
        return text

    def decoded(found: re.Match[str]) -> str:
        hidden = any(next(_found(reading, patterns), None) for reading in _readings(found[0]))
        return "*" * len(found[0]) if hidden else found[0]

    data = text.encode(errors="surrogatepass")
    for value, rest in sorted(set(_found(data, patterns)), key=lambda hit: -len(hit[0])):
        lead, tail = rb"[A-Za-z0-9]{0,%d}" % max(-rest, 0), rb"[\w+/-]{0,%d}" % max(rest, 0)  # of a half
        data = re.sub(lead + re.escape(value) + tail, lambda found: b"*" * len(found[0]), data)
    return _TOKEN.sub(decoded, data.decode(errors="surrogatepass"))


def _readings(word: str) -> Iterator[bytes]:
    if "%" in word:
        yield (word := unquote(unquote(word))).encode()
    letters = re.sub("[^A-Za-z0-9+]", "/", word.replace("-", "+"))
    for shift in () if word.islower() else range(4):
        yield binascii.a2b_base64(letters[shift:] + "A" * ((shift - len(letters)) % 4))


def _found(data: bytes, patterns: _Patterns) -> Iterator[tuple[bytes, int]]:
    for at in range(len(data) - ANCHOR_BYTES + 1):
        for pattern in patterns.get(anchor_of(data, at), ()):
            value = data[max(at - (pattern["length"] - ANCHOR_BYTES) // 2, 0) :][: pattern["length"]]
            if salted_digest(pattern["salt"], value) == pattern["digest"]:
                yield value, pattern.get("rest", 0)


def _known() -> tuple[dict[str, Path], _Patterns]:
    folder = user_dir("state", os.environ) / "kept-out"
    with suppress(OSError):
        return _load(folder, folder.stat().st_mtime_ns)
    return {}, {}


@lru_cache(maxsize=1)
def _load(folder: Path, _changed: int) -> tuple[dict[str, Path], _Patterns]:
    sessions, patterns = dict[str, Path](), defaultdict(list)
    for file in folder.glob("*.json"):
        with suppress(OSError, ValueError):
            known = json.loads(file.read_bytes())
            sessions |= dict.fromkeys(known["sessions"], file)
            for pattern in known["values"]:
                patterns[pattern["anchor"]].append(pattern)
    return sessions, patterns
