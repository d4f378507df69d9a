import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from fraudjob import metrics
from fraudjob.metrics import bin_counts, freeze_bins, psi, psi_p_value


def drift(reference, current):
    edges = freeze_bins(reference)
    return psi(bin_counts(reference, edges), bin_counts(current, edges))


def messy(rng, rows):
    values = rng.normal(rng.normal(), 3, rows).round(rng.choice([0, 1, 9]))
    for special in 0.0, np.nan, np.inf, -np.inf:
        values[1:][rng.random(rows - 1) < rng.choice([0, 0.02, 0.3])] = special
    return values


@pytest.mark.parametrize("seed", range(20))
def test_counts_follow_the_definition_and_add_up(seed):
    rng = np.random.default_rng(seed)
    values, bins = messy(rng, rng.integers(2, 5000)), rng.choice([2, 10, 300])
    edges = freeze_bins(values, bins)
    assert not np.isin(edges, values).any()
    levels, sizes = np.unique(values[np.isfinite(values)], return_counts=True)
    slots = np.searchsorted(edges, levels)
    for slot in slots[(sizes * bins >= sizes.sum()) & (sizes > 1)]:
        assert np.count_nonzero(slots == slot) == 1
        assert 0 < slot < len(edges)

    values = np.append(values, edges)
    slots = np.where(np.isnan(values), len(edges) + 1, (values[:, None] >= edges).sum(1))
    for weights in None, rng.random(len(values)):
        expected = np.bincount(slots, weights, len(edges) + 2)
        assert bin_counts(values, edges, sample_weight=weights) == pytest.approx(expected)
    parts = sum(bin_counts(part, edges) for part in np.split(values, [0, 100]))
    assert parts.tolist() == bin_counts(pl.Series(values).fill_nan(None), edges).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_distances_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    samples = messy(rng, 900), messy(rng, rng.integers(2, 900))
    finite = [values[np.isfinite(values)] for values in samples]
    ks = stats.ks_2samp(*finite, method="asymp").statistic
    assert metrics.ks_distance(*samples) == pytest.approx(ks, abs=1e-9)
    moved = stats.wasserstein_distance(*finite)
    assert metrics.wasserstein(*samples) == pytest.approx(moved, abs=1e-9)

    edges = freeze_bins(samples[0])
    counts = np.array([bin_counts(values, edges) for values in samples])
    assert metrics.jensen_shannon(*counts) == pytest.approx(jensenshannon(*counts, 2), abs=1e-9)
    before, after = counts[:, counts.any(0)] + 0.5
    both_ways = stats.entropy(before, after) + stats.entropy(after, before)
    assert psi(*counts) == pytest.approx(both_ways, abs=1e-9)


def test_a_fine_grid_of_counts_comes_near_the_exact_distances():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=20_000), rng.normal(0.3, 1, 5000)
    edges = freeze_bins(samples[0], 200)
    counts = [bin_counts(np.append(values, [np.nan] * 900), edges) for values in samples]
    assert -1e-12 <= metrics.ks_distance(*samples) - metrics.binned_ks(*counts) <= 1 / 200
    exact = metrics.wasserstein(*samples)
    assert metrics.binned_wasserstein(*counts, edges) == pytest.approx(exact, rel=0.03)


def test_deciles_of_distinct_values():
    values = np.arange(1000)
    assert bin_counts(values, freeze_bins(values)).tolist() == [100] * 10 + [0]


def test_a_bin_that_empties():
    assert (
        psi([50, 50], [100, 0]) == psi([50, 0, 50], [100, 0, 0]) == pytest.approx(2.625, abs=5e-4)
    )
    assert metrics.psi_terms([50, 50], [100, 0]).argmax() == 1


def test_a_tiny_shift_in_a_million_rows_is_significant_but_small():
    counts = [500_000, 500_000], [505_000, 495_000]
    assert psi(*counts) < 0.001
    assert psi_p_value(*counts) == pytest.approx(stats.chi2_contingency(counts).pvalue, rel=0.05)


def test_p_values_without_drift_are_below_5_percent_that_often():
    rng = np.random.default_rng(0)
    pairs = zip(*(rng.multinomial(rows, [0.1] * 10, 1000) for rows in (5000, 800)), strict=True)
    assert 0.03 < np.mean([psi_p_value(*pair) < 0.05 for pair in pairs]) < 0.07


@pytest.mark.parametrize("others", [np.arange(1, 51), np.arange(500, 550), np.zeros(50)])
@pytest.mark.parametrize("sign", [1, -1])
def test_mostly_zeros_and_then_small_amounts(others, sign):
    reference, current = sign * np.append(np.zeros(950), others), sign * np.arange(1, 101)
    edges = freeze_bins(reference)
    assert bin_counts(current, edges)[bin_counts([0], edges).argmax()] == 0
    assert drift(reference, current) > 0.25


@pytest.mark.parametrize("rates", [[1, 2, 3], [0, 1], [5]])
@pytest.mark.parametrize("nudge", [0.001, -0.001])
def test_rates_nudged_by_rounding(rates, nudge):
    reference = np.repeat(rates, 100)
    assert drift(reference, reference + nudge) == 0


@pytest.mark.parametrize(
    "pair", [(1.0, np.nextafter(1.0, 2)), (-1.7e308, 1.7e308), (0.0, 5e-324), (0.0, 1e300)]
)
def test_extreme_neighbours_get_a_bin_each(pair):
    values = np.repeat(pair, 10)
    assert sorted(bin_counts(values, freeze_bins(values)))[-2:] == [10, 10]


def test_a_column_that_is_all_blank():
    blank = [np.nan] * 5
    assert bin_counts(blank, freeze_bins(blank)).tolist() == [0, 5]
    assert (drift(blank, blank), psi_p_value([0, 5], [0, 9])) == (0, 1)
    assert metrics.ks_distance(blank, [1]) is metrics.wasserstein([1], blank) is None
    assert metrics.binned_ks([0, 5], [5, 0]) is None


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (psi, ([1, 2], [1, 2, 3]), "2 bins"),
        (psi, ([1, 2], [0, 0]), "no rows"),
        (psi, ([1, -2], [1, 1]), "not negative"),
        (bin_counts, ([1], [2, 1]), "rising"),
        (freeze_bins, (["a"],), "must hold numbers"),
        (metrics.binned_wasserstein, ([1, 1, 0], [1, 1, 0], [1, 2]), "need 1 edges"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
