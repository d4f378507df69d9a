"""The stored rows around some others, as a person who reviews those needs them."""

from datetime import datetime, timedelta

import polars as pl

from fraudjob.columns import FLAG, KNOWN_POSITIVE, LABEL, ROW, SINCE, TIME, UNTIL
from fraudjob.job.dataset import Dataset
from fraudjob.labels.verdicts import last_verdict
from fraudjob.store import parts

RECENT = timedelta(days=30)


def recent_rows(data: Dataset, first: datetime | None, last: datetime | None) -> pl.DataFrame:
    """Return the rows from `RECENT` before `first` up to `last`, or all rows if there is no time.

    They have ROW, TIME, LABEL, KNOWN_POSITIVE, LAST_VERDICT, the amount and the entities, and FLAG
    as issued.
    """
    roles, start = data.settings.columns, first and first - RECENT
    known = data.labelled(start)
    # A label that a file gives before its delay is over counts from the end of the delay.
    in_force = (pl.col(SINCE) <= data.clock).fill_null(True) if data.clock else pl.lit(True)
    positives = known.positive_intervals.filter(in_force, pl.col(UNTIL).is_null())[ROW]
    files = [f for f in data.store.files.history() if f.overlaps(start, last)]
    flagged = parts.scan_scores(data.store.folder, files).filter(FLAG).select(ROW).collect()[ROW]
    rows = known.rows.select(ROW, TIME, LABEL, *filter(None, [roles.amount]), *roles.entities)
    rows = rows.filter(pl.col(TIME).is_between(start, last)) if start and last else rows
    positive = (pl.col(LABEL) == 1).fill_null(pl.col(ROW).is_in(positives.implode()))
    return rows.with_columns(
        pl.col(roles.entities).cast(pl.String),
        pl.col(ROW).is_in(flagged.implode()).alias(FLAG),
        positive.alias(KNOWN_POSITIVE),
        last_verdict(known.verdicts),
    )
