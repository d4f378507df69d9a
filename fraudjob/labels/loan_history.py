"""Follow loans through their statuses: when each went bad, and which vintages have closed."""

from collections.abc import Mapping

import polars as pl

from fraudjob.columns import (
    BAD_AT,
    DATED,
    DECLINED,
    LABEL,
    ORDER,
    PASSED,
    REPORTED,
    ROW,
    SEEN,
    SINCE,
    STATUS,
    TIME,
    UNDATED,
    UNTIL,
)
from fraudjob.labels.definition import horizon_end
from fraudjob.labels.lateness import DAYS, WORDS
from fraudjob.labels.meanings import INDETERMINATE, OPEN, UNKNOWN, Meaning
from fraudjob.labels.reach import Reach
from fraudjob.settings import Settings
from fraudjob.times import STAMP, local_time

CLOSED_SHARE = 0.95  # of a vintage, before any of its loans is used
ACCEPTED = ~pl.col(DECLINED).fill_null(False)  # a declined row has no outcome to learn from
VALUE = "__value"  # Int8: what a status says, as `status_value` gives it
OUTSIDE = "__outside"  # Boolean: there is evidence that it went bad only after the horizon
_MOST_ALWAYS_BLANK = 0.2
_FEW_BLANK = 0.05  # of the rows of files that have statuses
_FIRST, _RUNNING = "__first", "__running"  # a loan's first status; one that does not end it


