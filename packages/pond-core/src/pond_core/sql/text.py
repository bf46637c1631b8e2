"""A result as text of bounded size: a table, or one block for each row where a terminal is too narrow for that."""

from pond_core.model.json import dump_json
from pond_core.model.parts import Json
from pond_core.query.text.layout import cells
from pond_core.sql.cells import json_rows
from pond_core.sql.requests import SqlResponse
from pond_core.style import Style, counted

_CELL_CHARACTERS = 1_000
_REPLY_BYTES = 78_000
_MOST_ROWS = 10_000
_PADDED = 40  # a wider column would spend an agent's context on blanks
_ESCAPES = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t"})


def render_table(response: SqlResponse, style: Style) -> str:
    values = [list(row.values()) for row in json_rows(response.table.slice(0, _MOST_ROWS))]
    longest = min(_CELL_CHARACTERS, max(_REPLY_BYTES // (5 * len(response.columns) or 1), 8))
    names = [_cell(name, longest) for name in response.columns]
    rows = [[_cell(value, longest) for value in row] for row in values]
    widths = [max(map(cells, column)) for column in zip(names, *rows, strict=True)]
    if style.width and rows and len(names) > 1 and sum(widths) + 3 * (len(widths) - 1) > style.width:
        head, entries = [], [_block(names, row, place, style) for place, row in enumerate(rows, 1)]
    else:
        widths = widths if style.width else [min(width, _PADDED) for width in widths]
        head = [style.strong(_line(names, widths)), "-+-".join("-" * width for width in widths)[: style.width]]
        entries = [_line(row, widths) for row in rows]

    room, shown = _REPLY_BYTES - len("".join(head).encode()), 0
    while shown < len(entries) and (room := room - len(entries[shown].encode()) - 1) > 0:
        shown += 1
    cut = any(len(_text(value)) > longest for row in values[:shown] for value in row)
    return "\n".join([*head, *entries[:shown], *map(style.faint, _footer(response, shown, cut and longest))])


def _footer(response: SqlResponse, shown: int, cut_at: int) -> list[str]:
    lines = [f"({counted(shown, 'row')})"]
    if shown < response.row_count:
        lines = [f"[{shown:,} of {response.row_count:,}{'+' * response.truncated} rows fit in this reply"]
        lines[0] += f"; for the rest, use ORDER BY with OFFSET {shown}, select less, or export as ndjson]"
    elif response.truncated:
        lines = [f"[the first {counted(shown, 'row')}; for more, use ORDER BY with OFFSET {shown}, or export]"]
    if cut_at:
        lines.append(f"[cells are cut at {cut_at:,} characters; read on with substr(column, {cut_at + 1}), or export]")
    return lines


def _text(value: Json) -> str:
    return "NULL" if value is None else value if isinstance(value, str) else dump_json(value).decode()


def _cell(value: Json, longest: int) -> str:
    text = _text(value)
    return text[:longest].translate(_ESCAPES) + (f"… [+{len(text) - longest:,}]" if len(text) > longest else "")


def _line(row: list[str], widths: list[int]) -> str:
    return " | ".join(cell + " " * (width - cells(cell)) for cell, width in zip(row, widths, strict=True)).rstrip(" ")


def _block(names: list[str], row: list[str], place: int, style: Style) -> str:
    margin = min(max(map(cells, names)), _PADDED)
    fields = (f"{style.strong(name.ljust(margin))} | {cell}" for name, cell in zip(names, row, strict=True))
    return "\n".join([style.faint(f"--- [{place}] ---"), *fields])
