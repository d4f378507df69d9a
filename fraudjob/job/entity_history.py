"""Load the past that a model's features read, and no more of it than they need."""

from datetime import datetime

import polars as pl

from fraudjob.columns import ID, ROW, SETTLED, TIME
from fraudjob.features.families import recent_risk
from fraudjob.features.families.ever import keys_read_for_ever
from fraudjob.features.history import History
from fraudjob.features.keys import key_values
from fraudjob.features.registry import history_columns, row_columns, uses_history
from fraudjob.job.dataset import Dataset
from fraudjob.model.first_model import first_scores
from fraudjob.store import parts, sightings
from fraudjob.store.records.spec import FeatureSettings, ModelSpec
from fraudjob.times import STAMP


def whole_history(data: Dataset, settings: FeatureSettings) -> History | None:
    """Return all stored rows, for training, which adds columns as its features need them."""
    if not settings.time:
        return None
    known = data.labelled_after(settings.label_delay, None)
    rows = data.widen(known.rows, names := _narrow_columns(settings))
    return History(rows.select(ROW, TIME, SETTLED, *names), known.intervals, settings)


def scoring_history(
    data: Dataset,
    spec: ModelSpec,
    since: datetime | None,
    own: pl.DataFrame | None = None,
    *,
    save: bool = True,
) -> History | None:
    """Return what the model's features read for rows from `since` on, if they read any past.

    `own` are rows to be scored that are not stored, with the columns of `columns_read`. With
    them, or without `save`, nothing is written to the job.
    """
    if not uses_history(spec.features):
        return None
    settings, start = spec.settings, since and since - spec.settings.lookback
    known = data.labelled_after(settings.label_delay, start)
    rows, intervals = known.rows, known.intervals
    if start:
        rows = rows.filter(pl.col(TIME) >= start)
        intervals = intervals.join(rows.select(ROW), ROW, "semi", maintain_order="left")
    names = list(dict.fromkeys([*_narrow_columns(settings), *history_columns(spec.features)]))
    rows = data.widen(rows, names).select(ROW, TIME, SETTLED, *names)
    if own is not None:
        absent = parts.dtypes({*columns_read(spec)} - {*own.columns}, data.types)
        own = own.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())
        rows, intervals, own = _without_twins(data, rows, intervals, own)
    if first := spec.first_model:
        recent = rows.filter(pl.col(TIME) >= since - recent_risk.LONGEST_WINDOW) if since else rows
        recent = data.widen(recent, row_columns(first.features))
        scores = recent.select(ROW, first_scores(first, recent, settings.timezone))
        rows = rows.join(scores, ROW, "left", maintain_order="left")
        if own is not None:
            own = own.with_columns(first_scores(first, own, settings.timezone))
    if own is not None:
        rows = pl.concat([rows, own.select(rows.columns)])
    folder, files = data.store.folder, data.store.files.history()
    save = save and own is None
    older = {
        key: sightings.before(folder, files, key_values(key).alias(key), start, save=save)
        for key in keys_read_for_ever(spec.features)
        if start
    }
    return History(rows, intervals, settings, older)


def columns_read(spec: ModelSpec) -> list[str]:
    """Return the user's columns that a model's history is made of."""
    first = row_columns(spec.first_model.features) if spec.first_model else []
    names = [*_narrow_columns(spec.settings), *history_columns(spec.features), *first]
    return [name for name in dict.fromkeys(names) if name != spec.settings.time]


def _narrow_columns(settings: FeatureSettings) -> list[str]:
    return [name for name in (settings.amount, *settings.entities) if name]


def _without_twins(
    data: Dataset, stored: pl.DataFrame, intervals: pl.DataFrame, own: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Let an own row that the job has already take its place, labels and all, to count once."""
    own = own.with_columns(pl.lit(None, STAMP).alias(SETTLED))
    if ID not in own.columns or own.is_empty():
        return stored, intervals, own
    recent = data.widen(stored.filter(pl.col(TIME) >= own[TIME].min()), [ID])
    twins = recent.join(own.select(ID, own=ROW).unique(ID, keep="first"), on=ID)
    return (
        stored.join(twins, on=ROW, how="anti", maintain_order="left"),
        intervals.with_columns(pl.col(ROW).replace(twins[ROW], twins["own"])),
        own.update(twins.select(pl.col("own").alias(ROW), SETTLED), on=ROW),
    )
