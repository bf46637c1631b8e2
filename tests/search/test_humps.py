import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pond_core.store.derived.humps import split_humps, with_humps

PIECES = ["parse", "HTTP", "Reply", "A", "b", "64", "é", " ", "_", "\n"]


def one_at_a_time(text):
    words = dict.fromkeys(re.findall("[A-Za-z0-9]+", text))
    pieces = [split_humps(word).split() for word in words if len(word) <= 64]
    kept = [parts for parts in pieces if 1 < len(parts) <= len("".join(parts)) / 2.5]
    return "\n".join([text, *map(" ".join, kept)])


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join)))
def test_a_column_is_split_as_a_query_would_be(texts):
    assert with_humps(pa.array(["left out", *texts])[1:]).to_pylist() == list(map(one_at_a_time, texts))
