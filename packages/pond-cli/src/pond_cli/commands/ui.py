"""`pond ui`."""

import socket
import threading
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

import click

from pond_cli.app import App
from pond_cli.commands.serve import serving
from pond_cli.options import command

_HOST = "127.0.0.1"
_USUAL_PORT = 9798


@command(formats=(), examples=["pond ui", "pond ui --no-browser --port 8000"])
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"The port to listen on. [default: {_USUAL_PORT}, or any if that is taken]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def ui(app: App, port: int | None, no_browser: bool) -> None:
    """Read the archive in a browser, on this machine, until interrupted.

    `pond serve` has the same pages, and can serve them to others.
    """
    require_web("`pond ui`")
    from secrets import token_urlsafe

    import pond_server

    with serving(app), ExitStack() as stack:
        listener = _listen(stack, port)
        archive = stack.enter_context(app.archive(create=True))
        pond_server.warm_up(archive)
        secret = token_urlsafe() if archive.tokens.required() else None
        pages = pond_server.create_app(archive, host=_HOST, operator_secret=secret)
        address = f"http://{_HOST}:{listener.getsockname()[1]}/" + (f"sign-in#{secret}" if secret else "")
        app.note(f"Serving {archive.location} on {address} (Ctrl-C stops it)")
        if not no_browser:
            _browse(_through_file(stack, address) if secret else address)
        pond_server.serve_http(pages, listener)


def require_web(purpose: str) -> None:
    if find_spec("pond_web") is None:
        from pond_core import PondError

        raise PondError(
            f"{purpose} needs the pond-web package, which is not installed; docs/install.md says how to add it"
        )


def _listen(stack: ExitStack, port: int | None) -> socket.socket:
    from pond_core import PondError
    from pond_server import listen

    if port is None:
        with suppress(PondError):
            return stack.enter_context(listen((_HOST, _USUAL_PORT)))
    return stack.enter_context(listen((_HOST, port or 0)))


def _through_file(stack: ExitStack, address: str) -> str:
    """Other users can read the browser's command line, but not a private file that leads on to the address."""
    from tempfile import TemporaryDirectory

    file = Path(stack.enter_context(TemporaryDirectory(prefix="pond-"))) / "open.html"
    file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}"><title>Pond</title>')
    return file.as_uri()


def _browse(address: str) -> None:
    """On a thread, as some browsers do not return until they are closed."""
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[address], name="pond-browser", daemon=True).start()
