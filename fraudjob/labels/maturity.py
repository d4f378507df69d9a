"""Decide each row's label, when it became known, and whether the row is mature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import takewhile

import polars as pl

from fraudjob.columns import (
    ARRIVED,
    BAD_AT,
    DATED,
    LABEL,
    ORDER,
    PASSED,
    REPORTED,
    ROW,
    SEEN,
    SETTLED,
    SINCE,
    STANDS_FOR,
    STATUS,
    TIME,
    UNDATED,
    UNTIL,
    VERDICT,
)
from fraudjob.labels.definition import horizon_end
from fraudjob.labels.loan_history import (
    ACCEPTED,
    OUTSIDE,
    VALUE,
    apply_history,
    closed_vintages,
    followed_loans,
)
from fraudjob.labels.meanings import INDETERMINATE, OPEN, UNKNOWN, Meaning, status_value
from fraudjob.labels.reach import Reach, find_reach, lost_periods
from fraudjob.labels.sources import LabelFile
from fraudjob.labels.thinning import stands_for
from fraudjob.labels.updates import all_statuses, apply_updates, join_updates
from fraudjob.labels.verdicts import verdict_timeline
from fraudjob.settings import Settings
from fraudjob.times import STAMP, local_time

_OWN, _COVERED = "__own", "__covered"  # the row's own value; whether its label can be used
_MOST_OVERRULED = 0.1  # of the positives


@dataclass(frozen=True)
class Labelled:
    """The rows with their labels, and how far those labels can be trusted."""

    rows: pl.DataFrame  # as given, with LABEL and SETTLED in place of the raw label columns
    positive_intervals: pl.DataFrame  # ROW, SINCE, UNTIL: when each row was known to be positive
    mature_to: datetime | None
    reach: Reach | None  # of the lists of positives
    statuses_to: datetime | None  # with a horizon: the date of the latest statuses of open loans
    unknown: int  # rows that are old enough, within reach of any list, and have no LABEL
    indeterminate: int  # more such rows, which the definition of bad leaves out
    loans: pl.DataFrame | None  # see `followed_loans`
    lost_periods: list[tuple[date, date]]
    open_vintages: int  # rows that wait for the rest of their vintage
    verdicts: pl.DataFrame | None = None  # see `verdict_timeline`
    zeros_are_defaults: bool = False  # so a row's own negative is no evidence
    delay: timedelta | None = None  # the label delay that it was resolved with
    every: int = 1  # `rows` holds one plain row in so many; see thinning.py

    @cached_property
    def named(self) -> pl.DataFrame:
        """ROW, LABEL and SETTLED of a thinned frame's rows that are not plain, by ROW."""
        return self.rows.filter(pl.col(STANDS_FOR) == 1).select(ROW, LABEL, SETTLED).sort(ROW)

    @property
    def intervals(self) -> pl.DataFrame:
        """What features read: `positive_intervals`, and each VERDICT for as long as it stood."""
        if self.verdicts is None:
            return self.positive_intervals
        stood = (pl.col(SINCE) < pl.col(UNTIL)).fill_null(True) & pl.col(VERDICT).is_not_null()
        return pl.concat([self.positive_intervals, self.verdicts.filter(stood)], how="diagonal")


def resolve_labels(
    rows: pl.DataFrame,
    updates: pl.DataFrame,
    label_files: Sequence[LabelFile],
    names: Sequence[str],
    meanings: Mapping[str, Meaning],
    settings: Settings,
    clock: datetime | None,
    verdicts: pl.DataFrame | None = None,
) -> Labelled:
    """Label the rows as of `clock`, from their own status and from the label files' `updates`.

    LABEL is null unless the row is mature and its outcome is known. `rows` has ROW, ORDER, ARRIVED,
    TIME, STATUS, REPORTED and DECLINED, ID if there are updates, and SEEN if there is a horizon.
    Loans always have SEEN, DATED and PASSED.
    `names` are those of all the label files that have come. For `verdicts`, see verdicts.py.
    """
    timed = bool(settings.columns.time) and clock is not None
    value, since = status_value(meanings, settings.labels), known_since(settings)
    as_given, rows = rows, _own_labels(rows, value, settings, clock if timed else None)
    positive_intervals = rows.filter(pl.col(VALUE) == 1).select(
        ROW, pl.col(SETTLED).alias(SINCE), pl.lit(None, STAMP).alias(UNTIL)
    )
    own_labels, later = rows, None
    if updates.height:
        if timed:
            updates = updates.filter((pl.col(REPORTED) <= clock).fill_null(True))
        later = join_updates(rows, updates, label_files).with_columns(
            pl.when(pl.col(STATUS).is_null()).then(1).otherwise(value).cast(pl.Int8).alias(VALUE)
        )
        rows, positive_intervals = apply_updates(rows, positive_intervals, later, since)
    if timed and settings.traits.by_vintage:
        statuses = all_statuses(as_given, later, value, since, clock)
        rows, positive_intervals = apply_history(
            rows, positive_intervals, statuses, meanings, settings
        )
    lists = [each.order for each in label_files if each.kind == "list"]
    reach, defaults = None, False
    if later is not None and lists:
        listed = later.filter(pl.col(ORDER).is_in(lists))
        if not settings.columns.time:
            rows = _mark_earlier_files_negative(rows, listed, label_files)
        elif reach := find_reach(listed, label_files, names, settings):
            # If the lists often overrule a row's own negative, that is only a default.
            overruled = (pl.col(_OWN) == 0).sum() > _MOST_OVERRULED * pl.len()
            defaults = rows.filter(pl.col(VALUE) == 1).select(overruled).item()
            rows = _mark_covered_negative(rows, reach, defaults, settings)
    if SEEN in rows:
        rows = rows.with_columns(pl.max_horizontal(SEEN, pl.lit(_statuses_to(label_files), STAMP)))
    known = _keep_mature_labels(rows, positive_intervals, reach, settings, clock if timed else None)
    known = replace(known, zeros_are_defaults=defaults, delay=settings.labels.delay)
    if verdicts is None:
        return known
    # Last of all, so that verdicts can neither make a row usable nor hide a list that is missing.
    return _add_verdicts(known, verdicts, _stated(own_labels, later, settings), listed=bool(lists))


