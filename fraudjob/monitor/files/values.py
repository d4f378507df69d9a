"""Find faults in a file's column by comparing it with the same column in earlier files.

A statistic is usual when it lies near that of two recent files. Weekends, slow trends and lasting
changes pass that test, while one odd file does not make a fault usual.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from statistics import median
from typing import NamedTuple

from fraudjob.findings import FindingKind
from fraudjob.monitor.files.arrival import sum_counts
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.store.records.monitoring import Arrival, ColumnTally
from fraudjob.wording import listed, percent, plural, rough

RECENT_FILES = 28
LEAST_ERRORS = 5.0  # standard errors: under one chance in a million for each figure
NOTABLE_SHARE = 0.05
DAMAGING_SHARE = 0.2
RECODED_SHARE = 0.9
OTHER_UNIT = 3.0
_LEAST_EXPECTED = 20  # seeing none where this many are due is just as unlikely


@dataclass(frozen=True)
class Fault:
    """Something wrong with one column of a file. checks.py decides whether it holds the file."""

    kind: FindingKind
    column: str
    seen: str  # what was seen and what is usual, as whole sentences
    damaging: bool = False  # it spoils the scores, if the column is important to the model
    minor: bool = False  # worth only a note
    crowd: bool = False  # a flood of real rows, such as a card-testing attack, can look like this


class _Column(NamedTuple):
    """One column's tally in one file, with the file's number of rows."""

    rows: int
    column: ColumnTally


@dataclass(frozen=True)
class _Recent:
    """A column in recent files. A statistic is usual if `needed` of them lie near it."""

    samples: list[_Column]
    needed: int

    def nearest(self, distance: Callable[[_Column], float]) -> _Column:
        """Return the `needed`-th nearest file, so that one odd file cannot make a match."""
        return sorted(self.samples, key=distance)[: self.needed][-1]

    def where(self, keep: Callable[[ColumnTally], object]) -> "_Recent":
        """Return only the files whose column passes `keep`."""
        return _Recent([sample for sample in self.samples if keep(sample.column)], self.needed)


def column_faults(
    name: str, arrival: Arrival, usual: Sequence[Arrival], *, is_amount: bool
) -> Iterator[Fault]:
    """Yield the faults of one column, compared with the accepted files in `usual`."""
    now = _Column(arrival.tally.rows, arrival.tally.columns[name])
    past = _past(name, now.column.type, usual)
    if not now.rows or not past.samples:
        return
    yield from _blanks(name, now, past, usual)
    past = past.where(lambda column: column.filled)
    if not now.column.filled or not past.samples:
        return
    faults = list(_constant(name, now, past))
    if not faults and now.column.type == "number":
        faults = [*_signs(name, now, past), *_scale(name, now, past, is_amount)]
    elif not faults:
        faults = list(_levels(name, now.column, past, usual))
    # A fault in the filled cells of a mostly blank column affects few rows.
    sparse = now.column.filled < DAMAGING_SHARE * now.rows
    yield from (replace(fault, damaging=False, minor=True) if sparse else fault for fault in faults)


def _past(name: str, kind: str, usual: Sequence[Arrival]) -> _Recent:
    having = (file for file in reversed(usual) if file.tally.rows and name in file.tally.columns)
    files = [*islice((f for f in having if f.tally.columns[name].type == kind), RECENT_FILES)]
    # The figures of a tiny file are so loose that anything would lie near them.
    least = min(200, median(file.tally.rows for file in files)) if files else 0
    samples = []
    for age, file in enumerate(files):
        # A released file counts twice for the next two files, which then set the new usual.
        votes = 2 * (age < 2) if file.released else int(file.tally.rows >= least)
        samples += [_Column(file.tally.rows, file.tally.columns[name])] * votes
    return _Recent(samples, needed=2 if len(samples) >= 14 else 1)


_Part = Callable[[_Column], tuple[int, int]]


def _unusual_share(now: _Column, past: _Recent, part: _Part) -> tuple[float, float, float] | None:
    """Return a share, its usual value and its step from the nearest file, if it is unusual."""

    def share(sample: _Column) -> float:
        count, among = part(sample)
        return count / among

    own = share(now)
    if all(abs(share(sample) - own) < NOTABLE_SHARE for sample in past.samples[: past.needed]):
        return None  # as for most files, which the search below would only confirm
    near = past.nearest(lambda sample: abs(share(sample) - own))
    # On the arcsine scale a share's error depends on the number of rows alone, even at 0% or 100%.
    angle = 2 * abs(math.asin(share(now) ** 0.5) - math.asin(share(near) ** 0.5))
    step = share(now) - share(near)
    error = math.sqrt(1 / part(now)[1] + 1 / part(near)[1])
    if abs(step) < NOTABLE_SHARE or angle < LEAST_ERRORS * error:
        return None
    return share(now), median(map(share, past.samples)), step


def _blanks(name: str, now: _Column, past: _Recent, files: Sequence[Arrival]) -> Iterator[Fault]:
    if moved := _unusual_share(now, past, lambda s: (s.rows - s.column.filled, s.rows)):
        share, usual, step = moved
        seen = f'"{name}" is blank in {percent(share)} of rows, against a usual {percent(usual)}.'
        # An average over years is one that a trend leaves behind.
        spans = [f.tally.end - f.tally.start for f in files if f.tally.start and f.tally.end]
        only_years = bool(spans) and min(spans) > timedelta(365)
        minor = step < (2 * NOTABLE_SHARE if only_years else 0)
        yield Fault("blanks", name, seen, damaging=step >= DAMAGING_SHARE, minor=minor)


def _constant(name: str, now: _Column, past: _Recent) -> Iterator[Fault]:
    def expected(sample: _Column) -> float:
        return (now.column.filled - 1) * sample.column.changes / sample.column.filled

    if not now.column.changes and expected(past.nearest(expected)) >= _LEAST_EXPECTED:
        value = "is 0" if now.column.zeros else "has the same value"
        seen = f'"{name}" {value} in all {now.column.filled:,} filled rows; it usually varies.'
        yield Fault("constant", name, seen, damaging=True)


def _signs(name: str, now: _Column, past: _Recent) -> Iterator[Fault]:
    parts: dict[tuple[FindingKind, str], _Part] = {
        ("sign", "negative"): lambda s: (s.column.negatives, s.column.filled),
        ("zeros", "0"): lambda s: (s.column.zeros, s.column.filled),
    }
    for (kind, word), part in parts.items():
        moved = _unusual_share(now, past, part)
        # Smaller moves are drift, which is judged after scoring.
        if moved and abs(moved[2]) >= DAMAGING_SHARE:
            share, usual, step = moved
            against = f"against a usual {percent(usual)}"
            seen = f'"{name}" is {word} in {percent(share)} of rows, {against}.'
            # A share that was never near 0% or 100% can move far with the mix of customers.
            touched = abs(step) * now.column.filled / now.rows
            damaging = touched >= (DAMAGING_SHARE if usual < NOTABLE_SHARE else 0.5)
            yield Fault(kind, name, seen, damaging=damaging, crowd=abs(step) < RECODED_SHARE)


def _log_moments(sample: _Column) -> tuple[int, float, float]:
    """Return the count, mean and standard deviation of the logs of the non-zero magnitudes."""
    column = sample.column
    count = column.filled - column.zeros
    mean = column.log_sum / count
    return count, mean, math.sqrt(max(column.log_squares / count - mean**2, 0))


def _scale(name: str, now: _Column, past: _Recent, is_amount: bool) -> Iterator[Fault]:
    """Yield a fault if the geometric mean has shifted, or suggests another unit."""
    past = past.where(lambda column: column.filled > column.zeros)
    if now.column.filled - now.column.zeros < 5 or not past.samples:
        return
    count, mean, spread = _log_moments(now)
    moments = [_log_moments(sample) for sample in past.samples]
    near_count, near_mean, _ = sorted(moments, key=lambda m: abs(m[1] - mean))[: past.needed][-1]
    usual_spread = median(deviation for _, _, deviation in moments)
    step = abs(mean - near_mean)
    # Files from before a released change of unit are left out of the usual value.
    means = [other for _, other, _ in moments if abs(other - near_mean) < math.log(OTHER_UNIT)]
    # Until a week of files has come, a weekend could still be the cause of a modest rise.
    notable = OTHER_UNIT if not is_amount else 1.25 if len(means) >= 7 else 1.4
    error = max(spread, usual_spread) * math.sqrt(1 / count + 1 / near_count)
    if step < math.log(notable) or step < LEAST_ERRORS * error:
        return
    usual = median(means)
    factor = math.exp(abs(mean - usual))
    typical = f"a typical value is {rough(math.exp(mean))}, against {rough(math.exp(usual))}"
    if step < math.log(OTHER_UNIT):
        change = f"{'up' if mean > usual else 'down'} by {percent(abs(math.expm1(mean - usual)))}"
        yield Fault("shift", name, f'"{name}" is {change}: {typical}.')
        return
    same_shape = abs(spread - usual_spread) <= 0.25 * usual_spread
    rounded = float(f"{factor:.{1 if factor > 50 else 2}g}")
    size = f"{rough(rounded)} times {'larger' if mean > usual else 'smaller'} than usual"
    cause = "as if its unit had changed" if same_shape else "as if some rows had another unit"
    if same_shape and mean > usual and 80 < factor < 125:
        cause = "as if it were in cents" if is_amount else "as if it were in hundredths"
    seen = f'"{name}" is about {size}, {cause}: {typical}.'
    yield Fault("unit", name, seen, damaging=True, crowd=not same_shape)


def _levels(
    name: str, now: ColumnTally, past: _Recent, usual: Sequence[Arrival]
) -> Iterator[Fault]:
    """Yield faults for levels that are new, or that have vanished."""
    earlier = [file.tally.columns[name] for file in usual if name in file.tally.columns]
    if now.levels is None or any(column.levels is None for column in earlier):
        return
    if not all(any(level in (c.levels or ()) for c in reversed(earlier)) for level in now.levels):
        yield from (new := list(_new_levels(name, now, earlier)))
        if not all(fault.minor for fault in new):
            return
    yield from _vanished(name, now, past)


def _new_levels(name: str, now: ColumnTally, earlier: Sequence[ColumnTally]) -> Iterator[Fault]:
    known: set[str] = set()
    novelty = []
    for column in [*earlier, now]:
        new = {level: n for level, n in (column.levels or {}).items() if level not in known}
        if known and column.filled:
            novelty.append(sum(new.values()) / column.filled)
        known.update(new)
    # Some columns, such as a campaign or a month's name, bring new levels all the time. So does
    # one whose levels were mostly seen once, by the estimate of Good and Turing.
    before = sum_counts(column.levels or {} for column in earlier).values()
    due = max(sum(rows == 1 for rows in before) / sum(before), median(novelty[:-1] or [0]))
    if new and due < NOTABLE_SHARE:
        rows, share = sum(new.values()), sum(new.values()) / now.filled
        named = [now.names[level] for level, _ in Counter(new).most_common() if level in now.names]
        which = f"{', among them' if len(named) < len(new) else ':'} {listed(named)}" * bool(named)
        seen = (
            f'"{name}" has {plural(len(new), "new level")} in {percent(share)} of rows'
            f"{which}. No recent file had any such row."
        )
        minor = share < NOTABLE_SHARE or rows < _LEAST_EXPECTED
        damaging = share >= RECODED_SHARE and not minor
        yield Fault("new_levels", name, seen, damaging=damaging, minor=minor, crowd=True)


def _vanished(name: str, now: ColumnTally, past: _Recent) -> Iterator[Fault]:
    gone = {}
    for level, rows in sum_counts(sample.column.levels or {} for sample in past.samples).items():
        if level not in (now.levels or {}) and rows >= LEAST_ROWS_TO_NAME:
            shares = [(s.column.levels or {}).get(level, 0) / s.column.filled for s in past.samples]
            least = sorted(shares)[: past.needed][-1]
            if least * now.filled >= _LEAST_EXPECTED:
                gone[level] = median(shares)
    if gone:
        share = sum(gone.values())
        names = {key: text for s in past.samples for key, text in s.column.names.items()}
        nameable = gone.keys() <= names.keys()
        which = listed(names[level] for level in gone) if nameable else plural(len(gone), "level")
        seen = f'"{name}" has no rows of {which}, usually {percent(share)} of the file.'
        # One long extract may hold levels that were retired years ago.
        minor = share < NOTABLE_SHARE or len(past.samples) < 3
        yield Fault("vanished_levels", name, seen, minor=minor)
