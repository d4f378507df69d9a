import json
import tomllib
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from fraudjob.columns import LABEL, TIME
from fraudjob.profile import profile
from fraudjob.settings import Features, Profiling
from fraudjob.summary.profile import Profile

ROWS = 4000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def of(columns, *, text=(), amount=None, seed=0, **options):
    rows = pl.DataFrame(columns, nan_to_null=True)
    rows = rows.with_columns(pl.selectors.integer().exclude(LABEL).cast(pl.Float64))
    types = {
        name: "number" if kind.is_numeric() else "date" if kind.is_temporal() else "category"
        for name, kind in rows.schema.items()
    }
    types |= dict.fromkeys(text, "text")
    return profile(rows, types, amount=amount, options=Profiling(**options), seed=seed)


@pytest.mark.parametrize("k", [1.5, 3])
def test_a_number_against_numpy_and_scikit_learn(random, k):
    x = random.lognormal(0, 1, ROWS)
    label = (random.random(ROWS) < x / 10).astype(int)
    known = [None if row % 10 == 0 else int(value) for row, value in enumerate(label)]
    found = of({"x": x, LABEL: known}, iqr_k=k)
    (column,) = found.columns
    seen = np.arange(ROWS) % 10 > 0
    assert (found.rows, found.labelled, found.positives) == (ROWS, 3600, label[seen].sum())
    assert column.quantiles == pytest.approx(
        {str(p): np.percentile(x, p) for p in (1, 5, 25, 50, 75, 95, 99)}
    )
    assert column.deviation == pytest.approx(x.std(ddof=1), rel=1e-5)
    assert column.roc_auc == pytest.approx(roc_auc_score(label[seen], x[seen]), abs=1e-4)
    assert column.positive_mean == pytest.approx(x[seen & (label == 1)].mean(), rel=1e-5)
    first, third = np.percentile(x, [25, 75])
    beyond = x > third + k * (third - first)
    assert (column.outliers.below, column.outliers.above) == (0, beyond.sum())
    assert column.outliers.group.positives == label[seen & beyond].sum()
    histogram = column.histogram
    assert (sum(histogram.rows), sum(histogram.positives)) == (ROWS, found.positives)


def test_only_a_heavy_tail_gets_a_log_scale(random):
    found = of(
        {
            "heavy": random.lognormal(3, 1.5, ROWS),
            "mostly_zero": random.lognormal(5, 1.5, ROWS) * (random.random(ROWS) < 0.1),
            "both_signs": random.standard_cauchy(ROWS),
            "bell": random.normal(size=ROWS),
            "count": random.poisson(2, ROWS),
        }
    )
    assert [c.histogram.axis.scale for c in found.columns] == ["log"] * 3 + ["linear"] * 2


def test_whole_numbers_get_a_bar_each():
    (column,) = of({"x": [0] * 50 + [1] * 30 + [3] * 20}).columns
    assert column.histogram.rows == [50, 30, 0, 20]
    assert column.zeros == 50


def test_information_value_from_its_definition_with_blanks_as_a_bin():
    negatives, positives = np.array([600, 300, 100]), np.array([20, 30, 50])
    counts = [*negatives, *positives]
    found = of(
        {
            "level": np.repeat(np.array(["a", "b", None] * 2), counts).tolist(),
            "number": np.repeat([1, 2, np.nan] * 2, counts),
            LABEL: np.repeat([0, 1], [1000, 100]),
        }
    )
    good, bad = ((side + 0.5) / (side + 0.5).sum() for side in (negatives, positives))
    wanted = ((good - bad) * np.log(good / bad)).sum()
    for column in found.columns:
        assert column.information_value == pytest.approx(wanted, abs=1e-4)
        assert column.strength == "very strong"
        assert column.blanks.rate == pytest.approx(1 / 3)


def test_levels_with_their_rates_and_the_rare_ones_pooled():
    (column,) = of({"x": ["b"] * 60 + ["a"] * 30 + list("cdefghijkl"), LABEL: [0, 1] * 50}).columns
    assert (column.distinct, column.levels) == (12, {"b": 60, "a": 30})
    found = [(level.name, level.rows, level.positives) for level in column.breakdown]
    assert found == [("b", 60, 30), ("a", 30, 15), (None, 10, 5)]


def test_a_date_that_gives_the_label_away():
    days = [datetime(2026, 1, 1) + timedelta(days=row) for row in range(200)]
    (column,) = of({"last_payment": days, LABEL: np.arange(200) < 60}).columns
    assert (column.roc_auc, column.strength) == (0, "very strong")


def test_positives_in_the_far_tail_stay_on_the_axis(random):
    x = np.append(random.uniform(1, 100, 50_000), random.uniform(400, 500, 30))
    (column,) = of({"x": x, LABEL: x > 300}).columns
    assert column.histogram.axis.high > 480


