"""Claude Code's transcripts."""

from pond_adapter_claude.code.adapter import ClaudeCode
from pond_core.adapters import Adapter, hookimpl

__all__ = ["ClaudeCode", "pond_adapters"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [ClaudeCode()]