def apply_history(
    rows: pl.DataFrame,
    positive_intervals: pl.DataFrame,
    statuses: pl.DataFrame,
    meant: Mapping[str, Meaning],
    settings: Settings,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add BAD_AT, UNDATED and OUTSIDE to the loans. With `ever`, their worst VALUE stands.

    `statuses` has a row for each status of a loan, in the order of arrival: ROW, TIME, STATUS,
    VALUE, REPORTED, DATED, PASSED and SINCE.
    """
    unsettled = [each for each, meaning in meant.items() if meaning in ("open", "indeterminate")]
    found = _outcomes(statuses.with_columns(WORDS.is_in(unsettled).alias(_RUNNING)), settings)
    if settings.labels.stays_bad:
        rows = rows.update(found.select(ROW, VALUE), on=ROW, maintain_order="left")
        bad = statuses.filter(pl.col(VALUE) == 1).group_by(ROW).agg(pl.min(SINCE)).sort(ROW)
        positive_intervals = bad.with_columns(pl.lit(None, STAMP).alias(UNTIL))
    dates = found.select(ROW, VALUE, BAD_AT, UNDATED, OUTSIDE)
    return rows.join(dates, [ROW, VALUE], "left", maintain_order="left"), positive_intervals


def followed_loans(rows: pl.DataFrame, reach: Reach | None, settings: Settings) -> pl.DataFrame:
    """Return ROW, TIME, LABEL, BAD_AT, UNDATED and SEEN of the booked loans, young ones too.

    SEEN is how far a loan has been followed. An application is booked once it has a status, or at
    once where lists name the defaults or open loans have no status.
    """
    # What has closed needs no more news.
    seen = pl.when(pl.col(VALUE).is_in([OPEN, INDETERMINATE])).then(SEEN).otherwise(pl.max(SEEN))
    if reach:
        seen = pl.lit(reach.end + settings.maturity, STAMP)
        seen = pl.min_horizontal(seen, pl.max_horizontal(pl.max(BAD_AT), pl.max(TIME)))
        for after, until in reach.holes(settings):
            rows = rows.filter(~pl.col(TIME).is_between(after, until, closed="right"))
    else:
        blank = pl.col(STATUS).is_null()
        among_statuses = (blank.filter(~blank.all().over(ORDER)).mean() > _FEW_BLANK).fill_null(
            False
        )
        blank_is_open = ~(pl.col(VALUE) == OPEN).any() & (
            among_statuses | bool(settings.source.labels)
        )
        rows = rows.filter((pl.col(VALUE) != UNKNOWN).fill_null(blank_is_open))
    bad = (pl.col(VALUE) == 1) & ~pl.col(OUTSIDE)
    return rows.select(
        ROW, TIME, LABEL, pl.when(bad).then(pl.col(BAD_AT, UNDATED)), seen.alias(SEEN)
    )


def closed_vintages(
    rows: pl.DataFrame, settings: Settings, *, listed: bool
) -> tuple[pl.DataFrame, int]:
    """Remove the labels of vintages that are still open, and count the rows affected.

    Loans that close early are not typical, so a vintage waits until nearly all have closed.
    """
    decided = pl.col(VALUE).is_not_null()
    # A blank is an open loan, unless its whole file came only to be scored.
    followed = pl.lit(True) if settings.source.labels else decided.any().over(ORDER)
    counted = (decided | (followed & (not listed))) & ACCEPTED
    book = rows.select(
        vintage=local_time(settings.timezone).dt.truncate("1mo"),
        blank=pl.when(counted).then(~decided),
        open=pl.when(counted).then((pl.col(VALUE) == OPEN).fill_null(True)),
    )
    # Labels that are missing even from the oldest loans are lost rather than still to come.
    oldest = pl.col("vintage").to_physical() <= pl.col("vintage").to_physical().quantile(0.25)
    lost = book.select(pl.col("blank").filter(oldest).mean()).item() or 0
    allowed = 1 - CLOSED_SHARE + (1.5 * lost if lost <= _MOST_ALWAYS_BLANK else 0)
    closed = book.select(pl.col("open").mean().over("vintage") <= allowed).to_series()
    kept = rows.with_columns(pl.when(closed).then(LABEL).alias(LABEL))
    return kept, kept[LABEL].null_count() - rows[LABEL].null_count()


def _outcomes(statuses: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return ROW, VALUE, BAD_AT, UNDATED and OUTSIDE of the bad and the indeterminate loans."""
    labels = settings.labels
    snapshots = _are_snapshots(statuses)
    troubled = pl.col(VALUE).is_in([1, INDETERMINATE]).any().over(ROW)
    statuses = statuses.filter(troubled)
    if snapshots:
        statuses = statuses.with_columns(pl.coalesce(REPORTED, DATED).alias(DATED))
        passed = pl.col(DATED).filter(pl.col(DATED) >= horizon_end(settings)).min().over(ROW)
        undated = pl.lit(None, statuses[REPORTED].dtype).alias(REPORTED)
        statuses = statuses.with_columns(pl.min_horizontal(PASSED, passed).alias(PASSED), undated)
        statuses = statuses.sort(ROW, DATED, maintain_order=True)
    statuses = statuses.with_columns(pl.col(ROW).is_first_distinct().alias(_FIRST))
    bad = pl.col(VALUE) == 1
    if not labels.stays_bad:  # then only the last spell counts
        cured_later = (~bad).cum_sum(reverse=True).over(ROW) > 0
        return _first(statuses.filter(~cured_later), labels.bad_from, settings)
    doubtful = pl.col(VALUE) == INDETERMINATE
    if labels.days_past_due and labels.indeterminate_days:
        doubtful |= labels.indeterminate_days <= DAYS
    in_doubt = _first(statuses.filter(doubtful), labels.indeterminate_days, settings)
    both = [
        _first(statuses.filter(bad), labels.bad_from, settings),
        in_doubt.with_columns(pl.lit(INDETERMINATE, pl.Int8).alias(VALUE)),
    ]
    # The worst within the horizon stands.
    return pl.concat(both).sort(OUTSIDE, maintain_order=True).unique(ROW, keep="first")


def _are_snapshots(statuses: pl.DataFrame) -> bool:
    """Return whether REPORTED is the day of each export, rather than the day a status began."""
    dated = statuses.filter(pl.col(VALUE) == OPEN).drop_nulls(REPORTED)
    if dated.is_empty():
        return False
    dated_again = dated.n_unique([ROW, REPORTED]) > 1.5 * dated[ROW].n_unique()
    open_loans = statuses.filter(pl.col(VALUE) == OPEN).height
    return dated_again or dated[REPORTED].unique_counts().sort()[-1] > max(open_loans / 2, 1)


def _first(statuses: pl.DataFrame, days: int | None, settings: Settings) -> pl.DataFrame:
    """Date the first of each loan's statuses. `days` past due are what they have reached."""
    labels, exact = settings.labels, pl.col(REPORTED)
    from_days = pl.lit(False)
    if labels.days_past_due and days:
        # Only an open loan's count is sure to run up to the day of the export.
        from_days = ((days <= DAYS) & pl.col(_RUNNING)).fill_null(False)
        exact = (
            pl.when(from_days).then(pl.col(DATED) - pl.duration(days=DAYS - days)).otherwise(exact)
        )
    # An undated status counts as within the horizon, unless an export past it has shown otherwise.
    outside = pl.coalesce(exact > horizon_end(settings), pl.col(DATED) > pl.col(PASSED), False)
    # Where lateness counts, a loan was bad some months before the day that it was charged off.
    vague = ~from_days if labels.bad_from else exact.is_null()
    found = statuses.select(
        ROW,
        VALUE,
        pl.max_horizontal(pl.coalesce(exact, DATED), TIME).alias(BAD_AT),
        (pl.col(_FIRST) & vague).alias(UNDATED),
        outside.alias(OUTSIDE),
    )
    return found.sort(BAD_AT, maintain_order=True).unique(ROW, keep="first")
