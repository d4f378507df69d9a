import numpy as np
import pytest
from scipy import stats

from fraudjob.metrics import jeffreys, paired_difference, ranking, wilson


def draw(rng, rows, rate=0.1):
    """Labels, and two scores that share much of their noise."""
    y = rng.random(rows) < rate
    noise = rng.normal(size=rows)
    return y, noise + 1.5 * y, noise + rng.normal(0, 0.7, rows) + 1.5 * y


def wins(y, scores):
    return (np.sign(scores[y, None] - scores[~y]) + 1) / 2


def slow_delong(table):
    return sum(table.mean(axis).var(ddof=1) / table.shape[1 - axis] for axis in (0, 1))


@pytest.mark.parametrize("seed", range(5))
def test_delong_with_ties(seed):
    y, *pair = draw(np.random.default_rng(seed), 200)
    first, second = (scores.round(seed % 3) for scores in pair)
    table = wins(y, first) - wins(y, second)
    reach = stats.norm.ppf(0.975) * np.sqrt(slow_delong(table))
    for weights in None, np.full(200, 7.0), np.where(y, 1, 14.4):
        variance = ranking(y, first, sample_weight=weights).auc_variance
        assert variance == pytest.approx(slow_delong(wins(y, first)), rel=1e-9)
        found = paired_difference(y, first, second, metric="roc_auc", sample_weight=weights)
        assert found == pytest.approx(table.mean() + np.array([0, -reach, reach]), abs=1e-9)


@pytest.mark.parametrize(
    ("rows", "rate", "separation", "thinning"),
    [(1000, 0.1, 1.5, 1), (1000, 0.1, 0.3, 1), (2000, 0.015, 2.5, 1), (5000, 0.1, 2.5, 5)],
)
def test_intervals_cover_the_truth_and_are_not_much_wider_than_they_must_be(
    rows, rate, separation, thinning
):
    rng = np.random.default_rng(0)

    def measure(count):
        y = rng.random(count) < rate
        weights = np.where(y, 1, thinning) if thinning > 1 else None
        return ranking(y, rng.normal(size=count) + separation * y, sample_weight=weights)

    whole, samples = measure(1_000_000), [measure(rows) for _ in range(400)]
    for name in "roc_auc", "average_precision", "ks":
        truth, spread = getattr(whole, name), np.std([getattr(one, name) for one in samples])
        low, high = np.transpose([one.intervals[name] for one in samples])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
        assert np.mean(high - low) < 2 * 3.92 * spread


def test_one_swapped_pair_hardly_changes_the_intervals_of_a_perfect_score():
    y = np.arange(1000) >= 900
    perfect = ranking(y, np.arange(1000)).intervals
    y[[899, 900]] = True, False
    for name, interval in ranking(y, np.arange(1000)).intervals.items():
        assert interval == pytest.approx(perfect[name], abs=0.01)


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1, 1], [0] * 50 + [1] * 50])
def test_a_perfect_score_on_few_rows_is_not_certain(y):
    for low, high in ranking(y, np.arange(len(y))).intervals.values():
        assert 0 <= low < 0.95
        assert high == 1


def test_a_constant_score_has_finite_intervals():
    result = ranking([0, 0, 0, 1, 1], [3] * 5)
    for name, (low, high) in result.intervals.items():
        assert 0 <= low <= getattr(result, name) < high <= 1


def test_the_bootstrap_matches_the_spread_of_fresh_samples():
    rng = np.random.default_rng(0)
    samples = [draw(rng, 2000) for _ in range(300)]
    differences = [
        ranking(y, first).average_precision - ranking(y, second).average_precision
        for y, first, second in samples
    ]
    found = [paired_difference(*sample) for sample in samples[:10]]
    assert [interval.value for interval in found] == differences[:10]
    errors = [(interval.high - interval.low) / 3.92 for interval in found]
    assert np.mean(errors) == pytest.approx(np.std(differences), rel=0.15)
    assert paired_difference(*samples[0]) == found[0] != paired_difference(*samples[0], seed=1)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_paired_difference_of_awkward_pairs(metric):
    y, first, second = draw(np.random.default_rng(0), 300)
    assert paired_difference(y, first, 2 * first, metric=metric) == pytest.approx((0, 0, 0))
    kept = np.arange(300) < 200
    assert paired_difference(y, first, second, metric=metric, sample_weight=kept) == pytest.approx(
        paired_difference(y[kept], first[kept], second[kept], metric=metric)
    )
    assert paired_difference([0, 0, 1], [1, 2, 3], [3, 2, 1], metric=metric)[1:] == (-1, 1)
    with pytest.raises(ValueError, match="no positives"):
        paired_difference([0, 0], [1, 2], [2, 1], metric=metric)


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 50), (3, 10), (20, 20), (9, 10**7)])
def test_wilson_agrees_with_scipy(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(successes, trials) == pytest.approx((successes / trials, *expected), abs=1e-12)


def test_wilson_of_no_trials_and_of_too_many_successes():
    assert wilson(0, 0)[1:] == (0, 1)
    with pytest.raises(ValueError, match="3 out of 2"):
        wilson(3, 2)


def test_jeffreys_worked_examples():
    assert jeffreys(18, 1000, 0.01) == pytest.approx(0.0098, abs=5e-5)
    assert jeffreys(10, 1000, 0.01) == pytest.approx(0.479, abs=5e-4)
