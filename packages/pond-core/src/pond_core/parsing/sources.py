"""Opening a source as its adapter reads it. An idle sync loads this, so what only packed files need loads late."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pond_core.adapters.protocol import Source


@contextmanager
def open_source(source: Source, buffering: int = 0) -> Iterator[IO[bytes]]:
    """A source's bytes, unpacked and seekable."""
    if source.read:
        yield io.BytesIO(source.read())
    elif source.path.suffix != ".zst" or source.name.endswith(".zst"):
        with source.path.open("rb", buffering) as file:
            yield file
    else:
        import tempfile

        with source.path.open("rb") as packed, tempfile.SpooledTemporaryFile(64 * 2**20) as unpacked:
            _unpack(packed, unpacked)
            unpacked.seek(0)
            yield unpacked


def source_bytes(source: Source) -> bytes:
    with open_source(source) as file:
        return file.read()


def _unpack(packed: IO[bytes], unpacked: IO[bytes]) -> None:
    """Unlike zstandard's stream reader, this notices a file that ends in the middle of a frame."""
    import zstandard

    frame = None
    data = packed.read(64 * 1024)
    while data:
        frame = frame if frame and not frame.eof else zstandard.ZstdDecompressor().decompressobj()
        unpacked.write(frame.decompress(data))
        data = (frame.unused_data if frame.eof else b"") or packed.read(64 * 1024)
    if frame and not frame.eof:
        raise OSError("the zstd file is cut short; if it is still being written, the next sync reads it")
