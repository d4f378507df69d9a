"""Compute features from an entity's earlier rows, in compiled loops.

Every array is sorted by entity, then by time. A query is a position in those arrays, with the first
position of its entity. Only rows with a strictly earlier time are read, so rows that share a
timestamp cannot see each other.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics.jit import kernel
from fraudjob.times import DAY

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Out = NDArray[np.float32]

NEVER = np.iinfo(np.int64).max
RECENT_ROWS = 64  # behind an entity's median, which bounds the cost of a very busy entity
LARGE = 2.5  # times the median
LONGEST_RUN = 100


class Intervals(NamedTuple):
    """The intervals in which rows were known to have some outcome, sorted by position."""

    position: Ints
    since: Ints
    until: Ints
    soonest: Ints  # the least `since` from this interval to the entity's last


class Habits(NamedTuple):
    """Each row's amount and recent amounts, compared with its entity's usual amount."""

    to_median: Out  # the amount against the entity's median
    to_spread: Out  # its distance from the median, in interquartile ranges
    large_7: Out  # large amounts in 7 days
    large_14: Out
    largest_7: Out  # against the median
    since_large: Out  # in days


class Runs(NamedTuple):
    """Each row's view of its entity's current run of known positives."""

    run: Out  # known positives since the last known good row
    run_began: Out  # days since the first of them
    last_known: Out  # days since the last known positive
    last_good: Out  # days since that good row


@kernel
def _blank(size: int) -> Out:
    return np.full(size, np.nan, np.float32)


@kernel
def regroup(order: Ints, codes: Ints, groups: int) -> tuple[Ints, Ints]:
    """Sort `order` by code, stably, and return it with the start of each code's rows."""
    starts = np.zeros(groups + 1, np.int64)
    for row in order:
        starts[codes[row] + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    result = np.empty(len(order), np.int64)
    for row in order:
        result[free[codes[row]]] = row
        free[codes[row]] += 1
    return result, starts


@kernel
def _lower_bound(values: Ints, low: int, high: int, limit: int) -> int:
    """Return the first position in [low, high) whose value is at least `limit`."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def search(values: Ints, lows: Ints, highs: Ints, limits: Ints) -> Ints:
    """Return, for each range [low, high), the first position whose value is at least the limit."""
    found = np.empty(len(limits), np.int64)
    for q in range(len(limits)):
        found[q] = _lower_bound(values, lows[q], highs[q], limits[q])
    return found


@kernel
def _insert(recent: Floats, size: int, amount: float) -> int:
    """Insert an amount into the sorted `recent[:size]`, and return the new size."""
    if np.isnan(amount):
        return size
    at = size
    while at > 0 and recent[at - 1] > amount:
        recent[at] = recent[at - 1]
        at -= 1
    recent[at] = amount
    return size + 1


@kernel
def _remove(recent: Floats, size: int, amount: float) -> int:
    """Remove an amount from the sorted `recent[:size]`, and return the new size."""
    if np.isnan(amount):
        return size
    at = 0
    while recent[at] != amount:
        at += 1
    for later in range(at + 1, size):
        recent[later - 1] = recent[later]
    return size - 1


@kernel
def habits(times: Ints, amounts: Floats, queries: Ints, firsts: Ints, lookback: int) -> Habits:
    """Compare each row's amount, and the amounts just before it, with its entity's usual one."""
    n = len(queries)
    out = Habits(_blank(n), _blank(n), _blank(n), _blank(n), _blank(n), _blank(n))
    recent = np.empty(RECENT_ROWS + 1)  # amounts[low:high], sorted; it slides from query to query
    low = high = size = 0
    for q in range(len(queries)):
        now = times[queries[q]]
        end = _lower_bound(times, firsts[q], queries[q], now)
        start = _lower_bound(times, max(firsts[q], end - RECENT_ROWS), end, now - lookback)
        if start >= high:
            low, high, size = start, start, 0
        for row in range(low, start):
            size = _remove(recent, size, amounts[row])
        for row in range(high, end):
            size = _insert(recent, size, amounts[row])
        low, high = start, end
        if size == 0:
            continue
        median = (recent[(size - 1) // 2] + recent[size // 2]) / 2
        if median <= 0:
            continue
        out.to_median[q] = amounts[queries[q]] / median
        spread = recent[(3 * size) // 4] - recent[size // 4]
        if size >= 4 and spread > 0:
            out.to_spread[q] = (amounts[queries[q]] - median) / spread
        week, fortnight, largest = 0, 0, 0.0
        for row in range(end - 1, start - 1, -1):
            age = now - times[row]
            if age > 14 * DAY:
                break
            if age <= 7 * DAY and amounts[row] > largest:
                largest = amounts[row]
            if amounts[row] > LARGE * median:
                if fortnight == 0:
                    out.since_large[q] = age / DAY
                fortnight += 1
                week += age <= 7 * DAY
        out.large_7[q], out.large_14[q], out.largest_7[q] = week, fortnight, largest / median
    return out


@kernel
def last_known(intervals: Intervals, nows: Ints, oldest: Ints, lows: Ints, highs: Ints) -> Ints:
    """Return the last position from `oldest` on that has an interval around now, or -1."""
    position, since, until, soonest = intervals
    found = np.full(len(nows), -1, np.int64)
    for q in range(len(nows)):
        for at in range(_lower_bound(soonest, lows[q], highs[q], nows[q] + 1) - 1, lows[q] - 1, -1):
            if position[at] < oldest[q]:
                break
            if since[at] <= nows[q] < until[at]:
                found[q] = position[at]
                break
    return found


@kernel
def runs(
    times: Ints,
    settled: Ints,
    positives: Intervals,
    nows: Ints,
    oldest: Ints,
    mature: Ints,
    lows: Ints,
    highs: Ints,
    cleared: Ints,
) -> Runs:
    """Measure each entity's current run of known positives.

    Its mature rows are at positions [oldest, mature), and its `positives` at [lows, highs).
    `cleared` is the position of its last row that an analyst found genuine, or -1.
    """
    position, since, until, soonest = positives
    out = Runs(_blank(len(nows)), _blank(len(nows)), _blank(len(nows)), _blank(len(nows)))
    for q in range(len(nows)):
        now, low, good = nows[q], lows[q], -1
        at = _lower_bound(position, low, highs[q], mature[q]) - 1
        for row in range(mature[q] - 1, max(oldest[q], mature[q] - 4 * LONGEST_RUN) - 1, -1):
            positive = False
            while at >= low and position[at] == row:
                positive |= since[at] <= now < until[at]
                at -= 1
            if settled[row] <= now and not positive:
                good = row
                break
        good, length = max(good, cleared[q]), 0
        for at in range(_lower_bound(soonest, low, highs[q], now + 1) - 1, low - 1, -1):
            row = position[at]
            if row < oldest[q] or length == LONGEST_RUN:
                break
            if not since[at] <= now < until[at]:
                continue
            if length == 0:
                out.last_known[q] = (now - times[row]) / DAY
            if row < good:
                break
            length += 1
            out.run_began[q] = (now - times[row]) / DAY
        out.run[q] = length
        if length and good >= 0:
            out.last_good[q] = (now - times[good]) / DAY
    return out


@kernel
def first_meetings(order: Ints, pairs: Ints, times: Ints, lookback: int) -> Out:
    """Return 1 where a pair has not met within the look-back. `order` is by pair, then time."""
    earlier, out = NEVER, _blank(len(order))
    for at in range(len(order)):
        row, before = order[at], order[max(at - 1, 0)]
        if at == 0 or pairs[row] != pairs[before]:
            earlier = NEVER
        elif times[row] != times[before]:
            earlier = times[before]
        out[row] = earlier == NEVER or times[row] - earlier > lookback
    return out
