"""Reading a source once, so that the bytes archived and the bytes parsed are the same."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Literal

from xxhash import xxh3_128

from pond_core.parsing.jobs import ArchivedBytes, ClientBytes, Job, NewBytes
from pond_core.store.originals import BLOCK_BYTES, Block, Redactor, block_id, compress, decompress, digest

_REWRITE_TAIL = 16 * 2**10  # a rewritten source mostly changes at its end: the next revision can share all before it
_CACHED_BYTES = 256 * 2**10  # which are still in the processor's cache when they are hashed


class SourceUnreadable(Exception):
    """The source's bytes could not be had."""


class Capture:
    """A job's bytes. As `chunks` is consumed, new blocks go to `emit`, and `tip` and `size` advance.

    `length` is about how many there are.
    """

    def __init__(self, job: Job, file: IO[bytes] | None, emit: Callable[[Block, bytes], None]) -> None:
        self._job, self._emit = job, emit
        self.change: Literal["none", "appended", "rewritten"] = "none"
        self.tip: str | None = None
        self.size = self.start = 0
        self.length = job.size
        self.failure: Exception | None = None
        self._running: xxh3_128 | None = None  # of a client's bytes up to `size`, before any redaction
        if isinstance(job.input, ArchivedBytes):
            self._chunks: Iterator[bytes] = (decompress(block, frame) for block, frame in job.input.frames)
        elif isinstance(job.input, NewBytes):
            self._chunks = self._add(job.input.data)
        else:
            assert file is not None
            self._chunks = self._follow(file, job.input)

    @property
    def seal(self) -> str | None:
        return _seal(self.tip, self._running) if self._running and self.tip else None

    def stream(self) -> io.BufferedReader:
        """The bytes from `start` on."""
        return io.BufferedReader(_Chunks(self._guarded()), 256 * 1024)

    def finish(self) -> Iterator[None]:
        """Archive whatever the parser left unread, pausing after each block."""
        return (None for _ in self._guarded())

    def _guarded(self) -> Iterator[bytes]:
        """Keeps a failure to read apart from a failure to parse, even if the adapter swallows it."""
        while self.failure is None:
            try:
                yield next(self._chunks)
            except StopIteration:
                return
            except Exception as error:
                self.failure = error
        raise SourceUnreadable from self.failure

    def _add(self, data: bytes) -> Iterator[bytes]:
        latest = self._job.head.revisions[-1]
        self.change, self.tip, self.size, self.start = "appended", latest.tip, latest.size, latest.size
        return self._archive(io.BytesIO(data), 0, len(data))

    def _follow(self, file: IO[bytes], known: ClientBytes) -> Iterator[bytes]:
        size = self.length = file.seek(0, io.SEEK_END)
        own = known.own or ()
        seal = self._job.head.revisions[-1].seal if own and not known.verify else None
        shared, self._running = (seal and _sealed_start(file, own, seal)) or _shared_start(file, own)
        if known.own is not None and len(shared) == len(own):
            self.change = "appended" if size > (own[-1].end if own else 0) else "none"
            self.start = self._job.head.checkpoint["offset"] if self._job.head.checkpoint else 0
        else:
            self.change = "rewritten"
        for other in known.others:
            covered = shared[-1].end if shared else 0
            if other and other[-1].end > covered:
                blocks, running = _shared_start(file, other)
                if blocks and blocks[-1].end > covered:
                    shared, self._running = blocks, running
        if shared:
            self.tip, self.size = shared[-1].id, shared[-1].end
        return self._reread_then_archive(file, size, split_tail=self.change == "rewritten" and known.own is not None)

    def _reread_then_archive(self, file: IO[bytes], end: int, *, split_tail: bool) -> Iterator[bytes]:
        archived = self.size
        for offset in range(self.start, archived, BLOCK_BYTES):
            yield read_span(file, offset, min(BLOCK_BYTES, archived - offset), self._job.redactor)[1]
        cut = max(archived, end - _REWRITE_TAIL) if split_tail else end
        yield from self._archive(file, archived, cut)
        yield from self._archive(file, cut, end)

    def _archive(self, file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, BLOCK_BYTES):
            raw, stored = read_span(file, offset, min(BLOCK_BYTES, end - offset), self._job.redactor)
            raw_digest, redacted = digest(raw), stored != raw
            name = block_id(self._job.head.source, self.tip, raw_digest)
            block = Block(
                name,
                self._job.head.source,
                self.tip,
                self.size,
                len(raw),
                digest(stored) if redacted else raw_digest,
                redacted,
            )
            self._emit(block, compress(stored))
            self.tip, self.size = block.id, block.end
            if self._running:
                self._running.update(raw)
            yield stored


def matching_blocks(file: IO[bytes], blocks: Sequence[Block]) -> int:
    """How many of the blocks, from the first, the file still holds."""
    return len(_shared_start(file, blocks)[0])


def _shared_start(file: IO[bytes], blocks: Sequence[Block]) -> tuple[Sequence[Block], xxh3_128]:
    """The blocks, from the first, that the file still holds, and the hash of their bytes."""
    running = xxh3_128()
    for count, block in enumerate(blocks):
        file.seek(block.offset)
        data = file.read(block.length)
        if block_id(block.source, block.previous, digest(data)) != block.id:
            return blocks[:count], running
        running.update(data)
    return blocks, running


def _sealed_start(file: IO[bytes], blocks: Sequence[Block], seal: str) -> tuple[Sequence[Block], xxh3_128] | None:
    """`_shared_start` in a fifth of the time, if the file still holds all of the blocks."""
    running, end = xxh3_128(), blocks[-1].end
    file.seek(0)
    for offset in range(0, end, _CACHED_BYTES):
        running.update(file.read(min(_CACHED_BYTES, end - offset)))
    return (blocks, running) if _seal(blocks[-1].id, running) == seal else None


def _seal(tip: str, running: xxh3_128) -> str:
    """Hashed again, as XXH3 is not made to keep a redacted value secret. It fits no other chain than that of `tip`."""
    return digest(tip.encode() + running.digest())[:32]


def read_span(file: IO[bytes], offset: int, length: int, redactor: Redactor | None) -> tuple[bytes, bytes]:
    """Some of a source's bytes, as they are and as they are stored."""
    before = min(offset, redactor.reach) if redactor else 0
    file.seek(offset - before)
    window = file.read(before + length + (redactor.reach if redactor else 0))
    if len(window) < before + length:
        raise OSError("it shrank while it was read; the next sync tries again")
    if not redactor:
        return window, window
    return window[before : before + length], redactor.apply(window)[before : before + length]


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
