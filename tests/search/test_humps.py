import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pond_core.search.humps import split_humps, with_humps


def one_at_a_time(text):
    words = dict.fromkeys(re.findall("[A-Za-z0-9]+", text))
    pieces = [split_humps(word).split() for word in words if len(word) <= 64]
    return text + "".join(
        f"\n{' '.join(parts)}" for parts in pieces if len("".join(parts)) / len(parts) >= 2.5 and parts[1:]
    )


@given(
    st.lists(st.lists(st.sampled_from(["parse", "HTTP", "Reply", "A", "b", "64", "é", " ", "_", "\n"])).map("".join))
)
def test_a_column_is_split_as_a_query_would_be(texts):
    assert with_humps(pa.array(["left out", *texts])[1:]).to_pylist() == list(map(one_at_a_time, texts))
