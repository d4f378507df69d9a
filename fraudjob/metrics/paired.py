"""Test whether one set of scores ranks the same rows better than another."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fraudjob.metrics.arrays import Flags, Floats, Integers, as_labels, as_scores, as_weights
from fraudjob.metrics.classes import split_by_class
from fraudjob.metrics.curves import ranking
from fraudjob.metrics.jit import frozen, kernel, thread_map
from fraudjob.metrics.proportions import Z95, Interval
from fraudjob.metrics.uncertainty import placements, variance_of_mean

_RESAMPLES = 400
# How often a resample holds a row, by a random byte: Poisson(1) in 256ths, with a mean of 1.
_COPIES = np.repeat(np.arange(6.0), [94, 95, 46, 16, 4, 1])


def paired_difference(
    y_true: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    *,
    metric: Literal["average_precision", "roc_auc"] = "average_precision",
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
) -> Interval:
    """Return the metric of `first` less that of `second`, with a 95% interval.

    The standard error is DeLong's for ROC AUC, and from a seeded paired bootstrap for average
    precision. With a single row in a class, the interval is the whole range.
    """
    if metric not in ("average_precision", "roc_auc"):
        raise ValueError(f'metric must be "average_precision" or "roc_auc", not {metric!r}.')
    labels = as_labels(y_true)
    pair = [as_scores(first, "first", len(labels)), as_scores(second, "second", len(labels))]
    weights = as_weights(sample_weight, len(labels))
    one, other = (ranking(labels, scores, sample_weight=weights) for scores in pair)
    if one.undefined:
        raise ValueError(f"The scores cannot be compared: {one.undefined}.")
    value = getattr(one, metric) - getattr(other, metric)
    if one.auc_variance is None:
        return Interval(value, -1.0, 1.0)
    if weights is not None:
        counted = weights > 0
        labels, weights, pair = labels[counted], weights[counted], [s[counted] for s in pair]
    if metric == "roc_auc":
        variance = _delong_variance(labels, pair, weights)
    else:
        variance = _bootstrap_variance(labels, pair, weights, seed)
    half_width = Z95 * math.sqrt(variance)
    return Interval(value, max(-1.0, value - half_width), min(1.0, value + half_width))


def _delong_variance(labels: Flags, pair: list[Floats], weights: Floats | None) -> float:
    def place(scores: Floats) -> list[Floats]:
        positives, negatives = split_by_class(labels, scores, weights)
        return [placements(scores[labels], negatives), placements(scores[~labels], positives)]

    return sum(
        variance_of_mean(first - second, None if weights is None else weights[rows])
        for rows, first, second in zip((labels, ~labels), *thread_map(place, pair), strict=True)
    )


def _bootstrap_variance(
    labels: Flags, pair: list[Floats], weights: Floats | None, seed: int
) -> float:
    def tally_slots(scores: Floats) -> Integers:
        # Only the positives' scores are thresholds that matter, so no resample needs a sort.
        return 2 * np.searchsorted(np.unique(scores[labels]), scores, "right") + labels

    first, second = thread_map(tally_slots, pair)
    size = int(max(first.max(), second.max())) // 2 + 1
    weights = frozen(np.ones(len(labels)) if weights is None else weights, np.float64)

    def resample(rng: np.random.Generator) -> float:
        draws = rng.bit_generator.random_raw(len(labels) // 8 + 1).view(np.uint8)
        return _resampled_difference(first, second, weights, draws, np.zeros((2, 2 * size)))

    differences = thread_map(resample, np.random.default_rng(seed).spawn(_RESAMPLES))
    return float(np.nanvar(differences, ddof=1))  # a resample with no positive gives NaN


@kernel
def _resampled_difference(
    first: Integers, second: Integers, weights: Floats, draws: NDArray[np.uint8], tally: Floats
) -> float:
    for row in range(len(first)):
        weight = weights[row] * _COPIES[draws[row]]
        tally[0, first[row]] += weight
        tally[1, second[row]] += weight
    difference = 0.0
    for side in range(2):
        caught = false = precisions = 0.0
        for slot in range(tally.shape[1] - 2, 0, -2):
            false += tally[side, slot]
            found = tally[side, slot + 1]
            if found > 0:
                caught += found
                precisions += found * caught / (caught + false)
        if caught == 0:
            return np.nan
        difference += (1 - 2 * side) * precisions / caught
    return difference
