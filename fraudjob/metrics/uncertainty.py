"""Sampling error of the ranking figures, from each row's influence on them.

Weights are read as sampling weights: a row that stands for ten is still one observation, and
multiplying all weights by a constant changes nothing.
"""

import math

import numpy as np

from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.classes import ClassScores
from fraudjob.metrics.proportions import Z95, wilson

# The 97.5% point of KS for a useless score, in standard errors of the gap at the median.
_KOLMOGOROV = 2.96


def placements(scores: Floats, other: ClassScores) -> Floats:
    """The share of the other class that lies above each score, with ties counting half."""
    return (other.flagged(scores) + other.flagged(scores, strictly=True)) / (2 * other.total)


def variance_of_mean(values: Floats, weights: Floats | None) -> float:
    rows = len(values)
    if rows < 2:
        return 0.0
    errors = values - np.average(values, weights=weights)
    errors *= 1 / rows if weights is None else weights / weights.sum()
    return float(np.square(errors).sum()) * rows / (rows - 1)


def auc_variance(positives: ClassScores, negatives: ClassScores) -> float:
    return sum(
        variance_of_mean(placements(own.scores, other), own.weights)
        for own, other in ((positives, negatives), (negatives, positives))
    )


def average_precision_variance(positives: ClassScores, negatives: ClassScores) -> float:
    """The sum over rows of (weight times the derivative of the figure by that weight) squared."""
    caught, false = positives.flagged(positives.scores), negatives.flagged(positives.scores)
    share = (1.0 if positives.weights is None else positives.weights) / positives.total
    precision = caught / (caught + false)
    # A row moves the precision at every positive that scores no higher than it does.
    gain = np.append(0.0, np.cumsum(share * (1 - precision) / (caught + false)))
    loss = np.append(0.0, np.cumsum(share * precision / (caught + false)))
    of_positives = gain[np.searchsorted(positives.scores, positives.scores, "right")]
    of_positives += (precision - np.sum(share * precision)) / positives.total
    of_negatives = loss[np.searchsorted(positives.scores, negatives.scores, "right")]
    return sum(
        float(np.square(influence if own.weights is None else influence * own.weights).sum())
        for own, influence in ((positives, of_positives), (negatives, of_negatives))
    )


def ks_variance(positives: ClassScores, negatives: ClassScores, threshold: float) -> float:
    """That of the gap between the two classes' flagged shares, with the threshold held still."""
    return sum(
        variance_of_mean((own.scores >= threshold).astype(np.float64), own.weights)
        for own in (positives, negatives)
    )


def auc_interval(auc: float, variance: float, rarer_rows: int) -> tuple[float, float]:
    # A few rows often hold no badly placed one, so allow for one more in the middle of the ranks.
    variance += (0.5 / rarer_rows) ** 2
    return _wilson_around(auc, max(rarer_rows, auc * (1 - auc) / variance))


def average_precision_interval(
    precision: float, variance: float, rarer_rows: int
) -> tuple[float, float]:
    variance += (precision / rarer_rows) ** 2  # with one more positive, which is missed
    return _wilson_around(precision, precision * max(1 - precision, 1 / rarer_rows) / variance)


def ks_interval(ks: float, variance: float, rarer_rows: int) -> tuple[float, float]:
    """KS is the best of many gaps and so runs high; its interval reaches further down than up."""
    error = math.sqrt(variance + 1 / rarer_rows**2)  # with one more row on the wrong side
    return max(0.0, ks - _KOLMOGOROV * error), min(1.0, ks + Z95 * error)


def _wilson_around(value: float, trials: float) -> tuple[float, float]:
    """The interval of a share that has the figure's variance, which stays between 0 and 1."""
    _, low, high = wilson(value * trials, trials)
    return min(low, value), max(high, value)
