"""A SQL query and its result."""

from typing import TYPE_CHECKING, BinaryIO, Literal, TypeAlias

from attrs import field, frozen

from pond_core.context import Context
from pond_core.model.parts import JsonObject
from pond_core.query.bounds import between
from pond_core.style import PLAIN, Style
from pond_core.wire import LOCAL

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["SqlRequest", "SqlResponse"]

ExportFormat: TypeAlias = Literal["ndjson", "csv", "parquet"]
DEFAULT_ROWS = 100
DEFAULT_SECONDS = 30


@frozen(kw_only=True)
class SqlResponse:
    """`truncated` says that the query has more rows than `table` holds. `rows` has the same rows as JSON values."""

    columns: list[str]
    rows: list[JsonObject] = field(init=False, repr=False, eq=False)
    row_count: int
    truncated: bool
    elapsed_ms: int
    table: "pa.Table" = field(metadata=LOCAL, repr=False, eq=False)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            # `rows` is filled when it is first read: a large result is used as a table, and never needs them.
            if name != "rows":
                raise AttributeError(name)
            from pond_core.sql.cells import json_rows

            object.__setattr__(self, name, json_rows(self.table))
            return self.rows

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.sql.text import render_table

        return render_table(self, style)

    def write(self, file: BinaryIO, format: ExportFormat) -> None:
        """Export the rows, uncut. In CSV, text that a spreadsheet would run as a formula gets a leading `'`."""
        from pond_core.sql.export import WRITERS

        WRITERS[format](self.table, file)


@frozen
class SqlRequest:
    """Run one SELECT, WITH or EXPLAIN over `sessions`, `messages` and `parts`.

    `limit=None` asks for every row. Rows beyond `max_bytes` of Arrow data are left out like those beyond `limit`.
    """

    query: str
    limit: int | None = field(default=DEFAULT_ROWS, kw_only=True, validator=between(1))
    timeout_seconds: float = field(default=DEFAULT_SECONDS, kw_only=True, validator=between(0.1, 600))
    max_bytes: int | None = field(default=None, kw_only=True, metadata=LOCAL)

    def _run(self, context: Context) -> SqlResponse:
        from pond_core.sql.run import run_query

        return run_query(context, self)
