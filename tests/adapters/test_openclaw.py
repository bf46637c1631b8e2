from pond_adapter_openclaw import OpenClawAdapter
from pond_core.testing import AdapterSuite
from support.environment import corpus_roots, needs_shared


@needs_shared
class TestOpenClaw(AdapterSuite):
    adapter = OpenClawAdapter()
    roots = corpus_roots("openclaw")
