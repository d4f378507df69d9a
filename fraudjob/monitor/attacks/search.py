"""Search a feed's new days for values of a key whose activity is far beyond what is usual.

Nearly every value is cleared by the new rows alone, and most others by their last few days. The
whole past is read, a few days at a time, only for a key that still has a suspect.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fraudjob.columns import ROW
from fraudjob.features.kernels import Ints
from fraudjob.monitor.attacks.activity import HOUR, Activity, Pattern, Period, tiny_odds
from fraudjob.monitor.attacks.feed import Feed
from fraudjob.monitor.attacks.kernels import DAY, GAP_DAYS, PAST_DAYS
from fraudjob.monitor.attacks.significance import (
    limit_for,
    overdispersion,
    surprise,
    with_surprise,
)

LEAST_PAST_DAYS = 7  # with rows of the key, before anything is known of what is usual
_SPANS = (HOUR // 4, 2 * HOUR, DAY)
_TINY = (1 / 20, 1 / 8)  # of the median amount
_MOST_SHARING = 8  # a key with more of an entity on each value is a shop, and not a device
_CLEAR_OF_CHANCE = 5  # standard deviations of a count of rows
_LEAST_PAUSE, _LEAST_TOGETHER = 600, 3  # seconds; rows


class Signal(NamedTuple):
    """One value of a key that stood out on one day, by one pattern."""

    key: str
    value: str
    pattern: Pattern
    peak: int
    usual: int  # 0 where the value never had more than one
    surprise: float
    rows: Ints  # the ROW of each row that it is made of


@dataclass
class _Watch:
    """One key's patterns, and the daily peaks of the values that are still suspect."""

    key: str
    patterns: list[Pattern]
    odds: list[float]
    peaks: pl.DataFrame = field(default_factory=pl.DataFrame)
    suspects: pl.DataFrame = field(default_factory=pl.DataFrame)

    def narrow(self, days: Sequence[int], limit: float) -> bool:
        """Keep the values whose peaks on these days reach `limit`, and return whether any does."""
        least = pl.lit(pl.Series([each.least for each in self.patterns])).gather("pattern")
        large = pl.col("day").is_in(days) & (pl.col("peak") >= least)
        judged = with_surprise(
            self.peaks.filter(large.any().over("pattern", "value")), self.patterns
        )
        self.suspects = judged.filter(large, pl.col("surprise") >= limit)
        self.peaks = self.peaks.join(self.suspects, ["pattern", "value"], "semi")
        return not self.suspects.is_empty()


def find_signals(feed: Feed, days: Sequence[int]) -> Iterator[Signal]:
    """Yield what stands out on these days, by itself or with the rows of the day before."""
    left = sorted(days)
    while left:
        together = [day for day in left if day < left[0] + feed.days_at_once]
        yield from _search(feed, together)
        left = left[len(together) :]


def _search(feed: Feed, days: list[int]) -> Iterator[Signal]:
    keys, start = [*feed.keys, *feed.levels], days[0] - 1
    # The day after is read too: late rows may belong to an attack that went on.
    recent = feed.period(start, days[-1] + 1, keys, ROW)
    amounts = _usual_amounts(feed, start, recent)
    step, paid = _time_step(recent), amounts[amounts > 0]
    typical = float(np.median(paid)) if len(paid) else None
    watches, tests = [], 0.0
    for key in keys:
        if not (patterns := [each for each in _patterns(feed, key, typical) if each.span >= step]):
            continue
        watch = _Watch(key, patterns, [tiny_odds(amounts, each.tiny) for each in patterns])
        activity = Activity.of(recent, key)
        tests += len(patterns) * max(activity.values_by_day().values(), default=0)
        busy = activity.busy(min(each.least for each in patterns))
        watch.peaks = busy.peaks(patterns, watch.odds)
        watches.append(watch)
    limit, tested = limit_for(tests), [*days, days[-1] + 1]
    watches = [watch for watch in watches if watch.narrow(tested, limit)]
    # More of its past can only raise a value's usual peak, so one that is cleared stays cleared.
    for first, last in feed.before(start, PAST_DAYS - 1):
        if not watches:
            return
        period = feed.period(first, last, [watch.key for watch in watches])
        for watch in watches:
            past = Activity.of(period, watch.key, watch.suspects["value"])
            watch.peaks = pl.concat([watch.peaks, past.peaks(watch.patterns, watch.odds)])
        watches = [watch for watch in watches if watch.narrow(tested, limit)]
    for watch in watches:
        if suspects := list(_beyond_peers(feed, watch, recent, start, limit)):
            yield from _signals(feed, watch, suspects, recent, step)


def _usual_amounts(feed: Feed, start: int, recent: Period) -> np.ndarray:
    """Return amounts from before the new days if there are any, so that a flood sets no scale."""
    first, last = next(feed.before(start, PAST_DAYS))
    earlier = feed.period(first, last, []).amounts
    return np.asarray(earlier if (earlier > 0).any() else recent.amounts)


def _time_step(period: Period) -> int:
    """Return the unit of the rows' times in seconds: a day where they have only dates."""
    gaps = np.diff(period.seconds)
    return int(gaps[gaps > 0].min(initial=DAY))


def _patterns(feed: Feed, key: str, typical: float | None) -> Iterator[Pattern]:
    if typical:
        yield from (
            Pattern("card_testing", s, tiny=typical * part) for part in _TINY for s in _SPANS
        )
    for partner in (name for name in feed.entities if name != key and key in feed.keys):
        yield from (Pattern("ring", span, partner) for span in _SPANS[1:])
    # A whole busy day is a sale, an opening or a spree.
    yield from (Pattern("burst", span) for span in _SPANS[:-1])


