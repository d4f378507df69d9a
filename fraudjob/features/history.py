"""An index of all rows by entity and time, for the features that look back."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
import polars as pl

from fraudjob.columns import ROW, SETTLED, SINCE, TIME, UNTIL, VERDICT
from fraudjob.features import kernels
from fraudjob.features.kernels import NEVER, Floats, Intervals, Ints, Out
from fraudjob.features.keys import key_values, value_codes
from fraudjob.metrics.jit import frozen
from fraudjob.store.records.spec import Feature, FeatureSettings, FirstModel
from fraudjob.times import TICK

Result = TypeVar("Result")
WINDOW_DAYS = (1, 7, 30)
AMOUNT_UNIT = 1e-4  # sums are whole numbers of this, so they do not depend on where history starts


class Known(NamedTuple):
    """When rows were known to have some outcome."""

    intervals: Intervals
    starts: Ints  # where each code's intervals start


@dataclass(frozen=True)
class EntityIndex:
    """All rows, sorted by one entity and then by time. A position is a place in that order."""

    codes: Ints  # each row's entity, or 0 for a blank; in the rows' own order, as is `position`
    position: Ints
    order: Ints  # the row at each position
    starts: Ints  # the first position of each code
    times: Ints
    amounts: Floats
    sums: Ints  # running totals of the amounts
    priced: Ints  # running counts of the rows that have an amount
    settled: Ints
    positives: Known  # by their labels
    confirmed: Known  # as fraud by analysts, until a label came
    cleared: Known  # as genuine by analysts, likewise


class _Remembering:
    """Keeps what was computed from it, so that features which share a step pay for it once."""

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}

    @cached_property
    def _locks(self) -> dict[Hashable, Lock]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_locks"}

    def once(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return `function(self, *arguments)`, which is computed only the first time."""
        # The threads that score a file's parts all ask for the same index at the same moment.
        with self._locks.setdefault(key := (function, arguments), Lock()):
            if key not in self._results:
                self._results[key] = function(self, *arguments)
        return cast(Result, self._results[key])


class History(_Remembering):
    """Rows with ROW, TIME, SETTLED and the columns that features read: earlier and asked alike.

    Each key is indexed when first needed, and can then be asked for any rows. So training pays only
    for the rows it samples, and a large file is scored part by part. `older` sums up, for some
    keys, the rows from before all of these; see store/sightings.py. `intervals` has ROW, SINCE and
    UNTIL for when a row was known to be positive, or had the analysts' VERDICT that it gives.
    """

    def __init__(
        self,
        rows: pl.DataFrame,
        intervals: pl.DataFrame,
        settings: FeatureSettings,
        older: Mapping[str, pl.DataFrame] | None = None,
    ) -> None:
        if VERDICT not in intervals:
            intervals = intervals.with_columns(pl.lit(None, pl.Int8).alias(VERDICT))
        self.rows, self.intervals, self.settings = rows, intervals, settings
        self.older = older or {}
        self.lookback = settings.lookback // TICK
        self.delay = settings.label_delay // TICK if settings.label_delay else 0

    def add_columns(self, columns: Iterable[pl.Series]) -> None:
        """Add columns for the same rows, in their order."""
        self.rows = self.rows.hstack(list(columns))

    def find(self, asked: pl.Series) -> Ints:
        """Return where in `rows` each asked ROW is."""
        by_row, rows = self._by_row
        return by_row[np.searchsorted(rows, asked.to_numpy())]

    def codes(self, key: str) -> Ints:
        """Return a number from 1 for each row's value of a key, or 0 for a blank."""
        return self.once(History._codes, key)

    def index(self, key: str) -> EntityIndex:
        """Return the rows sorted by a key, and then by time."""
        return self.once(History._index, key)

    def sorted_numbers(self, key: str, column: str) -> Floats:
        """Return a column of numbers in the order of a key's index, with NaN for a blank."""
        return self.once(History._sorted_numbers, key, column)

    @property
    def start(self) -> datetime:
        """The time of the first row."""
        return cast(datetime, self.rows[TIME].min())

    @cached_property
    def times(self) -> Ints:
        """The rows' times, in ticks."""
        return frozen(_ticks(self.rows[TIME]), np.int64)

    @cached_property
    def _by_row(self) -> tuple[Ints, Ints]:
        rows = self.rows[ROW].to_numpy()
        order = np.argsort(rows, kind="stable")
        return order, rows[order]

    @cached_property
    def _by_time(self) -> Ints:
        by_row = self._by_row[0]
        return by_row[np.argsort(self.times[by_row], kind="stable")]

    def _sorted_numbers(self, key: str, column: str) -> Floats:
        return self.rows[column].cast(pl.Float64).to_numpy()[self.index(key).order]

    def _codes(self, key: str) -> Ints:
        return value_codes(self.rows.select(key_values(key)).to_series())

    def _index(self, key: str) -> EntityIndex:
        codes, by_time = self.codes(key), self._by_time
        order, starts = kernels.regroup(by_time, codes, int(codes.max(initial=0)) + 1)
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        times, amount = self.times[order], self.settings.amount
        amounts = self.rows[amount].to_numpy()[order] if amount else np.full(len(order), np.nan)
        units = np.rint(np.nan_to_num(amounts).clip(-1e13, 1e13) / AMOUNT_UNIT)
        sums, priced = np.zeros((2, len(order) + 1), np.int64)
        np.cumsum(units.astype(np.int64), out=sums[1:])
        np.cumsum(~np.isnan(amounts), out=priced[1:])

        def known_by(verdict: int | None) -> Known:
            intervals = self.intervals.filter(pl.col(VERDICT).eq_missing(verdict))
            at = position[self.find(intervals[ROW])]
            # Even a label that is dated ahead of its own row cannot count before that row.
            since = np.maximum(_ticks(intervals[SINCE]), times[at] + 1)
            soonest = pl.col(SINCE).cum_min(reverse=True).over("code")
            known = (
                pl.DataFrame({"at": at, SINCE: since, UNTIL: _ticks(intervals[UNTIL])})
                .with_columns(code=codes[order[at]])
                .sort("at", SINCE)
                .select("at", SINCE, UNTIL, soonest=soonest)
            )
            found = Intervals(*np.array(known.to_numpy().T, np.int64, order="C"))
            return Known(found, found.position.searchsorted(starts))

        rows = (codes, position, order, starts, times, amounts, sums, priced)
        settled = _ticks(self.rows[SETTLED])[order]
        return EntityIndex(*rows, settled, known_by(None), known_by(1), known_by(0))