def test_noise_with_few_positives_is_not_called_telling(random):
    (column,) = of({"x": random.random(ROWS), LABEL: np.arange(ROWS) < 15}).columns
    assert column.information_value > 0.1
    assert column.strength == "none"


def test_correlations_against_scipy_with_ties_and_blanks(random):
    a = random.normal(size=ROWS)
    columns = {
        "a": a,
        "other": (other := random.normal(size=ROWS)),
        "exp": np.exp(3 * a + random.normal(size=ROWS)),
        "near_other": other + random.normal(size=ROWS) / 2,
        "tied": np.round(-a + random.normal(size=ROWS) / 2),
        "gappy": np.where(random.random(ROWS) < 0.5, np.nan, a + random.normal(size=ROWS)),
    }
    found = of(columns).correlations
    for x, line in zip(found.columns, found.matrix, strict=True):
        for y, size in zip(found.columns, line, strict=True):
            wanted = spearmanr(columns[x], columns[y], nan_policy="omit").statistic
            assert size == pytest.approx(wanted, abs=0.007)
    assert abs(found.columns.index("other") - found.columns.index("near_other")) == 1
    assert (found.pairs[0].x, found.pairs[0].y) == ("a", "exp")


def test_columns_that_are_never_filled_together_have_no_correlation(random):
    x, early = random.random(100), np.arange(100) < 50
    found = of({"a": np.where(early, x, np.nan), "b": np.where(early, np.nan, x)}).correlations
    assert found.matrix == [[1, None], [None, 1]]
    assert found.pairs == []


def test_empty_constant_and_copied_columns(random):
    code = random.integers(0, 4, ROWS)
    found = of(
        {
            "empty": np.full(ROWS, np.nan),
            "one": np.ones(ROWS),
            "word": ["same"] * ROWS,
            "flag": np.where(random.random(ROWS) < 0.5, 1, np.nan),
            "x": (x := random.random(ROWS)),
            "x_again": x,
            "unrelated": random.random(ROWS),
            "code": code,
            "name": np.array(["d", "a", "c", "b"])[code],
            "shuffled": random.permutation(code),
        }
    )
    assert (found.empty, found.constant) == (["empty"], ["one", "word"])
    assert [(c.column, c.of, c.relabelled) for c in found.copies] == [
        ("x_again", "x", False),
        ("name", "code", True),
    ]


def test_duplicate_rows_behind_their_own_ids():
    found = of(
        {
            "id": list("abcdefg"),
            "x": [1, 1, 1, 2, 2, None, None],
            LABEL: [0, 1, None, 0, 0, 1, None],
        },
        text=["id"],
    ).duplicates
    assert (found.rows, found.conflicting, found.ignoring) == (4, 2, ["id"])


def test_patterns_of_blanks():
    found = of(
        {
            "a": [None] * 30 + [1] * 70,
            "b": [None] * 40 + ["x"] * 60,
            "never": np.full(100, np.nan),
            LABEL: [1] * 30 + [0] * 70,
        }
    )
    patterns = [(p.columns, p.rows, p.positives) for p in found.blank_patterns]
    assert patterns == [([], 60, 0), (["a", "b"], 30, 30), (["b"], 10, 0)]


def test_time_hour_and_row_order():
    times = [datetime(2026, 3, 1) + timedelta(minutes=10 * row) for row in range(1440)]
    label = np.array([time.hour == 3 and time.day > 5 for time in times])
    found = of({"amount": np.where(label, 500, 20), TIME: times, LABEL: label}, amount="amount")
    assert (found.step, len(found.by_time)) == ("day", 10)
    assert [p.positive_amount for p in found.by_time] == [None] * 5 + [500] * 5
    assert {p.negative_amount for p in found.by_time} == {20}
    assert [hour.hour for hour in found.by_hour if hour.positives] == [3]
    assert found.by_order[0].positives == 0 < found.by_order[-1].positives
    assert sum(block.rows for block in found.by_order) == 1440


def test_a_day_without_rows_shows_as_one():
    found = of({"x": range(90), TIME: [datetime(2026, 3, day) for day in (1, 2, 4)] * 30})
    assert [period.rows for period in found.by_time] == [30, 30, 0, 30]


def test_a_placeholder_date_does_not_bring_thousands_of_periods():
    found = of({"x": range(3), TIME: [datetime(2026, 3, 1), None, datetime(9999, 12, 31)]})
    assert [period.start.year for period in found.by_time] == [2026, 9999]


def test_monthly_dates_have_no_hours_and_no_days():
    found = of({"x": range(120), TIME: [datetime(2026, 1 + row % 3, 1) for row in range(120)]})
    assert (found.step, len(found.by_time), found.by_hour) == ("month", 3, [])


