"""Keep labelled scores as a short curve, and turn such a curve back into weighted rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from fraudjob.metrics import Curve
from fraudjob.metrics.arrays import Integers
from fraudjob.policy.thresholds import Scored
from fraudjob.store.records.card import Evaluation
from fraudjob.store.records.policy import ScoreCurve

_STEPS = 1_000


def thinned(curve: Curve, wanted: Sequence[Integers], marks: Iterable[float]) -> Integers:
    """Return the points of a curve to keep: those `wanted`, those of `marks`, and the last."""
    last = len(curve.thresholds) - 1
    marked = np.searchsorted(-curve.thresholds, -np.array(list(marks)), side="right") - 1
    return np.unique(np.concatenate([*wanted, marked, [last]]).clip(0, last))


def to_curve(scored: Scored, marks: Iterable[float]) -> ScoreCurve:
    """Return a curve with the thresholds in `marks`, and steps of about 1% in the rows flagged."""
    scores, caught, false = scored.ranked.curve
    flagged = caught + false
    wanted = [
        np.searchsorted(flagged, np.geomspace(flagged[0], flagged[-1], _STEPS)),
        np.searchsorted(caught, np.linspace(0, caught[-1], _STEPS // 2)),
    ]
    at = thinned(scored.ranked.curve, wanted, marks)
    value = scored.by_value and scored.by_value.curve.true_positives[at].tolist()
    return ScoreCurve(
        threshold=scores[at].tolist(),
        positives=caught[at].tolist(),
        negatives=false[at].tolist(),
        value=value,
        days=scored.days,
    )


def from_curve(curve: ScoreCurve) -> Scored:
    """Return a positive and a negative row for each point, weighted so that they give the curve."""
    positives, negatives = (np.diff(each, prepend=0) for each in (curve.positives, curve.negatives))
    weight, amount = np.concatenate([positives, negatives]), None
    real = weight > 0
    if curve.value is not None:
        amount = np.tile(np.diff(curve.value, prepend=0), 2)[real] / weight[real]
    y = np.repeat(np.array([1, 0], np.int8), len(positives))
    return Scored(y[real], np.tile(curve.threshold, 2)[real], weight[real], amount, curve.days)


def charted_curve(result: Evaluation) -> ScoreCurve | None:
    """Return the curve behind an evaluation's charts, which has no amounts."""
    if not (result.curves and result.cuts):
        return None
    cut = max(result.cuts, key=lambda each: each.alert_rate)
    positives = cut.true_positives + cut.false_negatives
    negatives = cut.false_positives + cut.true_negatives
    flagged = cut.true_positives + cut.false_positives
    return ScoreCurve(
        threshold=result.curves.threshold,
        positives=[share * positives for share in result.curves.recall],
        negatives=[share * negatives for share in result.curves.false_positive_rate],
        days=flagged / cut.alerts_per_day if cut.alerts_per_day else None,
    )
