"""The stored rows as training sees them."""

from datetime import timedelta

import numpy as np
import polars as pl

from fraudjob.columns import DECLINED, LABEL, ORDER, ROW, TIME
from fraudjob.features.family import feature_settings
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import whole_history
from fraudjob.labels.thinning import evened
from fraudjob.model.training_set import TrainingSet
from fraudjob.store.records.spec import FeatureSettings
from fraudjob.times import STAMP

_WAITING_ROWS = 20_000
_SEEN_LATE, _OFTEN, _LEAST_CHANGED = timedelta(days=45), 0.05, 20


def training_set(data: Dataset, frozen: FeatureSettings | None = None) -> TrainingSet:
    """Return the mature, labelled rows. With `frozen`, their features are those of that model."""
    frozen = frozen or feature_settings(data.settings)
    history, rows = whole_history(data, frozen), data.labelled().rows
    if data.store.champion.get():
        # When a champion has lost a column, its successor scores these rows, so must not see them.
        unscored = [file.place.order for file in data.store.files.pending()]
        rows = rows.filter(~pl.col(ORDER).is_in(unscored))
    settings = data.settings.replace(timezone=frozen.timezone)
    return TrainingSet(rows, data.widen, history, settings, data.tables, _rewritten(data, rows))


def _rewritten(data: Dataset, rows: pl.DataFrame) -> dict[str, str]:
    """Return the columns that later exports change, each with the reason to distrust it.

    A row's first version stands, so this matters only if rows were already old when first seen.
    """
    files = data.store.files.history("events")
    found = {}
    for file in (each for each in files if each.contents.repeated):
        arrival = data.store.arrivals[file.number]
        for name, changed in arrival.changed.items():
            if changed >= max(_OFTEN * arrival.repeated, _LEAST_CHANGED):
                found[name] = (
                    f"a later export changed it on {changed / arrival.repeated:.0%} of the known "
                    "rows, so the history does not hold it as it was at the start"
                )
    if not (found and data.settings.columns.time):
        return found
    ends = {file.place.order: file.contents.end for file in files}
    exported = pl.col(ORDER).replace_strict(ends, default=None, return_dtype=STAMP)
    late = rows.drop_nulls(LABEL).select((exported - pl.col(TIME) > _SEEN_LATE).mean()).item()
    return found if (late or 0) > _OFTEN else {}


def waiting_rows(data: Dataset) -> pl.DataFrame:
    """Return the latest rows that were or will be scored, which show how a new row looks."""
    files = data.store.files.history()
    scored = [f.place.order for f in files if f.outputs.scorings and not f.place.history_to]
    new = pl.col(LABEL).is_null() | pl.col(ORDER).is_in(scored)
    rows = evened(data.labelled().rows).lazy().filter(new, ~pl.col(DECLINED).fill_null(False))
    return rows.sort(ORDER, TIME, ROW).tail(_WAITING_ROWS).collect()


def sample_evenly(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return at most that many rows, in their order."""
    if (rows := evened(rows)).height <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(rows.height, most, replace=False))]
