"""Check that a file covers the expected time, with about the expected number of rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from statistics import median

import numpy as np

from fraudjob.findings import Finding, FindingKind, Level
from fraudjob.monitor.ranges import Range, count_range, scatter
from fraudjob.monitor.timeline import (
    DAY,
    PEERS,
    WEEK,
    Period,
    Timeline,
    period_of,
    timeline_of,
    when,
)
from fraudjob.store.records.monitoring import Arrival, Tally
from fraudjob.summary.monitor import Usual
from fraudjob.wording import day_or_moment, percent, plural

_LEAST_MISSED = 20  # rows: if this many are expected, getting none is not chance
_NOTABLE_PART = 0.15  # February is a tenth shorter than January


def _next_range(peers: Sequence[float], least_factor: float, *, grows: bool = False) -> Range:
    """Return the range for the next of these counts, from their trend, scatter and size."""
    logs = np.log(np.add(peers, 1))
    # Over a few weeks a trend is mostly noise, but over months a book can double.
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in combinations(enumerate(logs), 2)]
    trend = median(slopes) if grows and len(logs) >= 4 else 0.0
    centre = math.exp(median((logs + trend * np.arange(len(logs), 0, -1))[-3:]))
    noise, basis = scatter(logs.tolist()), min(len(peers), 3)
    return count_range(centre, least_factor=least_factor, log_scatter=noise, basis=basis)


def usual_rows(tally: Tally, earlier: Sequence[Tally]) -> Usual | None:
    """Return the usual range of rows for the time that `tally` covers, if it is known yet."""
    if not (found := _expected(tally, earlier, timeline_of(earlier))):
        return None
    name, rows = found
    return Usual(name=name, low=math.floor(rows.low), high=math.ceil(rows.high))


def _expected(
    tally: Tally, earlier: Sequence[Tally], timeline: Timeline | None
) -> tuple[str, Range] | None:
    """Return a name for the file's period, such as "Monday", and the range of its rows."""
    if (period := period_of(tally)) is None or timeline is None:
        counts = [before.rows for before in earlier if before.rows][-PEERS:]
        return ("file", _next_range(counts, 1.7)) if len(counts) >= 4 else None
    if timeline.monthly:
        months = [rows for day, rows in sorted(timeline.days.items()) if day < min(tally.days)]
        name = "month" if len(tally.days) == 1 else "period of this length"
        counts = [rows * len(tally.days) for rows in months[-PEERS:]]
        return (name, _next_range(counts, 1.6, grows=True)) if len(counts) >= 3 else None
    weekday = f"{when(period.end - min(period.length, DAY) / 2):%A}"
    if timeline.overlapping:
        alike = [
            rows
            for other, rows in timeline.files
            if other.same_time_of_week(period)
            and WEEK / 2 < period.end - other.end < 4.5 * WEEK
            and other.length / 3 < period.length < 3 * other.length
        ]
        return (f"{weekday} file", _covering_range(alike, 1.5)) if alike else None
    if period.start < timeline.known.end < period.end:
        period = Period(timeline.known.end, period.end)
    name = weekday if period.length > 6 else f"{weekday} at this hour"
    if period.length > 1.5 * DAY:
        name = f"period of {period.length / DAY:.0f} days"
    peers = timeline.peers(period, WEEK)
    # A day whose file never came says nothing about how many rows such a day has.
    if max(peers, default=0) >= _LEAST_MISSED:
        peers = [rows for rows in peers if rows >= 1]
    if peers:
        long = period.length > 2 * WEEK
        return name, _next_range(peers, 1.6 if long or len(peers) < 3 else 1.35, grows=long)
    # In the first week a quiet Sunday looks like lost rows, so only a large loss is reported.
    if period.length <= 1.5 * DAY and len(peers := timeline.peers(period, DAY)) >= 2:
        return "day" if period.length > 6 else "day at this hour", _covering_range(peers, 4)
    return None


