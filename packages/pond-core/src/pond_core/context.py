"""What an operation runs against: a store, settings, adapters and the caller's rights."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from attrs import frozen

from pond_core.access.scope import Scope, labels_within, predicate
from pond_core.config import Config
from pond_core.errors import InvalidRequest
from pond_core.store import where
from pond_core.store.labels import Labels
from pond_core.store.store import Store

if TYPE_CHECKING:
    from pond_core.plugins import Registry

Progress: TypeAlias = Callable[[str, int, int], None]
"""Told of a long operation's stage, how much of it is done, and its total (0 if that is unknown)."""


@frozen(kw_only=True)
class Context:
    """A row is visible only if every one of `scopes` admits it. `masked` hides likely credentials from the caller."""

    store: Store
    config: Config
    env: Mapping[str, str]
    registry: Callable[[], "Registry"]
    scopes: tuple[Scope, ...] = ()
    masked: bool = False

    def visible(self, *conditions: str | None) -> str | None:
        """The filter for every read: the given conditions, within the caller's scope."""
        return where.all_of(predicate(self.store, self.scopes), *conditions)

    def labels(self) -> list[Labels]:
        """The projects and clients of the sessions that the caller may see."""
        return labels_within(self.store, self.scopes)

    def admits(self, project: str | None, source_agent: str) -> bool:
        return all(scope.admits(project, source_agent) for scope in self.scopes)

    def mask(self, text: str) -> str:
        """Archived text as this caller may see it. Mask before cutting: half a credential is not recognised."""
        if not self.masked:
            return text
        from pond_common.secrets import mask_secrets

        return mask_secrets(text)

    def require_operator(self, operation: str) -> None:
        if self.scopes or self.masked:
            raise InvalidRequest(f"{operation} is for the archive's operator; this handle is restricted")
