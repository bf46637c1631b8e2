from pond_adapter_codex import Codex
from pond_core.testing import AdapterSuite
from support.environment import corpus_roots, needs_shared


@needs_shared
class TestCodex(AdapterSuite):
    adapter = Codex()
    roots = corpus_roots("codex")
