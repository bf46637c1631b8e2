"""Which sessions have a term in their title."""

import os
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pond_common.marks import without_own_blocks
from pond_common.secrets import unmasked_pieces
from pond_core.context import Context
from pond_core.reading.masked_records import masked_title
from pond_core.search.population import Integers, Population
from pond_core.search.terms import Term
from pond_core.store.cache import cached, remembered
from pond_core.store.derived.accents import folded, with_folded
from pond_core.store.derived.humps import split_humps
from pond_core.store.fulltext import spaced_stems, stems

_MAX_KEPT = 50_000


def titled(context: Context, texts: Population, term: Term) -> Integers:
    """The sessions' numbers."""
    find, topic = partial(map, partial(_titled, context, texts)), (titled, context.masked)
    found: list[Integers] = remembered(texts, topic, [term.spellings], find, _MAX_KEPT, lambda each: len(each) + 100)
    return found[0]


def _titled(context: Context, texts: Population, spellings: tuple[tuple[str, ...], ...]) -> Integers:
    """Few titles hold even the start of a term, and only those are tokenized."""
    found: set[int] = set()
    for spelling in spellings:
        root = os.path.commonprefix([folded(spelling[0]), *stems(spelling[0])[:1]])  # noqa: RUF071
        numbers = pc.indices_nonzero(pc.match_substring(_titles(texts), root[:-1] or root))
        wanted = spaced_stems(" ".join(spelling))
        likely, stem = numbers.to_pylist(), partial(map, partial(_stems, context, texts))
        stemmed = remembered(texts, (_stems, context.masked), likely, stem, len(texts.sessions))
        found.update(number for number, title in zip(likely, stemmed, strict=True) if wanted and wanted in title)
    return np.array(sorted(found), np.int64)


def _stems(context: Context, texts: Population, number: int) -> str:
    seen = without_own_blocks(masked_title(context, texts.sessions["title"][number].as_py()) or "")
    pieces = unmasked_pieces(seen) if context.masked else [seen]
    return "|".join(spaced_stems(f"{piece}\n{split_humps(piece)}") for piece in pieces)


@cached()
def _titles(texts: Population) -> pa.Array:
    return pc.utf8_lower(with_folded(texts.sessions["title"].fill_null("").combine_chunks()))
