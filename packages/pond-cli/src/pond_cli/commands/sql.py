"""`pond sql`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from pond_cli.app import App
from pond_cli.options import command
from pond_cli.output_file import output_file_option, replacing

if TYPE_CHECKING:
    from pond_core import SqlResponse
    from pond_core.operations.sql import ExportFormat

_EXPORTS = ("ndjson", "csv", "parquet")
_BY_SUFFIX = {".json": "json", ".jsonl": "ndjson", **{f".{name}": name for name in _EXPORTS}}


@command(
    examples=[
        'pond sql "SELECT tool_name, count(*) AS calls FROM parts GROUP BY 1 ORDER BY 2 DESC"',
        'pond sql "SELECT * FROM messages" -o messages.parquet',
        "pond sql --schema",
    ],
    formats=("text", "json", *_EXPORTS),
)
@click.argument("query", required=False)
@click.option("--limit", type=int, metavar="N", help="The most rows. [default: 100, or all in an export or a file]")
@click.option("--timeout", type=float, default=30, show_default=True, metavar="SECONDS", help="At most 600.")
@output_file_option
@click.option("--schema", is_flag=True, help="Describe the tables and functions instead.")
def sql(app: App, query: str | None, limit: int | None, timeout: float, output_file: Path | None, schema: bool) -> None:
    """Run one read-only SELECT, WITH or EXPLAIN over sessions, messages and parts.

    With - as QUERY, it is read from standard input.
    """
    from pond_core.operations.sql import DEFAULT_ROWS, SqlRequest
    from pond_core.operations.sql_schema import GUIDE

    if schema:
        return app.print_json({"schema": GUIDE}) if app.format == "json" else app.print(GUIDE)
    if query is None:
        raise click.UsageError("Missing argument 'QUERY'.")
    format = _BY_SUFFIX.get(output_file.suffix, "text") if output_file and app.format == "text" else app.format
    if format == "parquet" and not output_file and app.columns is not None:
        raise click.UsageError("Parquet is binary: name a file with -o.")
    if limit is None and format not in _EXPORTS and not output_file:
        limit = DEFAULT_ROWS
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    with app.archive() as archive:
        response = archive.run(SqlRequest(text, limit=limit, timeout_seconds=timeout))
    if output_file:
        _save(app, response, format, output_file)
    elif format in _EXPORTS:
        _print_export(app, response, format)
    else:
        app.emit(response)
    if response.truncated and (output_file or format in _EXPORTS):
        app.note(f"The query has more than these {response.row_count:,} rows; leave out --limit to get them all.")
    return None


def _write(response: "SqlResponse", format: str, file: BinaryIO) -> None:
    from pond_core import to_json
    from pond_core.adapters import dump_json

    if format in _EXPORTS:
        response.write(file, cast("ExportFormat", format))
    else:
        file.write((dump_json(to_json(response)) if format == "json" else response.render().encode()) + b"\n")


def _print_export(app: App, response: "SqlResponse", format: str) -> None:
    if app.columns is None and isinstance(app.stdout, io.TextIOWrapper):
        app.stdout.flush()
        _write(response, format, app.stdout.buffer)
    elif format == "parquet":
        raise click.UsageError("Parquet is binary: name a file with -o.")
    else:
        _write(response, format, held := io.BytesIO())
        text = held.getvalue().decode()
        app.stdout.write(text if app.columns is None else app.style.finish(text))


def _save(app: App, response: "SqlResponse", format: str, name: Path) -> None:
    from pond_core.operations.style import counted

    with replacing(app, name) as file:
        _write(response, format, file)
    if app.format == "json":
        app.print_json(
            {"path": (app.cwd / name).resolve(), "row_count": response.row_count, "truncated": response.truncated}
        )
    else:
        app.note(f"Wrote {counted(response.row_count, 'row')} to {name}.")
