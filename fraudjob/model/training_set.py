"""Hold the rows that can be trained on, and draw samples of them with their features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.columns import LABEL, ORDER, ROW, SCORE, STANDS_FOR, TIME, WEIGHT
from fraudjob.features.family import Rows
from fraudjob.features.history import History, LongPast
from fraudjob.features.registry import compute, history_columns, row_columns
from fraudjob.features.related.table import Tables
from fraudjob.labels.thinning import row_count, row_weight
from fraudjob.metrics.arrays import Floats
from fraudjob.model.first_model import first_scores
from fraudjob.policy.thresholds import Scored
from fraudjob.record import Span
from fraudjob.settings import Settings
from fraudjob.store.records.spec import Feature, FirstModel
from fraudjob.times import DAY, TICK

_LEAST_TIMES = 10
Positions = NDArray[np.intp]
# Given rows with ROW, and column names: the same rows, in order, with those columns added.
Fetch = Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame]


@dataclass(frozen=True)
class Sample:
    """Sampled rows with their feature values. The weights make up for the rows left out."""

    rows: pl.DataFrame
    values: pl.DataFrame  # one column for each feature
    amount: str | None
    delay: int = 0  # of a label, in ticks

    @property
    def y(self) -> NDArray[np.int8]:
        """The labels, 1 for a positive."""
        return self.rows[LABEL].to_numpy()

    @property
    def weight(self) -> Floats:
        """The weight of each row."""
        return self.rows[WEIGHT].to_numpy()

    def take(self, positions: Positions) -> "Sample":
        """Return the rows at these positions."""
        return replace(self, rows=self.rows[positions], values=self.values[positions])

    def labels_known(self) -> NDArray[np.int64] | None:
        """Return how many of the first rows are well before each row; None if times cannot say.

        Well before is by the label delay, held between a fiftieth and a tenth of the rows' span:
        enough to keep a burst of fraud from teaching itself, and little enough to leave a past.
        """
        times = self.rows[TIME]
        if times.has_nulls() or not times.is_sorted() or times.n_unique() < _LEAST_TIMES:
            return None
        ticks = times.to_physical().to_numpy()
        span = ticks[-1] - ticks[0]
        gap = np.clip(self.delay, span // 50, span // 10)
        return np.asarray(np.searchsorted(ticks, ticks - gap))

    def scored(self, score: Floats) -> Scored:
        """Pair these rows' labels, weights and amounts with their scores."""
        return scored_rows(self.rows.with_columns(pl.Series(SCORE, score)), self.amount)


def scored_rows(rows: pl.DataFrame, amount: str | None) -> Scored:
    """Return rows with LABEL and SCORE, and perhaps WEIGHT, TIME and amounts, as arrays."""
    weighted = WEIGHT in rows and (rows[WEIGHT] != 1).any()
    return Scored(
        rows[LABEL].to_numpy(),
        rows[SCORE].to_numpy(),
        rows[WEIGHT].to_numpy() if weighted else None,
        rows[amount].to_numpy() if amount and amount in rows else None,
        _days(rows[TIME]) if TIME in rows else None,
    )


def _days(times: pl.Series) -> float | None:
    """Return the days covered, including the last timestamp's own step, such as its month."""
    ticks = np.unique(times.drop_nulls().to_physical().to_numpy())
    if len(ticks) < 2:
        return 1.0 if len(ticks) else None
    return float(ticks[-1] - ticks[0]) / DAY * len(ticks) / (len(ticks) - 1)


def joined(blocks: Sequence[Sample]) -> Sample:
    """Concatenate samples."""
    rows, values = (pl.concat(getattr(b, part) for b in blocks) for part in ("rows", "values"))
    return replace(blocks[0], rows=rows, values=values)


