"""The reflex as Hermes's `pre_llm_call` hook."""

import logging
import os
from importlib import import_module
from typing import Any

from .reflex import Reflex
from .settings import Settings

GBRAIN_ONLY = "gbrain-retrieval-reflex"

_log = logging.getLogger("pond_reflex")


def register_reflex(ctx: Any, name: object) -> None:
    reflex, plugins = Reflex(), _plugins_config()
    entry = (plugins.get("entries") or {}).get("pond-reflex") or {}
    # With both plugins on, each asks its own source.
    only = "gbrain" if name == GBRAIN_ONLY else "pond" if GBRAIN_ONLY in (plugins.get("enabled") or ()) else None

    def pre_llm_call(
        session_id: str | None = None, user_message: object = None, conversation_history: Any = None, **_: object
    ) -> dict[str, str] | None:
        if not isinstance(user_message, str):
            return None  # Hermes adds nothing to a message made of parts, so its pointers would only count as shown.
        try:
            settings = Settings.read(os.environ, entry, only)
            block = reflex.recall(settings, user_message, conversation_history or (), session_id or "")
        except Exception:
            _log.debug("recall failed", exc_info=True)
            return None
        return {"context": block} if block else None

    ctx.register_hook("pre_llm_call", pre_llm_call)


def _plugins_config() -> dict[str, Any]:
    try:
        return dict(import_module("hermes_cli.config").load_config().get("plugins") or {})
    except ImportError:
        return {}
