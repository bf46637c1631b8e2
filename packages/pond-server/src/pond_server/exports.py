"""SQL results as files, and where those made over MCP wait to be read."""

import io
import threading
import time
import uuid
from typing import Any, Literal, TypeAlias

from attrs import frozen

from pond_core import InvalidRequest, NotFound, SqlRequest, SqlResponse
from pond_server.arguments import EXPORT_TYPES, MAX_EXPORT_BYTES
from pond_server.callers import Caller

Format: TypeAlias = Literal["ndjson", "csv", "parquet"]

SCHEME = "pond-sql-export://"
KEPT_SECONDS = 15 * 60

_MOST_KEPT = 64


@frozen(kw_only=True)
class Export:
    data: bytes
    media_type: str
    maker: tuple[object, ...]
    erasure_mark: object
    expires: float


class _BoundedFile(io.BytesIO):
    """Text can take several times the room of the Arrow data that it spells."""

    def write(self, data: Any, /) -> int:
        if self.tell() + len(data) > MAX_EXPORT_BYTES:
            raise InvalidRequest(
                f"an export may hold {MAX_EXPORT_BYTES >> 20} MiB at most; select less, or use parquet"
            )
        return super().write(data)


def as_file(result: SqlResponse, format: Format) -> bytes:
    file = _BoundedFile()
    result.write(file, format)
    return file.getvalue()


class Exports:
    """Kept in memory alone, where no erase has to look for them. The oldest make room for the newest."""

    def __init__(self) -> None:
        self._kept: dict[str, Export] = {}
        self._lock = threading.Lock()

    def make(self, caller: Caller, request: SqlRequest, format: Format) -> tuple[str, SqlResponse]:
        mark = caller.archive.erasure_mark()  # taken first: an erase during the query must void its result too
        result = caller.archive.run(request)
        export = Export(
            data=as_file(result, format),
            media_type=EXPORT_TYPES[format],
            maker=caller.identity,
            erasure_mark=mark,
            expires=time.monotonic() + KEPT_SECONDS,
        )
        uri = f"{SCHEME}{uuid.uuid4()}.{format}"
        with self._lock:
            self._drop_void(mark)
            self._kept[uri] = export
            while (
                len(self._kept) > _MOST_KEPT or sum(len(kept.data) for kept in self._kept.values()) > MAX_EXPORT_BYTES
            ):
                del self._kept[next(iter(self._kept))]
        return uri, result

    def read(self, caller: Caller, uri: str) -> Export:
        """For the token that made it, under the same scopes or fewer."""
        mark = caller.archive.erasure_mark()
        with self._lock:
            self._drop_void(mark)
            export = self._kept.get(uri)
        if export is None or export.maker[: len(caller.identity)] != caller.identity:
            raise NotFound("no such export: they lapse with time, for room and at an erase; run the query again")
        return export

    def _drop_void(self, mark: object) -> None:
        now = time.monotonic()
        self._kept = {uri: kept for uri, kept in self._kept.items() if kept.erasure_mark == mark and kept.expires > now}
