"""What any mode of search has found, before the best of it is shown."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from pond_core.search.highlights import Span
from pond_core.search.passages import Passage
from pond_core.search.population import Floats, Integers, distinct
from pond_core.search.postings import Postings

Marker: TypeAlias = Callable[[str], list[Span]]


@frozen(kw_only=True)
class Findings:
    """The arrays have an entry for each text that matched; those of `evidence`, for each session of the population.

    `load` takes indexes into the former. `mark` finds what matched in a text. `chunk` is the piece of each text that
    was closest in meaning.
    """

    session: Integers
    message: Integers
    time: Integers
    score: Floats
    evidence: Mapping[str, Floats]
    load: Callable[[Integers], list[Passage]]
    mark: Marker
    chunk: Integers | None = None
    postings: Sequence[Postings] = ()

    @property
    def message_count(self) -> int:
        return len(distinct(self.message))
