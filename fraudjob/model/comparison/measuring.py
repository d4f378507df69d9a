"""Fit a candidate on each fold, and compare its metrics with a baseline's."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

import numpy as np

from fraudjob import metrics
from fraudjob.errors import CannotTrain
from fraudjob.features.encoding import encode
from fraudjob.metrics.proportions import Z95
from fraudjob.model.boosting import Prepared, prepare
from fraudjob.model.comparison.learners import Predict
from fraudjob.model.evaluation import curves
from fraudjob.model.training_set import Sample
from fraudjob.policy.thresholds import Scored
from fraudjob.record import Estimate
from fraudjob.settings import Training
from fraudjob.store.records.spec import Feature
from fraudjob.summary.compare import Candidate, OverFolds


@dataclass(frozen=True)
class FoldResult:
    """One fold's validation scores, with the time and the number of rows of its fit."""

    scored: Scored
    seconds: float
    rows: int


def run_folds(
    folds: Iterable[tuple[Sample, Sample]],
    features: Sequence[Feature],
    training: Training,
    fit: Callable[[Prepared], Predict],
) -> list[FoldResult]:
    """Fit and score each fold. Encoding and resampling see only the fold's training rows."""
    results = []
    for train, held in folds:
        if np.bincount(train.y, minlength=2).min() < 2:
            raise CannotTrain("A fold has too few positives to fit.")
        started = time.perf_counter()
        prepared = prepare(train, features, training)
        predict = fit(prepared)
        seconds = time.perf_counter() - started
        scored = held.scored(predict(encode(held.values, features, prepared.encodings)))
        results.append(FoldResult(scored, seconds, len(train.y)))
    return results


def pooled(results: Sequence[FoldResult]) -> FoldResult:
    """Join folds into one result, as leave-one-out needs: a single row has no metrics."""
    parts = [(each.scored.y, each.scored.score, _weight(each.scored)) for each in results]
    y, score, weight = map(np.concatenate, zip(*parts, strict=True))
    return replace(results[0], scored=Scored(y, score, weight))


def _weight(scored: Scored) -> np.ndarray:
    return np.ones(len(scored.y)) if scored.weight is None else scored.weight


def _figures(result: FoldResult) -> dict[str, float]:
    """Return one fold's metrics.

    F1 and Matthews flag as many rows as there are positives, which needs no calibration.
    """
    ranked = result.scored.ranked
    if ranked.undefined:
        raise CannotTrain(f"In one fold {ranked.undefined}.")
    levels, caught, false = ranked.curve
    flagged = caught + false
    cut = ranked.confusion(levels[np.abs(flagged - caught[-1]).argmin()])
    found = {name: getattr(ranked, name) for name in ("average_precision", "roc_auc", "ks")}
    return found | {"f1": cut.f1 or 0.0, "matthews": cut.matthews or 0.0}


def measured(candidate: Candidate, results: Sequence[FoldResult]) -> Candidate:
    """Return the candidate with its metrics over the folds, its cost and its curves."""
    by_fold = [_figures(result) for result in results]
    values = {name: [each[name] for each in by_fold] for name in by_fold[0]}
    figures = {n: OverFolds(mean=fmean(v), low=min(v), high=max(v)) for n, v in values.items()}
    largest = max((each.scored.ranked for each in results), key=lambda ranked: ranked.positives)
    return candidate.replace(
        figures=figures,
        fit_seconds=fmean(result.seconds for result in results),
        fit_rows=round(fmean(result.rows for result in results)),
        curves=curves(largest, []),
    )


def _error(low: float, high: float) -> float:
    return (high - low) / (2 * Z95)


def _estimate(value: float, error: float) -> Estimate:
    return Estimate(value=value, low=value - Z95 * error, high=value + Z95 * error)


def paired(results: Sequence[FoldResult], baseline: Sequence[FoldResult]) -> Estimate:
    """Return the mean difference in average precision over folds that have the same rows."""
    found = [
        metrics.paired_difference(
            own.scored.y, own.scored.score, other.scored.score, sample_weight=own.scored.weight
        )
        for own, other in zip(results, baseline, strict=True)
    ]
    error = np.linalg.norm([_error(each.low, each.high) for each in found]) / len(found)
    return _estimate(fmean(each.value for each in found), float(error))


def unpaired(results: Sequence[FoldResult], baseline: Sequence[FoldResult]) -> Estimate:
    """Return the difference in mean average precision between splits with different rows.

    Folds that overlap are not independent, so at most four count towards the standard error.
    """

    def summary(folds: Sequence[FoldResult]) -> tuple[float, float]:
        ranked = [fold.scored.ranked for fold in folds]
        errors = [_error(*each.intervals["average_precision"]) for each in ranked]
        mean = fmean(each.average_precision or 0 for each in ranked)
        return mean, fmean(errors) / min(len(folds), 4) ** 0.5

    (own, own_error), (other, other_error) = summary(results), summary(baseline)
    return _estimate(own - other, float(np.hypot(own_error, other_error)))


def beyond_noise(difference: Estimate, rivals: int) -> bool:
    """Return whether a gain is significant, with Bonferroni's correction for `rivals` tests."""
    bar = NormalDist().inv_cdf(1 - 0.025 / rivals)
    return difference.value > max(bar * _error(difference.low, difference.high), 0.002)
