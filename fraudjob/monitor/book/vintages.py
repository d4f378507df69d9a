"""Count each vintage's bad loans by months on book, beside the number that its scores predict.

A score is the chance of going bad by the horizon. Mature vintages show which share of that comes
in each month, so a young vintage can be compared with its scores long before it matures.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.columns import BAD_AT, LABEL, SCORE, SEEN, UNDATED, WEIGHT
from fraudjob.labels.definition import horizon_months
from fraudjob.monitor.results import LEAST_POSITIVES
from fraudjob.settings import Settings
from fraudjob.summary.book import Vintage, Vintages
from fraudjob.times import local_time

_MOST_VINTAGES, _MOST_MONTHS = 60, 120
_MOST_UNDATED = 0.1  # of a vintage's bad loans, for its curve to be drawn
_LEAST_SCORED = 0.8  # of a vintage's loans, for it to have a prediction
Table = NDArray[np.float64]


@dataclass(frozen=True)
class Book:
    """The vintages, and their bad loans in each month on book, with a row for each vintage."""

    curves: Vintages
    observed: Table
    expected: Table  # 0 where there is no prediction, and in months still to come
    timed_by: Table  # the mature vintages' bad loans, in each month on book


def count_book(loans: pl.DataFrame, settings: Settings) -> Book | None:
    """Return the vintages of `loans`, or None unless some bad loan has a date.

    `loans` has the columns of `followed_loans`, SCORE where one was issued, and perhaps WEIGHT.
    """
    loans = _in_months(loans, settings)
    dated = loans.filter(~pl.col(UNDATED))["bad_in"]
    if dated.is_empty():
        return None
    horizon = min(horizon_months(settings) or int(dated.quantile(0.99) or 1), _MOST_MONTHS)
    loans = loans.with_columns(pl.col("bad_in", "followed", "months").clip(upper_bound=horizon))
    parts = loans.sort("vintage").partition_by("vintage")[-_MOST_VINTAGES:]
    # With weights, counts are in units of one bad row, whose number sets the uncertainty.
    unit = loans.drop_nulls("bad_in").select(pl.mean(WEIGHT)).item() or 1.0

    def by_month(part: pl.DataFrame, month: str, values: pl.Series) -> Table:
        counts = np.bincount(part[month].to_numpy(), values.to_numpy() / unit, horizon + 1)
        return counts.astype(np.float64)

    bads = [part.filter(pl.col("bad_in") <= pl.col("months")) for part in parts]
    observed = np.array([by_month(bad, "bad_in", bad[WEIGHT]) for bad in bads])
    timed = np.array([bad[UNDATED].sum() <= _MOST_UNDATED * len(bad) for bad in bads])
    mature = np.array([part[LABEL].count() > len(part) / 2 for part in parts])
    timed_by = observed[timed & mature].sum(axis=0)
    # Half a loan in each month, since a month with none so far is rare and not impossible.
    shares = np.append(0, timed_by[1:] + 0.5) / (timed_by.sum() + horizon / 2)

    expected, vintages = np.zeros_like(observed), []
    for at, (part, bad) in enumerate(zip(parts, bads, strict=True)):
        months, size = part["months"][0], float(part[WEIGHT].sum()) / unit
        scored = part.drop_nulls(SCORE)
        enough = len(scored) >= _LEAST_SCORED * len(part)
        mean_pd = float(np.average(scored[SCORE], weights=scored[WEIGHT])) if enough else None
        if predicts := mean_pd is not None and timed_by.sum() >= LEAST_POSITIVES:
            last_seen = by_month(part, "followed", part[SCORE].fill_null(mean_pd) * part[WEIGHT])
            still_followed = last_seen[::-1].cumsum()[::-1]
            expected[at, : months + 1] = (still_followed * shares)[: months + 1]
        curve: list[float | None] = (observed[at].cumsum() / size)[: months + 1].round(6).tolist()
        known_from = 0 if timed[at] else bad.select(pl.max("bad_in")).item()
        predicted = (expected[at].cumsum() / size)[: months + 1].round(6).tolist()
        vintages.append(
            Vintage(
                month=part["vintage"][0],
                loans=len(part),
                months=months,
                bad=len(bad),
                observed=[None] * known_from + curve[known_from:],
                predicted=predicted if predicts else [],
                mean_pd=mean_pd,
                expected=expected[at].sum() if predicts else None,
            )
        )
        if not timed[at]:  # spread them as predicted, or they would pass for one month's surge
            observed[at] = observed[at].sum() * expected[at] / (expected[at].sum() or 1)
    return Book(Vintages(horizon=horizon, vintages=vintages), observed, expected, timed_by)


def _in_months(loans: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Add `vintage` and its `months` on book, each loan's months `followed`, and `bad_in`."""
    start = local_time(settings.timezone).dt.date()

    def whole_months(end: pl.Expr) -> pl.Expr:
        apart = 12 * (end.dt.year() - start.dt.year()) + end.dt.month() - start.dt.month()
        short = (end.dt.day() < start.dt.day()) & (end < end.dt.month_end())
        return (apart - short.cast(pl.Int32)).clip(0)

    seen, bad = (local_time(settings.timezone, name).dt.date() for name in (SEEN, BAD_AT))
    weight = pl.col(WEIGHT).fill_null(1.0).clip(0) if WEIGHT in loans else pl.lit(1.0)
    loans = loans.with_columns(
        weight.alias(WEIGHT),
        vintage=start.dt.truncate("1mo"),
        followed=whole_months(seen).fill_null(0),
        months=whole_months(seen.max()).fill_null(0),
        bad_in=whole_months(bad - pl.duration(days=1)) + 1,
    ).filter(pl.col(WEIGHT) > 0)
    return loans.with_columns(pl.col("months").min().over("vintage"))
