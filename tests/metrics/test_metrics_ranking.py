from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk

from fraudjob import metrics
from fraudjob.metrics import confusion, precision_at_k, ranking


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.fixture(params=range(24))
def sample(request):
    """Labels, scores and weights: tied or not, well ranked or reversed, with some zero weights."""
    seed = request.param
    rng = np.random.default_rng(seed)
    rows = rng.integers(4, 400)
    y = rng.random(rows) < rng.choice([0.03, 0.3, 0.9])
    y[:4] = [True, False, True, False]
    scores = 1 / (1 + np.exp(-rng.normal(size=rows) - y * rng.choice([-2, 0, 1, 3])))
    weights = [None, rng.integers(0, 4, rows), rng.lognormal(size=rows)][seed % 3]
    if weights is not None:
        weights[:4] += 1
    return y, scores.round([1, 2, 12, 0][seed % 4]), weights


def slow_gap(y, scores, weights, threshold):
    weights = np.ones(len(y)) if weights is None else weights
    one, other = (np.average(scores[c] >= threshold, weights=weights[c]) for c in (y, ~y))
    return abs(one - other)


def test_figures_agree_with_scikit_learn(sample):
    y, scores, weights = sample
    result = ranking(y, scores, sample_weight=weights)
    auc = sk.roc_auc_score(y, scores, sample_weight=weights)
    assert (result.rows, result.positives, result.undefined) == (len(y), y.sum(), None)
    assert (result.roc_auc, result.gini) == close((auc, 2 * auc - 1))
    precision = sk.average_precision_score(y, scores, sample_weight=weights)
    assert result.average_precision == close(precision)


def test_ks_agrees_with_scipy_and_is_reached_at_its_threshold(sample):
    y, scores, weights = sample
    result = ranking(y, scores, sample_weight=weights)
    gaps = {score: slow_gap(y, scores, weights, score) for score in np.unique(scores)}
    assert result.ks == close(max(gaps.values()))
    assert result.ks == close(gaps[result.ks_threshold]) == result.ks_curve.gap.max()
    if weights is None:
        assert result.ks_threshold == max(s for s, gap in gaps.items() if gap > result.ks - 1e-12)
    if weights is None or weights.dtype.kind == "i":
        y, scores = (np.repeat(a, 1 if weights is None else weights) for a in (y, scores))
        assert result.ks == close(stats.ks_2samp(scores[y], scores[~y]).statistic)


def test_curves_agree_with_scikit_learn(sample):
    y, scores, weights = sample
    result = ranking(y, scores, sample_weight=weights)
    expected = sk.roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    assert np.array(result.roc_curve) == close(np.array(expected))
    precision, recall, thresholds = sk.precision_recall_curve(y, scores, sample_weight=weights)
    expected = np.array([precision[:-1], recall[:-1], thresholds])[:, ::-1]
    assert np.array(result.pr_curve) == close(expected)


def test_confusion_at_a_threshold_equal_to_a_score(sample):
    y, scores, weights = sample
    flagged, options = scores >= scores[0], {"sample_weight": weights}
    for found in (
        confusion(y, scores, scores[0], **options),
        ranking(y, scores, **options).confusion(scores[0]),
    ):
        assert np.array(found.matrix) == close(sk.confusion_matrix(y, flagged, **options))
        for name in "accuracy", "precision", "recall", "f1":
            assert getattr(found, name) == close(
                getattr(sk, f"{name}_score")(y, flagged, **options)
            )
        assert (found.matthews or 0) == close(sk.matthews_corrcoef(y, flagged, **options))


def test_losses_agree_with_scikit_learn(sample):
    y, scores, weights = sample
    for ours, theirs in (
        (metrics.log_loss, sk.log_loss),
        (metrics.brier, sk.brier_score_loss),
        (metrics.mae, sk.mean_absolute_error),
    ):
        expected = theirs(y, scores, sample_weight=weights)
        assert ours(y, scores, sample_weight=weights) == close(expected)


def test_gains_hold_every_row_and_split_no_tie(sample):
    y, scores, weights = sample
    mass, above = np.ones(len(y)) if weights is None else weights, np.inf
    table = ranking(y, scores, sample_weight=weights).gains()
    for row in table:
        inside = (scores >= row.lowest_score) & (scores < above)
        assert (row.rows, row.positives) == close((mass[inside].sum(), mass[inside & y].sum()))
        assert row.lift == close(row.rate / np.average(y, weights=mass))
        assert row.ks == close(slow_gap(y, scores, weights, row.lowest_score))
        above = row.lowest_score
    assert len(table) <= 10
    assert (sum(row.rows for row in table), table[-1].recall) == close((mass.sum(), 1))


@pytest.mark.parametrize("rate", [0.0001, 0.4, 0.999])
def test_many_tied_rows(rate):
    rng = np.random.default_rng(0)
    y = rng.random(300_000) < rate
    scores = (rng.normal(size=len(y)) + y).round(3)
    result = ranking(y, scores)
    assert result.roc_auc == close(sk.roc_auc_score(y, scores))
    assert result.average_precision == close(sk.average_precision_score(y, scores))
    assert result.ks == close(stats.ks_2samp(scores[y], scores[~y], method="asymp").statistic)


