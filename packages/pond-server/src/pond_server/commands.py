"""The commands that serve the archive to agents and programs."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

import pond_server
from pond_cli.api import App, command, log_format_option, pond_command, relaying, scope_options, start_log
from pond_common import DEFAULT_PORT
from pond_core import compat

if TYPE_CHECKING:
    from pond_core import Archive


@command(
    formats=(),
    examples=["pond serve --with-sync", "pond serve --host 0.0.0.0 --allowed-host pond.example.com"],
)
@click.option(
    "--transport",
    type=click.Choice(["http", "stdio", "none"]),
    default="http",
    help="http: the API, MCP and pages. stdio: MCP alone. none: only sync and this user's own commands.",
)
@click.option("--host", default="127.0.0.1", envvar="POND_HOST", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=DEFAULT_PORT,
    envvar="POND_PORT",
    show_default=True,
    help="0 takes any.",
)
@click.option("--socket", type=click.Path(path_type=Path), help="Listen on this Unix socket instead of a port.")
@click.option("--allowed-host", "names", metavar="NAME", multiple=True, help="Answer to this Host too. Repeatable.")
@click.option("--with-sync", is_flag=True, help="Watch the clients' folders and keep the archive current.")
@click.option(
    "--sync-every",
    metavar="MINUTES",
    type=click.FloatRange(0.01, 10_000),
    default=5,
    show_default=True,
    help="Also sync this often, in case a change went unnoticed.",
)
@click.option(compat.IGNORED_SERVE_FLAG, hidden=True, expose_value=False)
@log_format_option
def serve(
    app: App,
    transport: str,
    host: str,
    port: int,
    socket: Path | None,
    names: Sequence[str],
    with_sync: bool,
    sync_every: float,
    log_format: str | None,
) -> None:
    """Serve the HTTP API, and MCP at /mcp, until interrupted.

    While it runs, `pond mcp`, `pond search` and the other reading commands hand their work to it. Over HTTP, every
    caller needs a token. Your hooks and plugins find yours by themselves, and `pond token owner` prints it for a
    script.
    """
    from pond_server.audit import audited
    from pond_server.mcp_relay_server import answering_agents

    with serving(app, log_format), ExitStack() as stack:
        listener = stack.enter_context(pond_server.listen(socket or (host, port))) if transport == "http" else None
        current = ConfiguredArchive(app, stack.enter_context(ExitStack()))
        stack.enter_context(relaying(lambda: audited(current()), stack.enter_context(answering_agents())))
        if with_sync:
            bulk = [*pond_command(app), "sync", "--format=json"]
            every, is_new = sync_every * 60, app.is_store_new
            stack.enter_context(pond_server.keeping_current(current, every=every, bulk_command=bulk, is_new=is_new))
        archive = current()
        if transport == "stdio":
            return pond_server.serve_stdio(current)
        pond_server.warm_up(archive)
        if listener is None:
            app.note(f"Serving {archive.location} to your own commands.")
            while True:
                time.sleep(1)  # a signal that another thread has taken is handled only once this one wakes
        names = [*names, *app.env.get("POND_ALLOWED_HOSTS", "").replace(",", " ").split()]
        api = pond_server.create_app(
            current,
            host="localhost" if socket else host,
            allowed_hosts=names,
            env=app.env,
            command_options=command_options(app, archive),
        )
        _announce(app, archive, listener.getsockname())
        pond_server.serve_http(api, listener)


@command(formats=(), examples=["claude mcp add pond -- pond mcp", "pond mcp --project-prefix ~/work"])
@scope_options
@click.option("--alone", hidden=True)
@log_format_option
def mcp(app: App, alone: str | None, log_format: str | None, **limits: Sequence[str]) -> int:
    """Serve the read-only MCP tools on standard input and output.

    An agent's client starts this itself: `pond init` registers it in the clients that it finds. While `pond serve` or
    the scheduled job runs, the calls are handed to it, which saves memory. With -v they never are.
    """
    from pond_server.mcp_relay import Agent, Relay

    agent = Agent(*json.loads(alone)) if alone else Agent(str(Path.cwd()), log_format, limits)
    if not (alone or app.verbose):
        with _long_life():
            return Relay(app, agent).run()
    scope, settled = agent.scope(app)
    if alone:
        print(settled, flush=True)
    with serving(app, agent.log_format), ExitStack() as stack:
        pond_server.serve_stdio(ConfiguredArchive(app, stack), scope, Path(agent.folder))
    return 0


@contextmanager
def serving(app: App, log_format: str | None = None) -> Iterator[None]:
    """Set the process up for a long life, with a log on stderr."""
    with _long_life():
        start_log(app, log_format)
        yield


@contextmanager
def _long_life() -> Iterator[None]:
    from pond_core import limit_heaps
    from pond_server.stopping import until_told_to_stop

    limit_heaps()
    with until_told_to_stop():
        yield


class ConfiguredArchive:
    """The archive under the configuration as it is now, for a process that outlives edits to the file."""

    def __init__(self, app: App, resources: ExitStack) -> None:
        self._app = app
        self._resources = resources
        self._archive: Archive | None = None
        self._lock = threading.Lock()

    def __call__(self) -> "Archive":
        with self._lock:
            afresh = replace(self._app)
            if self._archive is None or self._archive.config != afresh.config:
                self._archive = self._resources.enter_context(afresh.archive(create=True))
            return self._archive


def command_options(app: App, archive: "Archive") -> list[str]:
    """What chose this archive, as options that mean the same in another terminal and another folder."""
    file = app.config_file or app.env.get("POND_CONFIG_FILE")
    store = ["--storage-path", archive.location] if app.storage_path or app.env.get("POND_STORAGE_PATH") else []
    return [*store, "--config-file", str((app.cwd / file).absolute())] if file else store


def _announce(app: App, archive: "Archive", address: str | tuple[str, int]) -> None:
    if isinstance(address, str):
        return app.note(f"Serving {archive.location} on {address}")
    from ipaddress import ip_address

    host, port = address[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    app.note(f"Serving {archive.location} on {url} (MCP at {url}/mcp)")
    if not ip_address(host).is_loopback and not any(not token.revoked_at for token in archive.tokens.all()):
        way_in = app.style.shell("token create")
        app.note(f"Callers on other machines need a token, and there is none yet: run {way_in}.")
