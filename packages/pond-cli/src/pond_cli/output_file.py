"""Writing a command's result to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from pond_cli.app import App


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
