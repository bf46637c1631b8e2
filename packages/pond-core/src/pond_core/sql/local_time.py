"""Making a query's days the user's days.

The views' times carry the user's zone, which DataFusion heeds almost everywhere. Where it falls back on UTC, as when it
compares a time with a date, the query is reworded.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import tzlocal
from attrs import Factory, define

from pond_core.operations.sql_schema import COLUMNS
from pond_core.sql.statement import tokens

# A letter for each kind of token, so that an expression can be found by a pattern. A bracket with its contents
# is K if that is a date, Y if it ends in AS DATE, and else G. A string is s, a number n, and any other word w.
_KINDS = {
    "C": "< > =",
    "W": "between",
    "A": "and",
    "B": "select where on when then else end or not having by case from join is , ; !",
    "S": "as",
    "D": "date",
    "X": "cast try_cast",
    "T": "current_date",
    "F": "today make_date to_date",
    "I": "interval",
    "U": "day days week weeks month months year years",
    "+": "+ -",
    "*": "* / % |",
    ":": ":",
    ".": ".",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_DATE = r"(?:(?:[wUDTFX](?:\.[wUDT])*[GKY]?|[GKs])(?:::w)*::D|Ds|(?:w\.)?TG?|F[GK]|XY|K)(?:\+(?:I[sn][UT]?|n))*+"
_OPERAND = re.compile(rf"(?<![^CWAB]){_DATE}(?![+*:.GKY])")
_HAS_OFFSET = re.compile(r"'.*\d:\d\d.*(?:[zZ]|[-+]\d\d(?::?\d\d)?)'")
_NO_INTEGER = re.compile(r"[',]|\d\.|double|float|json_get_string")
_STORED = {column for columns in COLUMNS.values() for column in columns}


@define
class _Item:
    """A token, or a bracket with the items inside it."""

    text: str
    start: int
    end: int
    inside: list["_Item"] = Factory(list)


def zone_name() -> str:
    """This machine's zone as DataFusion takes it: by its name, or failing that by its offset as of now."""
    now = datetime.now(UTC).astimezone()
    with suppress(LookupError, ValueError, OSError):
        name = os.environ.get("TZ", "").lstrip(":") or tzlocal.get_localzone_name() or ""
        name = name.rpartition("zoneinfo/")[2]
        if now.astimezone(ZoneInfo(name)).utcoffset() == now.utcoffset():
            return "UTC" if name.endswith("UTC") else name
    return now.isoformat()[-6:] if now.utcoffset() else "UTC"


def in_local_time(query: str, zone: str) -> str:
    edits = _edits(_nested(query), "", zone, set()) if zone != "UTC" else ()
    for start, end, text in sorted(edits, reverse=True):
        query = query[:start] + text + query[end:]
    return query


def _nested(query: str) -> list[_Item]:
    opened = [_Item("(", 0, 0)]
    for token in tokens(query):
        if token.text == ")" and len(opened) > 1:
            opened.pop().end = token.end
        else:
            opened[-1].inside.append(item := _Item(token.text, token.start, token.end))
            opened += [item] * (token.text == "(")
    return opened[0].inside


def _edits(items: list[_Item], function: str, zone: str, dates: set[str]) -> Iterator[tuple[int, int, str]]:
    """The start, end and new text of each change. `dates` gathers the names that the query gives to dates."""
    words = ["", *(item.text for item in items), "", ""]
    for at, item in enumerate(items):
        before, after = words[at], words[at + 2]
        yield from _edits(item.inside, before, zone, dates) if item.inside else ()
        is_cast = before == ":" or (function.endswith("cast") and before == "as")
        if item.text == "timestamp" and (
            _HAS_OFFSET.fullmatch(after) or (is_cast and after not in ("with", "without", "at", "("))
        ):
            yield item.start, item.end, "timestamptz"
        if item.text == "to_timestamp" and after == "(":  # given an integer, this one is off by the zone's offset
            argument = "".join(each.text for each in items[at + 1].inside)
            yield from [(item.end, item.end, "_seconds")] * (not _NO_INTEGER.search(argument))
    commas = [item for item in items if item.text == ","]
    if function == "date_bin" and len(commas) == 1:
        yield from ((commas[0].end, commas[0].end, " to_local_time("), (items[-1].end, items[-1].end, ")"))
    if function == "from_unixtime" and not commas:
        yield items[-1].end, items[-1].end, f", '{zone}'"

    kinds = _kinds(items, dates)
    for found in _OPERAND.finditer(kinds):
        before, after = kinds[: found.start()], kinds[found.end() :]
        if re.search("(?:[CW]|W[^A]*A)$", before[-100:]) or re.match("B?[CW]", after):
            first = items[found.start()]
            yield first.start, first.start, " CAST("
            yield items[found.end() - 1].end, items[found.end() - 1].end, " AS timestamp)"
        elif after.startswith("S") and (alias := words[found.end() + 2]) not in _STORED:
            dates.add(alias)


def _kinds(items: list[_Item], dates: set[str]) -> str:
    def kind(item: _Item) -> str:
        if item.text == "(":
            inside = _kinds(item.inside, dates)
            return "K" if re.fullmatch(_DATE, inside) else "Y" if inside.endswith("SD") else "G"
        plain = "s" if item.text.startswith("'") else "n" if item.text.isdigit() else "w"
        return "T" if item.text in dates else _KIND_OF.get(item.text, plain)

    return "".join(map(kind, items))
