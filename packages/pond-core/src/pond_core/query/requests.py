"""Requests that read."""

from typing import Any

from attrs import frozen

from pond_core.context import Context

__all__ = ["GetMessageRequest", "GetSessionRequest", "SessionsRequest", "StatusRequest"]


@frozen
class GetMessageRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class GetSessionRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class SessionsRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError


@frozen
class StatusRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError
