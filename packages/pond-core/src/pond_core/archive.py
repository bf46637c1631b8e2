"""The library's front door."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Self, TypeVar

from attrs import evolve

import pond_core
from pond_core.access.scope import Scope, as_given, with_spawned
from pond_core.config import Config
from pond_core.context import Context, Progress
from pond_core.errors import InvalidRequest, StorageError, UnknownAdapter, VersionGone
from pond_core.operations.methods import Operations
from pond_core.operations.requests import OpenRequest, Request
from pond_core.store.gathered import Gathered, ask_for_gathered
from pond_core.store.location import Location
from pond_core.store.store import Store
from pond_core.writing.upgrade import Upgrade

if TYPE_CHECKING:
    import pyarrow as pa

    from pond_core.adapters.protocol import Adapter
    from pond_core.plugins import Registry

Response = TypeVar("Response")

_RETRIES = 3
# The replies that would pass for complete without the lines that a live sync holds back, and where each says so.
_WARNED_IN = dict.fromkeys(("CopyRequest", "GetSessionRequest", "SessionsRequest", "UsageRequest"), "warnings")
_WARNED_IN["SqlRequest"] = "hints"
_ONLY_WRITING = ("IngestRequest", "OptimizeRequest", "RecordRequest", "SyncRequest")
# By name, so that a search does not pay for loading erase, nor an idle sync for Lance.
_HANDLERS = {
    "ActivityRequest": "usage.activity:activity",
    "CatchUpRequest": "restore.catch_up:catch_up",
    "BlameRequest": "history.blame:blame",
    "CopyRequest": "transfer.run:copy",
    "EraseRequest": "erase.sessions:erase",
    "ExportRequest": "reading.transcripts:export",
    "FindRequest": "search.in_session:find",
    "GetMessageRequest": "reading.pages:get_message",
    "GetSessionRequest": "reading.pages:get_session",
    "HistoryRequest": "history.listing:history",
    "IngestRequest": "writing.ingest:ingest",
    "LanceDbRequest": "transfer.to_lancedb:to_lancedb",
    "LiftRequest": "erase.tombstones:lift",
    "MessagesRequest": "reading.stream:messages",
    "OptimizeRequest": "sync.maintenance:optimize",
    "ProjectsRequest": "reading.projects:list_projects",
    "RebuildRequest": "sync.maintenance:rebuild_all",
    "RecallRequest": "search.recall:recall",
    "RecordRequest": "writing.record:record",
    "RedactRequest": "erase.values:redact",
    "ResumeAllRequest": "restore.everything:resume_all",
    "ResumeRequest": "restore.resume:resume",
    "RevisionsRequest": "restore.revisions:revisions",
    "SearchRequest": "search.engine:search",
    "SecretsRequest": "erase.values:list_secrets",
    "SessionsRequest": "reading.listing:list_sessions",
    "SqlRequest": "sql.run:run_query",
    "StatusRequest": "status:status",
    "SyncRequest": "verify.routine:sync_with_care",
    "TombstonesRequest": "erase.tombstones:list_tombstones",
    "TranscriptPageRequest": "reading.transcripts:transcript_page",
    "UsageRequest": "usage.tokens:usage",
    "VerifyRequest": "verify.run:verify",
}


def _registry(adapters: "Iterable[Adapter] | None", config: Config, env: Mapping[str, str]) -> "Registry":
    from pond_core.isolation import keep_here
    from pond_core.model.clients import adapter_name
    from pond_core.plugins import Installed, Registry

    if adapters is not None:
        given = {adapter.name: adapter for adapter in adapters}
        keep_here(given.values())
        return Registry(given)
    registry = Registry.installed()
    for section in config.adapters.keys() - registry.adapters.keys():
        if section in (known := Installed.load(env)).adapters or section in known.dropped:
            continue  # its adapter has gone, which sync and status report, and which must not stop the others
        try:
            way_out = f"write [adapters.{adapter_name(section, registry.adapters)}]"
        except UnknownAdapter as error:
            if registry.broken and not error.details.get("nearest", True):
                continue  # it may be the broken plugin's, which is reported and must not stop the others
            way_out = f"{error.message}; correct or remove the section, or install its adapter"
        raise InvalidRequest(f"[adapters.{section}] in the configuration would do nothing: {way_out}")
    return registry


class Archive(Operations):
    """An open archive. It is safe to share between threads, and sees what other processes commit."""

    def __init__(self, context: Context, resources: ExitStack, upgrade: Upgrade, exists: bool = True) -> None:
        self._context, self._upgrade = context, upgrade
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
        adapters: "Iterable[Adapter] | None" = None,
        env: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Open the store at a folder or URL, by default the configured one.

        :param path: The store's folder or URL.
        :param create: Make a missing store. Otherwise it reads as empty, and nothing written to it is kept.
        :param config: Settings in place of the user's configuration file.
        :param adapters: Adapters in place of the installed ones.
        :param env: Says where the home folder and the clients' roots are, by default this process's environment.
        :param progress: Told how the upgrade goes, if the first use of a store from an earlier release needs one.
        """
        env = os.environ if env is None else env
        config = config or Config.load(env=env)
        location = Location.resolve(path, config, env)
        resources = ExitStack()
        store = Store.open(location)
        exists = create or store is not None
        if not exists:
            import tempfile

            location = Location(resources.enter_context(tempfile.TemporaryDirectory(prefix="pond-")))
        registry = cache(partial(_registry, adapters, config, env))
        store = store or Store.create(location)
        resources.callback(store.close)
        context = Context(store=store, config=config, env=env, registry=registry)
        return cls(context, resources, Upgrade(context, resources, progress), exists)

    def close(self) -> None:
        """Let go of the store. Leaving a `with` block does this."""
        self._resources.close()

    def __repr__(self) -> str:
        return f"<Archive {self.location}{', restricted' * bool(self._context.scopes)}>"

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
        """The settings that it was opened with."""
        return self._context.config

    def is_at(self, place: str | Path, env: Mapping[str, str] | None = None) -> bool:
        """Whether a folder or URL, however it is spelled, names this store.

        :param place: The folder or URL.
        :param env: Says what `~` and the like stand for, by default as in `open`.
        """
        named = Location.resolve(place, self.config, self._context.env if env is None else env).uri
        return named == self.location or ("://" not in named and Path(named).resolve() == Path(self.location).resolve())

    def restricted(self, scope: Scope | None = None, *, mask_secrets: bool = False) -> Self:
        """A handle that sees only what is in `scope` as well, and cannot sync, restore or erase.

        Restricting never widens. The handle lasts as long as this one, and need not be closed.

        :param scope: The projects and clients that it may see.
        :param mask_secrets: Mask likely credentials in all that it gives.
        """
        context = self._context
        scopes = (*context.scopes, with_spawned(as_given(scope or Scope(), context.env), context.store))
        narrowed = evolve(context, scopes=scopes, masked=context.masked or mask_secrets)
        return type(self)(narrowed, ExitStack(), self._upgrade, self.exists)

    def run(self, request: Request[Response]) -> Response:
        """Run a request object. Methods such as `search` build one from their arguments, and do the same.

        :param request: Such as a `SearchRequest`.
        """
        name = next((kind.__name__ for kind in type(request).__mro__ if kind.__name__ in _HANDLERS), None)
        if name is None:
            raise InvalidRequest(f"{type(request).__name__} is not a request; give one such as SearchRequest")
        if not isinstance(request, OpenRequest):
            self._context.require_operator(name.removesuffix("Request").lower())
        handler: Callable[[Context, Request[Response]], Response] = resolve_name(f"pond_core.{_HANDLERS[name]}")
        # An idle sync loads no Arrow, and `verify` looks at a store as it is.
        with suppress(StorageError):  # which its next try reports, unless the request can do without or mend it
            if name != "VerifyRequest" and (name != "SyncRequest" or self._upgrade.is_due()):
                self._upgrade.run(getattr(request, "progress", None), hurried=name == "RecallRequest")
        if name not in _ONLY_WRITING:
            self._freshen()
        for _ in range(0 if request.single_use else _RETRIES):
            try:
                return self._warned(name, handler(self._context, request))
            except VersionGone:
                self._context.store.reconnect()
        return self._warned(name, handler(self._context, request))

    @property
    def tokens(self) -> "pond_core.Tokens":
        """The bearer tokens that servers of this store accept."""
        self._context.require_operator("managing tokens")
        return pond_core.Tokens(self._context.store, self._context.env)

    def client_name(self, name: str) -> str:
        """A client's full name, such as `claude-code` for `claude`, as a `Scope` needs it.

        :param name: The name as someone typed it.
        """
        from pond_core.reading.filters import source_agent

        return source_agent(self._context, name)

    def erasure_mark(self) -> int:
        """A number that changes with every erase and redaction. Whoever keeps results must drop them when it does."""
        from pond_core.store.schema import TOMBSTONES

        return self._context.store.table(TOMBSTONES).version

    def adapters(self) -> "pond_core.AdaptersReport":
        """The installed adapters with their roots, and the plugins that failed to load."""
        from pond_core.sync.roots import inventory

        return inventory(self._context)

    def watched_roots(self) -> dict[str, list[Path]]:
        """The folders that `sync` reads, by adapter. Some may not exist."""
        from pond_core.sync.roots import enabled_roots

        roots: dict[str, list[Path]] = {}
        for root in enabled_roots(self._context):
            roots.setdefault(root.adapter.name, []).append(root.path)
        return roots

    def note_gathered(self) -> Gathered | None:
        """For a program that watches those folders: tell readers that a sync is put off, so that they can ask for it.

        None means that they could not ask, as in a bucket, so the sync must not wait.
        """
        self._context.require_operator("sync")
        folder = self._context.store.location.folder
        with suppress(OSError):
            return Gathered(folder) if folder else None
        return None

    def sync_vanished(self, path: str | Path, offset: int, data: bytes) -> "pond_core.SyncReport":
        """For such a program: archive bytes that it saw a synced file gain, and that the file no longer holds.

        :param path: The file.
        :param offset: Where the bytes began, which must be within what is archived of it.
        :param data: The bytes from there to the file's end.
        """
        from pond_core.sync.vanished import archive_vanished

        self._context.require_operator("sync")
        return archive_vanished(self._context, Path(path), offset, data)

    def sql(self, query: str, params: Mapping[str, object] | None = None, *, timeout_seconds: float = 30) -> "pa.Table":
        """Every row of one read-only query. To limit the rows, use `run_sql`, and for very many, `sql_batches`.

        :param query: One SELECT, WITH or EXPLAIN.
        :param params: The values of the query's `$name`s. A list may follow IN.
        :param timeout_seconds: Stop the query after this many seconds.
        """
        return self.run_sql(query, params=params, limit=None, timeout_seconds=timeout_seconds).table

    def sql_batches(
        self, query: str, params: Mapping[str, object] | None = None, *, timeout_seconds: float = 600
    ) -> "Iterator[pa.RecordBatch]":
        """A query's rows as they come, however many. A result without rows is one empty batch.

        :param query: One SELECT, WITH or EXPLAIN.
        :param params: The values of the query's `$name`s. A list may follow IN.
        :param timeout_seconds: The longest wait for one batch.
        """
        from pond_core.sql.run import stream_query

        self._freshen()
        return stream_query(self._context, query, params, timeout_seconds)

    def embed(self, query: str) -> list[float]:
        """A query's vector by the configured model, for searching the tables of `to_lancedb`.

        :param query: A question or a few words.
        """
        from pond_core.search.embedding_model import Model

        return [float(number) for number in Model.configured(self._context).encode([query], query=True)[0]]

    def transcript(self, session_id: str) -> "pond_core.Transcript":
        """A whole session, with every message and part, as model objects. Those off the live branch are `abandoned`.

        :param session_id: The session's id, or a unique prefix of it.
        """
        from pond_core.model.chat.recorded import mark_abandoned
        from pond_core.reading.actions import attach_actions
        from pond_core.reading.lookup import find_session, transcript

        self._freshen()
        found = transcript(self._context, find_session(self._context, session_id))
        attach_actions(self._context, found.messages)
        mark_abandoned(found.messages)
        return found

    def _warned(self, request: str, response: Response) -> Response:
        from pond_core.store.last_sync import held_back, last_syncs

        store, place = self._context.store, _WARNED_IN.get(request)
        if place and store.location.folder and (warnings := held_back(last_syncs(store))):
            return evolve(response, **{place: [*(getattr(response, place) or ()), *warnings]})  # type: ignore[misc]
        return response

    def _freshen(self) -> None:
        if (folder := self._context.store.location.folder) and not ask_for_gathered(folder):
            from pond_core.store.last_sync import record_silence

            record_silence(self._context.store, self.config.sync.host)
