"""The stored rows around some others, as a person who reviews those needs them."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import polars as pl

from fraudjob.columns import FLAG, KNOWN_POSITIVE, LABEL, ROW, SINCE, TIME, UNTIL
from fraudjob.job.dataset import Dataset
from fraudjob.labels.maturity import Labelled
from fraudjob.labels.verdicts import last_verdict
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord

RECENT = timedelta(days=30)
_ROWS = "__rows"


def recent_rows(
    data: Dataset, around: pl.DataFrame, until: datetime | None, most: int | None = None
) -> pl.DataFrame:
    """Return the rows from `RECENT` before the first of `around`, up to `until`.

    They have ROW, TIME, LABEL, KNOWN_POSITIVE, LAST_VERDICT, the amount and the entities, and FLAG
    as issued. Without times they are all rows. Of a long history they are only those that share an
    entity with `around`, and of each value's earlier rows about the `most` latest.
    """
    roles = data.settings.columns
    first = around.select(pl.min(TIME)).item() if TIME in around else None
    known = data.labelled(start := first and first - RECENT)
    # A label that a file gives before its delay is over counts from the end of the delay.
    in_force = (pl.col(SINCE) <= data.clock).fill_null(True) if data.clock else pl.lit(True)
    positives = known.positive_intervals.filter(in_force, pl.col(UNTIL).is_null())[ROW]
    files = [f for f in data.store.files.history() if f.overlaps(start, until)]
    flagged = parts.collect_few(
        parts.scan_scores(data.store.folder, files).filter(FLAG).select(ROW)
    )
    names = [ROW, TIME, LABEL, *filter(None, [roles.amount]), *roles.entities]
    period = pl.col(TIME).is_between(start, until) if start and until else pl.lit(True)
    if known.every == 1:
        rows = known.rows.select(names).filter(period)
    else:
        batches = _of_same_entities(data, known, files, around, period, most)
        latest_first = [batch.select(names) for batch in batches]
        rows = pl.concat([known.rows.select(names).clear(), *reversed(latest_first)])
    positive = (pl.col(LABEL) == 1).fill_null(pl.col(ROW).is_in(positives.implode()))
    return rows.with_columns(
        pl.col(roles.entities).cast(pl.String),
        pl.col(ROW).is_in(flagged[ROW].implode()).alias(FLAG),
        positive.alias(KNOWN_POSITIVE),
        last_verdict(known.verdicts),
    )


def _of_same_entities(
    data: Dataset,
    known: Labelled,
    files: Sequence[FileRecord],
    around: pl.DataFrame,
    period: pl.Expr,
    most: int | None,
) -> Iterator[pl.DataFrame]:
    """Yield rows in batches, the latest first, until each value has `most` earlier rows."""
    reader, earlier = data.label_reader(), pl.col(TIME) < around.select(pl.min(TIME)).item()
    types, none = parts.dtypes(reader.role_columns, data.types), pl.lit(0, pl.Int64).alias(_ROWS)
    counts = {
        key: around.select(pl.col(key).cast(types[key]).drop_nulls().unique()).with_columns(none)
        for key in data.settings.columns.entities
        if key in around
    }
    own = pl.col(ROW).is_in(around[ROW].implode())
    latest_first = sorted(files, key=lambda file: file.contents.end or datetime.min)[::-1]
    for batch in reader.scan_in_batches(latest_first, reader.role_columns):
        shared = [pl.col(key).is_in(each[key].implode()) for key, each in counts.items()]
        rows = reader.label(known, files, batch.filter(period, pl.any_horizontal(own, *shared)))
        yield rows
        for key, each in counts.items() if most else ():
            more = rows.filter(earlier).group_by(key).len("__more")
            each = each.join(more, key, "left")
            each = each.select(key, pl.col(_ROWS) + pl.col("__more").fill_null(0))
            counts[key] = each.filter(pl.col(_ROWS) < most)
