"""Load the past that a model's features read, and no more of it than they need."""

from dataclasses import replace
from datetime import datetime

import polars as pl

from fraudjob.columns import ID, ROW, SETTLED, TIME
from fraudjob.features.families import recent_risk
from fraudjob.features.families.ever import keys_read_for_ever
from fraudjob.features.history import History, Recall
from fraudjob.features.keys import key_values
from fraudjob.features.registry import history_columns, row_columns, uses_history
from fraudjob.job.dataset import Dataset
from fraudjob.job.long_history import Computed, LongHistory
from fraudjob.labels.maturity import Labelled
from fraudjob.model.first_model import first_scores
from fraudjob.store import parts, sightings
from fraudjob.store.records.spec import FeatureSettings, ModelSpec
from fraudjob.times import STAMP


def whole_history(data: Dataset, settings: FeatureSettings) -> History | LongHistory | None:
    """Return all stored rows, for training, which adds columns as its features need them."""
    if not settings.time:
        return None
    known = data.labelled_after(settings.label_delay, None)
    if known.every > 1:
        return _long_history(data, settings, known, None)
    rows = data.widen(known.rows, names := _narrow_columns(settings))
    return History(rows.select(ROW, TIME, SETTLED, *names), known.intervals, settings)


def scoring_history(
    data: Dataset,
    spec: ModelSpec,
    since: datetime | None,
    own: pl.DataFrame | None = None,
    *,
    save: bool = True,
) -> History | Recall | None:
    """Return what the model's features read for rows from `since` on, if they read any past.

    `own` are rows to be scored that are not stored, with the columns of `columns_read`. With
    them, or without `save`, nothing is written to the job but scratch files.
    """
    if not uses_history(spec.features):
        return None
    settings, start = spec.settings, since and since - spec.settings.lookback
    known, first = data.labelled_after(settings.label_delay, start), spec.first_model
    folder, files = data.store.folder, data.store.files.history()
    save = save and own is None
    older = {
        key: sightings.before(folder, files, key_values(key).alias(key), start, save=save)
        for key in keys_read_for_ever(spec.features)
        if start
    }
    intervals, replaced = known.intervals, None
    if own is not None:
        absent = parts.dtypes({*columns_read(spec)} - {*own.columns}, data.types)
        own = own.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())
        own = own.with_columns([first_scores(first, own, settings.timezone)] if first else [])
        # An own row that the job has already takes its place, labels and all, to count once.
        twins = _twins(data, known, own)
        own = own.join(
            twins.select(SETTLED, pl.col("own").alias(ROW)), ROW, "left", maintain_order="left"
        )
        replaced = twins[ROW]
        intervals = intervals.with_columns(pl.col(ROW).replace(replaced, twins["own"]))
    if known.every > 1:
        long = _long_history(data, settings, known, start)
        long = replace(long, intervals=intervals, older=older, own=own, replaced=replaced)
        if first:
            long.add_first_model(first)
        if own is None:
            return long
        values = long.values(own, [each for each in spec.features if each.entities])
        return Computed([values.with_columns(own[ROW]).lazy()])

    rows = known.rows.filter(pl.col(TIME) >= start) if start else known.rows
    rows = rows if replaced is None else rows.filter(~pl.col(ROW).is_in(replaced.implode()))
    names = list(dict.fromkeys([*_narrow_columns(settings), *history_columns(spec.features)]))
    rows = data.widen(rows, names).select(ROW, TIME, SETTLED, *names)
    if first:
        recent = rows.filter(pl.col(TIME) >= since - recent_risk.LONGEST_WINDOW) if since else rows
        recent = data.widen(recent, row_columns(first.features))
        scores = recent.select(ROW, first_scores(first, recent, settings.timezone))
        rows = rows.join(scores, ROW, "left", maintain_order="left")
    if own is not None:
        rows = pl.concat([rows, own.select(rows.columns)])
    intervals = intervals.join(rows.select(ROW), ROW, "semi", maintain_order="left")
    return History(rows, intervals, settings, older)


def _long_history(
    data: Dataset, settings: FeatureSettings, known: Labelled, start: datetime | None
) -> LongHistory:
    files = [
        f for f in data.store.files.history("events") if f.contents.start and f.overlaps(start)
    ]
    start = start or min(filter(None, (file.contents.start for file in files)))
    reader = data.label_reader(settings.label_delay)
    return LongHistory(reader, known, files, settings, start, known.intervals)


def columns_read(spec: ModelSpec) -> list[str]:
    """Return the user's columns that a model's history is made of."""
    first = row_columns(spec.first_model.features) if spec.first_model else []
    names = [*_narrow_columns(spec.settings), *history_columns(spec.features), *first]
    return [name for name in dict.fromkeys(names) if name != spec.settings.time]


def _narrow_columns(settings: FeatureSettings) -> list[str]:
    return [name for name in (settings.amount, *settings.entities) if name]


def _twins(data: Dataset, known: Labelled, own: pl.DataFrame) -> pl.DataFrame:
    """Return ROW and SETTLED of the stored rows whose id an own row has, and that row's ROW."""
    if ID not in own.columns or own.is_empty():
        return pl.DataFrame(schema={ROW: pl.Int64, SETTLED: STAMP, "own": pl.Int64})
    since = own.select(pl.min(TIME)).item()
    files = [file for file in data.store.files.history("events") if file.overlaps(since)]
    same = (pl.col(TIME) >= since) & pl.col(ID).is_in(own[ID].implode())
    stored = (rows.select(ROW, SETTLED, ID) for rows in data.every_row(known, files, [ID], same))
    firsts = own.select(ID, own=ROW).unique(ID, keep="first")
    return pl.concat(stored).join(firsts, on=ID).drop(ID)
