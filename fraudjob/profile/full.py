"""The full profile: each column on all rows, then the relations between columns."""

import numpy as np
import polars as pl

from fraudjob.columns import TIME, ColumnType
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.jit import thread_map
from fraudjob.profile import duplicates, over_time, scatter
from fraudjob.profile.by_class import classes_of, group_of
from fraudjob.profile.correlation import correlate, map_order, strongest_pairs, worth_relating
from fraudjob.profile.describe import Described, describe
from fraudjob.profile.disclosure import safe_numbers, users_columns
from fraudjob.profile.hints import cumulative_hints, pattern_hints
from fraudjob.settings import Profiling
from fraudjob.summary.profile import ColumnProfile, Correlations, Pair, Profile

_MOST_CHARTS = 60
_PAIRS_LISTED, _PAIRS_PLOTTED, _PAIRS_FOR_HINTS = 10, 5, 200
_NOTABLE = 0.3


def profile(
    rows: pl.DataFrame,
    types: dict[str, ColumnType],
    *,
    amount: str | None,
    options: Profiling,
    seed: int = 0,
    namer: LevelNamer = WITHOUT_ENTITIES,
) -> Profile:
    """Return the full profile of a table.

    `rows` may have a LABEL column, null where the label is unknown, and TIME, in local time.
    """
    from threadpoolctl import threadpool_limits

    types, classes = users_columns(rows, types), classes_of(rows)
    times = rows[TIME] if TIME in rows.columns else None
    amount = amount if amount and types.get(amount) == "number" else None
    amounts = safe_numbers(rows[amount]) if amount else None

    def described(name: str) -> Described:
        names = namer.names(rows[name], rows) if types[name] == "category" else {}
        return describe(rows[name], types[name], classes, options.iqr_k, names)

    # BLAS threads wait for each other by spinning. On a busy server that makes thin matrix
    # products many times slower, and on an idle one they gain little.
    with threadpool_limits(1, "blas"):
        found = thread_map(described, types)
        columns = {column.name: column.record for column in found}
        copies = duplicates.copied_columns(rows, columns)
        # A copy would only crowd the map and the plots with its original.
        copied = {copy.column for copy in copies if not copy.relabelled}
        varied = [c for c in found if c.record.histogram and c.record.name not in copied]
        related = [varied[at] for at in worth_relating([c.ranks for c in varied if c.ranks], seed)]
        histograms = {c.name: c.record.histogram for c in related if c.record.histogram}
        plottable = scatter.Plottable(rows, histograms, classes, seed)
        projection = scatter.project(plottable, options.projection)
        hints = pattern_hints({c.name: c.pattern for c in varied if c.pattern})
        correlations = None
        if len(varied) > 1:
            matrix = correlate([c.ranks for c in related if c.ranks])
            correlations = _correlations(matrix, plottable, len(varied))
            notable = np.where(matrix >= _NOTABLE, matrix, np.nan)
            pairs = strongest_pairs(notable, list(histograms), _PAIRS_FOR_HINTS)
            hints += cumulative_hints(rows, pairs)
    step, periods = (None, []) if times is None else over_time.by_time(times, classes, amounts)

    return Profile(
        **group_of(classes).model_dump(),
        **({} if times is None else {"start": times.min(), "end": times.max()}),
        amount=amount,
        iqr_k=options.iqr_k,
        columns=_with_few_charts(columns, amount),
        empty=[name for name, column in columns.items() if column.blank == rows.height],
        constant=[n for n, c in columns.items() if c.distinct == 1 and c.filled == rows.height],
        copies=copies,
        duplicates=duplicates.duplicate_rows(rows, columns, classes, times),
        blank_patterns=duplicates.blank_patterns(rows, columns, classes),
        by_order=over_time.by_order(classes),
        step=step,
        by_time=periods,
        by_hour=[] if times is None else over_time.by_hour(times, classes, amounts),
        correlations=correlations,
        projection=projection,
        hints=hints,
    )


def _correlations(matrix: Floats, data: scatter.Plottable, compared: int) -> Correlations:
    names, order = list(data.histograms), map_order(matrix)
    strongest = strongest_pairs(matrix, names, _PAIRS_LISTED)
    sizes = {pair: round(size, 3) for pair, size in strongest.items()}
    plotted = [pair for pair, size in sizes.items() if abs(size) >= _NOTABLE]
    plotted = plotted[: _PAIRS_PLOTTED if data.rows.height >= scatter.LEAST_ROWS else 0]
    plots = scatter.plot_pairs(data, plotted)
    return Correlations(
        columns=[names[index] for index in order],
        matrix=[
            [None if np.isnan(size) else round(float(size), 2) for size in line]
            for line in matrix[np.ix_(order, order)]
        ],
        compared=compared,
        pairs=[
            Pair(x=x, y=y, correlation=size, density=plots.get((x, y)))
            for (x, y), size in sizes.items()
        ],
    )


def _with_few_charts(columns: dict[str, ColumnProfile], amount: str | None) -> list[ColumnProfile]:
    """Drop the charts of all but the amount and the columns of highest information value."""
    charted = [name for name, column in columns.items() if column.histogram or column.breakdown]
    charted.sort(key=lambda name: (name != amount, -(columns[name].information_value or 0)))
    bare = set(charted[_MOST_CHARTS:])
    return [
        column.replace(histogram=None, breakdown=[]) if name in bare else column
        for name, column in columns.items()
    ]
