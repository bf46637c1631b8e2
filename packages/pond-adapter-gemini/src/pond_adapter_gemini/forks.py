"""What the adapter for a fork of Gemini CLI may build on."""

from pond_adapter_gemini.actions import GeminiTools
from pond_adapter_gemini.blocks import take_call, take_parts, take_response, unknown_kinds
from pond_adapter_gemini.history import HISTORY, typed_prompts
from pond_adapter_gemini.layout import LOGS
from pond_adapter_gemini.parse import LogParser, parse
from pond_adapter_gemini.render import content_block

__all__ = [
    "HISTORY",
    "LOGS",
    "GeminiTools",
    "LogParser",
    "content_block",
    "parse",
    "take_call",
    "take_parts",
    "take_response",
    "typed_prompts",
    "unknown_kinds",
]
