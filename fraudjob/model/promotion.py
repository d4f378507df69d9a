"""Compare a new model with the champion, and find reasons not to promote it."""

from dataclasses import replace

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.columns import WEIGHT
from fraudjob.model.evaluation import figures
from fraudjob.model.model import Model
from fraudjob.model.split import LEAST_TO_FIT, latest
from fraudjob.model.training import Trained
from fraudjob.model.training_set import Positions, TrainingSet
from fraudjob.policy.thresholds import Scored, bands
from fraudjob.record import Estimate
from fraudjob.store.records.card import Contest, ModelCard
from fraudjob.wording import quoted

_LEAST_FOR_CONTEST = 20  # rows of each class
_CLEARLY_WORSE = 0.02  # of the champion's average precision, besides being beyond noise
_FAR = 2.5  # times the promised alert rate, either way
_EXTREME = 8.0
_PROFIT_SLACK = 0.03
_PERFECT_AUC = 0.9999
_LEAK_SHARE = 0.2  # of the importance; a leak that makes a model perfect takes far more


def contest(
    table: TrainingSet,
    trained: Trained,
    champion: Model,
    old: TrainingSet,
    version: int,
    unseen: Positions,
) -> Contest | None:
    """Compare the challenger with the champion on rows that neither was fitted on.

    `unseen` are the rows after the champion's training, and the challenger's recipe is fitted on
    those before. `old` computes the champion's features. Return None if rows are too few.
    """
    earlier = np.setdiff1d(table.everything, unseen)
    if table.settings.columns.time:
        earlier = latest(table, len(earlier))
    if table.rarer_count(unseen) < _LEAST_FOR_CONTEST or table.rarer_count(earlier) < LEAST_TO_FIT:
        return None
    challenger = trained.recipe.fit(table, earlier)[0].model
    block = table.block(unseen, table.settings.training.max_rows, challenger.spec.features)
    new = challenger.score(block.values)
    old.add_first_scores(champion.spec.first_model)
    current = champion.score(old.values(block.rows, champion.spec.features))
    difference = metrics.paired_difference(block.y, new, current, sample_weight=block.weight)
    return Contest(
        champion=version,
        rows=table.span(unseen),
        champion_figures=figures(block.y, current, block.weight),
        challenger_figures=figures(block.y, new, block.weight),
        difference=Estimate(**difference._asdict()),
    )


def leak_objection(card: ModelCard, table: TrainingSet) -> str | None:
    """Return a reason to reject a model whose test results are so good that they suggest a leak."""
    settings, test = table.settings, card.test
    suspects = list(dict.fromkeys(each.column for each in card.drivers if each.share >= 0.05))
    named = f"It leans most on {quoted(suspects or [card.drivers[0].column])}"
    way_out = "put any that are written after the outcome in columns.ignore"
    if test.ks_band == "abnormal":
        return f"a KS of {test.ks:.2f} is abnormal for loans. {named}: {way_out}"
    roles = settings.columns
    trusted = {roles.amount, roles.time, *roles.entities, *roles.trust}
    untrusted = sum(each.share for each in card.drivers if each.column not in trusted)
    perfect = (test.roc_auc or 0) > _PERFECT_AUC and test.positives >= _LEAST_FOR_CONTEST
    if perfect and untrusted >= _LEAK_SHARE:
        return f"its test AUC of {test.roc_auc:.4f} looks like a leak. {named}: {way_out}"
    return None


def rate_objection(trained: Trained, recent: pl.DataFrame, values: pl.DataFrame) -> str | None:
    """Return a reason to reject a model whose alert rate, after the refit, is far off.

    It must be far from both the validation rate and the rate before the refit, since a real surge
    raises the rate before the refit too. An extreme miss of the validation rate is enough.
    """
    weight = recent[WEIGHT].to_numpy()
    now, before = (
        float(np.average(model.score(values) >= model.spec.threshold, weights=weight))
        for model in (trained.model, trained.tested)
    )
    promised, slack = trained.card.alert_rate, 10 / len(weight)
    if trained.card.rule == "profit":  # which may decline so few that any ratio of rates is noise
        slack += _PROFIT_SLACK

    def far(other: float, times: float = _FAR) -> bool:
        return not 1 / times < (now + slack) / (other + slack) < times

    if (far(promised) and far(before)) or far(promised, _EXTREME):
        return (
            f"after the refit it flags {now:.2%} of recent rows, where its threshold "
            f"promised {promised:.2%}"
        )
    return None


def with_promised_alert_rate(
    trained: Trained, recent: pl.DataFrame, values: pl.DataFrame
) -> Trained:
    """Move the threshold so that the model flags its validation alert rate of these rows.

    The thresholds of any later [decision] move likewise. No label is read.
    """
    spec, card = trained.model.spec, trained.card
    score, weight = trained.model.score(values), recent[WEIGHT].to_numpy()
    curve = trained.policy.validation
    assert curve
    flagged = np.add(curve.positives, curve.negatives)
    kept = 1 - np.append(card.alert_rate, flagged / flagged[-1])
    threshold, *others = np.quantile(score, kept, weights=weight, method="inverted_cdf").tolist()
    scored = Scored(np.zeros(len(score), np.int8), score, weight)
    moved = {"threshold": threshold, "bands": bands(scored, threshold)}
    model = replace(trained.model, spec=spec.replace(**moved))
    policy = trained.policy.replace(moved=others)
    return replace(trained, model=model, card=card.replace(**moved), policy=policy)


def chance_objection(card: ModelCard, champion: ModelCard) -> str | None:
    """Return a reason to reject a model that is no better than chance, and below the champion.

    The contest can miss this: with corrupt labels, both models rank equally badly.
    """
    new, current = (each.test.intervals.get("roc_auc") for each in (card, champion))
    if new and current and new.low <= 0.5 and new.high < current.low:
        return f"its test AUC of {new.value:.3f} is no better than chance. Check the latest labels"
    return None


def contest_objection(result: Contest | None) -> str | None:
    """Return a reason to reject a model whose average precision is clearly below the champion's."""
    if result is None or result.difference is None:
        return None
    current = result.champion_figures.average_precision or 0
    if result.difference.high < 0 and result.difference.value < -_CLEARLY_WORSE * current:
        return (
            f"it is clearly worse than v{result.champion}: average precision "
            f"{result.challenger_figures.average_precision:.3f} against {current:.3f}"
        )
    return None