def _covering_range(peers: Sequence[float], factor: float) -> Range:
    """Return a range that covers all of these counts, for counts of mixed kinds."""
    fewest, most = (count_range(n, least_factor=factor, basis=1) for n in (min(peers), max(peers)))
    return fewest.joined(most)


def volume_findings(arrival: Arrival, usual: Sequence[Arrival]) -> Iterator[Finding]:
    """Yield findings on a file's time and size: late rows, gaps, a cut, or too few or many rows."""
    tally, earlier = arrival.tally, [file.tally for file in usual if file.tally.rows]

    def finding(kind: FindingKind, message: str, level: Level = "attention") -> Finding:
        return Finding(level=level, kind=kind, message=message, file=arrival.name)

    period, timeline = period_of(tally), timeline_of(earlier)
    if period and timeline:
        if (timeline.monthly or not timeline.overlapping) and _is_late(tally, period, timeline):
            # Late rows for days that have had their file are no measure of those days' volume.
            late = f"adds {plural(tally.rows, 'row')} to dates that earlier files covered"
            yield finding("late_rows", f"{arrival.name} {late}. They are taken as usual.", "info")
            return
        gap = _gap(period, timeline, timeline.known.end)
        told = gap and _only_lacks_a_cut_end(period, timeline, earlier)
        if gap:
            advice = "Look for rows that were not sent, or are held; they can still come."
            yield finding("gap", f"{gap}. {advice}", "info" if told else "attention")
        # A file that has lost its beginning is short too, without having lost its end.
        begins_whole = told or not gap or _starts_as_usual(period, timeline)
        if begins_whole and (short := _cut_short(tally, timeline)):
            advice = "Ask for the whole file: rows that came already will not be scored twice."
            yield finding("cut_short", f"{arrival.name} looks cut short: {short}. {advice}")
    name, expected = _expected(tally, earlier, timeline) or ("", None)
    if expected and (side := expected.side(tally.rows)):
        seen = (
            f"{arrival.name} has too {'few' if side < 0 else 'many'} rows: {tally.rows:,} new, "
            f"against {expected} for a usual {name}."
        )
        kind: FindingKind = "few_rows" if side < 0 else "many_rows"
        if _is_new_level(tally, expected, earlier):
            yield finding(kind, f"{seen} The last three files were alike.", "info")
        elif side < 0:
            yield finding(kind, f"{seen} Unless business was quiet, ask for the missing rows.")
        else:
            yield finding(kind, f"{seen} Look for a new source, a promotion or an attack.")


def completes_a_cut_file(arrival: Arrival, usual: Sequence[Arrival]) -> bool:
    """Return whether the file repeats a recent one that was cut short, and brings more rows."""
    earlier = [file.tally for file in usual if file.tally.rows]
    return arrival.tally.rows > 0 and any(
        earlier[at].rows == arrival.repeated and _cut_short(earlier[at], timeline_of(earlier[:at]))
        for at in range(len(earlier))[-PEERS:]
    )


def _only_lacks_a_cut_end(period: Period, timeline: Timeline, earlier: Sequence[Tally]) -> bool:
    """Return whether a gap is just the end of the last file, which was reported as cut short."""
    if not _cut_short(earlier[-1], timeline_of(earlier[:-1])):
        return False
    *before, last = (other for other, _ in timeline.files[-PEERS:])
    return not _gap(period, timeline, last.start + median(other.length for other in before))


def _starts_as_usual(period: Period, timeline: Timeline) -> bool:
    """Return whether the file starts a whole number of files' days after the last one did."""
    last = timeline.files[-1][0]
    cycle = DAY * max(1, round(last.length / DAY))
    return abs(math.remainder(period.start - last.start, cycle)) < 0.05 * min(last.length, DAY)


