"""How far the lists of positives have been read, and the holes in what they cover.

A row that no list names is good only within that reach, and outside those holes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from fraudjob.columns import LABEL, ORDER, REPORTED, STANDS_FOR, TIME
from fraudjob.labels.sources import LabelFile, days_in_names
from fraudjob.labels.thinning import stands_for
from fraudjob.settings import Settings
from fraudjob.times import local_time

Period = tuple[datetime, datetime]  # of events: after the first, and up to the second
_NEIGHBOURS = 3  # days on each side at least, whose rate a quiet day is held against


@dataclass(frozen=True)
class Reach:
    end: datetime  # the latest event that every running feed has covered
    steps: list[tuple[datetime, datetime | None]]  # each reach on the way, and when it was known
    feeds: dict[str, datetime] = field(default_factory=dict)  # each running feed's own
    unread: list[Period] = field(default_factory=list)  # that an unread list may speak of
    lost_reports: list[tuple[date, date]] = field(default_factory=list)  # days with no list

    def holes(self, settings: Settings) -> list[Period]:
        """Return the periods whose positives may be on a list that has not been read."""
        lost = [
            (
                settings.utc(datetime.combine(first, time.min)) - settings.maturity - timedelta(1),
                settings.utc(datetime.combine(last, time.max)),
            )
            for first, last in self.lost_reports
        ]
        return [*self.unread, *lost]


def find_reach(
    listed: pl.DataFrame, files: Sequence[LabelFile], names: Iterable[str], settings: Settings
) -> Reach | None:
    """Return how far the lists reach. `listed` has ORDER, TIME and REPORTED of their rows.

    `names` are those of all label files that have come, the empty and the unread among them.
    A list reaches up to its latest report date minus the maturity or, if it has no dates, up to its
    latest listed event.
    """
    latest_event, reaches = dict(listed.group_by(ORDER).agg(pl.max(TIME)).iter_rows()), {}
    for each in (file for file in files if file.kind == "list"):
        dated = each.latest_report - settings.maturity if each.latest_report else None
        if reach := dated or latest_event.get(each.order) or each.latest_event:
            reaches[each] = reach
    if not reaches:
        return None
    steps: list[tuple[datetime, datetime | None]] = []
    feeds: dict[str, datetime] = {}
    for each in sorted(reaches, key=lambda file: file.order):
        if not steps or reaches[each] > steps[-1][0]:
            steps.append((reaches[each], each.arrived))
        if each.feed:
            feeds[each.feed] = max(reaches[each], feeds.get(each.feed, datetime.min))
    unread = [_unread_period(file, reaches, settings) for file in files if file.kind == "unread"]
    end = min([steps[-1][0], *feeds.values()])
    reported = listed.select(day=local_time(settings.timezone, REPORTED).dt.date()).drop_nulls()
    named = [days for feed, days in days_in_names(names).items() if feed in feeds]
    # Where files are named after their day, a list that came empty says that the day was quiet.
    lost = [run for days in named for run in _days_without_a_file(days, set(reported["day"]))]
    return Reach(
        end, steps, feeds, unread, sorted(lost if named else _days_without_reports(reported))
    )


def _days_without_a_file(named: set[date], reported: set[date]) -> Iterator[tuple[date, date]]:
    """Yield the stretches in which a feed has skipped a weekday on which it mostly sends."""
    span = pl.date_range(min(named), max(named), eager=True).to_list()
    due, came = (Counter(day.weekday() for day in days) for days in (span, named))
    for before, after in pairwise(sorted(named)):
        between = (before + timedelta(n) for n in range(1, (after - before).days))
        skipped = [
            day for day in between if came[day.weekday()] >= max(2, 0.6 * due[day.weekday()])
        ]
        # A file may be named after the day of its reports, or the day after. The next may catch up.
        if lost := [day for day in skipped if not {day, day - timedelta(1)} <= reported]:
            yield before + timedelta(1), lost[-1]


def _unread_period(
    unread: LabelFile, reaches: Mapping[LabelFile, datetime], settings: Settings
) -> Period:
    """Return the events that an unread list may name, going by the lists before and after it."""
    together = [reach for file, reach in reaches.items() if file.run == unread.run]
    # Files of one run come in the order of their names, which need not be that of their dates.
    in_order = together == sorted(together)
    before = [
        r
        for f, r in reaches.items()
        if f.number < unread.number and (in_order or f.run != unread.run)
    ]
    after = [
        r
        for f, r in reaches.items()
        if f.number > unread.number and (in_order or f.run != unread.run)
    ]
    start = max(before, default=datetime.min)
    later = [reach for reach in after if reach > start]
    return start, min(later) + settings.maturity if later else datetime.max


def _days_without_reports(reported: pl.DataFrame) -> Iterator[tuple[date, date]]:
    """Yield the runs of days on which nothing was reported, though such days have reports."""
    if reported["day"].n_unique() < 14:
        return
    span = reported.select(pl.date_range(pl.min("day"), pl.max("day")))
    days = span.join(reported.group_by("day").len("found"), "day", "left").fill_null(0).sort("day")
    # The median leaves out weekdays on which nobody reports, and feeds that report once a month.
    usual = pl.col("found").median().over(pl.col("day").dt.weekday())
    yield from quiet_runs(days.with_columns(expected=usual), tolerance=0, least_evidence=8)


def quiet_runs(
    days: pl.DataFrame, tolerance: float, least_evidence: float
) -> list[tuple[date, date]]:
    """Return the runs of days whose `found` is too far below `expected` to be chance.

    A day is quiet with at most `tolerance` times what is expected. Evidence is a log likelihood
    ratio, against the lower of the usual level and that of the days around the run.
    """
    days = days.filter(pl.col("expected") > 0)
    found, expected = (days[name].to_numpy().astype(float) for name in ("found", "expected"))
    quiet = found <= tolerance * expected
    # Fraud comes in bursts, so days differ by more than chance alone would have them.
    steps = np.diff(((found - expected) / np.sqrt(expected))[~quiet]) ** 2 / 2
    spread = max(float(np.median(steps)) / 0.455, 1.0001) if len(steps) else 1.0001
    edges, runs = np.flatnonzero(np.diff(quiet, prepend=False, append=False)), []
    # Where days with none are common, one of the many runs will be long by chance.
    least_evidence += math.log(max(len(edges) / 2, 1))
    for first, stop in edges.reshape(-1, 2).tolist():
        # The two days that end a run are never empty, so a few days alone would overstate the rate.
        width = max(_NEIGHBOURS, stop - first)
        around = np.r_[max(first - width, 0) : first, stop : min(stop + width, len(days))]
        level = min(found[around].sum() / expected[around].sum(), 1) if len(around) else 1
        due, seen = level * expected[first:stop].sum(), found[first:stop].sum()
        evidence = due - seen + (seen * math.log(seen / due) if seen and due else 0)
        if len(around):  # their level is an estimate too
            ratio = expected[first:stop].sum() / expected[around].sum()
            evidence *= math.log1p(ratio) / ratio
        if seen < due and evidence * math.log(spread) / (spread - 1) >= least_evidence:
            runs.append((days["day"][first], days["day"][stop - 1]))
    return runs


def lost_periods(
    rows: pl.DataFrame, settings: Settings, *, listed: bool
) -> list[tuple[date, date]]:
    """Return the runs of days with so few positives that their labels must have been lost.

    Less evidence is asked of lists, where a lost file leaves no trace, than of labels in the rows.
    """
    days = (
        rows.lazy()
        .with_columns(stands_for(rows).alias(STANDS_FOR))
        .filter(pl.col(LABEL).is_not_null())
        .group_by(local_time(settings.timezone).dt.date().alias("day"))
        .agg(len=pl.sum(STANDS_FOR), found=pl.col(LABEL).cast(pl.Int64).sum())
        .sort("day")
        .collect()
    )
    size, found = days["len"].to_numpy(), days["found"].to_numpy()
    if not found.any():
        return []
    # Without the worst days, so that a surge cannot make ordinary ones look empty.
    calm = found / size <= np.quantile(found / size, 0.9)
    days = days.with_columns(expected=pl.col("len") * found[calm].sum() / size[calm].sum())
    return quiet_runs(days, 0.1, 12) if listed else quiet_runs(days, 0, 25)
