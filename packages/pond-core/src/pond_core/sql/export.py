"""A result as a file."""

import csv
import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

import pyarrow as pa

from pond_core.model.json import dump_json
from pond_core.model.parts import Json, JsonObject
from pond_core.sql.cells import json_rows

_ROWS_AT_A_TIME = 4096
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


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
