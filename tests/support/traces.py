"""Looking for a word in a store's files: as it is, compressed, and through Lance's own reader."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import zstandard
from lance.file import LanceFileReader

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def files_holding(folder, word):
    needle = word.lower().encode()
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(
        str(path.relative_to(folder)) for path in files if any(needle in view.lower() for view in _views(path))
    )


def index_files(folder):
    """An index keeps tokens and n-grams in forms that no search of its bytes finds, so none may outlive an erase."""
    return {
        path.relative_to(folder) for path in Path(folder).glob("tables/*/_indices/*/*") if "tombstones" not in str(path)
    }


def _views(path):
    data = path.read_bytes()
    yield path.name.encode()
    yield from _with_frames(data)
    if path.suffix == ".lance":
        for column in LanceFileReader(str(path)).read_all().to_table().columns:
            if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
                for value in filter(None, column.to_pylist()):
                    yield from _with_frames(value)
            else:
                yield repr(column.to_pylist()).encode()


def _with_frames(data):
    yield data
    start = -1
    while (start := data.find(ZSTD_MAGIC, start + 1)) >= 0:
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(memoryview(data)[start:])
