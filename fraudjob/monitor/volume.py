"""Whether a file covers the time that it should, with about as many rows as that time usually has.

Earlier files are laid end to end on one timeline, so that it does not matter how they were cut:
a day's file can be judged against the same weekdays inside one long extract.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from fraudjob.findings import Finding, Level
from fraudjob.monitor.arrival import MOST_DAYS, MOST_HOURS, Arrival, Tally, added
from fraudjob.monitor.wording import counted, moment, percent
from fraudjob.summary.monitor import Usual

_EPOCH = datetime(1970, 1, 1)
_DAY, _WEEK = 24, 168  # times are in hours here
_PEERS = 8
_LEAST_MISSED = 20
_NOTABLE_PART = 0.15  # February is a tenth shorter than January


@dataclass(frozen=True)
class _Period:
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class _Timeline:
    times: NDArray[np.float64]
    rows_before: NDArray[np.float64]
    days: dict[int, int]
    known: _Period

    @property
    def step(self) -> float:
        """Hours from one date with rows to the next: a month's worth for dates like Dec-2011."""
        return _DAY * median([b - a for a, b in pairwise(sorted(self.days)[-13:])] or [1])

    @property
    def monthly(self) -> bool:
        return self.step >= 20 * _DAY

    def peers(self, period: _Period, cycle: int) -> list[float]:
        """The rows of the same period in earlier cycles, oldest first."""
        shift = cycle * max(1, math.ceil(period.length / cycle - 0.01))
        slack = 0.02 * period.length
        first = max(1, math.ceil((period.end - self.known.end - slack) / shift))
        back = shift * np.arange(first + _PEERS - 1, first - 1, -1)
        back = back[period.start - back >= self.known.start - slack]
        ends = np.interp([period.start - back, period.end - back], self.times, self.rows_before)
        return list((ends[1] - ends[0]).tolist())


def _hours(when: datetime) -> float:
    return (when - _EPOCH) / timedelta(hours=1)


def _when(hours: float) -> datetime:
    return _EPOCH + timedelta(hours=hours)


def _period(tally: Tally) -> _Period | None:
    """From the first row to the last, leaving out a few strays that lie days from the rest."""
    if tally.start is None or tally.end is None:
        return None
    start, end = _hours(tally.start), _hours(tally.end)
    days = np.array(sorted(tally.days))
    before = np.cumsum([tally.days[day] for day in days])
    first, last = days[np.searchsorted(before, [0.01 * before[-1], 0.99 * before[-1]])].tolist()
    margin = 1 + (last - first) // 10
    if start < (first - margin) * _DAY and len(days) < MOST_DAYS:
        start = first * _DAY
    if end > (last + 1 + margin) * _DAY:
        end = (last + 1) * _DAY
    # A date without a time stands for its whole day, and a whole hour for that hour.
    if start % _DAY == end % _DAY == 0 and end == _hours(tally.end):
        return _Period(start, end + _DAY)
    return _Period(start, end + (start % 1 == end % 1 == 0 and end == _hours(tally.end)))


