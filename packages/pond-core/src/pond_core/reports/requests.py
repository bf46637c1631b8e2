"""Requests that read."""

from typing import Any

from attrs import frozen

from pond_core.context import Context

__all__ = ["ExportRequest", "UsageRequest"]


@frozen
class ExportRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class UsageRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError
