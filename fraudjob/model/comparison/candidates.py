"""List and run the candidates, on the job's own features and folds, never on its test block."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import get_args

import numpy as np

from fraudjob.columns import TIME
from fraudjob.errors import CannotTrain, explain
from fraudjob.metrics.jit import thread_count
from fraudjob.model.boosting import Prepared
from fraudjob.model.comparison import learners, measuring, schemes
from fraudjob.model.comparison.measuring import FoldResult
from fraudjob.model.imbalance import row_limit
from fraudjob.model.split import Split
from fraudjob.model.training_set import Sample, TrainingSet
from fraudjob.model.xgboost_fit import Parameters, boost, margins
from fraudjob.settings import Imbalance, Training
from fraudjob.store.records.spec import Feature
from fraudjob.summary.compare import Candidate

Entry = tuple[Candidate, Callable[[], list[FoldResult]]]
_DEFAULT_TREATMENTS = ("none", "weights", "undersample", "smote")
_NEGATIVES_KEPT = (1.0, 0.5, 0.25, 0.1, 0.03, 0.01)
_MOST_ROWS, _SPLIT_ROWS, _OUTLIER_K = 1_000_000, 50_000, 3.0


@dataclass(frozen=True)
class Experiment:
    """What all candidates share: the job's rows, split, features and XGBoost parameters."""

    table: TrainingSet
    split: Split
    features: Sequence[Feature]
    parameters: Parameters
    trees: int

    @property
    def training(self) -> Training:
        """Return the job's training settings."""
        return self.table.settings.training

    @cached_property
    def _validation(self) -> list[Sample]:
        limit = self.training.max_rows // 8
        return [self.table.block(rows, limit, self.features) for _, rows in self.split.folds]

    @cached_property
    def _fitting(self) -> list[Sample]:
        limit = self.training.max_rows // 3
        return [self.table.block(rows, limit, self.features) for rows, _ in self.split.folds]

    def folds(self, limit: int | None) -> Iterator[tuple[Sample, Sample]]:
        """Yield each fold's training rows, thinned to about `limit`, and its validation rows."""
        for (rows, _), usual, held in zip(
            self.split.folds, self._fitting, self._validation, strict=True
        ):
            whole = limit is None or limit >= len(usual.y)
            yield usual if whole else self.table.block(rows, limit or 0, self.features), held

    def xgboost(self, prepared: Prepared) -> learners.Predict:
        """Fit XGBoost with the job's parameters, and return its scoring function."""
        seed, threads = self.training.seed, thread_count()
        booster = boost(prepared.examples, self.parameters, seed, self.trees, threads=threads)
        return lambda x: margins(booster, x) + prepared.offset

    def _boost(self, folds: Iterator[tuple[Sample, Sample]], **changes: object) -> list[FoldResult]:
        """Fit XGBoost on each fold, with `changes` to the training settings."""
        training = self.training.replace(**changes)
        return measuring.run_folds(folds, self.features, training, self.xgboost)

    def with_settings(self, **changes: object) -> list[FoldResult]:
        """Measure XGBoost on each fold, with `changes` to the training settings."""
        limit = row_limit(self.training.replace(**changes), self.training.max_rows)
        return self._boost(self.folds(limit), **changes)

    def with_learner(self, learner: learners.Learner) -> list[FoldResult]:
        """Measure another learner on each fold, with no imbalance or outlier treatment."""
        folds, seed = self.folds(learner.most_rows), self.training.seed
        if not learner.labelled:
            folds = ((_undo_thinning(train, seed), held) for train, held in folds)
        untreated = self.training.replace(imbalance="none", outliers=None)
        fit = partial(learners.fit, learner, seed=seed)
        return measuring.run_folds(folds, self.features, untreated, lambda rows: fit(rows.examples))

    def with_thinning(self, share: float) -> list[FoldResult]:
        """Measure XGBoost on each fold, fitted on all positives and `share` of the negatives."""

        def limit(rows: np.ndarray) -> int:
            positives = int(self.table.y[rows].sum())
            return positives + round(share * (len(rows) - positives))

        blocks = (
            self.table.block(rows, limit(rows), self.features) for rows, _ in self.split.folds
        )
        return self._boost(zip(blocks, self._validation, strict=True), imbalance="none")

    @cached_property
    def _to_split(self) -> schemes.Rows:
        block = self.table.block(self.split.before_test, _SPLIT_ROWS, self.features)
        times = self.table.rows[TIME]
        spans = ((times.gather(train), times.gather(held)) for train, held in self.split.folds)
        in_time = schemes.time_pairs(block, spans) if self.split.kind == "time" else None
        entity = next(iter(self.table.settings.columns.entities), None)
        return schemes.Rows(block, in_time, entity, self.training.seed)

    def split_by(self, scheme: str) -> list[FoldResult]:
        """Measure XGBoost on the folds of another splitting scheme."""
        block, pairs = self._to_split.block, schemes.SCHEMES[scheme](self._to_split)
        folds = ((block.take(train), block.take(held)) for train, held in pairs)
        results = self._boost(folds, imbalance="none")
        return [measuring.pooled(results)] if len(pairs[0][1]) == 1 else results


