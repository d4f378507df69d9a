"""Rank unusual rows, for a job that has no model yet."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.columns import ColumnType
from fraudjob.settings import Settings


def anomaly_rank(
    rows: pl.DataFrame, types: Mapping[str, ColumnType], settings: Settings
) -> NDArray[np.int64]:
    """Rank the rows with an isolation forest: 1 is the most unusual, and ties share a rank."""
    from sklearn.ensemble import IsolationForest

    features = _features(rows, types, settings)
    if rows.height < 2 or not features:
        return np.ones(rows.height, dtype=np.int64)
    matrix = rows.select(each.alias(str(place)) for place, each in enumerate(features))
    values = matrix.cast(pl.Float32).to_numpy()
    forest = IsolationForest(random_state=settings.training.seed).fit(values)
    return pl.Series(forest.score_samples(values)).rank("min").cast(pl.Int64).to_numpy()


def _features(
    rows: pl.DataFrame, types: Mapping[str, ColumnType], settings: Settings
) -> list[pl.Expr]:
    """Return the forest's features: squashed numbers, and the log frequency of categories."""
    roles = settings.columns
    barred = {roles.id, roles.time, roles.label, roles.weight, roles.declined}
    barred |= {settings.labels.reported, *roles.barred, *roles.entities}
    allowed = types if roles.features is None else {*roles.features, roles.amount}
    features, present = [], set(rows.columns)
    for name, kind in types.items():
        if name in barred or name not in allowed or name not in present:
            continue
        column = pl.selectors.by_name(name).as_expr()
        if kind == "number" and rows[name].is_finite().any():
            # The forest cuts evenly between the extremes, so one huge value would hide the rest.
            value = pl.when(column.is_finite()).then(column.arcsinh())
            features.append(value.fill_null(value.median()))
        elif kind == "category":
            features.append(pl.len().over(column).log())
    return features
