from pond_adapter_pi import PiAdapter
from pond_core.testing import AdapterSuite
from support.environment import corpus_roots, needs_shared


@needs_shared
class TestPi(AdapterSuite):
    adapter = PiAdapter()
    roots = corpus_roots("pi")
