"""A new model's reference for drift: its features and scores on the latest training rows."""

from datetime import datetime, timedelta

import polars as pl

from fraudjob.columns import TIME
from fraudjob.features.history import WINDOW_DAYS
from fraudjob.features.registry import FAMILIES, uses_history
from fraudjob.job.score.scorer import monitored
from fraudjob.job.train.training_rows import sample_evenly
from fraudjob.labels.thinning import evened
from fraudjob.levels import LevelNamer
from fraudjob.model.model import Model
from fraudjob.model.training import Trained
from fraudjob.model.training_set import TrainingSet
from fraudjob.monitor.reference import build_reference
from fraudjob.store.records.monitoring import MonitoredFeature, Reference
from fraudjob.store.records.spec import Feature

_MOST_ROWS, _LEAST_ROWS, _SPAN = 100_000, 5_000, timedelta(days=28)


def recent_rows(training: TrainingSet, model: Model) -> pl.DataFrame:
    """Return an even sample of the last four weeks, or of enough rows."""
    rows = evened(training.rows)
    if training.settings.columns.time:
        start = pl.max(TIME) - _SPAN
        if uses_history(model.spec.features):
            # The first weeks' rows have no past yet, unlike all the rows to come.
            warm = pl.min(TIME) + training.settings.delay + _SPAN
            start = start.clip(lower_bound=warm).clip(upper_bound=pl.max(TIME) - _SPAN / 4)
        last = rows.select((pl.col(TIME) > start).sum()).item()
        rows = rows.filter(pl.col(TIME) >= rows[TIME].tail(max(last, _LEAST_ROWS))[0])
    return sample_evenly(rows, _MOST_ROWS)


def drift_reference(
    trained: Trained,
    training: TrainingSet,
    rows: pl.DataFrame,
    values: pl.DataFrame,
    namer: LevelNamer,
) -> Reference:
    """Freeze bins on these rows' feature `values` and scores, and on the constant columns."""
    spec, score = trained.model.spec, pl.Series(trained.model.score(values))
    features = [
        MonitoredFeature(
            **dict(each),
            column=each.columns[0],
            importance=share,
            filling_until=_filling_until(each, training),
        )
        for each, share in zip(spec.features, spec.importance, strict=True)
        if FAMILIES[each.family].watched
    ]
    constant = [each.column for each in trained.card.left_out if each.kind == "constant"]
    features += [MonitoredFeature(name=n, title=n, column=n, constant=True) for n in constant]
    # The latest rows may have other values already, of which the model has learnt nothing.
    first = training.fetch(training.rows.head(1), constant)
    values = values.with_columns(pl.lit(first[name]).first() for name in constant)
    frame = monitored(spec, rows, values, score)
    return build_reference(frame, features, rows, namer)


def _filling_until(feature: Feature, training: TrainingSet) -> datetime | None:
    """Return when the history is first as long as the feature's window, if it has one.

    It needs a week at least, before which a busy weekday cannot be told from drift.
    """
    if not (feature.entities and training.history):
        return None
    days = feature.statistic.rpartition("_")[2]
    window = timedelta(days=max(int(days), 7) if days.isdecimal() else max(WINDOW_DAYS))
    if feature.family == "labels":
        window += training.settings.delay
    return training.history.start + min(window, training.settings.features.lookback)
