"""How a table is described."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from attrs import Factory, frozen

TIME = pa.timestamp("us", "UTC")

_KEY = {"lance-schema:unenforced-primary-key": "true"}


def key(name: str, kind: pa.DataType | None = None) -> pa.Field:
    """A column of the primary key. Only merges on a declared key are safe from concurrent duplicates."""
    return pa.field(name, kind or pa.string(), nullable=False, metadata=_KEY)


def packed(name: str, chunk_bytes: int = 128 * 1024) -> pa.Field:
    """A text column compressed in chunks of many values, which halves its size against compressing each alone."""
    metadata = {
        "lance-encoding:compression": "zstd",
        "lance-encoding:compression-level": "1",
        "lance-encoding:structural-encoding": "miniblock",
        "lance-encoding:minichunk-size": str(chunk_bytes),
    }
    return pa.field(name, pa.string(), metadata=metadata)


@frozen
class IndexSpec:
    """A Lance scalar index. One that is `required` is made with the table, as queries fail without it."""

    column: str
    kind: str
    options: Mapping[str, Any] = Factory(dict)
    required: bool = False

    @property
    def name(self) -> str:
        return f"{self.column}_{self.kind.lower()}"


@frozen(eq=False)
class TableSpec:
    name: str
    schema: pa.Schema
    indexes: tuple[IndexSpec, ...] = ()

    @property
    def key(self) -> list[str]:
        """In schema order: writers that list a key in different orders duplicate rows."""
        return [field.name for field in self.schema if _KEY.keys() <= {name.decode() for name in field.metadata or ()}]
