"""How surprising a day's peak is, and how surprising it must be among so many keys.

A peak is tested as a negative binomial count, whose mean is near the value's usual peak. Surprise
is minus the log of that p-value. Each of a day's tests gets an equal part of FALSE_PER_DAY, so by
Bonferroni's inequality no more false attacks than that are expected, however the tests depend on
each other. Where the peers' own surprises show a heavier tail than the model's, the limit grows
in proportion.
"""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import betainc

from fraudjob.metrics.jit import frozen
from fraudjob.monitor.attacks.activity import Pattern
from fraudjob.monitor.attacks.kernels import usual_peaks

FALSE_PER_DAY = 1 / 60
_SHAPE = 8.0  # an honest value's rate varies by about a third, on top of chance


def surprise(count: ArrayLike, expected: ArrayLike) -> np.ndarray:
    """Return minus the log of the chance of `count` or more.

    >>> surprise([2, 20], 2).round(1).tolist()
    [0.6, 20.0]
    """
    mean = np.asarray(expected, float)
    return np.asarray(-np.log(np.maximum(betainc(count, _SHAPE, mean / (mean + _SHAPE)), 1e-300)))


def with_surprise(peaks: pl.DataFrame, patterns: Sequence[Pattern]) -> pl.DataFrame:
    """Add to each daily peak the value's `usual` peak, the `expected` one, and the `surprise`."""
    peaks = peaks.sort("pattern", pl.col("value").hash(), "day")
    groups = peaks.select(pl.struct("pattern", "value").rle_id()).to_series()
    usual = usual_peaks(*(frozen(each, np.int64) for each in (groups, peaks["day"], peaks["peak"])))
    # With no past, a value may still do what any does: one payment, or for a burst two.
    floors = np.array([2 if each.kind == "burst" else 1 for each in patterns])
    # The usual peak is among a month's highest, so take off one Poisson standard deviation.
    mean = usual - np.sqrt(usual)
    expected = np.maximum(mean, peaks["trade"].to_numpy()).clip(floors[peaks["pattern"]])
    return peaks.with_columns(
        usual=usual, expected=expected, surprise=surprise(peaks["peak"].to_numpy(), expected)
    )


def limit_for(tests: float) -> float:
    """Return the surprise that an attack must reach, where a day has this many tests."""
    return math.log(max(tests, 1) / FALSE_PER_DAY)


def overdispersion(daily_highest: Sequence[float], values: float) -> float:
    """Return how many times more surprising the peers are than the model says, and at least 1.

    Were the model right, the highest surprise among a day's `values` would have the median
    log(values / log 2). A median is not moved by attacks on fewer than half of the days.
    """
    return max(1.0, median(daily_highest) / math.log(max(values, 2) / math.log(2)))
