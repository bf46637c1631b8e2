"""Summing tokens and their cost."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import Factory, define

from pond_core.context import Context
from pond_core.model.records import TOKEN_FIELDS
from pond_core.reports.prices import Prices, cost
from pond_core.reports.requests import UsageRequest
from pond_core.reports.responses import Grouping, UsageResponse, UsageRow
from pond_core.reports.selection import Selection, start_of
from pond_core.store import where
from pond_core.store.schema import MESSAGES, SESSIONS

_PERIODS: dict[Grouping, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(day.weekday())).isoformat(),
    "month": lambda day: day.isoformat()[:7],
}
_COLUMNS = {"project": "project", "model": "model", "agent": "source_agent", "session": "session_id"}
_LABELS = ("session_id", "source_agent", "project")


@define
class _Sum:
    tokens: list[int] = Factory(lambda: [0] * len(TOKEN_FIELDS))
    cost_usd: float | None = None
    unpriced_tokens: int = 0
    models: set[str | None] = Factory(set)

    def add(self, model: str | None, tokens: list[int], dollars: float | None) -> None:
        self.tokens = [before + more for before, more in zip(self.tokens, tokens, strict=True)]
        self.models.add(model)
        if dollars is None:
            self.unpriced_tokens += sum(tokens)
        else:
            self.cost_usd = (self.cost_usd or 0) + dollars

    def row(self, key: str | None, title: str | None = None) -> UsageRow:
        return UsageRow(
            key=key,
            title=title,
            **dict(zip(TOKEN_FIELDS, self.tokens, strict=True)),
            total_tokens=sum(self.tokens),
            cost_usd=self.cost_usd and round(self.cost_usd, 8),
            unpriced_tokens=self.unpriced_tokens,
            models=sorted(filter(None, self.models)),
        )


def usage(context: Context, request: UsageRequest) -> UsageResponse:
    selection = Selection(context, request)
    responses = selection.dated(_responses(context, selection))
    prices = Prices(context.config.prices, responses["model"].drop_null().unique().to_pylist())
    column, key_of = _COLUMNS.get(request.by, "day"), cache(_namer(request.by, selection))
    sums: dict[str | None, _Sum] = defaultdict(_Sum)
    total, unpriced = _Sum(), set()
    for group in _priced_alike(responses, column, prices.thresholds()):
        model, tokens = group["model"], [int(group[f"{name}_sum"]) for name in TOKEN_FIELDS]
        price = prices.of(model, None if group["quarter"] is None else start_of(group["quarter"]), group["size_max"])
        for into in (sums[None if group[column] is None else key_of(group[column])], total):
            into.add(model, tokens, price and cost(price, tokens))
        if price is None:
            unpriced.add(model)
    titles = _titles(context) if request.by == "session" else {}
    rows = sorted((found.row(key, titles.get(key)) for key, found in sums.items()), key=lambda row: row.key or "")
    if request.by not in _PERIODS:
        rows.sort(key=lambda row: -row.total_tokens)
    return UsageResponse(by=request.by, rows=rows, total=total.row(None), unpriced_models=sorted(unpriced, key=str))


def _responses(context: Context, selection: Selection) -> pa.Table:
    """A row for each response, whose records are summed: its price may depend on the size of its whole prompt."""
    counted = where.any_of(*(f"{name} != 0" for name in TOKEN_FIELDS))
    columns = [*_LABELS, "seq", "response_id", "model", "timestamp", *TOKEN_FIELDS]
    rows = context.store.table(MESSAGES).scan(columns, where.all_of(selection.condition, counted))
    # Floats count exactly up to 2**53, and a damaged count cannot make their sum wrap around.
    counts = {name: rows[name].fill_null(0).cast(pa.float64(), safe=False) for name in TOKEN_FIELDS}
    alone = pc.if_else(pc.is_null(rows["response_id"]), rows["seq"], -1)
    keys = {name: rows[name] for name in (*_LABELS, "response_id", "model")} | {"alone": alone}
    merged = pa.table(keys | counts | {"timestamp": rows["timestamp"]}).group_by(list(keys))
    summed = merged.aggregate([("timestamp", "min"), *((name, "sum") for name in TOKEN_FIELDS)])
    return summed.rename_columns([name.removesuffix("_sum").removesuffix("_min") for name in summed.column_names])


def _priced_alike(responses: pa.Table, column: str, thresholds: list[int]) -> list[Mapping[str, Any]]:
    """Sums of the responses that share a row of the report and a price."""
    sizes = sum(responses[name].to_numpy() for name in TOKEN_FIELDS if name != "output_tokens")
    tiers = np.searchsorted(thresholds, sizes)
    sized = responses.append_column("size", pa.array(sizes)).append_column("tier", pa.array(tiers))
    groups = sized.group_by(list({column, "model", "quarter", "tier"}), use_threads=False)
    return list(groups.aggregate([("size", "max"), *((name, "sum") for name in TOKEN_FIELDS)]).to_pylist())


def _namer(by: Grouping, selection: Selection) -> Callable[[Any], str]:
    others: dict[Grouping, Callable[[str], str]] = {
        "agent": lambda agent: agent.partition("/")[0],
        "session": lambda session: selection.lineage(session)[-1],
    }
    return _PERIODS.get(by) or others.get(by) or str


def _titles(context: Context) -> dict[str | None, str | None]:
    rows = context.store.table(SESSIONS).scan(["session_id", "title", "preview"], context.visible()).to_pylist()
    return {row["session_id"]: context.mask(row["title"] or row["preview"] or "") or None for row in rows}
