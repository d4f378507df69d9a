"""Profit, points and the tests of ratings, against figures that are worked out by hand."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from scipy.stats import beta

from fraudjob.columns import ROW, SCORE, WEIGHT
from fraudjob.job.policy.ratings import migration, rating_test
from fraudjob.policy.profit import Loans, break_even, priced
from fraudjob.policy.strategy import strategy
from fraudjob.policy.thresholds import Scored, Threshold, cuts, profit_threshold
from fraudjob.settings import Decision, Points, Settings

SCALE = Points(ratings={"A": 0.1, "B": 0.2, "C": 0.3, "D": 1})


def lender(**decision):
    return Settings(kind="loans", columns={"amount": "amount"}, decision=decision)


@pytest.mark.parametrize("factor", [1, 4])
def test_a_loan_at_the_break_even_is_expected_to_earn_nothing(factor):
    decision = Decision(loss_given_default=0.6, lifetime_factor=factor)
    cut = break_even(decision, 0.2, bad_rate=0.04)
    score = np.array([cut, 0.01, 0.04])
    weight = np.array([1, (cut - 0.04) / 0.03, 1])  # so that the mean score is the bad rate
    profit = Loans(score, weight, np.full(3, 1000), np.full(3, 0.2)).profit(score, decision)
    assert cut == pytest.approx({1: 0.25, 4: 0.076}[factor])
    assert profit[0] == pytest.approx(0, abs=1e-9) and (profit[1:] > 0).all()


def test_the_cutoff_goes_by_the_margin_of_the_loans_near_it_and_is_steady():
    decision, found = Decision(margin="rate", loss_given_default=0.5), []
    for seed in range(10):
        random = np.random.default_rng(seed)
        score = random.uniform(0, 0.6, 1000)
        margin = 0.1 + 0.45 * score + random.normal(0, 0.03, 1000)
        loans = Loans(score, np.ones(1000), random.lognormal(9, 0.5, 1000), margin)
        found.append(profit_threshold(decision, 0.3, loans)["profit"].value)
    # (1 - p)(0.1 + 0.45 p) = 0.5 p. Where every loan pays its way, the riskiest tenth counts.
    assert found == pytest.approx([0.333] * 10, abs=0.012)
    safe = Loans(score / 6, np.ones(1000), np.ones(1000), 0.05 + score / 2)
    assert profit_threshold(decision, 0.05, safe)["profit"].value == pytest.approx(0.4, abs=0.01)


def test_a_blank_price_counts_as_the_median_and_nonsense_is_refused():
    book = pl.DataFrame({"Rate": [10.0, None, 30, 20], "amount": [1.0, 3, None, -5], "t": "x"})
    rows = book.with_columns(pl.lit(1.0).alias(name) for name in (ROW, SCORE, WEIGHT))

    def price(margin):
        return priced(rows, lender(margin=margin), lambda rows, _: rows, book.columns)

    loans = price("rate / 100")
    assert ([*loans.margin], [*loans.amount]) == (pytest.approx([0.1, 0.2, 0.3, 0.2]), [1, 3, 1, 0])
    for margin, cause in {"rate": "0.2 is a margin of 20%", "t": "no loan a number"}.items():
        with pytest.raises(ValueError, match=cause):
            price(margin)


def test_the_strategy_counts_weights_and_keeps_ties_together():
    settings = lender(rule="profit", margin=0.2, loss_given_default=0.5, refer_points=20)
    score, y = np.array([0.1, 0.2, 0.2, 0.3, 0.6]), np.array([0, 0, 1, 0, 1], np.int8)
    weight, amount = np.array([2.0, 1, 1, 1, 1]), np.array([100.0, 100, 100, 50, 100])
    test = Scored(y, score, weight, amount)
    measured = cuts(test, {"ks": Threshold(0.6), "profit": Threshold(0.25)}, "profit")
    plan = strategy(test, Loans(score, weight, amount, np.full(5, 0.2)), measured, [], settings)
    own = plan.rules[0]
    assert (own.approved, own.bad_rate, own.profit) == pytest.approx((4 / 6, 1 / 4, 10))
    assert [each.profit for each in plan.curve] == pytest.approx([0, 40, 10, 20, -30])
    assert (plan.best.threshold, own.points) == (0.2, 519)
    assert (plan.refer.threshold, plan.refer.approved) == pytest.approx((0.4, 5 / 6))


def test_each_rating_gets_the_jeffreys_test_and_a_rise_in_concentration_shows():
    score = np.repeat([0.05, 0.15, 0.25, 0.5], 100)
    y = (np.tile(np.arange(100), 4) < np.repeat([12, 15, 20, 50], 100)).astype(np.int8)
    even = rating_test(Scored(y, score, amount=np.full(400, 10.0)), SCALE)
    assert [each.p_value for each in even.ratings] == pytest.approx(
        beta.cdf([0.05, 0.15, 0.25, 0.5], [12.5, 15.5, 20.5, 50.5], [88.5, 85.5, 80.5, 50.5])
    )
    assert (even.total.positives, even.total.amount, even.concentration) == (97, 4000, 0)
    two = rating_test(Scored(y[:200], score[:200]), SCALE, even)
    assert [each.name for each in two.ratings] == ["A", "B"]
    # The coefficient of variation rose from 0 to 1, so z = sqrt(3 / 1.5).
    assert (two.concentration, two.concentration_p_value) == pytest.approx((0.5, 0.0786), abs=1e-4)


def test_migration_between_two_models():
    moves = {(0.05, 0.05): 60, (0.05, 0.15): 2, (0.05, 0.25): 20, (0.25, 0.15): 9, (0.25, 0.25): 9}
    before, after = np.repeat([*moves], [*moves.values()], axis=0).T
    found = migration(SCALE, {3: before, 4: after})
    assert (found.names, found.counts) == ([*"ABC"], [[60, 2, 20], [0, 0, 0], [0, 9, 9]])
    assert (found.same, found.within_one, found.bulges) == (0.69, 0.8, [(0, 2)])
    assert (found.bandwidth_riskier, found.bandwidth_safer) == (42 / 66, 9 / 18)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"decision": {"rule": "profit"}}, "needs decision.margin"),
        ({"decision": {"margin": 20}}, "0.2 for 20%"),
        ({"decision": {"margin": "20%"}}, "0.2 for 20%"),
        ({"decision": {"margin": "sum(rate)"}}, "not among the functions"),
        ({"decision": {"loss_given_default": 45}}, "less than or equal to 1"),
        ({"kind": "cards", "decision": {"refer_points": 5}}, 'kind = "loans"'),
        ({"points": {"ratings": {"A": 0.2, "B": 0.1, "C": 1}}}, "from the safest"),
        ({"points": {"ratings": {"A": 0.1, "B": 0.5}}}, "the last with 1"),
    ],
)
def test_mistakes_in_the_settings_name_the_way_out(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**{"kind": "loans"} | given)
