"""Apply the labels that came apart from their rows, in the order of their dates."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fraudjob.columns import (
    ARRIVED,
    DATED,
    ID,
    ORDER,
    PASSED,
    REPORTED,
    ROW,
    SETTLED,
    SINCE,
    STATUS,
    TIME,
    UNTIL,
)
from fraudjob.labels.loan_history import (
    VALUE,
)
from fraudjob.labels.meanings import OPEN
from fraudjob.labels.sources import LabelFile
from fraudjob.times import STAMP

_RANK = "__rank"


def join_updates(
    rows: pl.DataFrame, updates: pl.DataFrame, label_files: Sequence[LabelFile]
) -> pl.DataFrame:
    """Join each update to its event and to the file that brought it."""
    files = pl.DataFrame(
        [
            (each.order, each.rank, each.arrived, each.dated)
            for each in label_files
            if each.kind != "unread"
        ],
        schema={ORDER: pl.Int64, _RANK: pl.Int64, ARRIVED: STAMP, DATED: STAMP},
        orient="row",
    )
    events = rows.select(ID, ROW, TIME, pl.col(ORDER).alias("event_order"))
    return updates.drop(TIME).join(events, on=ID).join(files, on=ORDER)


def apply_updates(
    rows: pl.DataFrame, positive_intervals: pl.DataFrame, later: pl.DataFrame, since: pl.Expr
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give each row its latest-dated label, and record the intervals in which it was positive."""
    touched = pl.col(ROW).is_in(later[ROW].implode())
    names = [ROW, ORDER, TIME, REPORTED, ARRIVED, VALUE]
    # A row's own open status is its starting state, so any later label outranks it.
    own = rows.filter(touched & pl.col(VALUE).is_not_null()).select(names)
    own = own.with_columns(pl.when(pl.col(VALUE) != OPEN).then(REPORTED))
    # A label with no date of its own never outranks a dated one that came after it.
    undated = pl.min_horizontal(
        DATED, pl.col(REPORTED).fill_null(datetime.max).cum_min(reverse=True).over(ROW)
    )
    timeline = (
        pl.concat([own, later.select(*names, DATED, _RANK)], how="diagonal")
        .sort(ROW, _RANK, maintain_order=True)
        .with_columns(pl.when(pl.col(DATED).is_not_null()).then(undated).alias(DATED))
        .sort(ROW, pl.coalesce(REPORTED, DATED), maintain_order=True)
        .with_columns(since.alias(SINCE))
        .with_columns(pl.col(SINCE).cum_min(reverse=True).shift(-1).over(ROW).alias(UNTIL))
    )
    in_force = timeline.filter((pl.col(SINCE) < pl.col(UNTIL)).fill_null(True))
    positive = in_force.filter(pl.col(VALUE) == 1).select(ROW, SINCE, UNTIL)
    last = in_force.group_by(ROW).agg(
        pl.col(VALUE).last(),
        pl.col(REPORTED).last(),
        pl.col(SINCE).filter(pl.col(VALUE) >= 0).min().alias(SETTLED),
    )
    rows = rows.update(last, on=ROW, include_nulls=True, maintain_order="left")
    return rows, pl.concat([positive_intervals.filter(~touched), positive])


def all_statuses(
    rows: pl.DataFrame,
    later: pl.DataFrame | None,
    value: pl.Expr,
    since: pl.Expr,
    clock: datetime | None,
) -> pl.DataFrame:
    """Return each status that a loan has had by `clock`, its own first."""
    names = [pl.col(ROW, TIME, STATUS, REPORTED, DATED), since.alias(SINCE)]
    own = rows.filter(pl.col(STATUS).is_not_null(), (pl.col(REPORTED) <= clock).fill_null(True))
    found = [own.select(*names, value.alias(VALUE))]
    if later is not None:
        found.append(later.sort(_RANK, maintain_order=True).select(*names, VALUE))
    return pl.concat(found).join(rows.select(ROW, PASSED), ROW, maintain_order="left")
