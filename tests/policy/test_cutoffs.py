"""A stored curve gives the thresholds that the rows themselves would."""

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import ROW, RULE
from fraudjob.policy.curve import from_curve, to_curve
from fraudjob.policy.decision import DAY, PRIORITY, over_cap
from fraudjob.policy.thresholds import Scored, cuts, thresholds, top_shares
from fraudjob.settings import Decision


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    score = random.beta(0.3, 20, 60_000)
    y = (random.random(len(score)) < score).astype(np.int8)
    return Scored(y, score, np.where(y, 1.0, 2.5), random.lognormal(4, 1, len(y)), 30.0)


@pytest.mark.parametrize(
    "decision",
    [
        {"rule": "budget", "budget": 7},
        {"rule": "budget", "budget": 333},
        {"rule": "approval", "approval": 0.8},
        {"rule": "fpr", "fpr": 0.003},
        {"rule": "precision", "precision": 0.04},
    ],
    ids=str,
)
def test_a_curve_flags_within_two_percent_of_the_rows_it_was_made_from(rows, decision):
    decision, kept = Decision(**decision), from_curve(to_curve(rows, []))
    exact, near = (
        cuts(rows, {"x": thresholds(each, decision)[decision.rule]}, "x")[0].alert_rate
        for each in (rows, kept)
    )
    assert 0.98 * exact <= near <= exact and len(kept.y) < 3000


def test_marked_thresholds_and_their_money_are_exact(rows):
    found = thresholds(rows, Decision(review_cost=2))
    del found["fixed"]
    kept = from_curve(to_curve(rows, [each.value for each in found.values()]))
    for before, after in zip(cuts(rows, found, ""), cuts(kept, found, ""), strict=True):
        assert after.model_dump() == pytest.approx(before.model_dump())


def test_the_top_of_the_ranking_is_cut_finely():
    ranked = Scored((np.arange(10_000) >= 9_990).astype(np.int8), np.arange(10_000) / 10_000)
    top = cuts(ranked, top_shares(ranked), "")
    assert [(cut.target, cut.precision) for cut in top[:3]] == [
        ("0.1%", 1.0),
        ("0.2%", 0.5),
        ("0.5%", 0.2),
    ]


def test_the_cap_counts_earlier_cases_and_puts_rules_first():
    cases = pl.DataFrame(
        {
            ROW: [1, 2, 3, 4, 5],
            DAY: [1, 1, 1, 2, 2],
            RULE: [None, "watch", None, None, None],
            PRIORITY: [0.9, 0.1, 0.8, None, 0.5],
        }
    )
    assert sorted(over_cap(cases, 2, pl.DataFrame({DAY: [2]}))[ROW]) == [3, 4]
