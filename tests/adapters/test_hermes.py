from pond_adapter_hermes import HermesAdapter
from pond_core.testing import AdapterSuite
from support.environment import corpus_roots, needs_shared


@needs_shared
class TestHermes(AdapterSuite):
    adapter = HermesAdapter()
    roots = corpus_roots("hermes")
