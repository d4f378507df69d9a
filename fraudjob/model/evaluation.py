"""Compute the metrics of labelled scores, as the records that reports show."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
from numpy.typing import ArrayLike

from fraudjob import metrics
from fraudjob.policy.curve import thinned
from fraudjob.policy.thresholds import Scored, Threshold, cuts, top_shares
from fraudjob.record import Estimate
from fraudjob.store.records.card import (
    CalibrationRow,
    Curves,
    Evaluation,
    Figures,
    GainsRow,
    ScoreHistogram,
)

_CURVE_STEPS = 80


def ks_band(ks: float, abnormal: float) -> str:
    """Return what lenders call a KS of this size."""
    bands = {0.3: "some", 0.5: "strong", abnormal: "very strong"}
    return "none" if ks < 0.2 else next((n for top, n in bands.items() if ks <= top), "abnormal")


def figures(y: ArrayLike, score: ArrayLike, weight: ArrayLike | None = None) -> Figures:
    """Return the ranking metrics of the scores, with their intervals."""
    return _figures(metrics.ranking(y, score, sample_weight=weight))


def _figures(ranked: metrics.Ranking) -> Figures:
    names = Figures.model_fields.keys() - {"intervals"}
    intervals = {
        name: Estimate(value=getattr(ranked, name), low=low, high=high)
        for name, (low, high) in ranked.intervals.items()
    }
    return Figures(**{name: getattr(ranked, name) for name in names}, intervals=intervals)


def calibration_rows(
    names: Sequence[str],
    groups: ArrayLike,
    y: ArrayLike,
    score: ArrayLike,
    weight: ArrayLike | None = None,
) -> list[CalibrationRow]:
    """Compare each group's mean score with its rate of positives.

    `groups` holds each row's position in `names`. Empty groups are left out.
    """
    group, labels, scores = np.asarray(groups), np.asarray(y), np.asarray(score)
    weights = np.ones(len(labels)) if weight is None else np.asarray(weight)
    result = []
    for position, name in enumerate(names):
        inside = (group == position) & (weights > 0)
        if not inside.any():
            continue
        own, bad = weights[inside], labels[inside] == 1
        # In units of one positive row, since the evidence lies in how many of those there are.
        rows = round(own.sum() / (own[bad].mean() if bad.any() else own.min()))
        mean, positives = float(np.average(scores[inside], weights=own)), int(bad.sum())
        result.append(
            CalibrationRow(
                name=name,
                rows=rows,
                positives=positives,
                mean_score=mean,
                rate=Estimate(**metrics.wilson(positives, rows)._asdict()),
                p_value=metrics.jeffreys(positives, rows, mean),
            )
        )
    return result


def evaluate(
    scored: Scored, found: Mapping[str, Threshold], rule: str, abnormal_ks: float | None = None
) -> Evaluation:
    """Return the full evaluation: metrics, calibration, curves, gains and each threshold's results.

    Calibration needs scores from 0 to 1. Curves, gains and thresholds need both classes.
    """
    ranked, y, score, weight = scored.ranked, scored.y, scored.score, scored.weight
    mean_score = float(np.average(score, weights=weight))
    result = Evaluation(**dict(_figures(ranked)), base_rate=scored.base_rate, mean_score=mean_score)
    more: dict[str, object] = {}
    if score.min() >= 0 and score.max() <= 1:
        for loss in (metrics.log_loss, metrics.brier, metrics.mae):
            more[loss.__name__] = loss(y, score, sample_weight=weight)
        more["calibration"] = _calibration(scored)
    if ranked.ks is not None:
        more |= {
            "ks_band": ks_band(ranked.ks, abnormal_ks) if abnormal_ks else None,
            "curves": curves(ranked, [each.value for each in found.values()]),
            "cuts": cuts(scored, found, rule),
            "top_gains": cuts(scored, top_shares(scored), ""),
            "gains": [GainsRow(**asdict(row)) for row in ranked.gains()],
            "histogram": _histogram(scored),
        }
    return result.replace(**more)


def curves(ranked: metrics.Ranking, marks: Sequence[float]) -> Curves:
    """Return the ROC and precision-recall curves, thinned for a chart.

    Points are evenly spaced in recall, in false alarms and in the log of the rows flagged. The
    thresholds in `marks` are always included.
    """
    scores, caught, false = ranked.curve
    flagged, steps = caught + false, np.linspace(0, 1, _CURVE_STEPS)
    wanted = [
        np.searchsorted(caught, steps * caught[-1]),
        np.searchsorted(false, steps * false[-1]),
        np.searchsorted(flagged, np.geomspace(flagged[0], flagged[-1], _CURVE_STEPS)),
    ]
    at = thinned(ranked.curve, wanted, [*marks, ranked.ks_threshold or 0.0])
    return Curves(
        threshold=scores[at].tolist(),
        recall=(caught[at] / caught[-1]).tolist(),
        false_positive_rate=(false[at] / false[-1]).tolist(),
        precision=(caught[at] / flagged[at]).tolist(),
    )


def _calibration(scored: Scored) -> list[CalibrationRow]:
    """Return calibration in groups of equal total p(1 - p), which are finest near decisions."""
    order = np.argsort(scored.score)
    variance = np.cumsum((scored.score * (1 - scored.score) * scored.weight_or_ones)[order])
    count = int(np.clip(scored.ranked.positives // 15, 2, 10))
    at = np.searchsorted(variance, variance[-1] * np.arange(1, count) / count)
    edges = np.unique(scored.score[order[at]])
    lows, highs = [0, *edges], [*edges, 1]
    names = [f"{low:.3g} to {high:.3g}" for low, high in zip(lows, highs, strict=True)]
    groups = np.searchsorted(edges, scored.score, side="right")
    return calibration_rows(names, groups, scored.y, scored.score, scored.weight)


def _histogram(scored: Scored) -> ScoreHistogram:
    edges = np.histogram_bin_edges(scored.score, 30)
    # Even steps would put nearly every row of a rare event in the first bin.
    if edges[0] >= 0 and np.median(scored.score) < edges[-1] / 20:
        lowest = max(edges[0], edges[-1] * 1e-5)
        edges = np.array([edges[0], *np.geomspace(lowest, edges[-1], 31)[1:]])
    shares = []
    for label in (0, 1):
        inside = scored.y == label
        weight = None if scored.weight is None else scored.weight[inside]
        counts = np.histogram(scored.score[inside], edges, weights=weight)[0]
        shares.append((counts / counts.sum()).tolist())
    return ScoreHistogram(edges=edges.tolist(), negatives=shares[0], positives=shares[1])
