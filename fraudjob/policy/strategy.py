"""Measure what each cut-off gives a lender: approvals, their bad rate, and profit."""

import numpy as np

from fraudjob.metrics.arrays import Floats
from fraudjob.policy.points import points_of_score, refer_below
from fraudjob.policy.profit import Loans
from fraudjob.policy.thresholds import Scored
from fraudjob.settings import Settings
from fraudjob.store.records.card import Cut
from fraudjob.store.records.lending import Approvals, Strategy

_CURVE_STEPS = 100


def strategy(
    test: Scored, loans: Loans | None, cuts: list[Cut], by_approval: list[Cut], settings: Settings
) -> Strategy:
    """Return the results of the rules' `cuts`, of a range of approval rates, and their curve.

    `loans` are the same rows with their prices, if there is a margin.
    """
    decision, order = settings.decision, np.argsort(test.score, kind="stable")
    score, weight = test.score[order], test.weight_or_ones

    def running_total(each: Floats) -> Floats:
        return np.concatenate([[0], np.cumsum(each[order])])

    rows, bad = running_total(weight), running_total(weight * test.y)
    profit = running_total(loans.profit(test.y.astype(float), decision)) if loans else None
    expected = running_total(loans.profit(loans.score, decision)) if loans else None

    def at(threshold: float | None, cut: Cut | None = None) -> Approvals:
        n = len(score) if threshold is None else int(np.searchsorted(score, threshold))
        return Approvals(
            **cut.model_dump(include={"rule", "chosen", "lines"}) if cut else {},
            threshold=threshold,
            points=points_of_score(settings.points, threshold),
            approved=rows[n] / rows[-1],
            bad_rate=bad[n] / rows[n] if rows[n] else None,
            profit=None if profit is None else profit[n],
            expected_profit=None if expected is None else expected[n],
        )

    def at_place(n: int) -> Approvals:
        return at(float(score[n]) if n < len(score) else None)

    # A cut-off cannot separate rows with equal scores.
    places = np.append(np.unique(score, return_index=True)[1], len(score))
    steps = np.searchsorted(rows[places], np.linspace(0, rows[-1], _CURVE_STEPS + 1))
    best = None if profit is None else int(places[profit[places].argmax()])
    drawn = {*places[steps.clip(max=len(places) - 1)].tolist(), *filter(None, [best])}
    shown = [at(c.threshold, c) for c in cuts if c.chosen or c.rule in ("profit", "ks")]
    own = next(each for each in shown if each.chosen)
    limit = refer_below(settings.points, own.threshold or 0, decision.refer_points)
    return Strategy(
        **decision.model_dump(include={"margin", "loss_given_default", "lifetime_factor"}),
        margin_at_cutoff=next((cut.target for cut in cuts if cut.rule == "profit"), ""),
        in_money=bool(settings.columns.amount),
        has_horizon=bool(settings.labels.horizon),
        rules=sorted(shown, key=lambda each: not each.chosen),
        by_approval=[at(cut.threshold, cut) for cut in by_approval],
        best=None if best is None else at_place(best),
        refer=at(limit) if decision.refer_points else None,
        curve=[at_place(n) for n in sorted(drawn)],
    )
