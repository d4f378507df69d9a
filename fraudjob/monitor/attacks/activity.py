"""Count what each value of a key did in sliding windows, and keep each day's peak."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob.columns import TIME
from fraudjob.features.kernels import Ints, regroup
from fraudjob.features.keys import key_column, key_part, key_values, value_codes
from fraudjob.intake.cells import NO_VALUE
from fraudjob.metrics.jit import frozen
from fraudjob.monitor.attacks.kernels import DAY, daily_peaks, window_counts
from fraudjob.store.records.attacks import AttackKind

HOUR = 3600
_KEY_STEP = DAY * 2**21  # between two values' places: whole days, and more than any two dates
_TRADING_DAY = 8 * HOUR
_PLACEHOLDERS = [*NO_VALUE, "guest", "anonymous", "default", "undefined", "-1", "127.0.0.1"]
_ZEROS = r"^0[0.:-]*$"  # such as 0000 or 0.0.0.0


class Pattern(NamedTuple):
    """One thing that is counted for each value of a key."""

    kind: AttackKind
    span: int  # of the window, in seconds
    partner: str | None = None  # a ring counts the distinct values of this entity
    tiny: float | None = None  # card testing counts the amounts from zero up to this

    @property
    def least(self) -> int:
        """The smallest count that can be an attack. A shopping spree stays under a burst's."""
        return 16 if self.kind == "burst" else 12


class Coded(NamedTuple):
    codes: Ints  # of each row, from 1, or 0 for a blank or a placeholder
    values: pl.Series  # of each code


class Period:
    """The rows of some whole days, in order of time, with their keys as numbers."""

    def __init__(self, rows: pl.DataFrame, amount: str | None) -> None:
        self.rows = rows if rows[TIME].is_sorted() else rows.sort(TIME, maintain_order=True)
        self.seconds = self.rows[TIME].dt.epoch("s").to_numpy()
        self.amounts = self.rows[amount].to_numpy() if amount else np.zeros(rows.height)
        self._coded: dict[str, Coded] = {}

    def coded(self, key: str) -> Coded:
        """Return a key's values as numbers. A part of a text is cut once from each text."""
        if key not in self._coded:
            if key_part(key):
                whole = self.coded(key_column(key))
                part = _code(whole.values.to_frame().select(key_values(key)).to_series())
                self._coded[key] = Coded(part.codes[whole.codes], part.values)
            else:
                self._coded[key] = _code(self.rows[key])
        return self._coded[key]

    def sharing(self, key: str, partner: str) -> float:
        """Return how many values of `partner` share the key of the median row.

        The commonest value is left out, as it may be a placeholder of the feed's own.
        """
        pairs = pl.DataFrame({"key": self.coded(key).codes, "other": self.coded(partner).codes})
        pairs = pairs.filter(pl.min_horizontal(pl.all()) > 0)
        if pairs["key"].n_unique() > 1:
            pairs = pairs.filter(pl.col("key") != pl.col("key").mode().min())
        return float(pairs.select(pl.col("other").n_unique().over("key").median()).item() or 0)

    def counted_times(self, key: str, pattern: Pattern) -> Ints:
        """Return the times of the rows that a pattern counts, over all of a key's values."""
        counted = self.coded(key).codes > 0
        if pattern.tiny is not None:
            counted &= _is_tiny(self.amounts, pattern.tiny)
        return self.seconds[counted]


def _code(cells: pl.Series) -> Coded:
    codes = value_codes(cells)
    example = np.zeros(codes.max(initial=0) + 1, np.int64)
    example[codes] = np.arange(len(codes))
    values = cells.clear(1).append(cells.gather(example[1:])).cast(pl.String)
    blank = values.str.to_lowercase().is_in(_PLACEHOLDERS) | values.str.contains(_ZEROS)
    codes[blank.fill_null(True).to_numpy()[codes]] = 0
    return Coded(codes, values)


