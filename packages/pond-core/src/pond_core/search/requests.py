"""Search requests."""

from typing import Any

from attrs import frozen

from pond_core.context import Context

__all__ = ["RecallRequest", "SearchRequest"]


@frozen
class SearchRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class RecallRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError
