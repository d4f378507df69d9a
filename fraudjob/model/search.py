"""Search XGBoost's parameters: a few fixed starts, then draws near the best so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fraudjob import metrics
from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.jit import thread_count
from fraudjob.model.boosting import Prepared, drop_easy_negatives, held_out, prepare
from fraudjob.model.imbalance import Examples, row_limit
from fraudjob.model.split import Split
from fraudjob.model.training_set import TrainingSet
from fraudjob.model.xgboost_fit import Parameters, boost, margins
from fraudjob.parallel import ParallelMap
from fraudjob.store.records.card import Trial
from fraudjob.store.records.spec import Feature

_BASE: Parameters = {"subsample": 0.8, "max_delta_step": 2.0}
# For rare events with sharp rules, for weak and smooth signals such as credit risk, and for many
# columns that matter only together.
_STARTS: list[Parameters] = [
    {"max_depth": 4, "min_child_weight": 2.0, "reg_lambda": 5.0, "colsample_bynode": 0.5},
    {"max_depth": 2, "min_child_weight": 10.0, "reg_lambda": 20.0, "colsample_bynode": 0.3},
    {"max_depth": 8, "min_child_weight": 1.0, "reg_lambda": 5.0, "colsample_bynode": 0.5},
]
_LEAST_TREES = 20
_NEGATIVES = 15_000  # in a fold's fit, after the easy ones are dropped
_MANY_POSITIVES = 1_500  # in a fold's fit: from here on, longer steps cost no accuracy
_ENOUGH_TO_JUDGE = 250  # validation rows of the rarer class, to tell a poor trial from a good one
# By parameter: the largest factor of one step, and the least and greatest value.
_RANGES = {
    "max_depth": (1.6, 2, 14),
    "min_child_weight": (5, 0.1, 100),
    "reg_lambda": (4, 0.5, 200),
    "colsample_bynode": (2, 0.1, 0.9),
    "subsample": (1.25, 0.5, 1),
}
_WEAK = 0.75  # of the loss of a constant score: a model that leaves more has a weak signal
_MOST_LEVELS = 2_400  # trees times their depth, once the steps are shortened


@dataclass(frozen=True)
class ReadyFold:
    """One fold's encoded training and validation rows."""

    train: Prepared
    validation: Examples


@dataclass(frozen=True)
class Outcome:
    """The result of one set of parameters, with its boosters."""

    trial: Trial
    boosters: list[Any]  # one for each fold
    weak: bool  # whether the features say little about the label


@dataclass(frozen=True)
class _Fit:
    """One booster, and its results on its fold's validation rows."""

    booster: Any
    average_precision: float
    losses: Floats  # each row's part of the log loss
    constant_loss: float  # the log loss of scoring every row with the rate of positives

    @property
    def log_loss(self) -> float:
        return float(self.losses.sum())