class Activity:
    """A period's rows that have a value of one key, sorted by that value and then by time."""

    def __init__(self, period: Period, key: str, order: Ints) -> None:
        self.period, self.key, self.order = period, key, order
        self.codes, self.values = period.coded(key).codes[order], period.coded(key).values
        self.places = frozen(self.codes * _KEY_STEP + period.seconds[order], np.int64)

    @classmethod
    def of(cls, period: Period, key: str, values: pl.Series | None = None) -> "Activity":
        """Return the activity of all of a key's values, or of only these."""
        codes, known = period.coded(key)
        wanted = known.is_not_null() if values is None else known.is_in(values.implode())
        rows = np.flatnonzero(wanted.fill_null(False).to_numpy()[codes])
        order, _ = regroup(np.arange(len(rows)), codes[rows], len(known))
        return cls(period, key, rows[order])

    def busy(self, least: int) -> "Activity":
        """Return only the values that ever have `least` rows within a day."""
        close = self.places[least - 1 :] - self.places[: 1 - least] < DAY
        busy = np.zeros(len(self.values), bool)
        busy[self.codes[least - 1 :][close]] = True
        keep = busy[self.codes]
        return self if keep.all() else Activity(self.period, self.key, self.order[keep])

    def by_value(self) -> Iterator[tuple[str, "Activity"]]:
        """Yield each value with its own activity."""
        for order in np.split(self.order, np.flatnonzero(np.diff(self.codes)) + 1):
            own = Activity(self.period, self.key, order)
            yield self.values[int(own.codes[0])], own

    def totals(self, values: pl.Series, partner: str | None) -> dict[str, int]:
        """Return how many rows each of these values has, or how many values of `partner`."""
        wanted = self.values.is_in(values.implode()).fill_null(False).to_numpy()[self.codes]
        rows = self.order[wanted]
        counted = self.period.coded(partner).codes[rows] if partner else rows
        pairs = pl.DataFrame({"value": self.values.gather(self.codes[wanted]), "of": counted})
        return dict(pairs.group_by("value").agg(pl.n_unique("of")).iter_rows())

    def values_by_day(self) -> dict[int, int]:
        """Return how many values have rows on each day that has any."""
        firsts = np.flatnonzero(np.diff(self.places // DAY, prepend=-1))
        days = pl.Series(self.period.seconds[self.order[firsts]] // DAY)
        return dict(days.value_counts().iter_rows())

    @cached_property
    def _amounts(self) -> np.ndarray:
        return np.asarray(self.period.amounts[self.order])

    def marks(self, pattern: Pattern) -> Ints:
        """Return what a pattern counts on each row, or 0 where it counts nothing."""
        if pattern.partner:
            return self.period.coded(pattern.partner).codes[self.order]
        if pattern.tiny is None:
            return np.ones(len(self.order), np.int64)
        return _is_tiny(self._amounts, pattern.tiny).astype(np.int64)

    def counts(self, pattern: Pattern) -> Ints:
        """Return a pattern's count in the window that ends at each row."""
        return window_counts(self.places, self.marks(pattern), pattern.span, bool(pattern.partner))

    def peaks(self, patterns: Sequence[Pattern], odds: Sequence[float]) -> pl.DataFrame:
        """Return each value's peak by day and pattern, and the count that its `trade` explains.

        `odds` has, for each pattern, the feed's tiny payments for each other payment.
        """
        found = [pl.DataFrame(schema=_PEAKS)]
        for number, pattern in enumerate(patterns if len(self.order) else ()):
            counts = self.counts(pattern)
            at = daily_peaks(self.places, counts)
            columns = [
                np.full(len(at), number),
                self.values.gather(self.codes[at]),
                self.period.seconds[self.order[at]] // DAY,
                counts[at],
                self._trade(pattern, self.places[at], counts[at], odds[number]),
            ]
            found.append(pl.DataFrame(dict(zip(_PEAKS, columns, strict=True)), schema=_PEAKS))
        return pl.concat(found)

    def _trade(self, pattern: Pattern, ends: Ints, counts: Ints, odds: float) -> np.ndarray:
        """Return the count that the value's other rows explain, as at a sale or an opening."""

        def rows(before: int, after: int) -> Ints:
            first, last = (self.places.searchsorted(ends + by, "right") for by in (-before, after))
            return last - first

        if pattern.kind == "ring":
            return np.zeros(len(ends))
        if pattern.kind == "card_testing":
            return (rows(pattern.span, 0) - counts) * odds
        return (rows(DAY // 2, DAY // 2) - counts) * pattern.span / _TRADING_DAY


_PEAKS = pl.Schema(
    {
        "pattern": pl.Int64,
        "value": pl.String,
        "day": pl.Int64,
        "peak": pl.Int64,
        "trade": pl.Float64,
    }
)


def _is_tiny(amounts: np.ndarray, limit: float) -> np.ndarray:
    return (amounts >= 0) & (amounts <= limit)


def tiny_odds(amounts: np.ndarray, limit: float | None) -> float:
    """Return how many of these amounts are tiny for each one that is not."""
    tiny = 0 if limit is None else int(_is_tiny(amounts, limit).sum())
    return tiny / max(len(amounts) - tiny, 1)