def _is_new_level(tally: Tally, expected: Range, earlier: Sequence[Tally]) -> bool:
    """Return whether the last three files were off by about as much as this one."""
    for back in range(1, 4):
        before = earlier[:-back]
        then = _expected(earlier[-back], before, timeline_of(before)) if before else None
        level = earlier[-back].rows / max(then[1].centre, 1) if then else 0
        if not 0.7 < level * expected.centre / tally.rows < 1.4:
            return False
    return True


def _is_late(tally: Tally, period: Period, timeline: Timeline) -> bool:
    covered = sum(rows for day, rows in tally.days.items() if day in timeline.days)
    return covered > tally.rows / 2 and period.end - timeline.known.end < 0.1 * period.length


def _cut_short(tally: Tally, timeline: Timeline | None) -> str | None:
    """Describe how the file ends earlier than such files do, or return None."""
    period = period_of(tally)
    if period is None or timeline is None or timeline.monthly or tally.end is None:
        return None
    before = [other for other, _ in timeline.files]
    alike = [p for p in before if abs((period.start - p.start + 12) % WEEK - 12) < 12]
    lengths = sorted(p.length for p in (alike if len(alike) >= 2 else before)[-14:])
    length = lengths[len(lengths) // 4]
    if len(lengths) < 3 and length > 2 * DAY:
        # After a long extract, a file that covers much of a day is taken to be a day's.
        if not 6 < period.length < DAY:
            return None
        length = DAY
    due = period.start + length
    latest = max(before, key=lambda other: other.end)  # a corrected file may have come since
    for other in (before[-1], latest):
        if 0 < period.end - other.start < (1 + _NOTABLE_PART) * length:
            due = min(due, other.start + length)  # it brings the rest of that file
    # A file is also long when it carries late rows, so its end must lag too.
    steps = [b.end - a.end for a, b in pairwise(before[-15:]) if b.end - a.end > 0.1 * b.length]
    if len(steps) >= 2 and period.end > timeline.known.end:
        due = min(due, max(timeline.known.end, period.start) + median(steps))
    rest = Period(period.end, due)
    if rest.length < _NOTABLE_PART * min(length, median(steps or [length])):
        return None
    missed = median(timeline.peers(rest, WEEK) or timeline.peers(rest, DAY) or [0])
    # At the file's own pace too, or a quiet night would pass for a cut.
    paced = tally.rows * rest.length / max(period.length, 1e-6)
    if missed < 0.02 * tally.rows or min(missed, paced) < _LEAST_MISSED:
        return None
    share = percent(missed / (missed + tally.rows))
    stop = day_or_moment(tally.end)
    return f"its rows stop at {stop}, and about {share} of them usually come later"


def _gap(period: Period, timeline: Timeline, since: float) -> str | None:
    """Describe the rows missing between `since` and this file, or return None."""
    gap = Period(since, period.start)
    if timeline.monthly:
        months = round(gap.length / timeline.step) - 1
        missed = float(months * timeline.days[max(timeline.days)])
    elif gap.length > _NOTABLE_PART * min(period.length, 31 * DAY) and not _is_usual_gap(
        gap, timeline
    ):
        peers = timeline.peers(gap, WEEK)
        # In the first week, a gap of a day or two may be the weekend.
        weekend = {when(gap.start + 1).weekday(), when(gap.end - 1).weekday()} & {5, 6}
        missed = median(peers or ([] if weekend else timeline.peers(gap, DAY)) or [0])
    else:
        return None
    if missed < _LEAST_MISSED:
        return None
    return (
        f"No rows have come for the time from {day_or_moment(when(gap.start))} to "
        f"{day_or_moment(when(gap.end))}, which usually has about {missed:,.0f}"
    )


def _is_usual_gap(gap: Period, timeline: Timeline) -> bool:
    """Return whether most files begin about this long after the one before."""
    gaps = [b.start - a.end for (a, _), (b, _) in pairwise(timeline.files[-PEERS:])]
    return len(gaps) >= 2 and median(gaps) > 0.6 * gap.length
