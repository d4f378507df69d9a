"""Merge earlier files into one count of rows over time, however the files were cut.

A day's file can then be compared with the same weekdays inside one long extract. Times are in hours
since 1970, in the job's own zone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from fraudjob.monitor.files.arrival import MOST_DAYS, MOST_HOURS, sum_counts
from fraudjob.store.records.monitoring import Tally

DAY, WEEK = 24, 168
PEERS = 8
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Period:
    """A stretch of time, in hours since 1970."""

    start: float
    end: float

    @property
    def length(self) -> float:
        """The period's length in hours."""
        return self.end - self.start

    def same_time_of_week(self, other: "Period") -> bool:
        """Return whether both periods end at about the same weekday and hour."""
        reach = min(DAY, self.length + 0.1) / 2
        return abs((self.end - other.end + reach) % WEEK - reach) < reach


@dataclass(frozen=True)
class Timeline:
    """The running total of earlier files' rows: `rows_before[i]` came before `times[i]`."""

    times: NDArray[np.float64]
    rows_before: NDArray[np.float64]
    days: dict[int, int]
    known: Period
    files: list[tuple[Period, int]]  # with their rows

    @property
    def overlapping(self) -> bool:
        """Whether files usually overlap in time, as parts, regions and late postings do."""
        periods = [period for period, _ in self.files[-13:]]
        shared = [
            min(a.end, b.end) - max(a.start, b.start) > 0.1 * b.length for a, b in pairwise(periods)
        ]
        return sum(shared) > len(shared) / 4

    @property
    def step(self) -> float:
        """The usual hours between two dates with rows: a month's worth for dates like Dec-2011."""
        return DAY * median([b - a for a, b in pairwise(sorted(self.days)[-13:])] or [1])

    @property
    def monthly(self) -> bool:
        """Whether the rows are dated by month rather than by day."""
        return self.step >= 20 * DAY

    def peers(self, period: Period, cycle: int) -> list[float]:
        """Return the row counts of the same period in earlier days or weeks, oldest first."""
        shift = cycle * max(1, math.ceil(period.length / cycle - 0.01))
        slack = 0.08 * period.length
        first = max(1, math.ceil((period.end - self.known.end - slack) / shift))
        back = shift * np.arange(first + PEERS - 1, first - 1, -1)
        back = back[period.start - back >= self.known.start - slack]
        ends = np.interp([period.start - back, period.end - back], self.times, self.rows_before)
        return list((ends[1] - ends[0]).tolist())


def _hours(moment: datetime) -> float:
    return (moment - _EPOCH) / timedelta(hours=1)


def when(hours: float) -> datetime:
    """Convert hours since 1970 to a datetime."""
    return _EPOCH + timedelta(hours=hours)


def period_of(tally: Tally) -> Period | None:
    """Return the period that a file covers, ignoring a few stray rows days away from the rest."""
    if tally.start is None or tally.end is None:
        return None
    return _period(tally.start, tally.end, *tally.days.items())


@lru_cache(maxsize=1024)  # each new file is compared with the same few hundred
def _period(first_row: datetime, last_row: datetime, *by_day: tuple[int, int]) -> Period:
    start, end = _hours(first_row), _hours(last_row)
    days, rows = np.array(sorted(by_day)).T
    before = np.cumsum(rows)
    first, last = days[np.searchsorted(before, [0.01 * before[-1], 0.99 * before[-1]])].tolist()
    margin = 1 + (last - first) // 10
    if start < (first - margin) * DAY and len(days) < MOST_DAYS:
        start = first * DAY
    if end > (last + 1 + margin) * DAY:
        end = (last + 1) * DAY
    # A date without a time stands for its whole day, and a whole hour for that hour.
    if start % DAY == end % DAY == 0 and end == _hours(last_row):
        return Period(start, end + DAY)
    return Period(start, end + (start % 1 == end % 1 == 0 and end == _hours(last_row)))


def timeline_of(tallies: Sequence[Tally]) -> Timeline | None:
    """Build the timeline of these files, or return None if none has times."""
    files = [(period, tally.rows) for tally in tallies if (period := period_of(tally))]
    if not (periods := [period for period, _ in files]):
        return None
    by_day, by_hour = [tally.days for tally in tallies], [tally.hours for tally in tallies]
    days, hours = sum_counts(by_day), sum_counts(by_hour)
    # Hours are whole only after the first day that every long file still has by the hour.
    cut = [min(each) // DAY + 1 for each in by_hour if len(each) == MOST_HOURS]
    dates_only = len({hour % DAY for hour in hours}) == 1 and len(days) > 1
    hourly_from = math.inf if dates_only else max(cut, default=-math.inf)
    pieces = [(day * DAY, DAY, rows) for day, rows in days.items() if day < hourly_from]
    pieces += [(hour, 1, rows) for hour, rows in hours.items() if hour // DAY >= hourly_from]
    starts, lengths, rows = np.array(sorted(pieces), dtype=float).T
    after = np.cumsum(rows)
    forgotten = [min(each) * DAY for each in by_day if len(each) == MOST_DAYS]
    start = max([min(period.start for period in periods), *forgotten])
    return Timeline(
        times=np.column_stack([starts, starts + lengths]).ravel(),
        rows_before=np.column_stack([after - rows, after]).ravel(),
        days=days,
        known=Period(start, max(period.end for period in periods)),
        files=files,
    )
