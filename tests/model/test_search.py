import numpy as np
import pytest

from fraudjob.model.boosting import Prepared
from fraudjob.model.search import ReadyFold, final_trial, search
from fraudjob.model.split import Split
from fraudjob.parallel import local_map


def searched(log_odds, trials=8):
    random = np.random.default_rng(0)
    x = random.normal(size=(6_000, 6)).astype(np.float32)
    y = (random.random(len(x)) < 1 / (1 + np.exp(-log_odds(x)))).astype(np.int8)
    fit, held = ((x[at], y[at], np.ones(len(y[at]))) for at in (slice(4_000), slice(4_000, None)))
    return search([ReadyFold(Prepared(fit, {}, 0.0), held)], trials, {}, 0, local_map)


def split(fold_rows, final_rows):
    rows = np.arange(final_rows)
    return Split("time", None, [(rows[:fold_rows], rows)], rows, rows, rows, rows)


def test_columns_that_matter_only_together_get_deep_trees():
    best, _ = searched(lambda x: 8 * (x[:, :5] > -0.8).all(axis=1) - 4.0)
    assert best.trial.parameters["max_depth"] > 3 and not best.weak
    assert final_trial(best, split(100, 400), {}) == best.trial


def test_a_weak_signal_gets_shallow_trees_short_steps_and_a_short_search():
    best, trials = searched(lambda x: 0.2 * x.sum(axis=1) - 1.5, trials=12)
    assert best.weak and best.trial.parameters["max_depth"] <= 3 and len(trials) < 12

    def distance(trial):
        return trial.trees * trial.parameters["learning_rate"]

    same, more = (final_trial(best, split(100, rows), {}) for rows in (100, 400))
    assert same.trees > best.trial.trees and distance(same) == pytest.approx(distance(best.trial))
    assert distance(more) == pytest.approx(2 * distance(same))
    assert final_trial(best, split(100, 400), {"learning_rate": 0.05}) == best.trial
