"""Sync requests."""

from typing import Any

from attrs import frozen

from pond_core.context import Context

__all__ = ["IngestRequest", "OptimizeRequest", "RebuildRequest", "SyncRequest"]


@frozen
class SyncRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class IngestRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class RebuildRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class OptimizeRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError
