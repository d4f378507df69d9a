"""Prepare rows for XGBoost: encode them, treat their imbalance, and drop the easy negatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fraudjob.features.encoding import encode, fit_encode
from fraudjob.metrics.arrays import Floats
from fraudjob.model.calibration import probability
from fraudjob.model.imbalance import Examples, treat
from fraudjob.model.training_set import Positions, Sample
from fraudjob.model.xgboost_fit import Parameters, boost, margins
from fraudjob.settings import Training
from fraudjob.store.records.spec import Calibration, Encoding, Feature

_NEGATIVES_A_POSITIVE, _LEAST_CHANCE = 4, 0.02
_PILOT, _PILOT_TREES = (
    {"max_depth": 4, "learning_rate": 0.4, "max_bin": 64, "max_delta_step": 3},
    20,
)


@dataclass(frozen=True)
class Prepared:
    """Training rows after encoding and the imbalance treatment."""

    examples: Examples
    encodings: dict[str, Encoding]
    offset: float  # added to a margin, it undoes what thinning and treatment did to the odds


def _log_odds(y: np.ndarray[Any, Any], weight: Floats) -> float:
    return float(np.log(weight[y == 1].sum() / weight[y == 0].sum()))


def prepare(block: Sample, features: Sequence[Feature], training: Training) -> Prepared:
    """Encode a sample's features, and apply the imbalance treatment."""
    y = block.y
    x, encodings = fit_encode(block.values, features, y, training.seed, block.labels_known())
    # Weights are scaled to a mean of 1 in each class; the offset restores the class balance.
    weight = block.weight / (np.bincount(y, block.weight) / np.bincount(y))[y]
    examples = treat((x, y, weight), training)
    return Prepared(examples, encodings, _log_odds(y, block.weight) - _log_odds(*examples[1:]))


def held_out(block: Sample, features: Sequence[Feature], prepared: Prepared) -> Examples:
    """Encode validation rows, without any treatment.

    Negatives are reweighted to the training rows' odds, so that early stopping measures the loss of
    the margin with its offset.
    """
    weight = block.weight * np.where(block.y == 0, np.exp(prepared.offset), 1)
    return encode(block.values, features, prepared.encodings), block.y, weight


def fixed_parameters(features: Sequence[Feature], training: Training) -> Parameters:
    """Return the XGBoost parameters that the settings fix, which the search must not change."""
    depth = {"max_depth": 1} if training.model == "scorecard" else {}
    return training.xgboost.model_dump(exclude_none=True) | depth | constraints(features, training)


def constraints(features: Sequence[Feature], training: Training) -> Parameters:
    """Return XGBoost's monotone constraints, if the features or the settings have any."""

    def sign(feature: Feature) -> int:
        plain = feature.is_a_column and not feature.encoding
        stated = training.monotone.get(feature.columns[0], 0) if plain else int(feature.rising)
        return int(feature.binned) or feature.direction or stated

    signs = list(map(sign, features))
    return {"monotone_constraints": f"({','.join(map(str, signs))})"} if any(signs) else {}


def hard_rows(
    y: NDArray[np.int8], weight: Floats, margin: Floats, negatives: int, seed: int
) -> tuple[Positions, Floats]:
    """Return the positives and about that many negatives, with weights that make up for the rest.

    The higher a negative's margin, the likelier it is kept.
    """
    if (y == 0).sum() <= negatives:
        return np.arange(len(y)), weight
    merit = np.where(y == 0, np.sqrt(probability(Calibration(), margin)), 0)
    chance = np.where(y == 0, (merit * negatives / merit.sum()).clip(_LEAST_CHANCE, 1), 1)
    rows = np.flatnonzero(np.random.default_rng([seed, 3]).random(len(y)) < chance)
    return rows, weight[rows] / chance[rows]


def drop_easy_negatives(
    blocks: Sequence[Examples], negatives: int, training: Training
) -> list[Examples]:
    """Thin each block's negatives by the scores of a quick model on the first block.

    Most negatives of a rare event are so plainly good that a tree learns nothing from them. Where
    positives are common or rows were resampled, all are kept.
    """
    x, y, weight = blocks[0]
    negatives = max(negatives, _NEGATIVES_A_POSITIVE * int(y.sum()))
    if (y == 0).sum() < 1.5 * negatives or training.imbalance not in ("none", "weights"):
        return list(blocks)
    rows, share = hard_rows(y, weight, np.zeros(len(y)), negatives // 2, training.seed)
    pilot = boost((x[rows], y[rows], share), _PILOT, training.seed, _PILOT_TREES)
    thinned = []
    for x, y, weight in blocks:
        wanted = max(negatives * len(y) // len(blocks[0][1]), _NEGATIVES_A_POSITIVE * int(y.sum()))
        rows, share = hard_rows(y, weight, margins(pilot, x), wanted, training.seed)
        thinned.append((x[rows], y[rows], share))
    return thinned
