"""The first of two read-only layers: only one SELECT, WITH or EXPLAIN reaches the engine."""

import re
from collections.abc import Iterator
from itertools import pairwise

from attrs import frozen

from pond_core.errors import InvalidRequest

MAX_CHARACTERS = 100_000

_TOKEN = re.compile(
    r"""(?P<blank>\s+|--[^\n]*)
      | (?P<comment>/\*)
      | (?P<quoted>[eE]'(?:[^'\\]|\\.|'')*+'? | '(?:[^']|'')*+'? | "(?:[^"]|"")*+"? | `[^`]*+`?
                 | \$(?P<tag>\w{0,64}+)\$.*?(?:\$(?P=tag)\$|\Z))
      | (?P<word>\w+)
      | (?P<mark>.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_EXPLAIN_WORDS = frozenset({"explain", "analyze", "verbose", "format", "indent", "tree", "pgjson", "graphviz", "("})
_WRITES = frozenset({"insert", "update", "delete", "merge"})
_CATALOG = "; for the columns, run SELECT table_name, column_name, data_type FROM information_schema.columns"


@frozen
class Token:
    """`text` is in lower case for a word, and keeps its quotes for a string."""

    text: str
    start: int
    end: int


def tokens(query: str) -> Iterator[Token]:
    """Everything but blanks and comments."""
    position = 0
    while found := _TOKEN.match(query, position):
        position = _comment_end(query, position) if found.lastgroup == "comment" else found.end()
        if found.lastgroup not in ("blank", "comment"):
            yield Token(found[0].lower() if found.lastgroup == "word" else found[0], found.start(), position)


def check(query: str) -> None:
    """Raises `InvalidRequest` unless the text is a single query."""
    if len(query) > MAX_CHARACTERS:
        raise InvalidRequest(f"the query has {len(query):,} characters, and the limit is {MAX_CHARACTERS:,}")
    words = [token.text for token in tokens(query)]
    while words and words[-1] == ";":
        words.pop()
    if not words:
        raise InvalidRequest("the query is empty; try SELECT * FROM sessions LIMIT 5")
    if ";" in words:
        raise InvalidRequest("only one statement runs at a time; send each on its own, or join them with WITH")
    verb = next((word for word in words if word not in _EXPLAIN_WORDS), "")
    if verb in ("select", "with"):
        nested = (word for before, word in pairwise(words) if before in ("(", ")") and word in _WRITES)
        verb = "select into" if "into" in words else next(nested, verb)
    if verb not in ("select", "with"):
        hint = _CATALOG if verb in ("show", "describe", "desc", "pragma") else ""
        raise InvalidRequest(
            f"SQL is read-only: a query starts with SELECT, WITH or EXPLAIN, and cannot be {verb.upper()[:40]}{hint}"
            if verb
            else "EXPLAIN needs a SELECT or WITH to explain"
        )


def argument_count(found: list[Token], opening: int) -> int | None:
    """How many arguments the call has whose opening bracket is at that place. None if it is no call."""
    depth, count = 0, 1
    for place in range(opening, len(found)):
        text = found[place].text
        depth += (text in ("(", "[")) - (text in (")", "]"))
        if depth <= 0:
            return None if place == opening else count
        count += depth == 1 and text == ","
    return None


def _comment_end(query: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(query, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(query)
