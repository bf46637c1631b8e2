"""What passes between a caller and its SQL worker: a pickled job one way, Arrow batches and a JSON ending the other."""

import struct
from typing import IO

from attrs import frozen

from pond_core.access.scope import Scope
from pond_core.store.location import Location

JOB, READY, BATCH, END = b"J", b"R", b"B", b"E"

_HEADER = struct.Struct("<cQ")


@frozen(kw_only=True)
class Job:
    location: Location
    scopes: tuple[Scope, ...]
    masked: bool
    zone: str
    query: str
    limit: int | None
    max_bytes: int
    timeout_seconds: float


def send(pipe: IO[bytes], kind: bytes, data: bytes | memoryview = b"") -> None:
    pipe.write(_HEADER.pack(kind, len(data)))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[bytes, bytes]:
    """Raises `EOFError` once the other side has gone."""
    kind, size = _HEADER.unpack(_exactly(pipe, _HEADER.size))
    return kind, _exactly(pipe, size)


def _exactly(pipe: IO[bytes], size: int) -> bytes:
    if len(data := pipe.read(size)) < size:
        raise EOFError
    return data
