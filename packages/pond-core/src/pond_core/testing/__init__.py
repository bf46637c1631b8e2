"""The conformance suite for adapters, and the checks that it is made of. It needs pytest: `pond-core[testing]`."""

import pytest

pytest.register_assert_rewrite("pond_core.testing.suite")

from pond_core.testing.conversations import awkward_conversation, exchanges  # noqa: E402
from pond_core.testing.samples import Sample, read_samples, read_transcripts, transcripts  # noqa: E402
from pond_core.testing.suite import AdapterSuite  # noqa: E402
from pond_core.testing.values import LostValue, lost_values  # noqa: E402

__all__ = [
    "AdapterSuite",
    "LostValue",
    "Sample",
    "awkward_conversation",
    "exchanges",
    "lost_values",
    "read_samples",
    "read_transcripts",
    "transcripts",
]
