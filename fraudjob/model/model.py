"""Turn feature values into scores with a trained model."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.features.encoding import Matrix, encode
from fraudjob.metrics.arrays import Floats
from fraudjob.model.calibration import log_odds, probability
from fraudjob.model.forest import Forest
from fraudjob.policy.points import points
from fraudjob.settings import Points
from fraudjob.store.records.spec import ModelSpec

_forest = lru_cache(maxsize=2)(Forest.from_json)  # `Job.score` loads its model on every call


@dataclass(frozen=True)
class Model:
    """A trained model: its features, encodings, calibration and trees."""

    spec: ModelSpec
    trees: bytes  # XGBoost's JSON

    def __getstate__(self) -> dict[str, object]:
        return {"spec": self.spec, "trees": self.trees}

    @cached_property
    def forest(self) -> Forest:
        return _forest(self.trees)

    def matrix(self, values: pl.DataFrame) -> Matrix:
        """Encode feature values as the matrix that the trees read."""
        return encode(values, self.spec.features, self.spec.encodings)

    def unbinned(self, values: pl.DataFrame) -> Matrix:
        """Return the same matrix, but with numbers as they are where a scorecard bins them."""
        categories = {f.name: self.spec.encodings[f.name] for f in self.spec.features if f.encoding}
        return encode(values, self.spec.features, categories)

    def probability(self, x: Matrix) -> Floats:
        """Return the calibrated probability of each row of an encoded matrix."""
        return probability(self.spec.calibration, self.forest.margin(x))

    def points(self, x: Matrix, scale: Points) -> NDArray[np.int32]:
        """Return each row's points. Score files and reports take them from here alone.

        A scorecard keeps the scale that its table is in.
        """
        scale = Points.model_validate(self.spec.scale) if self.spec.scale else scale
        return points(scale, log_odds(self.spec.calibration, self.forest.margin(x)))

    def score(self, values: pl.DataFrame) -> Floats:
        """Return probabilities, for training and judging. Score files come from job/score."""
        return self.probability(self.matrix(values))

    def contributions(self, x: Matrix) -> NDArray[np.float32]:
        """Return each feature's SHAP value for each row, in log odds."""
        return self.forest.contributions(x)[:, :-1]

    def base_score(self, x: Matrix) -> float:
        """Return the score from which the SHAP values of any row of a matrix start."""
        return float(probability(self.spec.calibration, self.forest.contributions(x)[:1, -1])[0])