def test_the_only_fraud_of_a_day_does_not_show_its_amount():
    times = [datetime(2026, 3, 1 + row // 50) for row in range(100)]
    columns = {"amount": [731] + [20] * 99, TIME: times, LABEL: [1] + [0] * 99}
    assert [p.positive_amount for p in of(columns, amount="amount").by_time] == [None, None]


def test_hints_give_settings_that_load(random):
    seconds = random.integers(0, 10, ROWS) * 86_400 + random.normal(50_000, 20_000, ROWS) % 86_400
    week = random.poisson(3, ROWS)
    found = of(
        {
            'clock "s"': seconds.round(),
            "week": week,
            "month": week + random.poisson(1, ROWS),
            "total": random.exponential(5, ROWS).cumsum(),
        }
    )
    settings = {
        hint.kind: Features(**tomllib.loads(hint.setting)["features"]).derived[0]
        for hint in found.hints
    }
    assert len(found.hints) == 3
    assert (settings["periodic"].columns, settings["periodic"].divisor) == (['clock "s"'], 86_400)
    assert settings["cumulative"].columns == ["month", "week"]
    assert settings["running"].columns[0] == "total"


@pytest.mark.parametrize("scale", [30, 300, 10_000, 300_000])
def test_ordinary_columns_get_no_hints(random, scale):
    shapes = {
        "bell": random.normal(3, 1, 20_000),
        "skewed": random.lognormal(0, 1, 20_000),
        "flat": random.random(20_000) * 7,
        "round": random.integers(1, 30, 20_000) / 2,
    }
    assert of({name: np.round(values * scale) for name, values in shapes.items()}).hints == []


def test_pca_against_scikit_learn(random):
    table = random.random((ROWS, 5)) @ random.normal(size=(5, 5))
    found = of({f"c{i}": table[:, i] for i in range(5)}).projection
    wanted = PCA(2).fit(table / table.std(axis=0)).explained_variance_ratio_
    assert found.explained == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_classes_that_lie_apart_are_drawn_apart(random, method):
    label = np.arange(150) < 50
    columns = {f"c{i}": random.normal(size=150) + 8 * label for i in range(4)} | {LABEL: label}
    found = of(columns, projection=method).projection
    others, positives = "".join(found.density.others), "".join(found.density.positives)
    assert found.method == method
    assert set(positives) > {"0"}
    assert all("0" in pair for pair in zip(others, positives, strict=True))


@pytest.mark.parametrize("rows", [0, 1, 2, 19, 20, 60, 300])
@pytest.mark.parametrize("label", [None, 0, 1, "mixed"])
def test_awkward_columns_leave_a_sound_record(random, rows, label):
    def cycle(*values):
        return np.resize(np.array(values, float), rows)

    columns = {
        "blank": cycle(np.nan),
        "constant": cycle(3),
        "infinite": cycle(np.inf, 1, 2, -np.inf),
        "huge": cycle(1e308, -1e308, 1e11, -1e11, 0),
        "tiny": cycle(5e-324, 0, 1e-320),
        "rounding": cycle(0.3, 0.1 + 0.2),
        "one_odd": (np.arange(rows) == 0).astype(float),
        "level": pl.Series([None] * rows, dtype=pl.String),
        "day": pl.Series([None] * rows, dtype=pl.Datetime),
        TIME: pl.Series([datetime(2026, 1, 1)] * rows, dtype=pl.Datetime),
        LABEL: pl.Series(
            np.arange(rows) % 2 if label == "mixed" else [label] * rows, dtype=pl.Int8
        ),
    }
    found = of(columns, amount="infinite")
    stored = found.model_dump_json()
    json.loads(stored, parse_constant=pytest.fail)
    assert Profile.model_validate_json(stored) == found
    assert "blank" in found.empty
    assert all(c.filled + c.blank + c.infinite + c.withheld == rows for c in found.columns)


def test_the_same_rows_give_the_same_profile(random):
    columns = {"a": random.random(50_000), "level": random.choice(list("abcdefghijk"), 50_000)}
    columns["b"] = columns["a"] + random.random(50_000)
    assert of(columns) == of(columns)


def test_a_wide_table_relates_its_most_correlated_columns_wherever_they_are(random):
    columns = {f"x{at}": random.normal(size=2_500) for at in range(520)}
    columns["x519"] += columns["x518"]
    found = of(columns)
    pair = found.correlations.pairs[0]
    exact = spearmanr(columns["x518"], columns["x519"]).statistic
    assert (pair.x, pair.y, pair.correlation) == ("x518", "x519", pytest.approx(exact, abs=0.002))
    assert (found.correlations.compared, found.projection.columns) == (520, 500)
    assert set(found.projection.leading[0][:2]) == {"x518", "x519"}
