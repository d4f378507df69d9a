"""The profile's line charts and histograms."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from fraudjob.report.plot import Axis, Chart, Series, axis, text_width
from fraudjob.store.records.brief import ColumnBrief
from fraudjob.summary import profile as records
from fraudjob.summary.profile import ColumnProfile, Group, Hour, Period, Profile
from fraudjob.terms import Words
from fraudjob.wording import (
    are_years,
    compact,
    count,
    day,
    is_elapsed,
    month,
    number,
    percent,
    tick_percent,
)

# One positive in three rows would set the scale for all the rest.
LEAST_ROWS_FOR_RATE = 20
_HEIGHT = 190
_SPIKE = 4
_ROOM = 280  # pixels, for the labels of an x axis


def in_column(value: float | None, column: ColumnBrief, digits: int = 4) -> str:
    """Format a value of a column, with no thousands separator if the column could hold years."""
    text = number(value, digits)
    return text.replace(",", "") if are_years(column.minimum, column.maximum) else text


def _position(scale: records.Axis, value: float) -> float:
    """Return a value's coordinate on a linear or logarithmic axis."""
    return math.asinh(value / scale.unit) if scale.scale == "log" else value


def value_axis(scale: records.Axis, title: str = "") -> Axis:
    """Convert a profile's axis to a chart's, with as many round ticks as there is room for."""
    low, high = _position(scale, scale.low), _position(scale, scale.high)
    if scale.scale == "log":
        first = math.floor(math.log10(scale.unit))
        sizes = [10.0**power for power in range(first, first + 14)]
        values = [0.0, *(sign * size for size in sizes for sign in (1, -1))]
        title = f"{title} (log scale)" if title else "log scale"
    else:
        whole = scale.low % 1 == 0.5 and scale.high % 1 == 0.5
        ticks = axis(scale.low, scale.high, most=6).ticks
        values = [value for value, _ in ticks if not whole or value % 1 == 0]
    kept: list[tuple[float, str]] = []
    show = "{:g}".format if are_years(scale.low, scale.high) else compact
    for value in values:
        place, label = _position(scale, value), show(value)
        if low <= place <= high and all(
            other != label
            and abs(place - at) * _ROOM / (high - low) > text_width(label + other) / 2 + 12
            for at, other in kept
        ):
            kept.append((place, label))
    return Axis(low, high, kept, title)


def histogram(column: ColumnProfile, words: Words) -> Chart | None:
    """Chart a column's distribution, by class where there are both; None without a histogram."""
    if not (found := column.histogram):
        return None
    x, steps = value_axis(found.axis), len(found.rows)
    edges = [x.low + (x.high - x.low) * step / steps for step in range(steps + 1)]
    series = _by_class(edges, found.rows, found.negatives, found.positives, words)
    median = in_column(column.quantiles["50"], column)
    alt = f"Share of rows by value; the median is {median}"
    heights = [max(line.y[step] or 0 for line in series) for step in range(steps)]
    *_, second, tallest = sorted([0, *heights])
    if sum(map(bool, heights)) < 8 or tallest < _SPIKE * second:
        return Chart(alt, x, _from_zero(series, shares=True), series, height=160)
    # One value that nearly all rows have would flatten the rest, so its bar is cut and labelled.
    y, spike = _from_zero([Series([], [second * 1.3])], shares=True), heights.index(tallest)
    reaches = " and ".join(percent(line.y[spike]) for line in series)
    title = "; ".join(filter(None, [x.title, f"cut bar reaches {reaches}"]))
    return Chart(alt, x._replace(title=title), y, series, height=160)


def time_charts(profile: Profile, words: Words) -> dict[str, Chart | None]:
    """Return the charts by period, hour and row order, by name; None where there are no data."""
    charts: dict[str, Chart | None] = dict.fromkeys(["rows", "rate", "amount"])
    if len(periods := profile.by_time) > 1:
        (x, days), by = _calendar(profile), f"by {profile.step}"
        series = [Series(days, [period.rows for period in periods], tone="ink")]
        alt = f"Rows {by}, at most {count(max(period.rows for period in periods))}"
        charts["rows"] = Chart(alt, x, _from_zero(series), series, height=_HEIGHT)
        charts["rate"] = _rate(profile, x, days, periods, by)
        charts["amount"] = _amounts(x, days, periods, words, by)
    middles = [hour.hour + 0.5 for hour in profile.by_hour]
    by_hour = _amounts(_clock(), middles, profile.by_hour, words, "by hour of the day")
    charts |= {"hours": _hours(profile, words), "amount_by_hour": by_hour}
    return charts | {"rate_by_order": _rate_by_order(profile)}


