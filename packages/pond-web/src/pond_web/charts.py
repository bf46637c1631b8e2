"""The geometry of a column chart over time, in percent, so that it fits any width and its text keeps its size."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import accumulate
from math import ceil, floor, log10

from attrs import frozen

_MOST_COLUMNS = 100
_LABELS = 4
_FILL = 0.76
_WIDEST = 5.0


@frozen
class _Unit:
    """Periods are numbered without gaps: `index` gives a day's, and `start` a period's first day."""

    name: str
    index: Callable[[date], int]
    start: Callable[[int], date]
    full: str
    short: str

    def label(self, index: int, *, short: bool = False) -> str:
        return self.start(index).strftime(self.short if short else self.full).removeprefix("0")


_UNITS = (
    _Unit("day", date.toordinal, date.fromordinal, "%d %b %Y", "%d %b"),
    _Unit(
        "week", lambda day: (day.toordinal() - 1) // 7, lambda week: date.fromordinal(week * 7 + 1), "%d %b %Y", "%b %Y"
    ),
    _Unit(
        "month", lambda day: day.year * 12 + day.month - 1, lambda at: date(at // 12, at % 12 + 1, 1), "%b %Y", "%b %Y"
    ),
    _Unit("year", lambda day: day.year, lambda year: date(year, 1, 1), "%Y", "%Y"),
)


@frozen
class Column:
    """`segments` are the top and the height of each of `values`, stacked."""

    label: str
    values: list[int]
    x: float
    segments: list[tuple[float, float]]


@frozen
class Chart:
    """Only periods with something in them have a column. `labels` are a few periods' middles and names."""

    unit: str
    series: Sequence[str]
    top: int
    width: float
    columns: list[Column]
    labels: list[tuple[float, str]]


def over_time(series: Sequence[str], days: Mapping[date, Sequence[int]], first: date, last: date) -> Chart:
    """By the shortest period of which not too many lie between `first` and `last`."""
    unit = next((unit for unit in _UNITS if unit.index(last) - unit.index(first) < _MOST_COLUMNS), _UNITS[-1])
    periods = range(unit.index(first), unit.index(last) + 1)
    sums: dict[int, list[int]] = {}
    for day, values in sorted(days.items()):
        before = sums.get(unit.index(day), [0] * len(series))
        sums[unit.index(day)] = [earlier + max(value, 0) for earlier, value in zip(before, values, strict=True)]
    top, slot = _round_top(max(map(sum, sums.values()), default=0)), 100 / len(periods)
    width, step = min(slot * _FILL, _WIDEST), ceil(len(periods) / _LABELS)

    def middle(period: int) -> float:
        return (period - periods.start + 0.5) * slot

    columns = [Column(unit.label(at), got, middle(at) - width / 2, _stacked(got, top)) for at, got in sums.items()]
    labels = [(middle(period), unit.label(period, short=True)) for period in periods[step // 2 :: step]]
    return Chart(unit.name, series, top, width, columns, labels)


def _stacked(values: list[int], top: int) -> list[tuple[float, float]]:
    heights = [100 * value / top for value in values]
    return [(100 - reached, height) for reached, height in zip(accumulate(heights), heights, strict=True)]


def _round_top(largest: int) -> int:
    """A round number at or above it, whose half is whole."""
    scale = 10 ** floor(log10(max(largest, 1)))
    tops = (int(tenths * scale // 10) for tenths in (10, 12, 16, 20, 30, 40, 50, 60, 80, 100))
    return next(top for top in tops if top >= largest and top % 2 == 0)