def _timeline(tallies: Sequence[Tally]) -> _Timeline | None:
    periods = [period for tally in tallies if (period := _period(tally))]
    if not periods:
        return None
    days = added(tally.days for tally in tallies)
    hours = added(tally.hours for tally in tallies)
    # Hours are whole only after the first day that every long file still has by the hour.
    cut = [min(tally.hours) // _DAY + 1 for tally in tallies if len(tally.hours) == MOST_HOURS]
    dates_only = len({hour % _DAY for hour in hours}) == 1 and len(days) > 1
    hourly_from = math.inf if dates_only else max(cut, default=-math.inf)
    pieces = [(day * _DAY, _DAY, rows) for day, rows in days.items() if day < hourly_from]
    pieces += [(hour, 1, rows) for hour, rows in hours.items() if hour // _DAY >= hourly_from]
    starts, lengths, rows = np.array(sorted(pieces), dtype=float).T
    after = np.cumsum(rows)
    forgotten = [min(tally.days) * _DAY for tally in tallies if len(tally.days) == MOST_DAYS]
    start = max([min(period.start for period in periods), *forgotten])
    return _Timeline(
        times=np.column_stack([starts, starts + lengths]).ravel(),
        rows_before=np.column_stack([after - rows, after]).ravel(),
        days=days,
        known=_Period(start, max(period.end for period in periods)),
    )


def _range(name: str, peers: Sequence[float], least_factor: float) -> Usual:
    """Where the next of these counts should fall, given their trend, scatter and size."""
    logs = np.log(np.add(peers, 1))
    steps = np.diff(logs)
    trend = float(np.median(steps)) if len(steps) >= 3 else 0.0
    centre = math.exp(median((logs + trend * np.arange(len(logs), 0, -1))[-3:]))
    # For normal scatter the median step is 0.95 standard deviations.
    scatter = float(np.median(np.abs(steps - trend))) / 0.95 if len(steps) >= 3 else 0.0
    factor = max(least_factor, math.exp(min(4 * scatter, 3)))
    # The square root of a Poisson count has an error of a half, and the centre has its own.
    chance = 2.25 * math.sqrt(1 + 1 / min(len(peers), 3))
    low = min(centre / factor, max(math.sqrt(centre) - chance, 0) ** 2)
    high = max(centre * factor, (math.sqrt(centre) + chance) ** 2)
    return Usual(name=name, low=math.floor(low), high=math.ceil(high))


def usual_rows(tally: Tally, earlier: Sequence[Tally]) -> Usual | None:
    """The range of new rows for the time that `tally` covers; none until there is a precedent."""
    period, timeline = _period(tally), _timeline(earlier)
    if period is None or timeline is None:
        counts = [before.rows for before in earlier if before.rows][-_PEERS:]
        return _range("file", counts, 1.7) if len(counts) >= 4 else None
    if timeline.monthly:
        months = [rows for day, rows in sorted(timeline.days.items()) if day < min(tally.days)]
        name = "month" if len(tally.days) == 1 else "period of this length"
        counts = [rows * len(tally.days) for rows in months[-_PEERS:]]
        return _range(name, counts, 1.6) if len(counts) >= 3 else None
    weekday = f"{_when(period.start + period.length / 2):%A}"
    name = weekday if period.length > 6 else f"{weekday} at this hour"
    if period.length > 1.5 * _DAY:
        name = f"period of {period.length / _DAY:.0f} days"
    if peers := timeline.peers(period, _WEEK):
        settled = len(peers) >= 3 and period.length <= 2 * _WEEK
        return _range(name, peers, 1.35 if settled else 1.6)
    # In the first week nothing tells a quiet Sunday from a loss, unless the loss is gross.
    if period.length <= 1.5 * _DAY and len(peers := timeline.peers(period, _DAY)) >= 2:
        return _range("day" if period.length > 6 else "day at this hour", peers, 4)
    return None


def volume_findings(arrival: Arrival, usual: Sequence[Arrival]) -> Iterator[Finding]:
    tally, earlier = arrival.tally, [file.tally for file in usual if file.tally.rows]

    def finding(kind: str, message: str, level: Level = "attention") -> Finding:
        return Finding(level=level, kind=kind, message=message, file=arrival.name)

    period, timeline = _period(tally), _timeline(earlier)
    if period and timeline:
        if period.end <= timeline.known.end and _overlaps(tally, timeline):
            # Late rows for days that have had their file are no measure of those days' volume.
            late = f"adds {counted(tally.rows, 'row')} to dates that earlier files covered"
            yield finding("late_rows", f"{arrival.name} {late}. They are taken as usual.", "info")
            return
        # The end of a file that was cut short has been reported already.
        told = (gap := _gap(period, timeline)) and _cut_short(earlier[-1], earlier[:-1])
        if gap:
            advice = "Look for rows that were not sent, or are held; they can still come."
            yield finding("gap", f"{gap}. {advice}", "info" if told else "attention")
        if (told or not gap) and (short := _cut_short(tally, earlier)):
            advice = "Ask for the whole file: rows that came already will not be scored twice."
            yield finding("cut_short", f"{arrival.name} looks cut short: {short}. {advice}")
    expected = usual_rows(tally, earlier)
    if expected and (side := _side(tally.rows, expected)):
        seen = (
            f"{arrival.name} has too {'few' if side < 0 else 'many'} rows: {tally.rows:,} new, "
            f"against {expected.low:,.0f} to {expected.high:,.0f} for a usual {expected.name}."
        )
        kind = "few_rows" if side < 0 else "many_rows"
        if _lasting(tally, expected, earlier):
            yield finding(kind, f"{seen} The last three files were alike.", "info")
        elif side < 0:
            yield finding(kind, f"{seen} Unless business was quiet, ask for the missing rows.")
        else:
            yield finding(kind, f"{seen} Look for a new source, a promotion or an attack.")


def _side(rows: int, expected: Usual) -> int:
    return (rows > expected.high) - (rows < expected.low)


def _lasting(tally: Tally, expected: Usual, earlier: Sequence[Tally]) -> bool:
    """Whether the last three files were off by about as much, which makes it the new level."""
    for back in range(1, 4):
        then = usual_rows(earlier[-back], earlier[:-back]) if len(earlier) > back else None
        ratio = earlier[-back].rows / then.high * expected.high / tally.rows if then else 0
        if not 3 / 4 < ratio < 4 / 3:
            return False
    return True


def _overlaps(tally: Tally, timeline: _Timeline) -> bool:
    return 2 * sum(rows for day, rows in tally.days.items() if day in timeline.days) > tally.rows


def _cut_short(tally: Tally, earlier: Sequence[Tally]) -> str | None:
    period, timeline = _period(tally), _timeline(earlier)
    if period is None or timeline is None or timeline.monthly or tally.end is None:
        return None
    before = [found for other in earlier if (found := _period(other))]
    alike = [p for p in before if abs((period.start - p.start + 12) % _WEEK - 12) < 12]
    lengths = sorted(p.length for p in (alike if len(alike) >= 2 else before)[-14:])
    length = lengths[len(lengths) // 4]
    if len(lengths) < 3 and length > 2 * _DAY:
        # After a long extract, a file that covers much of a day is taken to be a day's.
        if not 6 < period.length < _DAY:
            return None
        length = _DAY
    rest = _Period(period.end, period.start + length)
    # The span of earlier files is also long when they carry late rows, so the end must lag too.
    ends = [b.end - a.end for a, b in pairwise(before[-15:]) if b.end > a.end]
    if len(ends) >= 2 and period.end > timeline.known.end:
        due = max(timeline.known.end, period.start) + median(ends)
        rest = _Period(rest.start, min(rest.end, due))
    if rest.length < _NOTABLE_PART * min(length, median(ends or [length])):
        return None
    missed = median(timeline.peers(rest, _WEEK) or timeline.peers(rest, _DAY) or [0])
    if missed < max(_LEAST_MISSED, 0.02 * tally.rows):
        return None
    share = percent(missed / (missed + tally.rows))
    return f"its rows stop at {moment(tally.end)}, and about {share} of them usually come later"


def _gap(period: _Period, timeline: _Timeline) -> str | None:
    gap = _Period(timeline.known.end, period.start)
    if timeline.monthly:
        months = round(gap.length / timeline.step) - 1
        missed = float(months * timeline.days[max(timeline.days)])
    elif gap.length > _NOTABLE_PART * min(period.length, _WEEK * 2):
        peers = timeline.peers(gap, _WEEK)
        # In the first week, a gap of a day or two may be the weekend.
        weekend = {_when(gap.start + 1).weekday(), _when(gap.end - 1).weekday()} & {5, 6}
        missed = median(peers or ([] if weekend else timeline.peers(gap, _DAY)) or [0])
    else:
        return None
    if missed < _LEAST_MISSED:
        return None
    return (
        f"No rows have come for the time from {moment(_when(gap.start))} to "
        f"{moment(_when(gap.end))}, which usually has about {missed:,.0f}"
    )