class TrainingSet:
    """The mature, labelled rows in time order. Only their narrow columns are held in memory."""

    def __init__(
        self,
        rows: pl.DataFrame,
        fetch: Fetch,
        history: History | LongPast | None,
        settings: Settings,
        tables: Tables | None = None,
        rewritten: Mapping[str, str] | None = None,
    ) -> None:
        self.tables = tables or {}
        self.rewritten = rewritten  # for the leak guard: the columns that change between exports
        self.rows = (
            rows.with_columns(row_weight(rows, settings.columns.weight))
            .filter(pl.col(LABEL).is_not_null(), pl.col(WEIGHT) > 0)
            .sort(TIME, ORDER, ROW)
        )
        self.fetch, self.history, self.settings = fetch, history, settings
        self.y: NDArray[np.int8] = self.rows[LABEL].to_numpy()
        self.everything: Positions = np.arange(self.rows.height)

    @cached_property
    def times(self) -> NDArray[np.int64]:
        """The event times in microseconds, or zeros if there are none."""
        return self.rows[TIME].to_physical().fill_null(0).to_numpy()

    @cached_property
    def _draws(self) -> Floats:
        return np.random.default_rng(self.settings.training.seed).random(self.rows.height)

    def count(self, positions: Positions) -> int:
        """Return the number of stored rows that these stand for."""
        return row_count(self.rows[positions]) if STANDS_FOR in self.rows else len(positions)

    def rarer_count(self, positions: Positions) -> int:
        """Return the number of these rows that are in the rarer class."""
        return int(np.bincount(self.y[positions], minlength=2).min())

    def sample(self, positions: Positions, limit: int) -> pl.DataFrame:
        """Return up to about `limit` of these rows, reweighted. Thin the commoner class first."""
        y = self.y[positions]
        counts = np.bincount(y, minlength=2)
        wanted = np.minimum(counts, np.maximum(limit - counts[::-1], limit // 2))
        keep = self._draws[positions] < (wanted / np.maximum(counts, 1))[y]
        stands_for = counts / np.maximum(np.bincount(y[keep], minlength=2), 1)
        return self.rows[positions[keep]].with_columns(pl.col(WEIGHT) * stands_for[y[keep]])

    def add_first_scores(self, model: FirstModel | None) -> None:
        """Put a first model's scores in the history, for the features that read them."""
        if not (model and self.history):
            return
        if not isinstance(self.history, History):
            self.history.add_first_model(model)
        elif model.column not in self.history.rows.columns:
            rows = self.fetch(self.history.rows, row_columns(model.features))
            self.history.add_columns([first_scores(model, rows, self.settings.timezone)])

    def values(self, rows: pl.DataFrame, features: Sequence[Feature]) -> pl.DataFrame:
        """Compute the features of these rows."""
        if isinstance(self.history, History):
            missing = [name for name in history_columns(features) if name not in self.history.rows]
            self.history.add_columns(self.fetch(self.history.rows, missing).select(missing))
        wide = self.fetch(rows, row_columns(features))
        return compute(
            Rows(wide, self.history, self.settings.timezone, tables=self.tables), features
        )

    def block(self, positions: Positions, limit: int, features: Sequence[Feature]) -> Sample:
        """Sample the rows at these positions, and compute their features."""
        return self.blocks([(positions, limit)], features)[0]

    def blocks(
        self, wanted: Sequence[tuple[Positions, int]], features: Sequence[Feature]
    ) -> list[Sample]:
        """Return a `block` for each pair of positions and limit. A shared row is computed once."""
        samples = [self.sample(positions, limit) for positions, limit in wanted]
        distinct = pl.concat(samples).unique(ROW).sort(ROW)
        values, amount = self.values(distinct, features), self.settings.columns.amount
        delay = self.settings.delay // TICK
        return [
            Sample(rows, values[distinct[ROW].search_sorted(rows[ROW])], amount, delay)
            for rows in samples
        ]

    def span(self, positions: Positions) -> Span:
        """Return the first and last time of these rows, and their counts."""
        times, local = self.rows[TIME], self.settings.local
        return Span(
            start=local(times[int(positions.min())]),
            end=local(times[int(positions.max())]),
            rows=self.count(positions),
            positives=int(self.y[positions].sum()),
        )
