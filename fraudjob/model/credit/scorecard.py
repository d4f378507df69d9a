"""Fit a scorecard: choose its characteristics, and round its trees to whole points."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.columns import LABEL
from fraudjob.features import trends
from fraudjob.features.encoding import Matrix, fit_encode
from fraudjob.model.calibration import log_odds
from fraudjob.model.model import Model
from fraudjob.model.training_set import TrainingSet
from fraudjob.policy.points import added_points, points
from fraudjob.settings import Points
from fraudjob.store.records.card import LeftOut
from fraudjob.store.records.spec import Calibration, Encoding, Feature

_MOST_CHARACTERISTICS, _LEAST_INFORMATION, _BY_CHANCE = 15, 0.02, 0.05
_NO_PARENT = 2**31 - 1


def choose_characteristics(
    table: TrainingSet, rows: pl.DataFrame, candidates: Sequence[Feature]
) -> tuple[list[Feature], list[LeftOut]]:
    """Return the features of a scorecard, and why each of the other columns is left out.

    They are taken by falling information value on these rows, skipping any that moves together with
    one already taken, and any whose values no table could print, such as a network.
    """
    features = [
        each.replace(binned=True)
        for each in candidates
        if each.encoding != "frequency" and not (each.scores or each.family == "text_parts")
    ]
    y, values = rows[LABEL].to_numpy(), table.values(rows, features)
    x = fit_encode(values, features, y, table.settings.training.seed)[0]
    counts = [_by_class(column, y) for column in x.T]
    worth = [metrics.psi(*each) for each in counts]  # the information value
    together = trends.move_together(x)
    kept: list[int] = []
    left_out = []
    for at in sorted(range(len(features)), key=lambda at: -worth[at]):
        why = None
        if kept and worth[at] < _LEAST_INFORMATION:
            why = (
                f"in a scorecard's bins, its information value of {worth[at]:.3f} is under "
                f"{_LEAST_INFORMATION}"
            )
        elif kept and metrics.psi_p_value(*counts[at]) > _BY_CHANCE:
            why = f"with so few rows, chance could give its information value of {worth[at]:.3f}"
        elif twins := [features[other].title for other in kept if together[at, other]]:
            why = f'it moves together with "{twins[0]}", which tells more'
        elif len(kept) == _MOST_CHARACTERISTICS:
            why = f"a scorecard keeps its {_MOST_CHARACTERISTICS} strongest characteristics"
        if why is None:
            kept.append(at)
        elif features[at].is_a_column:
            left_out.append(LeftOut(column=features[at].columns[0], kind="weak", reason=why))
    used = {name for at in kept for name in features[at].columns}
    return [features[at] for at in kept], [each for each in left_out if each.column not in used]


def _by_class(binned: np.ndarray, y: trends.Labels) -> list[np.ndarray]:
    slots = np.unique(binned, return_inverse=True)[1]
    return [np.bincount(slots, y == label) for label in (0, 1)]


def _bin_numbers(encoding: Encoding) -> Matrix:
    """Return the numbers that stand for a characteristic's bins, from the safest to the worst."""
    numbers = [*encoding.levels.values(), *encoding.bins, encoding.unseen]
    return np.unique(np.array(numbers, np.float32))


def probes(model: Model) -> tuple[Matrix, list[Matrix]]:
    """Return the row of every worst bin, and for each feature that row with each of its bins."""
    numbers = [_bin_numbers(model.spec.encodings[each.name]) for each in model.spec.features]
    worst = np.array([[each[-1] for each in numbers]])
    varied = [np.repeat(worst, len(each), axis=0) for each in numbers]
    for at, each in enumerate(numbers):
        varied[at][:, at] = each
    return worst, varied


def in_whole_points(model: Model, scale: Points, x: Matrix, weight: np.ndarray) -> Model:
    """Return a model of depth one as one tree for each step between two bins, in whole points.

    Its margin is then a whole number, so that the printed table gives both the points and the
    score exactly. `x` and `weight` are its training rows, from which SHAP values start.
    """
    worst, varied = probes(model)
    start = log_odds(model.spec.calibration, model.forest.margin(worst))

    def stumps() -> Iterator[dict[str, Any]]:
        for at, rows in enumerate(varied):
            odds = log_odds(model.spec.calibration, model.forest.margin(rows))
            earned = _with_neutral_points(
                added_points(scale, odds - start), rows[:, at], x[:, at], weight
            )
            for edge, (safer, worse) in zip(rows[1:, at].tolist(), pairwise(earned), strict=True):
                if safer != worse:
                    share = float(np.average(x[:, at] < edge, weights=weight))
                    yield _stump(at, edge, worse - safer, share, x.shape[1])

    trees = list(stumps()) or [_stump(0, 0.0, 0, 0.5, x.shape[1])]
    document = json.loads(model.trees)
    learner = document["learner"]
    learner["learner_model_param"]["base_score"] = "5E-1"  # a margin of 0
    own = learner["gradient_booster"]["model"]
    own["gbtree_model_param"] = {"num_parallel_tree": "1", "num_trees": str(len(trees))}
    own["trees"] = [tree | {"id": at} for at, tree in enumerate(trees)]
    own |= {"iteration_indptr": list(range(len(trees) + 1)), "tree_info": [0] * len(trees)}
    slope = float(np.log(2) / scale.double)
    intercept = slope * (scale.base - int(points(scale, start)[0])) - float(np.log(scale.odds))
    spec = model.spec.replace(
        calibration=Calibration(slope=slope, intercept=intercept),
        scale={"base": scale.base, "odds": scale.odds, "double": scale.double},
    )
    return Model(spec, json.dumps(document).encode())


def _with_neutral_points(
    earned: np.ndarray, numbers: np.ndarray, x: np.ndarray, weight: np.ndarray
) -> list[int]:
    """Give the bin of no evidence, which holds rare blanks and new levels, the average points.

    The trees would give it those of a neighbour, which may be the best bin.
    """
    neutral = np.flatnonzero(numbers[:-1] == 0)  # the last is the worst, from which points count
    earned[neutral] = round(np.average(earned[np.searchsorted(numbers, x)], weights=weight))
    return [int(each) for each in earned]


def _stump(feature: int, edge: float, below: int, share: float, features: int) -> dict[str, Any]:
    """Return XGBoost's JSON of a tree that gives `below` to the rows under an edge, and else 0."""
    return {
        "left_children": [1, -1, -1],
        "right_children": [2, -1, -1],
        "parents": [_NO_PARENT, 0, 0],
        "split_indices": [feature, 0, 0],
        "split_conditions": [edge, float(below), 0.0],
        "base_weights": [0.0, float(below), 0.0],
        "sum_hessian": [1.0, share, 1 - share],
        "loss_changes": [0.0] * 3,
        "default_left": [0] * 3,
        "split_type": [0] * 3,
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(features),
            "num_nodes": "3",
            "size_leaf_vector": "1",
        },
    }