def _undo_thinning(block: Sample, seed: int) -> Sample:
    """Resample to the original class balance, so that a learner without labels gains no hint."""
    draws = np.random.default_rng(seed).random(len(block.y))
    keep = draws < block.weight / block.weight.max()
    keep[np.flatnonzero(block.y == 1)[:2]] = True  # encoding needs both classes
    return block.take(np.flatnonzero(keep))


def entries(experiment: Experiment, *, everything: bool) -> Iterator[Entry]:
    """Yield each candidate with the function that measures it, each baseline before its rivals."""
    training = experiment.training
    yield Candidate(name="XGBoost, as the job has it", group="own"), experiment.with_settings
    for name, learner in learners.LEARNERS.items():
        if everything or learner.default:
            found = Candidate(name=name, group="learner" if learner.labelled else "unsupervised")
            yield found, partial(experiment.with_learner, learner)
    for name in get_args(Imbalance) if everything else _DEFAULT_TREATMENTS:
        if name != training.imbalance:
            found = Candidate(name=name, group="imbalance", setting=f'imbalance = "{name}"')
            yield found, partial(experiment.with_settings, imbalance=name)
    if everything and training.outliers is None:
        setting = f"outliers = {_OUTLIER_K:g}"
        found = Candidate(name="without outliers", group="imbalance", setting=setting)
        yield found, partial(experiment.with_settings, outliers=_OUTLIER_K)

    counts = np.array([np.bincount(experiment.table.y[rows]) for rows, _ in experiment.split.folds])
    most = _MOST_ROWS if everything else training.max_rows
    for share in _NEGATIVES_KEPT:
        kept = share * counts[:, 0]
        if (kept >= counts[:, 1]).all() and kept.max() <= most:
            name = f"{share:.0%} of the negatives"
            found = Candidate(name=name, group="thinning", negatives_kept=share)
            yield found, partial(experiment.with_thinning, share)
    for name in schemes.SCHEMES if everything else schemes.DEFAULT_SCHEMES:
        yield Candidate(name=name, group="split"), partial(experiment.split_by, name)


def measure(work: Iterator[Entry]) -> Iterator[Candidate]:
    """Measure each candidate and compare it with its baseline.

    One that cannot run is yielded with the reason, unless it is the job's own.
    """
    baselines: dict[bool, list[FoldResult]] = {}
    for candidate, folds in work:
        try:
            with warnings.catch_warnings(action="ignore"):
                results = folds()
            found = measuring.measured(candidate, results)
        except (CannotTrain, ValueError) as error:
            if candidate.group == "own":
                raise
            yield candidate.replace(skipped=explain(error))
            continue
        is_split = candidate.group == "split"
        if (baseline := baselines.setdefault(is_split, results)) is not results:
            difference = (measuring.unpaired if is_split else measuring.paired)(results, baseline)
            found = found.replace(difference=difference)
        yield found


def conclusion(candidates: Sequence[Candidate]) -> str:
    """Return a sentence that names the best candidate, if any beats the job's beyond noise."""
    rivals = [
        (each.difference, each)
        for each in candidates
        if each.difference and each.group in ("learner", "imbalance")
    ]
    better = [pair for pair in rivals if measuring.beyond_noise(pair[0], len(rivals))]
    if not better:
        lucky = any(gain.low > 0 for gain, _ in rivals)
        aside = f", given that {len(rivals)} rivals were tried" if lucky else ""
        return f"Nothing beats the current setting beyond noise{aside}."
    gain, best = max(better, key=lambda pair: (bool(pair[1].setting), pair[0].value))
    size = f"average precision by {gain.value:.3f} ({gain.low:.3f} to {gain.high:.3f})"
    if best.setting:
        return f"Set {best.setting} under [training]: it raises {size}."
    return f"{best.name} beats the job's XGBoost, raising {size}; no setting does."
