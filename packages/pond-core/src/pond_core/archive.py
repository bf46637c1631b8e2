"""The library's front door."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from attrs import evolve

from pond_core.access.scope import Scope
from pond_core.access.tokens import Tokens
from pond_core.adapters.protocol import Adapter
from pond_core.adapters.registry import Registry
from pond_core.config import Config
from pond_core.context import Context, Request
from pond_core.erase.requests import EraseRequest, LiftRequest, RedactRequest, SecretsRequest, TombstonesRequest
from pond_core.errors import VersionGone
from pond_core.model.records import Transcript
from pond_core.query.requests import (
    GetMessageRequest,
    GetSessionRequest,
    SessionsRequest,
    StatusRequest,
)
from pond_core.reports.requests import ExportRequest, UsageRequest
from pond_core.restore.requests import ResumeRequest
from pond_core.search.requests import RecallRequest, SearchRequest
from pond_core.sql.requests import SqlRequest
from pond_core.store.location import Location
from pond_core.store.store import Store
from pond_core.sync.inventory import AdaptersReport, inventory
from pond_core.sync.requests import IngestRequest, OptimizeRequest, RebuildRequest, SyncRequest
from pond_core.sync.roots import enabled_roots
from pond_core.transfer.requests import CopyRequest
from pond_core.verify.requests import VerifyRequest

if TYPE_CHECKING:
    import pyarrow as pa

Arguments = ParamSpec("Arguments")
Response = TypeVar("Response")

_RETRIES = 3


def _operation(
    request: Callable[Arguments, Request[Response]],
) -> Callable[Concatenate["Archive", Arguments], Response]:
    """A method that takes a request's fields as its arguments and runs it, so that each is declared once."""

    def method(self: "Archive", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Response:
        return self.run(request(*arguments, **keywords))

    method.__doc__ = request.__doc__
    method.__signature__ = inspect.signature(request.__init__)  # type: ignore[attr-defined]
    return method


class Archive:
    """An open archive. It is safe to share between threads, and sees what other processes commit."""

    def __init__(self, context: Context, resources: ExitStack, exists: bool = True) -> None:
        self._context = context
        self.exists = exists
        """False if there is no store at the place that was asked for, and an empty one stands in."""
        self._resources = resources

    @classmethod
    def open(
        cls,
        path: str | Path | None = None,
        *,
        create: bool = True,
        config: Config | None = None,
        adapters: Iterable[Adapter] | None = None,
        env: Mapping[str, str] = os.environ,
    ) -> Self:
        """Open the store at a folder or URL, by default the configured one.

        A missing store is made; with `create=False` it reads as empty instead, and nothing written to it is kept.
        `adapters` replaces the installed ones. `env` says where the home folder and the clients' roots are.
        """
        config = config or Config.load(env=env)
        location = Location.resolve(path, config, env)
        resources = ExitStack()
        store = Store.open(location)
        exists = create or store is not None
        if not exists:
            import tempfile

            location = Location(resources.enter_context(tempfile.TemporaryDirectory(prefix="pond-")))
        given = None if adapters is None else Registry({adapter.name: adapter for adapter in adapters})
        registry = cache(lambda: given or Registry.installed())
        store = store or Store.create(location)
        resources.callback(store.close)
        return cls(Context(store=store, config=config, env=env, registry=registry), resources, exists)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def location(self) -> str:
        """The store's folder or URL."""
        return self._context.store.location.uri

    @property
    def config(self) -> Config:
        return self._context.config

    def restricted(self, scope: Scope | None = None, *, mask_secrets: bool = False) -> Self:
        """A handle that sees only what is in `scope` as well, and cannot sync, restore or erase.

        Restricting never widens. The handle lasts as long as this one, and need not be closed.
        """
        context = self._context
        narrowed = evolve(context, scopes=(*context.scopes, scope or Scope()), masked=context.masked or mask_secrets)
        return type(self)(narrowed, ExitStack(), self.exists)

    def run(self, request: Request[Response]) -> Response:
        """Run a request object. Each method below builds one from its arguments and does the same."""
        for _ in range(0 if isinstance(request, IngestRequest) else _RETRIES):  # its events may be readable only once
            try:
                return request._run(self._context)
            except VersionGone:
                self._context.store.reconnect()
        return request._run(self._context)

    sync = _operation(SyncRequest)
    ingest = _operation(IngestRequest)
    rebuild = _operation(RebuildRequest)
    optimize = _operation(OptimizeRequest)

    search = _operation(SearchRequest)
    recall = _operation(RecallRequest)
    sessions = _operation(SessionsRequest)
    get_session = _operation(GetSessionRequest)
    get_message = _operation(GetMessageRequest)
    status = _operation(StatusRequest)
    usage = _operation(UsageRequest)
    export = _operation(ExportRequest)

    resume = _operation(ResumeRequest)

    erase = _operation(EraseRequest)
    tombstones = _operation(TombstonesRequest)
    lift = _operation(LiftRequest)
    secrets = _operation(SecretsRequest)
    redact = _operation(RedactRequest)
    verify = _operation(VerifyRequest)
    copy = _operation(CopyRequest)

    @property
    def tokens(self) -> Tokens:
        """The bearer tokens that servers of this store accept."""
        self._context.require_operator("managing tokens")
        return Tokens(self._context.store)

    def erasure_mark(self) -> int:
        """A number that changes with every erase and redaction. Whoever keeps results must drop them when it does."""
        from pond_core.store.tombstones import load_tombstones

        return load_tombstones(self._context.store).version

    def adapters(self) -> AdaptersReport:
        """The installed adapters with their roots, and the plugins that failed to load."""
        return inventory(self._context)

    def watched_roots(self) -> dict[str, list[Path]]:
        """The folders that `sync` reads, by adapter. Some may not exist."""
        roots: dict[str, list[Path]] = {}
        for root in enabled_roots(self._context):
            roots.setdefault(root.adapter.name, []).append(root.path)
        return roots

    def sql(self, query: str) -> "pa.Table":
        """Every row of one read-only query. For limits on rows and time, run a `SqlRequest`."""
        return self.run(SqlRequest(query, limit=None)).table

    def transcript(self, session_id: str) -> Transcript:
        """A whole session, with every message and part, as model objects."""
        from pond_core.query.records import find_session, transcript

        return transcript(self._context, find_session(self._context, session_id))
