"""The reflex as Hermes's `pre_llm_call` hook."""

import logging
import os
from typing import Any

from pond_common.hermes import Caller, plugins_config

from .reflex import Reflex
from .settings import Settings

GBRAIN_ONLY = "gbrain-retrieval-reflex"

_log = logging.getLogger("pond_reflex")


def register_reflex(ctx: Any, name: object) -> None:
    reflex, plugins = Reflex(), plugins_config()
    # With both plugins on, each asks its own source.
    only = "gbrain" if name == GBRAIN_ONLY else "pond" if GBRAIN_ONLY in (plugins.get("enabled") or ()) else None

    def pre_llm_call(
        session_id: str | None = None,
        user_message: object = None,
        conversation_history: Any = None,
        platform: str | None = None,
        sender_id: object = None,
        **_: object,
    ) -> dict[str, str] | None:
        if not isinstance(user_message, str):
            return None  # Hermes adds nothing to a message made of parts, so its pointers would only count as shown.
        try:
            settings = Settings.read(os.environ, plugins, Caller.current(session_id, platform, sender_id), only)
            block = reflex.recall(settings, user_message, conversation_history or (), session_id or "")
        except Exception:
            _log.debug("recall failed", exc_info=True)
            return None
        return {"context": block} if block else None

    ctx.register_hook("pre_llm_call", pre_llm_call)