def _beyond_peers(
    feed: Feed, watch: _Watch, recent: Period, start: int, limit: float
) -> Iterator[dict[str, Any]]:
    """Yield the suspects that also stand out among all the key's values.

    Each gains its `limit`, and its `odds`: its earlier count for each row of the other values.
    """
    numbers = watch.suspects["pattern"].unique().sort().to_list()
    patterns, odds = [watch.patterns[n] for n in numbers], [watch.odds[n] for n in numbers]
    peaks, active, all_rows = [], dict[int, int](), 0
    totals = {each.partner: Counter[str]() for each in patterns}
    sharing = {each.partner: 0.0 for each in patterns if each.partner}
    past = (feed.period(*days, [watch.key]) for days in feed.before(start, PAST_DAYS - 1))
    for period in chain(past, [recent]):
        # A flood among the new rows would make any key look shared.
        if period is not recent or not active:
            sharing = {n: max(most, period.sharing(watch.key, n)) for n, most in sharing.items()}
        activity = Activity.of(period, watch.key)
        peaks.append(activity.peaks(patterns, odds))
        active |= activity.values_by_day()
        if period is not recent:
            all_rows += len(activity.order)
            for partner, total in totals.items():
                total.update(activity.totals(watch.suspects["value"], partner))
    judged = with_surprise(pl.concat(peaks), patterns).group_by("pattern", "day")
    highest = {(n, day): most for n, day, most in judged.agg(pl.max("surprise")).iter_rows()}
    for suspect in watch.suspects.iter_rows(named=True):
        number = numbers.index(suspect["pattern"])
        earlier = sorted(day for day in active if 0 < suspect["day"] - day <= PAST_DAYS)
        if len(earlier) < LEAST_PAST_DAYS:
            continue
        if (partner := patterns[number].partner) and sharing[partner] > _MOST_SHARING:
            continue
        earlier = earlier[GAP_DAYS + 1 :]  # on the first days, every value looks new
        daily = [highest.get((number, day), 0.0) for day in earlier]
        needed = limit * overdispersion(daily, fmean(active[day] for day in earlier))
        if suspect["surprise"] >= needed:
            own = totals[partner][suspect["value"]]
            yield suspect | {"limit": needed, "odds": own / max(all_rows - own, 1)}


def _signals(
    feed: Feed, watch: _Watch, suspects: list[dict[str, Any]], recent: Period, step: int
) -> Iterator[Signal]:
    """Yield each suspect with the rows of every window of its day that reaches the limit.

    A window does not count if the other values rose with it, as in a flash sale.
    """
    values = pl.Series([each["value"] for each in suspects], dtype=pl.String)
    own, numbers = dict(Activity.of(recent, watch.key, values).by_value()), recent.rows[ROW]
    patterns = {watch.patterns[each["pattern"]] for each in suspects}
    times = {pattern: recent.counted_times(watch.key, pattern) for pattern in patterns}
    for each in suspects:
        activity, pattern = own[each["value"]], watch.patterns[each["pattern"]]
        seconds, counts = recent.seconds[activity.order], activity.counts(pattern)
        large = (seconds // DAY == each["day"]) & (counts >= pattern.least)
        ends, marked = seconds[large], activity.marks(pattern) > 0
        peers = _within(times[pattern], ends, pattern.span)
        peers -= _within(seconds[marked], ends, pattern.span)
        expected = np.maximum(each["expected"], peers * each["odds"])
        if not len(ends := ends[surprise(counts[large], expected) >= each["limit"]]):
            continue
        next_end = np.append(ends, np.iinfo(np.int64).max)[ends.searchsorted(seconds)]
        inside = np.flatnonzero((next_end < seconds + pattern.span) & marked)
        inside = inside[_in_runs(seconds[inside], step)]
        if not _replaces_usual_rows(feed, recent, seconds[inside]):
            rows = numbers.gather(activity.order[inside]).to_numpy()
            figures = each["peak"], each["usual"], each["surprise"]
            yield Signal(watch.key, each["value"], pattern, *figures, rows)


def _within(seconds: Ints, ends: ArrayLike, span: int) -> np.ndarray:
    """Return how many of the sorted `seconds` lie in the `span` that closes at each of `ends`."""
    first, last = (seconds.searchsorted(np.subtract(ends, by), "right") for by in (span, 0))
    return np.asarray(last - first)


def _replaces_usual_rows(feed: Feed, recent: Period, seconds: Ints) -> bool:
    """Return whether rows at these times are much of the feed, and yet add nothing to its volume.

    They are then ordinary rows with a wrong value, as when an outage fills in a default.
    """
    end, span = int(seconds[-1]), int(seconds[-1] - seconds[0]) + 1
    rows, total = len(seconds), int(_within(recent.seconds, end, span))
    if rows < max(total / 3, _CLEAR_OF_CHANCE * total**0.5):
        return False
    ends = [end - 7 * DAY * weeks for weeks in (1, 2, 3)]
    before = [feed.period((at - span) // DAY, at // DAY, []).seconds for at in ends]
    usual = median(int(_within(times, at, span)) for times, at in zip(before, ends, strict=True))
    return total - usual < rows / 3


def _in_runs(seconds: Ints, step: int) -> np.ndarray:
    """Return which rows come close together, and not by chance before or after the others."""
    gaps = np.diff(seconds)
    pause = max(3 * np.quantile(gaps, 0.9, method="lower"), _LEAST_PAUSE, step)
    run = np.concatenate([[0], np.cumsum(gaps > pause)])
    return np.asarray(np.bincount(run)[run] >= _LEAST_TOGETHER)
