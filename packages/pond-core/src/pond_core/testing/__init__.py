"""The conformance suite for adapters, and helpers for tests of one's own. It needs pytest: `pond-core[testing]`."""

import pytest

pytest.register_assert_rewrite("pond_core.testing.suite")

from pond_core.testing.conversations import awkward_conversation, exchanges  # noqa: E402
from pond_core.testing.samples import Sample, read_samples, read_transcripts  # noqa: E402
from pond_core.testing.suite import AdapterSuite  # noqa: E402

__all__ = [
    "AdapterSuite",
    "Sample",
    "awkward_conversation",
    "exchanges",
    "read_samples",
    "read_transcripts",
]
