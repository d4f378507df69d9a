"""Counts in sliding windows, and each key's usual count. Arrays are sorted by key, then by time."""

import numpy as np

from fraudjob.features.kernels import Ints
from fraudjob.metrics.jit import kernel

DAY = 86_400  # seconds
PAST_DAYS = 35
# A window may reach into the day before, so that day is no measure of what is usual.
GAP_DAYS = 2
_MONTH_DAYS = 28


@kernel
def window_counts(places: Ints, marks: Ints, span: int, distinct: bool) -> Ints:
    """Return, for the `span` that ends at each row, how many rows or distinct marks it holds.

    A place is a time in seconds, shifted so that no window reaches another key. A mark of 0 is
    not counted.
    """
    counts, inside = np.empty(len(places), np.int64), np.zeros(marks.max() + 1, np.int32)
    first = count = 0
    for at in range(len(places)):
        while places[first] <= places[at] - span:
            inside[marks[first]] -= 1
            count -= marks[first] > 0 and (not distinct or inside[marks[first]] == 0)
            first += 1
        count += marks[at] > 0 and (not distinct or inside[marks[at]] == 0)
        inside[marks[at]] += 1
        counts[at] = count
    return counts


@kernel
def daily_peaks(places: Ints, counts: Ints) -> Ints:
    """Return the row with the highest count of each key and day, where that is above 1."""
    peaks, found, day = np.empty(len(places), np.int64), 0, -1
    for at in range(len(places)):
        if counts[at] > 1:
            if places[at] // DAY != day:
                peaks[found], found, day = at, found + 1, places[at] // DAY
            elif counts[at] > counts[peaks[found - 1]]:
                peaks[found - 1] = at
    return peaks[:found]


@kernel
def usual_peaks(groups: Ints, days: Ints, peaks: Ints) -> Ints:
    """Return each group's second highest peak in the PAST_DAYS before each of its days.

    One earlier attack therefore hides no later one. A peak of about a month before counts even
    by itself, for the sake of monthly billing.
    """
    usual = np.zeros(len(days), np.int64)
    for at in range(len(days)):
        highest, earlier = 0, at - 1
        while earlier >= 0 and groups[earlier] == groups[at]:
            age, peak = days[at] - days[earlier], peaks[earlier]
            if age > PAST_DAYS:
                break
            if age >= GAP_DAYS:
                usual[at] = max(usual[at], peak if age >= _MONTH_DAYS else min(peak, highest))
                highest = max(highest, peak)
            earlier -= 1
    return usual
