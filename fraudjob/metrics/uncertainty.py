"""Sampling error of the ranking figures, from each row's influence on them.

Weights are read as sampling weights: a row that stands for ten is still one observation, and
multiplying all weights by a constant changes nothing.
"""

import numpy as np

from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.classes import ClassScores
from fraudjob.metrics.proportions import wilson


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


def bounded_interval(value: float, variance: float, rarer_rows: int) -> tuple[float, float]:
    """Wilson's interval for a share that has this variance, so it stays between 0 and 1.

    A perfect or constant score shows no variance at all; the rarer class's size then stands in.
    """
    spread = value * (1 - value)
    trials = spread / variance if spread > 1e-12 and variance > 1e-24 else rarer_rows
    _, low, high = wilson(value * trials, trials)
    return min(low, value), max(high, value)
