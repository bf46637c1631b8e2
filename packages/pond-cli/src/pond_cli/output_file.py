"""Writing a command's result to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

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
    from tempfile import NamedTemporaryFile

    from pond_core import WriteFailed

    path = app.cwd / name
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        with NamedTemporaryFile(dir=path.resolve().parent, prefix=".pond-", delete=False) as draft:
            try:
                yield cast(BinaryIO, draft)
                draft.close()
                Path(draft.name).replace(path.resolve())
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except (OSError, NotImplementedError) as error:
        raise WriteFailed(f"cannot write {name}: {getattr(error, 'strerror', None) or error}") from error
