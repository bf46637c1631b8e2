"""Whether a session that shares a prompt's words is about the same thing, as far as its vectors tell."""

import numpy as np
from attrs import evolve

from pond_core.config import EmbeddingsConfig
from pond_core.context import Context
from pond_core.search import ranking
from pond_core.search.embedding_model import Model, chunks
from pond_core.search.masked_words import hides_words, stems_left
from pond_core.search.recall_evidence import Lead
from pond_core.search.semantic import Catalog
from pond_core.store import vectors

_SAME_MATTER = 0.36
"""The cosine of a session's closest text that leaves its support as it is. Support goes with the square."""
_MOST_GAIN = 1.5
_MOST_TEXTS = 300


def judged(context: Context, lead: Lead, prompt: str) -> Lead:
    """A name or an error speaks for itself, but a topic's words may be shared by chance.

    Each model has its own scale of cosines, and only the default one's was measured.
    """
    is_measured = context.config.embeddings.enabled and context.config.embeddings.model == EmbeddingsConfig().model
    if not is_measured or lead.kind != "topic" or lead.support * _MOST_GAIN < 1:
        return lead
    return evolve(
        lead, support=lead.support * min(_closest(context, lead, prompt) / _SAME_MATTER, _MOST_GAIN**0.5) ** 2
    )


def _closest(context: Context, lead: Lead, prompt: str) -> float:
    """While the text that matched best has no vector, the words alone decide."""
    texts, model = lead.texts, Model.configured(context)
    held, places = ranking.held_by(texts, lead.found), np.flatnonzero(texts.session == lead.session)
    places = places[np.argsort(-held[places], kind="stable")[:_MOST_TEXTS]]
    hashes = texts.tables[0].take(texts.row_id[places].tolist(), ["text_hash"])["text_hash"].to_numpy()
    catalog = Catalog.of(context, model.id)
    # A vector that was made with a credential in it would favour a right guess.
    hidden = list(stems_left(context, texts, places)) if hides_words(context) else []
    usable = np.isin(hashes, catalog.text_hash) & ~np.isin(places, hidden)
    if held[places[~usable]].max(initial=0) >= held[places].max():
        return _SAME_MATTER
    own, pieces = np.isin(catalog.text_hash, hashes[usable]), chunks(prompt)
    ends = vectors.padded(model.encode(list(dict.fromkeys((pieces[0], pieces[-1]))), query=True))
    return max(float(catalog.compare(end, own, 1)[1].max(initial=0)) for end in ends)
