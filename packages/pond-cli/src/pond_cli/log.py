"""The log of a server or a scheduled sync. structlog renders it, and loads with the first line."""

import io
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TextIO, cast

from pond_cli.app import App
from pond_common.events import LOG, origin
from pond_common.folders import user_dir

_LARGEST_FILE = 10_000_000
_RUST_SOURCE = re.compile(rb"(?m)^\[\S+ +[A-Z]+ +[\w:]+\]|panicked at \S+")
_COPIES: ContextVar[tuple[str | None, list[str]] | None] = ContextVar("pond_log_copies", default=None)


def start_log(app: App, format: str | None) -> None:
    """From now on, all that this process and its children put on standard error goes through the log."""
    app.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    handler: logging.Handler = logging.StreamHandler(app.stderr)
    scheduled, is_kept = user_dir("state", app.env) / "schedule.log", False
    with suppress(OSError):
        if is_kept := os.path.samestat(os.fstat(2), scheduled.stat()):  # neither launchd nor cron would ever trim it
            handler = kept_log(scheduled)
    if is_kept or format == "json":
        app.stderr = cast(TextIO, _Notes())
    handler.setFormatter(_lines(format))
    logging.basicConfig(handlers=[handler, _Copier(logging.INFO)], force=True)
    LOG.setLevel(logging.DEBUG if app.verbose else logging.INFO)
    logging.raiseExceptions = False  # or a line that cannot be written would be reported in the next, for ever
    threading.excepthook = lambda failure: LOG.error("a thread failed", exc_info=failure.exc_value)
    reader, writer = _pipe()
    os.dup2(writer, 2)
    threading.Thread(target=_count_stray_output, args=[reader], name="pond-stderr", daemon=True).start()


@contextmanager
def copied_log(format: str | None) -> Iterator[list[str]]:
    """The lines that this block and its tasks log, for the log of the process that the work is done for."""
    lines: list[str] = []
    outer = _COPIES.set((format, lines))
    try:
        yield lines
    finally:
        _COPIES.reset(outer)


def kept_log(path: Path) -> logging.Handler:
    """A log file that does not grow for ever."""
    from logging.handlers import RotatingFileHandler

    return RotatingFileHandler(path, maxBytes=_LARGEST_FILE, backupCount=1, encoding="utf-8")


def _pipe() -> tuple[int, int]:
    """A write must not wait for the reader, since native code may write while it holds the interpreter's lock."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        reader, writer = (msvcrt.open_osfhandle(end, os.O_NOINHERIT) for end in _winapi.CreatePipe(None, 1 << 20))
    else:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
    return reader, writer


def _count_stray_output(reader: int) -> None:
    """Native code writes past `logging`, and a panic quotes the string that caused it."""
    while written := os.read(reader, 1 << 16):
        sources = [source.decode(errors="replace") for source in _RUST_SOURCE.findall(written)]
        if written.strip():
            LOG.warning("output withheld", extra={"facts": {"bytes": len(written), "sources": sources}})


class _Notes(io.TextIOBase):
    """What a command tells its user, such as its address or why it failed."""

    def write(self, text: str) -> int:
        if (failure := sys.exception()) is None:
            LOG.info("%s", text.strip())
        elif text.startswith("pond: "):  # and not the traceback of -v, whose messages may quote anything
            LOG.error("%s", re.sub(r"(?s)(unexpected \w+):.*", r"\1", text.strip()), exc_info=failure)
        return len(text)


class _Copier(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if copies := _COPIES.get():
            format, lines = copies
            lines.append(_lines(format).format(record) + "\n")


class _Lines(logging.Formatter):
    def __init__(self, format: str | None) -> None:
        self._format = format

    def format(self, record: logging.LogRecord) -> str:
        return self._structlog.format(record)

    @cached_property
    def _structlog(self) -> logging.Formatter:
        from structlog import dev, processors, stdlib

        for_people = dev.ConsoleRenderer(colors=False, sort_keys=False, repr_native_str=True, pad_event_to=0)
        renderer = processors.JSONRenderer() if self._format == "json" else for_people
        steps: list[Any] = [_harmless, stdlib.add_log_level, processors.TimeStamper("iso"), renderer]
        return stdlib.ProcessorFormatter(processors=steps, pass_foreign_args=True)


_lines = cache(_Lines)


def _harmless(logger: object, level: str, given: MutableMapping[str, Any]) -> dict[str, Any]:
    """Another library may put anything into a message, so only its fixed wording is kept, if that can be told apart."""
    from pond_common.secrets import mask_secrets

    record, text = given["_record"], given["event"]
    facts = getattr(record, "facts", {})
    if record.name != LOG.name:
        is_fixed = given.get("positional_args") or record.name == "uvicorn.error"
        text = str(record.msg).strip() if is_fixed else "message withheld"
        facts = {"logger": record.name, "at": f"{record.pathname}:{record.lineno}"}
    _, error, _ = given.get("exc_info") or (None, None, None)
    text = mask_secrets(re.sub(r"(://[^\s?]*)\?\S+", r"\1", text))  # an object store's error may name a signed URL
    one_line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return {"event": one_line} | facts | (origin(error) if error else {})
