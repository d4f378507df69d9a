import numpy as np
import polars as pl
import pytest

from fraudjob.policy.head_to_head import head_to_head
from fraudjob.policy.incumbent import against_incumbent
from fraudjob.policy.thresholds import Scored

Y = np.array([1, 1, 0, 1, 0, 0, 0, 0], np.int8)
ROWS = Scored(Y, np.arange(8, 0, -1) / 10, None, np.array([100.0, 50, 9, 20, 9, 9, 9, 9]))
TOP_TWO = ROWS.score >= 0.7


def test_swap_sets_equal_a_calculation_by_hand():
    grades = pl.Series("grade", ["B10", "A1", "B2", "B2", "A1", "A1", "A1", "A1"])
    result = against_incumbent(ROWS, grades, flagged=TOP_TWO)
    # The grade flags its one B10, and half of each of its two B2.
    assert result.order == "from A1, the safest, to B10" and result.share == 0.25
    assert dict(result.theirs.flagged) == {"rows": 2, "positives": 1.5, "value": 110}
    assert dict(result.ours.only) == {"rows": 1, "positives": 1, "value": 50}
    assert dict(result.theirs.only) == {"rows": 1, "positives": 0.5, "value": 10}
    assert result.ours.passed.value == 20 and result.gain.value == pytest.approx(0.5 / 3)


@pytest.mark.parametrize(
    "values",
    [
        ["Decline", "approve", "approve", "REVIEW", "approve", "approve", "review", "approve"],
        [1.0, 0, 0, 1, 0, 0, 1, 0],
        [0.0, 1, 1, 0, 1, 1, 0, 1],
        ["stop", "go", "go", "stop", "go", "go", "stop", "go"],
    ],
)
def test_a_decision_is_met_at_its_own_volume(values):
    result = against_incumbent(ROWS, pl.Series("today", values, strict=False), flagged=TOP_TWO)
    assert (result.ours.flagged.rows, result.theirs.flagged.rows) == (3, 3)
    assert (result.ours.flagged.positives, result.theirs.flagged.positives) == (2, 2)


@pytest.mark.parametrize(
    ("values", "order"),
    [
        ([500.0, 520, 700, 610, 720, 730, 740, None], ()),
        (["high", "High", "low", "medium", "low", "low", "low", None], ()),
        (["B", "B", "AAA", "AA", "AAA", "AAA", "AAA", "unrated"], ("AAA", "AA", "B")),
    ],
)
def test_scores_and_grades_face_the_right_way_and_blanks_are_left_out(values, order):
    result = against_incumbent(ROWS, pl.Series("x", values), order, flagged=TOP_TWO)
    assert (result.theirs.roc_auc, result.theirs.flagged.positives, result.blank) == (1, 2, 1)


def test_an_order_that_wrongs_the_incumbent_is_doubted():
    random = np.random.default_rng(0)
    place = random.integers(0, 4, 8000)
    y = (random.random(8000) < np.array([0.02, 0.1, 0.2, 0.4])[place]).astype(np.int8)
    rows, order = Scored(y, random.random(8000)), ["prime", "fair", "weak", "marginal"]
    levels, flagged = pl.Series("tier", order).gather(place), rows.score > 0.8
    assert against_incumbent(rows, levels, flagged=flagged).doubtful_order
    assert not against_incumbent(rows, levels, order, flagged=flagged).doubtful_order


@pytest.mark.parametrize("run_length", [1, 8])
def test_the_interval_covers_no_gain_between_equals_also_when_frauds_come_in_runs(run_length):
    covered = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        y = (np.arange(1600) < 200).astype(np.int8)
        ours, theirs = ((y + random.normal(size=1600)).repeat(run_length) for _ in range(2))
        cards = pl.Series(np.arange(1600).repeat(run_length))
        rows = Scored(y.repeat(run_length), ours)
        gain = head_to_head(rows, pl.Series(theirs), 0.15, entities=[cards]).gain
        covered += gain.low <= 0 <= gain.high
    assert covered >= 92


def test_a_row_of_no_weight_at_the_cut_plays_no_part():
    rival, weight = pl.Series("x", [8.0, 1, 7, 6, 5, 4, 3, 2]), np.array([1.0, 1, 0, 1, 1, 1, 1, 1])
    result = against_incumbent(Scored(Y, ROWS.score, weight), rival, flagged=TOP_TWO)
    assert (result.ours.flagged.rows, result.ours.flagged.positives) == (2, 2)
    assert (result.theirs.only.rows, result.theirs.only.positives) == (1, 1)
