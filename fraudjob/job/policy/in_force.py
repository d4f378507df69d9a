"""A stored model under today's [decision]: its threshold, and its card with the figures of that."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from fraudjob.columns import FLAG, SCORE, TIME
from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.fairness import with_impact
from fraudjob.job.policy.ratings import rating_test
from fraudjob.model.training_set import scored_rows
from fraudjob.monitor.results import versus_incumbent
from fraudjob.policy.curve import charted_curve, from_curve
from fraudjob.policy.cutoff import Cutoffs, trade_off
from fraudjob.policy.profit import Loans, from_sample, priced
from fraudjob.policy.strategy import strategy
from fraudjob.policy.thresholds import cuts, volume_thresholds
from fraudjob.store import parts
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.policy import TrainedPolicy


def cutoffs(data: Dataset, version: int) -> Cutoffs:
    """Return the thresholds that a stored model offers."""
    trained, decision = data.store.policies.get(version) or TrainedPolicy(), data.settings.decision
    offered = Cutoffs(data.store.cards[version], trained)
    as_trained = decision.target_of("profit") == offered.trained_decision.target_of("profit")
    if as_trained or not (trained.loans and decision.margin_columns):
        return offered
    return replace(offered, loans=_priced(from_sample(trained.loans), data))


def _priced(rows: pl.DataFrame, data: Dataset) -> Loans | None:
    """Price scored loans. Return None if the margin is missing or wrong, which a run reports."""
    with suppress(ValueError, pl.exceptions.PolarsError):
        return priced(rows, data.settings, data.widen, data.types)
    return None


def card_in_force(data: Dataset, version: int) -> ModelCard:
    """Return a model's card with today's threshold, and what that gives on its test block."""
    offered, settings = cutoffs(data, version), data.settings
    test = offered.card.test
    compared = test.incumbent.rival if test.incumbent else None
    as_trained = offered.trained.validation and settings.decision == offered.trained_decision
    if as_trained and not (settings.columns.incumbent or compared or settings.traits.rated):
        return offered.card
    card = with_test_figures(offered, parts.read_test_scores(data.store.folder, version), data)
    return with_impact(card.replace(**offered.in_force(settings.decision)._asdict()), data)


def with_test_figures(offered: Cutoffs, scores: pl.DataFrame | None, data: Dataset) -> ModelCard:
    """Return the card with the figures of every threshold, and of the incumbent, on test `scores`.

    Without them, as for a model of format 1, the figures come from the card's charts.
    """
    card, settings, roles = offered.card, data.settings, data.settings.columns
    follows = offered.can_follow(settings.decision)
    decision = settings.decision if follows else offered.trained_decision
    if scores is not None:
        compared = [roles.incumbent, *roles.entities] if roles.incumbent else []
        scores = data.widen(scores, [*filter(None, [TIME, roles.amount, *compared])])
        test = scored_rows(scores, roles.amount)
    elif curve := charted_curve(card.test):
        test = from_curve(curve)
    else:
        return card
    if test.ranked.undefined:
        return card
    found = offered.thresholds(decision)
    # The latest rows set a budget's volume exactly, so the test block is cut at that volume too.
    if offered.trained.latest:
        found |= volume_thresholds(test, decision)
    known = {(cut.rule, cut.threshold): cut for cut in card.test.cuts}
    measured = [
        known.get((cut.rule, cut.threshold), cut).replace(chosen=cut.chosen, target=cut.target)
        for cut in cuts(test, found, decision.rule)
    ]
    threshold = next(cut.threshold for cut in measured if cut.chosen)
    others = trade_off(test, decision, by_approval=settings.traits.by_vintage)
    if settings.traits.rated and scores is not None:
        lending = {
            "strategy": strategy(test, _priced(scores, data), measured, others, settings),
            "ratings": rating_test(test, settings.points),
        }
        card = card.replace(test=lending)
    incumbent = None
    if scores is not None:
        share = 1 - settings.decision.approval if settings.decision.rule == "approval" else None
        flagged = scores.with_columns((pl.col(SCORE) >= threshold).alias(FLAG))
        incumbent = versus_incumbent(flagged, settings, share)
    return card.replace(test={"cuts": measured, "trade_off": others, "incumbent": incumbent})
