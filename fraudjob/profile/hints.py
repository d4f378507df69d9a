"""Columns that a derived feature would make more of: totals, counters and clocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import tomlkit

from fraudjob.metrics.arrays import Floats
from fraudjob.profile.axes import quantile
from fraudjob.summary.profile import Hint

_PERIODS = {
    86_400_000: "a day in milliseconds",
    86_400: "a day in seconds",
    1_440: "a day in minutes",
    24: "a day in hours",
    604_800: "a week in seconds",
    7: "a week in days",
}
_LEAST_ROWS = 200
_MOST_CYCLES = 60
_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Rhythm:
    running: bool  # never falls, or hardly ever, from one row to the next
    period: int | None


def rhythm_of(values: Floats, ordered: Floats) -> Rhythm:
    if len(ordered) < _LEAST_ROWS:
        return Rhythm(running=False, period=None)
    filled = values if len(values) == len(ordered) else values[~np.isnan(values)]
    rises = int(np.count_nonzero(filled[1:] > filled[:-1]))
    running = rises >= 20 and int(np.count_nonzero(filled[1:] < filled[:-1])) <= rises // 1000
    # Two swells could be any shape with two humps, unless the column is known to be a clock.
    period = next((p for p in _PERIODS if _swells(ordered, p, 2 if running else 6)), None)
    return Rhythm(running, period)


def _swells(ordered: Floats, period: int, least_cycles: int) -> bool:
    """Whether the number of rows rises and falls with this period, beyond any smooth trend."""
    slots = 7 if period % 7 == 0 else 12
    start = np.floor(quantile(ordered, 0.001)) - 0.5
    spanned = (quantile(ordered, 0.999) - start) / period
    steps = int(min(spanned, _MOST_CYCLES) * slots)
    if spanned < least_cycles - 0.1:
        return False
    ends = np.searchsorted(ordered, start + np.arange(steps + 1) * period / slots)
    counts = np.diff(ends)
    # Amounts heap on round figures and leave gaps between them; a clock's readings do not.
    if np.median(counts) < 10 or counts.max() > 6 * np.median(counts):
        return False
    heights, place = np.log(counts + 1.0), np.arange(steps)
    trend = np.vander(place / steps, 4)
    angle = 2 * np.pi * place / slots
    with_wave = np.column_stack([trend, np.sin(angle), np.cos(angle)])
    before = np.linalg.lstsq(trend, heights)[1]
    weights, after = np.linalg.lstsq(with_wave, heights)[:2]
    return bool(np.hypot(*weights[-2:]) >= 0.15 and after.sum() <= 0.5 * before.sum())


def rhythm_hints(rhythms: dict[str, Rhythm]) -> list[Hint]:
    periodic = [
        Hint(
            kind="periodic",
            columns=[name],
            message=f'Rows come in waves along "{name}", every {rhythm.period:,}: '
            f"{_PERIODS[rhythm.period]}. The remainder tells where in the wave a row lies.",
            setting=_derived("remainder", [name], divisor=rhythm.period),
        )
        for name, rhythm in rhythms.items()
        if rhythm.period
    ]
    running = [name for name, rhythm in rhythms.items() if rhythm.running and not rhythm.period]
    return periodic[:_MOST_OF_A_KIND] + [_running(name) for name in running[:_MOST_OF_A_KIND]]


def _running(name: str) -> Hint:
    return Hint(
        kind="running",
        columns=[name],
        message=f'"{name}" only grows down the rows, like a clock, a counter or a running total, '
        "so new rows will lie beyond all that a model has seen. Its difference from a column "
        "that grows with it stays in range; if there is none, add it to columns.ignore.",
        setting=_derived("difference", [name, "<the other column>"]),
    )


def cumulative_hints(rows: pl.DataFrame, pairs: list[tuple[str, str]]) -> list[Hint]:
    """Of these correlated pairs, those in which one column seems to include the other."""
    hints: dict[str, Hint] = {}
    for whole, part in _nested(rows, pairs):
        hints.setdefault(
            whole,
            Hint(
                kind="cumulative",
                columns=[whole, part],
                message=f'"{whole}" is never below "{part}" and at times equal to it, so it '
                "may include it. Their difference is the rest.",
                setting=_derived("difference", [whole, part]),
            ),
        )
        if len(hints) == _MOST_OF_A_KIND:
            break
    return list(hints.values())


def _nested(rows: pl.DataFrame, pairs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        for whole, part in (pair, pair[::-1]):
            # The first rows rule out nearly every pair at little cost.
            if (rows[whole].head(1000) < rows[part].head(1000)).any():
                continue
            outer, inner = rows[whole].to_numpy(), rows[part].to_numpy()
            if (outer < inner).any() or (inner < 0).any():
                continue
            both = np.count_nonzero((outer >= inner) & (inner > 0))
            equal = np.count_nonzero((outer == inner) & (inner > 0))
            if both >= _LEAST_ROWS and 0.005 * both <= equal <= 0.99 * both:
                yield whole, part


def _derived(kind: Literal["difference", "remainder"], columns: list[str], **more: int) -> str:
    return "[[features.derived]]\n" + tomlkit.dumps({"kind": kind, "columns": columns} | more)
