"""A look at the bytes that a store has archived."""

import zstandard

from support.sessions import table


def originals(archive):
    return b"".join(map(zstandard.decompress, table(archive, "originals").to_table()["data"].to_pylist()))
