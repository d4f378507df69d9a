import numpy as np
import polars as pl
import pytest

from fraudjob.features import trends
from fraudjob.features.binning import fit_bins
from fraudjob.features.encoding import encode, fit_encode
from fraudjob.store.records.spec import Feature

X = np.random.default_rng(0).normal(size=20_000)
PLAIN = Feature(name="x", family="value", columns=["x"], title="x", phrase="", factor="x")


def labels(odds):
    chance = 1 / (1 + np.exp(2 - odds))
    return (np.random.default_rng(1).random(len(odds)) < chance).astype(np.int8)


@pytest.mark.parametrize(
    ("odds", "expected"),
    [(X / 4, 1), (-1.0 * (X > 1.5), -1), (0 * X, 0), ((X + 0.3) ** 2 / 3, 0)],
    ids=["slope", "step", "noise", "lopsided U"],
)
def test_a_direction_must_be_clear_and_not_turn_back(odds, expected):
    assert trends.direction(X, labels(odds), 1.64) == expected


def test_a_count_moves_with_the_blanks_that_it_explains():
    count = 1.0 * (X > 1)
    since = np.where(count, np.roll(X, 1), np.nan)
    found = trends.move_together(np.column_stack([count, since, np.roll(X, 2), 0 * X]))
    assert np.argwhere(np.triu(found, 1)).tolist() == [[0, 1]]


def test_a_rare_grade_keeps_its_place_whatever_its_own_rate():
    grades = pl.DataFrame({"x": ["g1"] * 200 + ["g2"] * 200 + ["g10"] * 3})
    y = np.array([0] * 190 + [1] * 50 + [0] * 163, np.int8)
    feature = PLAIN.replace(encoding="label_rate", order=1)
    rates = fit_encode(grades, [feature], y, 0)[1]["x"].levels
    assert rates["g1"] < rates["g2"] < rates["g10"]


def test_bins_are_few_round_large_and_in_order():
    cells = pl.Series("x", 40_000 * np.exp(X / 2), pl.Float32)
    found = fit_bins(PLAIN.replace(direction=-1), cells, labels(-X / 2))
    assert len(found.bins) == 6 and (np.diff(found.bins) < 0).all()
    assert all(edge % 1000 == 0 for edge in found.edges)
    x = encode(cells.to_frame(), [PLAIN], {"x": found})
    assert np.unique(x, return_counts=True)[1].min() >= 0.03 * len(X)


@pytest.mark.parametrize("value", [None, np.nan, 7.0])
def test_a_column_of_one_value_has_no_edges(value):
    cells = pl.Series("x", [value] * len(X), pl.Float32)
    found = fit_bins(PLAIN.replace(direction=1), cells, labels(X))
    assert not found.edges
    assert np.abs(encode(cells.to_frame(), [PLAIN], {"x": found})).max() < 1e-6


def test_levels_that_could_be_people_get_no_bin():
    cells = pl.Series("x", [f"person {n % 100}" for n in range(len(X))])
    assert [*fit_bins(PLAIN.replace(encoding="label_rate"), cells, labels(X)).levels] == [""]