def label_like(
    known: Labelled,
    rows: pl.DataFrame,
    meanings: Mapping[str, Meaning],
    settings: Settings,
    clock: datetime | None,
) -> pl.DataFrame:
    """Label any rows of a thinned history as `resolve_labels` would have, had it been given all."""
    rows = _own_labels(rows, status_value(meanings, settings.labels), settings, clock)
    if known.reach:
        rows = _mark_covered_negative(rows, known.reach, known.zeros_are_defaults, settings)
    rows = _keep_mature_labels(
        rows, known.positive_intervals, known.reach, settings, clock, known.lost_periods
    ).rows
    if rows.is_empty():
        return rows
    named = known.named.filter(pl.col(ROW).is_between(rows[ROW].min(), rows[ROW].max()))
    return rows.update(named, on=ROW, include_nulls=True, maintain_order="left")


def _own_labels(
    rows: pl.DataFrame, value: pl.Expr, settings: Settings, clock: datetime | None
) -> pl.DataFrame:
    """Add VALUE and SETTLED, from the status that each row came with."""
    # An outcome that is dated after the clock was still open then.
    own = pl.when(pl.col(REPORTED) > clock).then(OPEN).otherwise(value) if clock else value
    inline = pl.when(pl.col(STATUS).is_not_null()).then(own).cast(pl.Int8)
    return rows.with_columns(inline.alias(VALUE)).with_columns(
        pl.when(pl.col(VALUE) >= 0).then(known_since(settings)).alias(SETTLED),
        pl.col(VALUE).alias(_OWN),
    )


def _stated(rows: pl.DataFrame, later: pl.DataFrame | None, settings: Settings) -> pl.DataFrame:
    """Return ROW and UNTIL: when a label first stated each row's outcome, as silence does not."""
    # Beside label files, the 0 that a row comes with may be only a default.
    least = 1 if settings.source.labels else 0
    found = [rows.filter(pl.col(VALUE) >= least).select(ROW, pl.col(SETTLED).alias(UNTIL))]
    if later is not None:
        since = known_since(settings).alias(UNTIL)
        found.append(later.filter(pl.col(VALUE) >= 0).select(ROW, since))
    return pl.concat(found)


def _add_verdicts(
    known: Labelled, verdicts: pl.DataFrame, stated: pl.DataFrame, *, listed: bool
) -> Labelled:
    """Keep the verdicts, and count a confirmed fraud as positive though no list has named it.

    A fraud that the analysts stopped is never charged back.
    """
    stated = stated.join(verdicts, ROW, "semi").group_by(ROW).min()
    timeline, rows = verdict_timeline(verdicts, stated), known.rows
    if listed:
        last = timeline.unique(ROW, keep="last").join(stated, ROW, "anti")
        confirmed = pl.col(ROW).is_in(last.filter(pl.col(VERDICT) == 1)[ROW].implode())
        rows = rows.with_columns(pl.col(LABEL) | confirmed.cast(pl.Int8))
    return replace(known, rows=rows, verdicts=timeline)


def known_since(settings: Settings) -> pl.Expr:
    """Return the time from which a label counts as known.

    That is its reported date, or else the event's time plus the delay, and never before it arrived.
    A date with no hour counts from the end of that day, or from the end of the delay if that falls
    sooner, but not before the day begins.
    """
    due, reported = pl.col(TIME) + settings.delay, pl.col(REPORTED)
    no_hour = local_time(settings.timezone, REPORTED).dt.time() == time.min
    within_day = pl.min_horizontal(pl.max_horizontal(due, reported), reported + timedelta(days=1))
    dated = pl.when(no_hour).then(within_day).otherwise(reported)
    return pl.max_horizontal(pl.coalesce(dated, due), ARRIVED)


def _statuses_to(label_files: Sequence[LabelFile]) -> datetime | None:
    """Return how far the label files have reported changes, which confirms the other statuses."""
    read = takewhile(lambda file: file.kind != "unread", label_files)
    dates = (file.latest_report or file.dated for file in read if file.kind != "book")
    return max(filter(None, dates), default=None)


