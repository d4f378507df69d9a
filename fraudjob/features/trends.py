"""Measure which way the rate of positives moves with a feature, and which features move alike."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics import freeze_bins
from fraudjob.metrics.arrays import Floats

Labels = NDArray[np.int8]
_STEPS, _LEAST_ROWS = 10, 30
_TOGETHER = 0.7  # a rank correlation
_BEND_P_VALUE, _BEND_SHARE = 0.001, 0.1  # the second is of the differences between the steps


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
    from scipy.optimize import isotonic_regression
    from scipy.stats import chi2

    evidence = association(x, y)
    if abs(evidence) < least_evidence or not evidence:
        return 0
    filled = ~np.isnan(x)
    x, y = x[filled], y[filled]
    steps = np.unique(np.searchsorted(freeze_bins(x, _STEPS), x), return_inverse=True)[1]
    rows = np.bincount(steps)
    rates = np.bincount(steps, y) / rows
    fitted = isotonic_regression(rates, weights=rows, increasing=evidence > 0).x
    bend, whole = ((rows * (rates - each) ** 2).sum() / y.var() for each in (fitted, y.mean()))
    if bend > max(_BEND_SHARE * whole, chi2.isf(_BEND_P_VALUE, max(len(rows) // 2, 1))):
        return 0
    return 1 if evidence > 0 else -1


def in_order(levels: Iterable[str]) -> list[str]:
    """Sort levels as a person would, with numbers by their value.

    >>> in_order(["B1", "A10", "A2"]), in_order(["10+ years", "1 year", "< 1 year"])
    (['A2', 'A10', 'B1'], ['< 1 year', '1 year', '10+ years'])
    """

    def key(level: str) -> tuple[list[tuple[int, float, str]], bool]:
        pieces = re.findall(r"(\d+(?:\.\d+)?)|([^\W\d]+)", level.lower())
        return [(0, float(n), "") if n else (1, 0, word) for n, word in pieces], "<" not in level

    return sorted(sorted(levels), key=key)


def move_together(x: np.ndarray) -> NDArray[np.bool_]:
    """Return, for each pair of a matrix's columns, whether they say much the same.

    They do if their ranks correlate, or if one's values tell when the other is blank, as a count of
    defaults does for the months since the last one.
    """
    from scipy.stats import rankdata

    ranks, blank = rankdata(x, axis=0, nan_policy="omit") / len(x), np.isnan(x).astype(np.float64)
    ranks = ranks.astype(np.float64)
    linked = np.maximum(_correlations(ranks, ranks), _correlations(blank, ranks)) >= _TOGETHER
    return np.asarray(linked | linked.T)


def _correlations(a: Floats, b: Floats) -> Floats:
    """Return the absolute correlation of each pair of columns, where both are filled."""
    in_a, in_b = (1.0 * ~np.isnan(each) for each in (a, b))
    a, b = np.nan_to_num(a), np.nan_to_num(b)
    rows, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spread_a, spread_b = rows * ((a**2).T @ in_b) - sum_a**2, rows * (in_a.T @ b**2) - sum_b**2
    usable = (rows >= _LEAST_ROWS) & (np.minimum(spread_a, spread_b) > 1e-9 * rows**2)
    scale = np.sqrt(np.where(usable, spread_a * spread_b, np.inf))
    return np.asarray(np.abs(rows * (a.T @ b) - sum_a * sum_b) / scale)
