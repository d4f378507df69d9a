"""Measure how the rate of positives moves with a number, or along a category's ordered levels."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fraudjob.features.kernels import Ints
from fraudjob.metrics import freeze_bins
from fraudjob.metrics.arrays import Floats

Labels = NDArray[np.int8]
_STEPS = 10
_BEND_P_VALUE, _BEND_SHARE = 0.001, 0.2  # the second is of the differences between the steps


def association(x: Floats, y: Labels) -> float:
    """Return the rank correlation of values and labels, in standard errors. Blanks are skipped."""
    from scipy.stats import rankdata

    filled = ~np.isnan(x)
    ranks, y = rankdata(x[filled]), y[filled]
    if len(y) < 2 or not ranks.std() or not y.std():
        return 0.0
    return float(np.corrcoef(ranks, y)[0, 1] * np.sqrt(len(y)))


def direction(x: Floats, y: Labels, least_evidence: float) -> Literal[-1, 0, 1]:
    """Return 1 if positives clearly grow commoner as a value rises, -1 if rarer, and else 0.

    The association must reach `least_evidence` standard errors, and the rate must not clearly turn
    back on the way, as it does in a U.
    """
    from scipy.stats import chi2

    evidence = association(x, y)
    if abs(evidence) < least_evidence or not evidence:
        return 0
    filled = ~np.isnan(x)
    x, y = x[filled], y[filled]
    steps = np.unique(np.searchsorted(freeze_bins(x, _STEPS), x), return_inverse=True)[1]
    rows = np.bincount(steps)
    rates = np.bincount(steps, y) / rows
    fitted = monotone_rates(rates, rows, rising=evidence > 0)
    bend, whole = ((rows * (rates - each) ** 2).sum() / y.var() for each in (fitted, y.mean()))
    if bend > max(_BEND_SHARE * whole, chi2.isf(_BEND_P_VALUE, max(len(rows) // 2, 1))):
        return 0
    return 1 if evidence > 0 else -1


def monotone_rates(rates: Floats, rows: Ints | Floats, *, rising: bool) -> Floats:
    """Return the nearest rates that never fall, or never rise: neighbours that do are pooled."""
    from scipy.optimize import isotonic_regression

    return np.asarray(isotonic_regression(rates, weights=rows, increasing=rising).x)


def in_order(levels: Iterable[str]) -> list[str]:
    """Sort levels as a person would, with numbers by their value.

    >>> in_order(["B1", "A10", "A2"]), in_order(["10+ years", "1 year", "< 1 year"])
    (['A2', 'A10', 'B1'], ['< 1 year', '1 year', '10+ years'])
    """

    def key(level: str) -> tuple[list[tuple[int, float, str]], bool]:
        pieces = re.findall(r"(\d+(?:\.\d+)?)|([^\W\d]+)", level.lower())
        return [(0, float(n), "") if n else (1, 0, word) for n, word in pieces], "<" not in level

    return sorted(sorted(levels), key=key)
