"""What a threshold does: rows with score >= threshold are flagged."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fraudjob.metrics.arrays import as_labels, as_scores, labelled, require_length


@dataclass(frozen=True)
class Confusion:
    """Counts, or sums of weights. A ratio is None where its denominator is zero."""

    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    @property
    def matrix(self) -> list[list[float]]:
        """Rows are the labels 0 and 1, columns the decisions 0 and 1, as in scikit-learn."""
        return [
            [self.true_negatives, self.false_positives],
            [self.false_negatives, self.true_positives],
        ]

    @property
    def accuracy(self) -> float | None:
        right = self.true_positives + self.true_negatives
        return _ratio(right, right + self.false_positives + self.false_negatives)

    @property
    def precision(self) -> float | None:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float | None:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f1(self) -> float | None:
        doubled = 2 * self.true_positives
        return _ratio(doubled, doubled + self.false_positives + self.false_negatives)

    @property
    def matthews(self) -> float | None:
        (tn, fp), (fn, tp) = self.matrix
        spread = math.sqrt((tp + fp) * (tn + fn)) * math.sqrt((tp + fn) * (tn + fp))
        return _ratio(tp * tn - fp * fn, spread)


def confusion(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float,
    *,
    sample_weight: ArrayLike | None = None,
) -> Confusion:
    """The outcome of flagging rows with score >= threshold.

    >>> confusion([0, 1, 1, 0], [0, 1, 1, 1], 0.5).matrix
    [[1.0, 1.0], [0.0, 2.0]]
    """
    labels, scores, weights = labelled(y_true, y_score, sample_weight)
    flagged = scores >= as_threshold(threshold)
    cells = labels & flagged, ~labels & flagged, labels & ~flagged, ~labels & ~flagged
    if weights is None:
        return Confusion(*(float(np.count_nonzero(cell)) for cell in cells))
    return Confusion(*(float(weights[cell].sum()) for cell in cells))


def precision_at_k(
    y_true: ArrayLike, y_score: ArrayLike, entity_codes: ArrayLike, day_codes: ArrayLike, k: int
) -> float:
    """The mean over days of the share of positives among the day's `k` highest-scoring entities.

    An entity has its highest score of the day, and is positive if any of that day's rows is.
    Entities tied for the last places share them. A day with fewer than `k` counts those it has.
    """
    labels = as_labels(y_true)
    scores = as_scores(y_score, "y_score", len(labels))
    entities, days = np.asarray(entity_codes), np.asarray(day_codes)
    require_length(entities, "entity_codes", len(labels))
    require_length(days, "day_codes", len(labels))
    if k < 1 or not len(labels):
        raise ValueError("Precision at k needs at least one row, and a k of 1 or more.")
    by_day = np.argsort(days, kind="stable")
    days = days[by_day]
    shares = []
    for rows in np.split(by_day, np.flatnonzero(days[1:] != days[:-1]) + 1):
        rows = rows[np.argsort(entities[rows])]
        entity = entities[rows]
        starts = np.flatnonzero(np.append(True, entity[1:] != entity[:-1]))
        highest = np.maximum.reduceat(scores[rows], starts)
        positive = np.logical_or.reduceat(labels[rows], starts)
        places = min(k, len(starts))
        last = np.partition(highest, -places)[-places]
        sure = positive[highest > last]
        shares.append(
            (sure.sum() + (places - len(sure)) * positive[highest == last].mean()) / places
        )
    return float(np.mean(shares))


def as_threshold(threshold: float) -> float:
    if math.isnan(threshold):
        raise ValueError("threshold must be a number, not NaN.")
    return float(threshold)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
