from datetime import datetime
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from fraudjob.columns import FLAG, LABEL, SCORE, TIME, WEIGHT
from fraudjob.model.evaluation import figures
from fraudjob.monitor.performance import (
    check_decay,
    check_impact,
    check_outcomes,
    measure,
    protected_rates,
)
from fraudjob.monitor.results import expectation, grouped, results_by_period
from fraudjob.settings import Settings

SETTINGS = Settings(columns={"amount": "amount", "segments": ["channel"], "protected": ["sex"]})


def days(first, count=1, *, risky=0.01, seed=0):
    """Calibrated scores, from Monday 3 March 2025."""
    rng, rows = np.random.default_rng([first, seed]), 5000 * count
    score = np.where(rng.random(rows) < risky, rng.uniform(0.5, 1, rows), rng.random(rows) / 200)
    seconds = (first + np.sort(rng.random(rows)) * count) * 86400
    return pl.DataFrame(
        {
            TIME: np.datetime64(datetime(2025, 3, 3), "us") + seconds.astype("m8[s]"),
            SCORE: score,
            FLAG: score >= 0.5,
            LABEL: (rng.random(rows) < score).astype(np.int8),
            "amount": rng.lognormal(3, 1, rows),
            "channel": rng.choice(["shop", "web", "phone"], rows, p=[0.6, 0.3, 0.1]),
            "sex": rng.choice(["f", "m"], rows),
        }
    )


PAST = days(0, 21)
TEST = dict(figures(PAST[LABEL], PAST[SCORE])) | {"base_rate": 0.01, "mean_score": 0.01}
CARD = SimpleNamespace(test=SimpleNamespace(**TEST), bands={"high": 0.5, "low": 0.0})


def with_pattern(rows, one_in=10):
    hit = (pl.col("channel") == "phone") & (pl.int_range(pl.len()) % one_in == 0)
    return rows.with_columns(pl.col(LABEL) | hit.cast(pl.Int8))


def test_weighted_results_agree_with_scikit_learn_and_leave_out_young_rows():
    rows = PAST.with_columns((1.0 + pl.int_range(pl.len()) % 3).alias(WEIGHT))
    young = days(21).with_columns(pl.lit(None, pl.Int8).alias(LABEL), pl.lit(1.0).alias(WEIGHT))
    overall, weeks = results_by_period(pl.concat([rows, young]), SETTINGS)
    y, flag, weight = rows[LABEL], rows[FLAG], rows[WEIGHT].to_numpy()
    found = [overall.figures.roc_auc, overall.precision.value, overall.recall.value]
    assert [*found, overall.value_caught.value] == pytest.approx(
        [
            roc_auc_score(y, rows[SCORE], sample_weight=weight),
            precision_score(y, flag, sample_weight=weight),
            recall_score(y, flag, sample_weight=weight),
            recall_score(y, flag, sample_weight=weight * rows["amount"].to_numpy()),
        ]
    )
    assert [week.name for week in weeks] == [f"week of {day} Mar 2025" for day in (3, 10, 17)]
    assert results_by_period(young, SETTINGS) == (None, [])


def test_weeks_of_elapsed_time_are_named_by_their_day_and_not_by_a_date_in_1970():
    rows = PAST.with_columns(pl.col(TIME) - (datetime(2025, 3, 3) - datetime(1970, 1, 5)))
    weeks = results_by_period(rows, SETTINGS)[1]
    assert [week.name for week in weeks] == [f"week of day {day}" for day in (5, 12, 19)]


def test_rows_with_no_positive_have_undefined_figures_and_the_reason():
    rows = days(0).head(500).with_columns(pl.lit(0, pl.Int8).alias(LABEL))
    performance = measure(rows, CARD, SETTINGS)
    found = performance.latest.figures
    assert (found.roc_auc, found.ks, performance.latest.recall) == (None, None, None)
    assert found.undefined
    assert [*check_decay(performance, SETTINGS), *check_outcomes(rows, PAST, CARD, SETTINGS)] == []


def test_ordinary_days_raise_nothing_as_they_mature():
    for day in range(21, 61):
        assert list(check_outcomes(days(day), PAST, CARD, SETTINGS)) == []


def test_a_new_pattern_is_placed_on_its_first_mature_day():
    (finding,) = check_outcomes(with_pattern(days(21)), PAST, CARD, SETTINGS)
    assert finding.kind == "missed"
    assert "channel is phone" in finding.message


def test_a_surge_that_the_scores_predicted_is_no_decay():
    assert list(check_outcomes(days(21, risky=0.03), PAST, CARD, SETTINGS)) == []


def test_a_fall_in_auc_counts_unless_one_card_is_behind_it():
    assert list(check_decay(measure(days(21, 7), CARD, SETTINGS), SETTINGS)) == []
    week = with_pattern(days(21, 7), one_in=45)
    performance = measure(week, CARD, SETTINGS)
    assert [finding.kind for finding in check_decay(performance, SETTINGS)] == ["decay"]
    assert performance.calibration[-1].p_value < 1e-6 < performance.calibration[0].p_value
    assert [each.name for each in performance.segments["channel"]] == ["shop", "web", "phone"]
    card = pl.when(pl.col("channel") == "phone").then(-1).otherwise(pl.int_range(pl.len()))
    settings = Settings(columns={"entities": ["card"]})
    clustered = measure(week.with_columns(card=card), CARD, settings)
    assert list(check_decay(clustered, settings)) == []


def test_adverse_impact_is_the_ratio_of_the_shares_not_flagged():
    rows = pl.DataFrame(
        {"sex": ["f"] * 500 + ["m"] * 500, FLAG: [True] * 200 + [False] * 750 + [True] * 50}
    )
    rates = protected_rates(rows, SETTINGS)
    assert [group.impact_ratio for group in rates["sex"]] == pytest.approx([0.6 / 0.9, 1])
    assert [finding.column for finding in check_impact(rates)] == ["sex"]
    assert list(check_impact(protected_rates(rows[::25], SETTINGS))) == []


def test_small_groups_are_never_named_and_numbers_go_by_quartile():
    rows = pl.DataFrame({"who": ["a"] * 70 + [f"p{n}" for n in range(30)], "age": range(100)})
    assert {name: len(part) for name, part in grouped(rows, "who").items()} == {
        "a": 70,
        "other": 30,
    }
    assert list(grouped(rows, "age")) == ["below 25", "25 to 49", "50 to 74", "75 and up"]


def test_the_estimate_from_calibrated_scores_comes_true():
    estimate, (truth, _) = expectation(PAST), results_by_period(PAST, SETTINGS)
    assert estimate.positives == pytest.approx(truth.span.positives, rel=0.07)
    assert truth.precision.low < estimate.precision < truth.precision.high
    assert estimate.recall == pytest.approx(truth.recall.value, abs=0.04)