class Recall(Protocol):
    """Stands in for a `History` that is too long for memory."""

    def values(self, rows: pl.DataFrame, features: Sequence[Feature]) -> pl.DataFrame:
        """Return these rows' values of features that read earlier rows."""


class LongPast(Recall, Protocol):
    """A `Recall` that can compute any feature, as training needs."""

    @property
    def start(self) -> datetime:
        """The time of the first row."""

    def add_first_model(self, model: FirstModel) -> None:
        """Have the rows scored by a first model, whenever a feature reads its scores."""


class Query(_Remembering):
    """Some rows of a key's index, sorted as it is, whose past is wanted. Times are in ticks."""

    def __init__(self, history: History, key: str, rows: Ints) -> None:
        self.history, self.key, self.index = history, key, history.index(key)
        self.lookback, self.delay, index = history.lookback, history.delay, self.index
        rank = np.argsort(index.position[rows])
        self.rows, self._back = rows[rank], np.empty_like(rank)
        self._back[rank] = np.arange(len(rank))
        self.positions, self.codes = index.position[self.rows], index.codes[self.rows]
        self.firsts, self.now = index.starts[self.codes], index.times[self.positions]

    def before(self, age: int) -> Ints:
        """Return where each row's entity stops having rows that are older than `age`."""
        return self.once(Query._before, age)

    def window(self, span: int) -> tuple[Ints, Ints]:
        """Return the start and end of each entity's earlier rows in `span`, or the look-back."""
        return self.before(min(span, self.lookback)), self.before(0)

    def previous(self, values: Floats | Ints, span: int) -> Floats:
        """Return the value of each entity's last earlier row, or NaN if `span` holds none."""
        start, end = self.window(span)
        return np.where(end > start, values[end - 1], np.nan)

    def in_row_order(self, values: np.ndarray) -> Out:
        """Put results back in the order of the asked rows. A blank entity has none."""
        return np.where(self.codes == 0, np.nan, values).astype(np.float32)[self._back]

    def _before(self, age: int) -> Ints:
        return kernels.search(self.index.times, self.firsts, self.positions, self.now - age)


def _ticks(times: pl.Series) -> Ints:
    return times.to_physical().fill_null(NEVER).to_numpy()