def prepare_folds(table: TrainingSet, split: Split, features: Sequence[Feature]) -> list[ReadyFold]:
    """Sample and encode each fold.

    A fold is fitted once for every trial, so it gets a smaller sample than the final fits.
    """
    training = table.settings.training
    limits = row_limit(training, training.max_rows // 3), training.max_rows // 8
    wanted = [each for fold in split.folds for each in zip(fold, limits, strict=True)]
    samples = table.blocks(wanted, features)

    def ready(at: int) -> ReadyFold:
        prepared = prepare(samples[at], features, training)
        both = prepared.examples, held_out(samples[at + 1], features, prepared)
        fit, held = drop_easy_negatives(both, _NEGATIVES, training)
        return ReadyFold(replace(prepared, examples=fit), held)

    return [ready(at) for at in range(0, len(samples), 2)]


def search(
    folds: Sequence[ReadyFold], trials: int, fixed: Parameters, seed: int, parallel_map: ParallelMap
) -> tuple[Outcome, list[Trial]]:
    """Try up to that many sets of parameters. Return the best, and the record of every trial.

    All are tried on as many of the latest folds as it takes to judge them, and two on the rest. The
    measure is log loss, which with few positives is far steadier than average precision. The search
    ends once a round of draws brings no clear gain. Where the signal is weak, small differences are
    luck, so a tie goes to the shallowest trees.
    """
    options: list[Parameters] = []
    fits: list[dict[int, _Fit]] = []  # for each option, by fold

    def run(chosen: Sequence[int], on: Sequence[int]) -> list[int]:
        """Fit these options on these folds, and return them from the best to the worst."""
        work = [(at, fold) for at in chosen for fold in on if fold not in fits[at]]
        tasks = [(options[at], folds[fold]) for at, fold in work]
        done = list(parallel_map(partial(_fit, seed), tasks, threads=thread_count()))
        for (at, fold), fit in zip(work, done, strict=True):
            fits[at][fold] = fit
        return sorted(chosen, key=lambda at: sum(fits[at][fold].log_loss for fold in on))

    def add(new: Sequence[Parameters]) -> list[int]:
        for each in new:
            if (option := base | each | fixed) not in options:
                options.append(option)
                fits.append({})
        return run(range(len(options)), first)

    def beats(one: int, other: int, on: Sequence[int], errors: int = 1) -> bool:
        """Return whether one option's loss is below another's by over so many standard errors."""
        gains = np.concatenate([fits[other][at].losses - fits[one][at].losses for at in on])
        return bool(gains.sum() > errors * np.sqrt((gains**2).sum()))

    def simplest(ranked: Sequence[int], on: Sequence[int]) -> int:
        """Return the option with the shallowest trees, of those that the best does not beat."""
        # On a few positives, the best of several trials often leads by one error through luck.
        few = sum(np.bincount(folds[at].validation[1]).min() for at in on) < _ENOUGH_TO_JUDGE
        tied = [at for at in ranked if not beats(ranked[0], at, on, 2 if few else 1)]
        return min(tied, key=lambda at: options[at]["max_depth"])

    first, every = _first_round(folds), range(len(folds))
    many = folds[-1].train.examples[1].sum() >= _MANY_POSITIVES
    base = _BASE | {"learning_rate": 0.1 if many else 0.05}
    ranked = add(_STARTS[: max(trials, 1)])
    random, left = np.random.default_rng([seed, 2]), trials - len(_STARTS)
    while left > 0:
        leader, count = ranked[0], min(left, max(2, trials // 4))
        ranked, left = add(_near(options[leader], count, random)), left - count
        if not beats(ranked[0], leader, first):
            break
    leading = [fits[ranked[0]][at] for at in first]
    weak = sum(f.log_loss for f in leading) > _WEAK * sum(f.constant_loss for f in leading)
    finalists = dict.fromkeys([simplest(ranked, first)] * weak + ranked)
    ranked = run([*finalists][:2], every)
    best = simplest(ranked, every) if weak else ranked[0]
    records = [_trial(options[at], fits[at], len(folds), at == best) for at in range(len(options))]
    return Outcome(records[best], [fits[best][at].booster for at in every], weak), records


def final_trial(best: Outcome, split: Split, fixed: Parameters) -> Trial:
    """Return the trial to fit in the end: for a weak signal, with more trees at a lower rate.

    Short steps average out more of the noise. A strong signal gains nothing to pay for the trees.
    """
    trial = best.trial
    if not best.weak or fixed.keys() & {"learning_rate", "n_estimators"}:
        return trial
    # More rows bear more trees before these fit noise.
    growth = len(split.final) / np.mean([len(rows) for rows, _ in split.folds])
    trees = round(trial.trees * max(growth, 1) ** 0.5)
    times = int(np.clip(_MOST_LEVELS // (trees * trial.parameters["max_depth"]), 1, 4))
    rate = {"learning_rate": trial.parameters["learning_rate"] / times}
    return trial.replace(parameters=trial.parameters | rate, trees=trees * times)


def _first_round(folds: Sequence[ReadyFold]) -> range:
    """Return the fewest of the latest folds that hold enough validation rows of each class."""
    rarer = np.cumsum([np.bincount(fold.validation[1]).min() for fold in reversed(folds)])
    return range(max(0, len(folds) - 1 - int((rarer < _ENOUGH_TO_JUDGE).sum())), len(folds))


def _near(best: Parameters, count: int, random: np.random.Generator) -> list[Parameters]:
    """Draw sets of parameters around the best so far.

    They come in pairs that step in opposite directions, so that one of the two goes downhill.
    """
    steps = random.uniform(-1, 1, (count, len(_RANGES)))
    steps[1::2] = -steps[: count - 1 : 2]
    drawn = [
        {
            name: float(f"{np.clip(best[name] * factor**power, low, high):.2g}")
            for (name, (factor, low, high)), power in zip(_RANGES.items(), step, strict=True)
        }
        for step in steps
    ]
    return [each | {"max_depth": round(each["max_depth"])} for each in drawn]


def _fit(seed: int, task: tuple[Parameters, ReadyFold]) -> _Fit:
    parameters, fold = task
    booster = boost(fold.train.examples, parameters, seed, validation=fold.validation)
    x, y, weight = fold.validation
    weight = weight / np.where(y == 0, np.exp(fold.train.offset), 1)
    odds = margins(booster, x) + fold.train.offset
    precision = metrics.ranking(y, odds, sample_weight=weight).average_precision or 0
    losses = (np.logaddexp(0, odds) - y * odds) * weight / weight.sum()
    constant = np.full(len(y), np.average(y, weights=weight))
    return _Fit(booster, precision, losses, metrics.log_loss(y, constant, sample_weight=weight))


def _trial(parameters: Parameters, fits: dict[int, _Fit], folds: int, chosen: bool) -> Trial:
    # The final fit has more rows than any fold, and so bears a few more trees.
    rounds = np.mean([each.booster.num_boosted_rounds() for each in fits.values()])
    return Trial(
        parameters=parameters,
        trees=parameters.get("n_estimators", max(_LEAST_TREES, round(1.15 * rounds))),
        average_precision=float(np.mean([each.average_precision for each in fits.values()])),
        log_loss=float(np.mean([each.log_loss for each in fits.values()])),
        chosen=chosen,
        folds=len(fits) if len(fits) < folds else None,
    )
