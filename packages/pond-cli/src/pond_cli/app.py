"""What a command runs with: where its output goes, and which archive it opens."""

import io
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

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

        wanted = self.columns is not None and self.env.get("TERM") != "dumb"
        color = not self.env.get("NO_COLOR") and (wanted or bool(self.env.get("FORCE_COLOR")))
        return TerminalStyle(color=color, width=self.columns)

    @contextmanager
    def archive(self, *, create: bool = False, required: bool = False) -> Iterator["Archive"]:
        """The archive that the user chose. A missing one reads as empty, unless it is made or `required`."""
        if self.served:
            yield self.served
            return
        from pond_core import Archive, NotFound

        with Archive.open(self.storage_path, create=create, config=self.config, env=self.env) as archive:
            if required and not archive.exists:
                raise NotFound(f"there is no store at {self.storage_path or 'the usual place'}; `pond sync` makes one")
            yield archive

    def emit(self, response: "Renderable") -> None:
        """Print a command's response in the chosen format."""
        if self.format == "json":
            self.print_json(response)
        else:
            self.print(response.render(self.style))

    def print(self, text: str = "") -> None:
        self.stdout.write(self.style.finish(text.rstrip("\n")) + "\n")

    def print_json(self, value: object) -> None:
        from pond_core import to_json
        from pond_core.adapters import dump_json

        self.stdout.write(dump_json(to_json(value)).decode() + "\n")

    def note(self, text: str) -> None:
        """Tell the user something that is not part of the result."""
        from pond_cli.terminal import TerminalStyle

        self.stderr.write(TerminalStyle(color=False, width=None).finish(text) + "\n")

    @contextmanager
    def progress(self) -> Iterator["Progress | None"]:
        """A progress bar on stderr, if that is a terminal."""
        if not self.stderr.isatty():
            yield None
            return
        from pond_cli.progress import ProgressBar

        with ProgressBar(self.stderr) as bar:
            yield bar.update
