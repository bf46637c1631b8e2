"""Writing a command's result to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from pond_cli.app import App

output_file_option = click.option(
    "-o",
    "--output-file",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write here. The name's ending sets the format, unless --format does.",
)


@contextmanager
def replacing(app: App, name: Path) -> Iterator[BinaryIO]:
    """Like the store, the file is for its owner only. An earlier one stays until the new one is complete."""
    from pond_common.atomic import drafting
    from pond_core import WriteFailed

    path = app.cwd / name
    try:
        is_stream = path.exists() and not path.is_file()  # a pipe or a device cannot be replaced
        with path.open("wb") if is_stream else drafting(path.resolve()) as file:
            yield file
    except (OSError, NotImplementedError) as error:
        raise WriteFailed(f"cannot write {name}: {getattr(error, 'strerror', None) or error}") from error
