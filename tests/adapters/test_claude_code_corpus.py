from pond_adapter_claude.code import ClaudeCode
from pond_core.testing import AdapterSuite
from support.environment import corpus_roots, needs_shared


@needs_shared
class TestClaudeCode(AdapterSuite):
    adapter = ClaudeCode()
    roots = corpus_roots("claude-code")
