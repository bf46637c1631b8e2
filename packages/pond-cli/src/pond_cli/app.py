"""What a command runs with: where its output goes, and which archive it opens."""

import io
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from pond_cli.pager import PAGED, paged
from pond_cli.progress import progress_bar

if TYPE_CHECKING:
    from pond_cli.terminal import TerminalStyle
    from pond_core import Archive, Config, Progress, Renderable


@dataclass
class App:
    """Commands use these streams, this folder and this environment, as a server may be running them for a client.

    `columns` is the terminal's width, or None if output goes elsewhere. `served` is a running server's open archive.
    """

    stdout: TextIO
    stderr: TextIO
    cwd: Path
    env: Mapping[str, str]
    columns: int | None = None
    served: "Archive | None" = None
    storage_path: str | None = None
    config_file: str | None = None
    format: str = "text"
    verbose: bool = False
    _upgrade_bar: ExitStack = field(default_factory=ExitStack, init=False)

    @classmethod
    def for_this_process(cls) -> "App":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        return cls(sys.stdout, sys.stderr, Path(), os.environ, columns)

    @cached_property
    def config(self) -> "Config":
        from pond_core import Config

        return Config.load(self.config_file and self.cwd / self.config_file, self.env)

    @cached_property
    def style(self) -> "TerminalStyle":
        from pond_cli.terminal import TerminalStyle
        from pond_common import shells

        wanted = self.columns is not None and self.env.get("TERM") != "dumb"
        color = not self.env.get("NO_COLOR") and (wanted or bool(self.env.get("FORCE_COLOR")))
        return TerminalStyle(color=color, width=self.columns, settings=self.settings, shell=shells.current(self.env))

    @property
    def settings(self) -> list[str]:
        """The options that the user gave to choose the archive, for a command that should mean the same one."""
        given = {"--storage-path": self.storage_path, "--config-file": self.config_file}
        return [word for flag, value in given.items() if value for word in (flag, value)]

    @property
    def place(self) -> str:
        """Where the store is to be, as the user or the configuration spelled it."""
        from pond_common.folders import user_dir

        return self.storage_path or self.config.storage.path or str(user_dir("data", self.env))

    @property
    def is_store_new(self) -> bool:
        """Whether that is a folder which has yet to be made."""
        from pond_common.folders import expand_home

        return "://" not in self.place and not expand_home(self.place, self.env).exists()

    @contextmanager
    def archive(self, *, create: bool = False, required: bool = False, quiet: bool = False) -> Iterator["Archive"]:
        """The archive that the user chose.

        A missing one is made, or is an error if `required`. Else it reads as empty, with a note unless `quiet`.
        """
        if self.served:
            yield self.served
            return
        from pond_core import Archive, NotFound

        opening = partial(Archive.open, self.storage_path, create=create, config=self.config, env=self.env)
        with self._upgrade_bar, opening(progress=self._upgrade_bar.enter_context(self.progress())) as archive:
            if archive.exists or quiet:
                yield archive
                return
            missing = f"there is no store at {self.place}; {self.style.shell('sync')} makes one"
            if required:
                raise NotFound(missing)
            try:
                yield archive
            except NotFound:
                raise NotFound(missing) from None
            self.note(f"pond: {missing}")

    def current(self, archive: "Archive", typed: str, *, sync: bool = True) -> str:
        """The id of the session that the user named by id or title, once its latest turns are archived."""
        from pond_core import CatchUpRequest

        self._upgrade_bar.close()
        with self.progress() as progress:
            found = archive.run(CatchUpRequest(typed, sync=sync, progress=progress))
        for warning in found.warnings:
            self.note(f"pond: {warning}")
        return found.session_id or typed

    def emit(self, response: "Renderable") -> None:
        """Print a command's response in the chosen format."""
        if self.format == "json":
            self.print_json(response)
        else:
            self.print(response.render(self.style))

    def print(self, text: str = "") -> None:
        self.write(self.style.finish(text.rstrip("\n")) + "\n")

    def write(self, text: str) -> None:
        """Text as it is. A reading command's goes through the pager if it does not fit the terminal."""
        self._upgrade_bar.close()
        context = click.get_current_context(silent=True)
        is_read = self.stdout is sys.stdout and context is not None and context.info_name in PAGED
        if not (is_read and paged(text.encode(errors="replace"))):
            self.stdout.write(text)

    def print_json(self, value: object) -> None:
        from pond_core import to_json
        from pond_core.adapters import dump_json

        self._upgrade_bar.close()
        self.stdout.write(dump_json(to_json(value)).decode() + "\n")

    def note(self, text: str) -> None:
        """Tell the user something that is not part of the result."""
        from pond_cli.terminal import TerminalStyle

        self.stderr.write(TerminalStyle(color=False, width=None).finish(text) + "\n")

    def progress(self) -> AbstractContextManager["Progress | None"]:
        """A progress bar on stderr, if that is a terminal."""
        return progress_bar(self.stderr) if self.stderr.isatty() else nullcontext()
