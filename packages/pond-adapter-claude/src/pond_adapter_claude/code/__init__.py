"""Claude Code's transcripts."""

from pond_adapter_claude.code.adapter import ClaudeCodeAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["ClaudeCodeAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [ClaudeCodeAdapter()]
