"""Where a stored model's scores are cut under any [decision], with no retraining."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fraudjob.policy.curve import charted_curve, from_curve
from fraudjob.policy.profit import Loans
from fraudjob.policy.thresholds import (
    Scored,
    Threshold,
    bands,
    cuts,
    profit_threshold,
    thresholds,
    volume_thresholds,
)
from fraudjob.settings import Decision
from fraudjob.settings.policy import ABSOLUTE_RULES
from fraudjob.store.records.card import Cut, ModelCard
from fraudjob.store.records.policy import TrainedPolicy
from fraudjob.terms import RULES

_BUDGETS = [step * 10**power for power in range(7) for step in (1, 2, 3, 5)]
_APPROVALS = [0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5]
_LEAST_ALERTS, _LARGEST_SHARE, _MOST_BUDGETS = 10, 0.2, 12


class Cutoff(NamedTuple):
    """A threshold, under the names that a model's card gives its parts."""

    rule: str
    threshold: float
    bands: dict[str, float]
    alert_rate: float  # that it promises


@dataclass(frozen=True)
class Cutoffs:
    """The thresholds that one model offers."""

    card: ModelCard
    trained: TrainedPolicy
    loans: Loans | None = None  # validation rows at today's margins, if those are new and by loan

    @property
    def trained_decision(self) -> Decision:
        """The [decision] under which the card's own threshold was chosen."""
        return Decision.model_validate(self.trained.decision | {"rule": self.card.rule})

    @cached_property
    def _rows(self) -> Scored | None:
        """The validation scores. Of a model of format 1, only the test block's are known."""
        curve = self.trained.validation or charted_curve(self.card.test)
        return from_curve(curve) if curve else None

    def thresholds(self, decision: Decision) -> dict[str, Threshold]:
        """Return the threshold of each rule that the model can follow, for its test scores."""
        found = thresholds(self._rows, decision) if self._rows else {}
        if not self.trained.validation:  # the test block's labels must choose nothing
            found = {rule: found[rule] for rule in found.keys() & {"budget", "approval", "fixed"}}
        rows = self._rows if self.trained.validation else None
        bad_rate = rows.base_rate if rows else self.card.test.mean_score
        found |= profit_threshold(decision, bad_rate, self.loans)
        then = self.trained_decision
        unchanged = {
            cut.rule: Threshold(cut.threshold, cut.target)
            for cut in self.card.test.cuts
            if decision.target_of(cut.rule) == then.target_of(cut.rule)
        }
        return {rule: each for rule in RULES if (each := unchanged.get(rule) or found.get(rule))}

    def can_follow(self, decision: Decision) -> bool:
        """Return whether enough is known of the model's scores to cut them as `decision` says."""
        if self._is_as_trained(decision):
            return True
        # Format 1 did not keep how far a refit had shifted the scores.
        tested = [cut.threshold for cut in self.card.test.cuts if cut.chosen]
        shift_is_unknown = tested != [self.card.threshold] and not self.trained.validation
        if shift_is_unknown and decision.rule not in ABSOLUTE_RULES:
            return False
        return decision.rule in self.thresholds(decision)

    def _is_as_trained(self, decision: Decision) -> bool:
        rule, then = decision.rule, self.trained_decision
        return rule == then.rule and decision.target_of(rule) == then.target_of(rule)

    def in_force(self, decision: Decision) -> Cutoff:
        """Return the cut-off under `decision` or, if the model cannot follow that, its own."""
        card, rows, rule = self.card, self._rows, decision.rule
        if rows is None or self._is_as_trained(decision) or not self.can_follow(decision):
            return Cutoff(card.rule, card.threshold, card.bands, card.alert_rate)
        if on_latest := self.on_latest_rows(decision):
            return on_latest
        cutoff = _cutoff(rows, rule, self.thresholds(decision)[rule])
        if not self.trained.moved or rule in ABSOLUTE_RULES:
            return cutoff
        moved = {name: score and self._moved(score) for name, score in cutoff.bands.items()}
        return cutoff._replace(threshold=moved["high"], bands=moved)

    def on_latest_rows(self, decision: Decision) -> Cutoff | None:
        """Return the cut-off for a budget or an approval rate, from the stored model's own scores.

        The folds' models score a little differently, which at the top scores can double a queue.
        """
        if not self.trained.latest:
            return None
        rows = from_curve(self.trained.latest)
        chosen = volume_thresholds(rows, decision).get(decision.rule)
        return _cutoff(rows, decision.rule, chosen) if chosen else None

    def _moved(self, threshold: float) -> float:
        """Return the threshold at which the refitted model flags as many rows."""
        assert self.trained.validation
        above = int((np.array(self.trained.validation.threshold) >= threshold).sum())
        return self.trained.moved[above - 1] if above else 1.0


def _cutoff(rows: Scored, rule: str, chosen: Threshold) -> Cutoff:
    [cut] = cuts(rows, {rule: chosen}, rule)
    return Cutoff(rule, chosen.value, bands(rows, chosen.value), cut.alert_rate)


def trade_off(test: Scored, decision: Decision, *, by_approval: bool) -> list[Cut]:
    """Return what a range of budgets, or of approval rates, gives on the test block."""
    rule, targets = "approval", _APPROVALS
    if test.days and not by_approval:
        most = _LARGEST_SHARE * test.total
        fitting = [each for each in _BUDGETS if _LEAST_ALERTS <= each * test.days <= most]
        rule, targets = "budget", [*fitting[-_MOST_BUDGETS:]]
    own = getattr(decision, rule) if decision.rule == rule else None
    result = []
    for target in sorted({*targets, *filter(None, [own])}, reverse=rule == "approval"):
        chosen = volume_thresholds(test, decision.replace(rule=rule, **{rule: target}))[rule]
        [cut] = cuts(test, {rule: chosen}, rule if target == own else "")
        result.append(cut.replace(lines=f'rule = "{rule}"\n{rule} = {target}'))
    return result