def _mark_earlier_files_negative(
    rows: pl.DataFrame, listed: pl.DataFrame, label_files: Sequence[LabelFile]
) -> pl.DataFrame:
    """Label the rows that no list names as negative, up to the last file that a list reaches."""
    read = [file.order for file in takewhile(lambda file: file.kind != "unread", label_files)]
    last = listed.filter(pl.col(ORDER).is_in(read))["event_order"].max()
    return rows.with_columns(
        pl.col(VALUE).fill_null(pl.when(pl.col(ORDER) <= pl.lit(last)).then(0))
    )


def _mark_covered_negative(
    rows: pl.DataFrame, reach: Reach, zeros_are_defaults: bool, settings: Settings
) -> pl.DataFrame:
    """Label the rows that no list names as negative, where the lists have covered their time."""
    covered = pl.col(TIME) <= reach.end
    for after, until in reach.holes(settings):
        covered &= ~pl.col(TIME).is_between(after, until, closed="right")
    reaches = pl.Series([end for end, _ in reach.steps], dtype=STAMP)
    arrivals = pl.Series([*(arrived for _, arrived in reach.steps), None], dtype=STAMP)
    arrived = arrivals.gather(reaches.search_sorted(rows[TIME], side="left"))
    cleared = pl.when(covered).then(pl.max_horizontal(pl.col(TIME) + settings.delay, arrived))
    return rows.with_columns(
        pl.col(VALUE).fill_null(pl.when(covered).then(0)),
        pl.min_horizontal(SETTLED, pl.when(pl.col(STATUS).is_null()).then(cleared)).alias(SETTLED),
        # Where no list has covered the rows only the positives are known, and alone they mislead.
        (covered | (pl.col(STATUS).is_not_null() & (not zeros_are_defaults))).alias(_COVERED),
    )


def _keep_mature_labels(
    rows: pl.DataFrame,
    positive_intervals: pl.DataFrame,
    reach: Reach | None,
    settings: Settings,
    clock: datetime | None,
    known_lost: list[tuple[date, date]] | None = None,
) -> Labelled:
    """Set LABEL on the rows that are mature and whose outcome can be trusted."""
    label: pl.Expr = pl.when((pl.col(VALUE) >= 0) & ACCEPTED).then(VALUE)
    usable, mature_to, statuses_to, lost, waiting = pl.lit(True), None, None, [], 0
    if clock is None:
        rows = rows.with_columns(label.cast(pl.Int8).alias(LABEL))
    else:
        mature_to = clock - settings.maturity
        usable = (pl.col(TIME) <= mature_to) & (pl.col(_COVERED) if reach else True)
        if horizon := settings.labels.horizon:
            due, still_open = horizon_end(settings), pl.col(VALUE) == OPEN
            outside = (pl.col(REPORTED) > due) & (pl.col(VALUE) != UNKNOWN)
            outside = pl.coalesce(OUTSIDE, outside) if OUTSIDE in rows else outside
            good = (still_open & (pl.col(SEEN) >= due)) | outside
            usable &= due <= clock
            label = pl.when(good & ACCEPTED).then(0).otherwise(label)
            if statuses_to := rows.select(pl.col(SEEN).filter(still_open).max()).item():
                # Among younger loans only those that closed early are known, and are not typical.
                usable &= due <= pl.col(SEEN).max()
        rows = rows.with_columns(pl.when(usable).then(label).cast(pl.Int8).alias(LABEL))
        if settings.traits.by_vintage and not horizon:
            rows, waiting = closed_vintages(rows, settings, listed=reach is not None)
        if known_lost is not None:
            lost = known_lost
        elif reach or not settings.traits.by_vintage:
            lost = lost_periods(rows, settings, listed=reach is not None)
        for first, last in lost:
            inside = local_time(settings.timezone).dt.date().is_between(first, last)
            rows = rows.with_columns(pl.when(~inside).then(LABEL).alias(LABEL))
    if not settings.maturity:  # then the newest rows are not missing a label, but waiting for one
        place = pl.col(ORDER if clock is None else TIME)
        usable &= place <= place.filter(pl.col(LABEL).is_not_null()).max()
    unlabelled, in_doubt = (
        usable & pl.col(LABEL).is_null(),
        pl.col(VALUE).eq_missing(INDETERMINATE),
    )
    counts = rows.select(
        a=(stands_for(rows) * (unlabelled & ~in_doubt)).sum(),
        b=(stands_for(rows) * (unlabelled & in_doubt)).sum(),
    ).row(0)
    loans = followed_loans(rows.filter(ACCEPTED), reach, settings) if BAD_AT in rows else None
    rows = rows.drop(VALUE, _OWN, _COVERED, SEEN, STATUS, REPORTED, ARRIVED, strict=False)
    rows = rows.drop(DATED, PASSED, BAD_AT, UNDATED, OUTSIDE, strict=False)
    return Labelled(
        rows,
        positive_intervals,
        mature_to,
        reach,
        statuses_to,
        counts[0],
        counts[1],
        loans,
        lost,
        waiting,
    )
