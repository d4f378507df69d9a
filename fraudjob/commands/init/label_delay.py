"""Measure how long labels take to arrive: from their dates, or from where positives thin out."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

_LEAST_EVIDENCE = 8.0  # log-likelihood ratio of a fall against a steady rate
_DOUBT = 4.0  # from here up to that, the fall is neither shown nor ruled out
_FLOOR = 0.03  # of the usual rate: a few labels come at once
_LOWER_LEVEL = 0.1  # of the usual rate: from here up, a flat stretch is more than those few
_BLOCKS = 20
_SURGE = 2.0  # times the usual rate
_LATEST_SHARE = 0.2  # of the rows
_STILL_USUAL = 0.5  # of the usual rate


class Delay(NamedTuple):
    """A label delay, and the evidence for it."""

    length: timedelta | None  # None if the rows do not show it
    why: str


class _Days(NamedTuple):
    """The rows and the positives of each day, the latest first."""

    ages: np.ndarray
    size: np.ndarray
    found: np.ndarray

    def rate(self, days: np.ndarray) -> float:
        return float(self.found[days].sum() / max(self.size[days].sum(), 1))

    def expected(self, shape: np.ndarray) -> np.ndarray:
        """Return each day's positives if their rate followed `shape`."""
        return np.asarray(self.size * shape * self.found.sum() / (self.size * shape).sum())

    def likelihood(self, shape: np.ndarray) -> float:
        return float(self.found @ np.log(self.expected(shape)))


def delay_from_reports(times: pl.Series, reported: pl.Series) -> Delay | None:
    """Return the whole days within which 95% of the older positives were reported, if any was.

    The younger half is left out, since only its quick reports can have come yet.
    """
    rows = pl.DataFrame({"time": times, "lag": reported - times}).drop_nulls()
    lags = rows.filter(pl.col("time") <= pl.col("time").median())["lag"]
    if (seconds := lags.dt.total_seconds().quantile(0.95, "higher")) is None:
        return None
    days = max(1, -(-seconds // 86400))
    return Delay(timedelta(days=days), "within which 95% of the positives were reported")


def delay_from_rate(times: pl.Series, positive: pl.Series, clock: datetime) -> Delay:
    """Return the age below which positives thin out, or zero if they go on up to `clock`."""
    if not positive.any():
        return Delay(None, "no row is positive yet")
    days = _without_surges(_by_day(times, positive, clock))
    length, likelihood, evidence = _thinning(days)
    if evidence < _LEAST_EVIDENCE:
        latest = np.cumsum(days.size) - days.size < _LATEST_SHARE * days.size.sum()
        if evidence < _DOUBT and days.rate(latest) >= _STILL_USUAL * days.rate(~latest):
            return Delay(timedelta(0), "since the latest rows have their positives already")
        return Delay(None, "the latest rows have few positives, which may be chance or late labels")
    if (level := _lower_level(days, likelihood)) is not None:
        return Delay(
            None,
            f"the latest rows have a steady {level:.0%} of the earlier rate of positives, which "
            "may be a real change or late labels",
        )
    return Delay(timedelta(days=length), "since the positives thin out over that time at the end")


def _by_day(times: pl.Series, positive: pl.Series, clock: datetime) -> _Days:
    days = (
        pl.DataFrame({"time": times, "positive": positive})
        .group_by(age=(clock - pl.col("time")).dt.total_days().clip(0))
        .agg(pl.len(), pl.col("positive").sum())
        .sort("age")
    )
    return _Days(*(column.to_numpy().astype(float) for column in days))


def _without_surges(days: _Days) -> _Days:
    """Leave out the days of an attack, after which ordinary days would seem to lack labels."""
    block = (_BLOCKS * (np.cumsum(days.size) - days.size) // days.size.sum()).astype(int)
    found, size = (np.bincount(block, each)[block] for each in (days.found, days.size))
    usual = np.quantile(np.repeat(found / size, np.ceil(100 * days.size / size).astype(int)), 0.75)
    # With few positives, twice the usual count is only chance.
    surge = found > _SURGE * usual * size + 3 * np.sqrt(usual * size)
    return _Days(*(each[~surge] for each in days)) if usual else days


def _limits(days: _Days) -> np.ndarray:
    """Return the ages at which the rate may change: a tenth of the rows must be older."""
    limits = days.ages[1:][np.cumsum(days.size)[:-1] <= 0.9 * days.size.sum()]
    return np.asarray(limits[:: len(limits) // 400 + 1])


def _thinning(days: _Days) -> tuple[float, float, float]:
    """Fit positives that fall towards none at the end, at once or by degrees.

    Return the age where that begins, the log likelihood, and the evidence against a steady rate.
    """
    shapes = [
        (limit, np.maximum(shape, _FLOOR))
        for limit in _limits(days)
        for shape in (days.ages >= limit, np.minimum((days.ages + 0.5) / limit, 1))
    ]
    if len(days.ages) < 3 or not shapes:
        return 0.0, 0.0, 0.0
    limit, shape = max(shapes, key=lambda each: days.likelihood(each[1]))
    best, expected, old = days.likelihood(shape), days.expected(shape), days.ages >= limit
    # Fraud comes in bursts, so days differ by more than chance alone would have them.
    spread = max(1.0, float(np.mean((days.found - expected)[old] ** 2 / expected[old])))
    evidence = (best - days.likelihood(np.ones_like(shape))) / spread
    return float(limit), best, evidence


def _lower_level(days: _Days, to_beat: float) -> float | None:
    """Return the later rate as a share of the earlier, if two flat levels fit the days better."""
    fits = []
    for limit in _limits(days):
        young = days.ages < limit
        if _LOWER_LEVEL * days.rate(~young) <= days.rate(young) < days.rate(~young):
            level = days.rate(young) / days.rate(~young)
            fits.append((days.likelihood(np.where(young, level, 1)), level))
    return max(fits)[1] if fits and max(fits)[0] > to_beat else None
