"""A SQL result's values: as JSON, and as a file."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa

from pond_core.model.days import local
from pond_core.model.json import dump_json
from pond_core.model.parts import Json, JsonObject
from pond_core.wire import to_json

_PLAIN = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_integer,
    pa.types.is_boolean,
)
_ROWS_AT_A_TIME = 4096
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def read_batches(encoded: Iterable[bytes]) -> pa.Table:
    return pa.concat_tables([pa.ipc.open_stream(batch).read_all() for batch in encoded], promote_options="default")


def json_rows(table: pa.Table) -> list[JsonObject]:
    columns = map(json_values, table.columns)
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def json_values(column: pa.ChunkedArray) -> list[Json]:
    """Times are RFC 3339 on the user's clock, bytes are hexadecimal, and a number that JSON cannot hold is text."""
    if any(test(column.type) for test in _PLAIN):
        return list(column.to_pylist())
    return [_json(_python(scalar)) for scalar in column]


def _python(scalar: pa.Scalar) -> object:
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):  # Python has neither nanoseconds nor years beyond 9999
        if isinstance(scalar, pa.StructScalar):
            return {name: _python(item) for name, item in scalar.items()}
        if isinstance(scalar, pa.ListScalar):
            return list(map(_python, scalar.values))
        if getattr(scalar.type, "unit", None) == "ns":
            return _python(pa.array([scalar]).cast(_in_microseconds(scalar.type), safe=False)[0])
        return scalar.value


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def _json(value: Any) -> Json:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case datetime():
            shown = value if value.tzinfo else local(value)
            offset = shown.utcoffset()  # those of long ago have seconds, which RFC 3339 lacks
            return (
                shown.isoformat()
                if offset and not offset.seconds % 60
                else to_json(shown if shown.tzinfo else shown.replace(tzinfo=UTC))
            )
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
        case pa.MonthDayNano():
            return f"P{value.months}M{value.days}DT{value.nanoseconds / 1e9:.15g}S"
        case timedelta():
            return f"P0M0DT{value.total_seconds():.15g}S"
        case dict():
            return {name: _json(item) for name, item in value.items()}
        case list() | tuple():
            return list(map(_json, value))
    return str(value)


def _ndjson(table: pa.Table, file: BinaryIO) -> None:
    for rows in _pieces(table):
        file.write(b"".join(dump_json(row) + b"\n" for row in rows))


def _csv(table: pa.Table, file: BinaryIO) -> None:
    file.write(_csv_lines([table.column_names]))
    for rows in _pieces(table):
        file.write(_csv_lines([list(row.values()) for row in rows]))


def _parquet(table: pa.Table, file: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, file, compression="zstd")


WRITERS: dict[str, Callable[[pa.Table, BinaryIO], None]] = {"ndjson": _ndjson, "csv": _csv, "parquet": _parquet}


def _pieces(table: pa.Table) -> Iterator[list[JsonObject]]:
    return (json_rows(table.slice(start, _ROWS_AT_A_TIME)) for start in range(0, table.num_rows, _ROWS_AT_A_TIME))


def _csv_lines(rows: list[list[Json]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode()


def _csv_cell(value: Json) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS) else value
    return "" if value is None else dump_json(value).decode()