def _hours(profile: Profile, words: Words) -> Chart | None:
    """Chart the share of rows in each hour of the day."""
    if not profile.by_hour:
        return None
    found = {hour.hour: hour for hour in profile.by_hour}
    day_long = [found.get(hour, Group(rows=0)) for hour in range(24)]
    negatives, positives = [h.negatives for h in day_long], [h.positives for h in day_long]
    series = _by_class(range(25), [h.rows for h in day_long], negatives, positives, words)
    y = _from_zero(series, shares=True)
    return Chart("Share of rows in each hour of the day", _clock(), y, series, height=_HEIGHT)


def _rate_by_order(profile: Profile) -> Chart | None:
    """Chart the rate of positives along the rows, in their order in the table."""
    blocks = profile.by_order
    ends = accumulate(block.rows for block in blocks)
    middles = [end - block.rows / 2 for end, block in zip(ends, blocks, strict=True)]
    ticks = [tick for tick in axis(0, profile.rows).ticks if tick[0] <= profile.rows]
    return _rate(profile, Axis(0, profile.rows, ticks, "row"), middles, blocks, "along the rows")


def _rate(
    profile: Profile, x: Axis, places: Sequence[float], groups: Sequence[Group], by: str
) -> Chart | None:
    rates = [group.rate if group.labelled >= LEAST_ROWS_FOR_RATE else None for group in groups]
    if not profile.positives or not any(rates):
        return None
    series = [
        Series([x.low, x.high], [profile.rate] * 2, "All rows", "grey", dashed=True),
        Series(places, rates, tone="orange"),
    ]
    alt = f"Share of positives {by}; {percent(profile.rate)} in all"
    return Chart(alt, x, _from_zero(series, shares=True), series, height=_HEIGHT)


def _amounts(
    x: Axis, places: Sequence[float], groups: Sequence[Period | Hour], words: Words, by: str
) -> Chart | None:
    positives = [group.positive_amount for group in groups]
    lines = [
        Series(places, [group.amount for group in groups], tone="ink"),
        Series(places, [group.negative_amount for group in groups], words.good),
        Series(places, positives, words.positives.capitalize(), "orange", dashed=True),
    ]
    series = [line for line in lines if any(value is not None for value in line.y)]
    if not series:
        return None
    return Chart(f"Median amount {by}", x, _from_zero(series), series, height=_HEIGHT)


def _by_class(
    edges: Sequence[float],
    rows: list[int],
    negatives: list[int],
    positives: list[int],
    words: Words,
) -> list[Series]:
    """Return a series of shares for each class, or one of all rows if a class is missing."""
    if not (sum(negatives) and sum(positives)):
        return [Series(edges, _shares(rows), kind="bars")]
    return [
        Series(edges, _shares(negatives), words.good, "blue", "steps"),
        Series(edges, _shares(positives), words.positives.capitalize(), "orange", "steps", True),
    ]


def _shares(counts: Sequence[int]) -> list[float]:
    total = sum(counts)
    return [rows / total for rows in counts]


def _from_zero(series: Sequence[Series], *, shares: bool = False) -> Axis:
    values = [0, *(value for line in series for value in line.y if value is not None)]
    return axis(min(values), max(values), show=tick_percent if shares else compact, most=4)


def _clock() -> Axis:
    return Axis(0, 24, [(hour, f"{hour:02}:00") for hour in range(0, 25, 6)])


def _calendar(profile: Profile) -> tuple[Axis, list[float]]:
    """Return the time axis, and each period's place on it in days."""
    starts = [period.start for period in profile.by_time]
    days = [(start - starts[0]) / timedelta(days=1) for start in starts]
    # Ticks go on the periods nearest to even thirds, which gaps in the dates can bring together.
    marks = [0]
    for third in (1, 2, 3):
        nearest = min(range(len(days)), key=lambda at: abs(days[at] - days[-1] * third / 3))
        if days[nearest] - days[marks[-1]] > days[-1] / 4:
            marks.append(nearest)
    ticks = [(days[mark], _period_name(starts[mark], profile.step)) for mark in marks]
    return Axis(0, days[-1], ticks), days


def _period_name(start: datetime, step: str | None) -> str:
    if step == "hour":
        return f"{day(start, year=False)} {start:%H}h"
    if step in ("day", "week") or is_elapsed(start):
        return day(start, year=step == "week")
    return month(start)
