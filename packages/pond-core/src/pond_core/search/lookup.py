"""Looking a query up: as it was typed, and then in the other ways that it may have been meant."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import Factory, define, evolve

from pond_core.context import Context
from pond_core.search.dates import MONTHS
from pond_core.search.population import Integers, Population
from pond_core.search.postings import Postings, look_up
from pond_core.search.spelling import guesses, is_far_fetched, is_short_slip
from pond_core.search.terms import DOUBTFUL, Term, is_filler, pairs
from pond_core.search.titles import titled

_GUESS_WEIGHT, _GUESS_TRUST = 0.6, 0.85
_MAX_PAIRS = 8


@define
class Lookup:
    """Where a query's `terms` are in each of some populations, and with `titles`, in the titles of the first."""

    context: Context
    populations: list[Population]
    terms: list[Term]
    titles: bool = False
    respelled: dict[str, list[str]] = Factory(dict)
    unmatched: list[str] = Factory(list)
    _postings: dict[tuple[Population, object], Postings] = Factory(dict)

    def postings(self, texts: Population, terms: Sequence[Term] | None = None) -> list[Postings]:
        terms = self.terms if terms is None else terms
        new = [term for term in terms if (texts, _key(term)) not in self._postings]
        self._postings |= {(texts, _key(found.term)): found for found in look_up(self.context, texts, new)}
        return [evolve(self._postings[texts, _key(term)], term=term) for term in terms]

    def titled(self, term: Term) -> Integers:
        """The sessions of the first population that have a term in their title."""
        return titled(self.context, self.populations[0], term) if self.titles else np.zeros(0, np.int64)

    def missing(self, terms: Sequence[Term] | None = None) -> list[Term]:
        left = [term for term in (self.terms if terms is None else terms) if not term.extra]
        for texts in self.populations:
            left = [found.term for found in self.postings(texts, left) if not len(found.places)]
        return [term for term in left if not len(self.titled(term))]

    def forgive(self, is_word: Callable[[str], bool]) -> None:
        """Replace an identifier that is found nowhere by its parts, and such a word by what it may stand for.

        What `is_word` knows to be spelled right may be the start of a longer word, but has no slip.
        """
        typed, known = self.missing(), {term.spellings[0] for term in self.terms}
        parts = {part.label: part for term in typed for part in term.parts if part.spellings[0] not in known}
        lacking = [*typed, *self.missing([*parts.values()])]
        meant = self._meant([term for term in lacking if len(term.spellings[0]) == 1 and not term.required], is_word)
        kept = (
            term for term in (*self.terms, *parts.values()) if term in meant or not (term.is_code and term in typed)
        )
        self.terms = [meant.get(term, term) for term in kept]
        self.respelled = {term.label: [word for (word,) in guess.spellings] for term, guess in meant.items()}
        self.unmatched = [term.label for term in typed if term not in meant]

    def add_pairs(self, query: str) -> None:
        """Only those whose words share some text are looked up."""
        found = [{each.term.spellings: each.places for each in self.postings(texts)} for texts in self.populations]
        known = {spelling for term in self.terms for spelling in term.spellings}

        def may_occur(pair: Term) -> bool:
            both = ([places.get(((word,),), ()) for word in pair.spellings[0]] for places in found)
            return any(np.isin(first, second).any() for first, second in both)

        self.terms += [pair for pair in pairs(query) if pair.spellings[0] not in known and may_occur(pair)][:_MAX_PAIRS]

    def _meant(self, terms: Sequence[Term], is_word: Callable[[str], bool]) -> dict[Term, Term]:
        meant: dict[Term, Term] = {}
        for texts in self.populations:
            left = {term.spellings[0][0]: term for term in terms if term not in meant and term.label not in MONTHS}
            for word, found in guesses(self.context, texts, [*left]).items():
                near = [each for each in found if each.startswith(word) or not is_word(word)]
                near = [each for each in near if not is_far_fetched(word, each) or self._fits(texts, each)]
                trust = left[word].trust * (DOUBTFUL if all(is_short_slip(word, n) for n in near) else _GUESS_TRUST)
                spellings, weight = tuple((each,) for each in near), left[word].weight * _GUESS_WEIGHT
                if near and not self.missing([guess := Term(" or ".join(near), spellings, weight, trust=trust)]):
                    meant[left[word]] = guess
        return meant

    def _fits(self, texts: Population, word: str) -> bool:
        """Whether some text has it together with another telling word of the query."""
        others = [term for term in self.terms if not (term.extra or is_filler(term))]
        guess, *rest = self.postings(texts, [Term(word, ((word,),)), *others])
        return any(np.isin(guess.places, each.places).any() for each in rest)


def _key(term: Term) -> object:
    return term.spellings, term.required
