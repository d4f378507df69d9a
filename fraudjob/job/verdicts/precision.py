"""The queue's precision by the analysts' latest verdicts, long before its labels mature."""

from datetime import timedelta

import polars as pl

from fraudjob.columns import FLAG, LABEL, ROW, SINCE, TIME, UNTIL, VERDICT
from fraudjob.findings import Finding
from fraudjob.job.dataset import Dataset
from fraudjob.monitor.results import share_of_positives
from fraudjob.summary.monitor import Reviews
from fraudjob.times import STAMP, TICK, local_time
from fraudjob.wording import plural

_SHOWN_FOR = timedelta(days=7)


def stopped_verdicts(data: Dataset) -> list[Finding]:
    """Return a note if verdicts used to come, and none has for over a week of the job's clock."""
    files = data.store.files.history("verdicts", last=1) if data.settings.source.verdicts else []
    last = files[-1].place.arrived if files else None
    if not (last and data.clock) or data.clock - last <= _SHOWN_FOR:
        return []
    message = (
        f"No verdicts have come for {plural((data.clock - last).days, 'day')}. Check where "
        "analysts save the queue, or remove source.verdicts if they no longer hand it back."
    )
    return [Finding(level="info", kind="no_verdicts", message=message)]


def latest_reviews(data: Dataset, scores: pl.DataFrame) -> Reviews | None:
    """Count the verdicts on the flagged rows of the days that the latest verdicts are about.

    `scores` are as issued. A label that has overruled a verdict counts in its place.
    """
    if not data.store.files.history("verdicts", last=1):
        return None
    known, clock = data.labelled(data.recent_start), data.clock
    if known.verdicts is None:
        return None
    flagged = scores.filter(FLAG).select(ROW, pl.selectors.by_name(TIME, require_all=False))
    verdicts = known.verdicts.unique(ROW, keep="last").join(flagged, ROW)
    start = end = None
    if clock and TIME in flagged:
        latest = verdicts.filter(pl.col(SINCE) == pl.max(SINCE), pl.col(SINCE) > clock - _SHOWN_FOR)
        day = local_time(data.settings.timezone).dt.date()
        start, end = latest.select(start=day.min(), end=day.max()).row(0)
        verdicts, flagged = (
            each.filter(day.is_between(start, end)) for each in (verdicts, flagged)
        )
    if verdicts.is_empty():
        return None
    now = pl.lit(clock, STAMP) + TICK
    positive = known.positive_intervals.filter(pl.col(SINCE) <= now, pl.col(UNTIL).is_null())
    labelled = pl.col(ROW).is_in(positive[ROW].implode()).cast(pl.Int8)
    outcome = pl.when(pl.col(UNTIL) <= now).then(labelled).otherwise(VERDICT)
    decided = verdicts.select(outcome.alias(LABEL)).drop_nulls()
    return Reviews(
        start=start,
        end=end,
        flagged=flagged.height,
        reviewed=decided.height,
        confirmed=int(decided[LABEL].sum()),
        unsure=verdicts.height - decided.height,
        precision=share_of_positives(decided),
    )
