"""SQL requests."""

from typing import Any

from attrs import frozen

from pond_core.context import Context

__all__ = [
    "SqlRequest",
]


@frozen
class SqlRequest:
    def _run(self, context: Context) -> Any:
        raise NotImplementedError