def test_four_equal_scores_in_any_order():
    for y in permutations([1, 1, 0, 0]):
        result = ranking(y, [0.5] * 4)
        assert (result.ks, result.roc_auc, result.average_precision) == (0, 0.5, 0.5)
        assert result.ks_threshold == 0.5


def test_ks_that_falls_inside_a_decile():
    result = ranking(np.arange(100) >= 95, np.arange(100))
    assert (result.ks, result.ks_threshold) == (1, 95)
    assert [row.rows for row in result.gains()] == [10] * 10
    assert max(row.ks for row in result.gains()) == close(90 / 95)


def test_worked_examples():
    result = ranking([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4])
    assert (result.ks, result.ks_threshold) == (1, 0.3)
    assert ranking([0, 1, 1, 0], [0.2, 0.3, 0.4, 0.7]).roc_auc == 0.5
    found = confusion([0, 1, 1, 0], [0, 1, 1, 1], 0.5)
    assert found.matrix == [[1, 1], [0, 2]]
    assert (found.accuracy, found.precision, found.recall, found.f1) == close((0.75, 2 / 3, 1, 0.8))


@pytest.mark.parametrize(
    ("y", "weights", "reason"),
    [
        ([0] * 500, None, "there are no positives"),
        ([1] * 5, None, "there are no negatives"),
        ([], None, "there are no rows"),
        ([0, 1], [1, 0], "there are no positives with any weight"),
    ],
)
def test_a_missing_class(y, weights, reason):
    result = ranking(y, np.linspace(0, 1, len(y)), sample_weight=weights)
    assert result.undefined == reason
    assert {result.roc_auc, result.gini, result.ks, result.auc_variance, result.roc_curve} == {None}
    assert (result.intervals, result.gains()) == ({}, [])
    assert result.confusion(2).precision is None
    assert len(result.curve.thresholds) == np.count_nonzero(weights or np.ones(len(y)))


@pytest.mark.parametrize(
    "column",
    [
        lambda values: np.repeat(values, 2)[::2],
        lambda values: np.array(values, np.float32),
        lambda values: pd.Series(values, index=[3, 2, 1, 0]),
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
        lambda values: pl.concat([pl.Series(values[:2]), pl.Series(values[2:])], rechunk=False),
    ],
)
def test_kinds_of_column(column):
    y, scores = column([False, True, True, False]), column([0.25, 0.5, 0.75, 0.5])
    assert ranking(y, scores).roc_auc == 0.875
    assert ranking(y, scores, sample_weight=column([1, 1, 1, 3])).roc_auc == 0.8125
    assert list(scores) == [0.25, 0.5, 0.75, 0.5]


@pytest.mark.parametrize(
    ("y", "scores", "weights", "message"),
    [
        ([0, 1], [0.5, np.nan], None, r"y_score must be finite.*1 of 2.*position 1"),
        ([0, 1], [0.5, np.inf], None, "y_score must be finite"),
        ([0, 1], pl.Series([0.5, None]), None, "y_score must be finite"),
        ([0, 2], [0, 1], None, "y_true must be 0, 1"),
        ([-1, 1], [0, 1], None, "y_true must be 0, 1"),
        (pl.Series([True, None]), [0, 1], None, "y_true must be 0, 1"),
        (pd.Series([True, None], dtype="boolean"), [0, 1], None, "y_true must be 0, 1"),
        (pd.Series(["0", "1"]), [0, 1], None, "y_true must hold numbers"),
        ([0, 1], [0, 1, 1], None, "y_score has 3 values for 2 rows"),
        ([0, 1], [[1, 0], [0, 1]], None, "one column"),
        ([0, 1], [0, 1], [1, -1], "must not be negative"),
        ([0, 1], [0, 1], [1, np.nan], "sample_weight must be finite"),
        ([0, 1], [0, 1], [0, 0], "zero on every row"),
        ([0, 1], [0, 1], [1], "sample_weight has 1 values"),
    ],
)
def test_bad_input(y, scores, weights, message):
    for measure in ranking, metrics.brier:
        with pytest.raises(ValueError, match=message):
            measure(y, scores, sample_weight=weights)


def test_a_loss_on_scores_that_are_not_probabilities():
    with pytest.raises(ValueError, match="probability"):
        metrics.log_loss([0, 1], [300, 850])


def test_precision_at_k_is_the_mean_over_all_ways_to_break_ties():
    rng = np.random.default_rng(0)
    for k in 1, 2, 3, 9:
        y, scores, card, day = (rng.integers(0, top, 24) for top in (2, 3, 5, 3))
        cards = pd.DataFrame({"score": scores, "y": y}).groupby([day, card]).max()
        expected = [
            np.mean([bad for _, bad in sorted(order, key=lambda pair: -pair[0])[:k]])
            for _, one_day in cards.groupby(level=0)
            for order in permutations(one_day.to_numpy().tolist())
        ]
        orders = [len(list(permutations(range(n)))) for n in cards.groupby(level=0).size()]
        expected = np.average(expected, weights=np.repeat(1 / np.array(orders), orders))
        assert precision_at_k(y, scores, card, day, k) == close(expected)
