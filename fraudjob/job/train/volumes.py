"""Set a new model's budget or approval rate on its own scores of the latest rows."""

from dataclasses import replace

import polars as pl

from fraudjob.columns import LABEL, SCORE, TIME
from fraudjob.job.dataset import Dataset
from fraudjob.job.train.training_rows import sample_evenly
from fraudjob.labels.thinning import row_count, row_weight
from fraudjob.model.training import Trained
from fraudjob.model.training_set import TrainingSet, scored_rows
from fraudjob.policy.curve import to_curve
from fraudjob.policy.cutoff import Cutoffs

_MOST_ROWS, _LEAST_ROWS, _LEAST_DAYS = 100_000, 1_000, 3


def with_latest_scores(data: Dataset, table: TrainingSet, trained: Trained) -> Trained:
    """Keep the model's scores of rows later than its own, and cut a rule of volume on them.

    No label is read. Without enough such rows, as in a finished extract, nothing changes.
    """
    settings, model, trained_to = data.settings, trained.model, trained.card.trained_to
    later = data.labelled().rows.filter(pl.col(TIME) > trained_to) if trained_to else pl.DataFrame()
    if later.height < _LEAST_ROWS:
        return trained
    later = later.filter(pl.col(TIME) > pl.max(TIME) - settings.traits.latest_window)
    rows, roles = sample_evenly(later, _MOST_ROWS), settings.columns
    rows = rows.with_columns(
        row_weight(rows, roles.weight) * row_count(later) / row_count(rows),
        pl.Series(SCORE, model.score(table.values(rows, model.spec.features))),
        pl.lit(0, pl.Int8).alias(LABEL),
    )
    scored = scored_rows(rows, None)
    if rows.height < _LEAST_ROWS or (scored.days or 0) < _LEAST_DAYS:
        return trained
    trained = replace(trained, policy=trained.policy.replace(latest=to_curve(scored, ())))
    if not (cutoff := Cutoffs(trained.card, trained.policy).on_latest_rows(settings.decision)):
        return trained
    spec = model.spec.replace(threshold=cutoff.threshold, bands=cutoff.bands)
    card = trained.card.replace(**cutoff._asdict())
    return replace(trained, model=replace(model, spec=spec), card=card)
