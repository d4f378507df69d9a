"""Encode categories as numbers, with tables that are frozen with the model."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.features.binning import fit_bins
from fraudjob.features.kernels import Ints
from fraudjob.features.trends import in_order
from fraudjob.metrics.arrays import Floats
from fraudjob.store.records.spec import BLANK_LEVEL, Encoding, Feature

Matrix = NDArray[np.float32]
_FOLDS = 5
_FEW_LEVELS, _ROWS_A_LEVEL = 40, 30
_LEAST_SLOPE = 0.1  # of the log rate, from the best grade to the worst


def encode(
    values: pl.DataFrame, features: Sequence[Feature], encodings: Mapping[str, Encoding]
) -> Matrix:
    """Return the feature matrix, with each level or bin replaced by its number in `encodings`."""

    def number(name: str) -> pl.Expr:
        if name not in encodings:
            return pl.col(name)
        table = encodings[name]
        if table.bins:
            value = pl.col(name).fill_nan(None)
            slot = sum((value >= pl.lit(edge, pl.Float32) for edge in table.edges), value * 0)
            numbers = dict(enumerate(table.bins))
            blank = table.levels[BLANK_LEVEL]
            return slot.cast(pl.Int32).replace_strict(
                numbers, default=blank, return_dtype=pl.Float32
            )
        levels = pl.col(name).fill_null(BLANK_LEVEL)
        return levels.replace_strict(table.levels, default=table.unseen, return_dtype=pl.Float32)

    matrix: Matrix = values.select(number(each.name) for each in features).to_numpy(order="fortran")
    return matrix


def has_few_levels(cells: pl.Series) -> bool:
    """Return whether a category's levels are so few that no row sways its own level's rate."""
    return cells.n_unique() <= min(_FEW_LEVELS, len(cells) / _ROWS_A_LEVEL)


def fit_encode(
    values: pl.DataFrame,
    features: Sequence[Feature],
    y: NDArray[np.int8],
    seed: int,
    known: Ints | None = None,
) -> tuple[Matrix, dict[str, Encoding]]:
    """Fit the categories' encodings, and return the training matrix with them.

    Where levels are many, a training row's label rate comes from other rows only: from the first
    `known[row]` rows, if they are in time order, and otherwise from the other folds. Where they are
    few, every row of a level gets the same number, so that a tree can single the level out.
    """
    prior = float(y.mean())
    encodings, columns = {}, []
    for feature in features:
        if feature.binned:
            encodings[feature.name] = fit_bins(feature, values[feature.name], y)
            columns.append(pl.Series(feature.name, encode(values, [feature], encodings)[:, 0]))
        if feature.binned or not feature.encoding:
            continue
        cells = values[feature.name].fill_null(BLANK_LEVEL)
        levels = cells.unique().sort()
        codes = cells.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64)
        count = np.bincount(codes)
        if feature.encoding == "frequency":
            # A training row does not count itself, as a scored row cannot.
            table, own, unseen = count * 1e6 / len(y), (count[codes] - 1) * 1e6 / len(y), 0.0
        else:
            positives = np.bincount(codes, y).astype(np.float64)
            shrink = _shrinkage(positives, count)
            table, unseen = (positives + shrink * prior) / (count + shrink), prior
            if feature.order:
                table = _along_order(levels.to_list(), table, positives, count, feature.order)
            own = table[codes]
            if not feature.order and not has_few_levels(cells):
                bad, rows = (
                    _in_other_folds(codes, y, seed) if known is None else _earlier(codes, y, known)
                )
                own = (bad + shrink * prior) / (rows + shrink)
        encodings[feature.name] = Encoding(
            levels=dict(zip(levels, table.tolist(), strict=True)), unseen=unseen
        )
        columns.append(pl.Series(feature.name, own, pl.Float32))
    return encode(values.with_columns(columns), features, {}), encodings


def _along_order(
    levels: list[str], rates: Floats, positives: Floats, count: Ints, order: int
) -> Floats:
    """Return the rates of a category of grades, such that a worse grade always has a higher one.

    A rare grade's own rate is mostly noise, so the rates follow an exponential trend along the
    grades. The trees then choose the steps. A blank keeps its rate.
    """
    graded = [levels.index(each) for each in in_order(set(levels) - {BLANK_LEVEL})][::order]
    rows, rate = count[graded], positives[graded].sum() / max(count[graded].sum(), 1)
    if len(graded) < 2 or not rate:
        return rates
    place = (np.cumsum(rows) - rows / 2) / rows.sum() - 0.5  # among the rows, so its mean is 0
    slope = (positives[graded] * place).sum() / (rows * place**2).sum()
    rates = rates.copy()
    rates[graded] = rate * np.exp(max(slope / rate, _LEAST_SLOPE) * place)
    return rates


def _shrinkage(positives: Floats, count: Ints) -> float:
    """Return the rows that a level needs to move halfway from the overall rate to its own.

    The more alike the labels of two rows of one level are, the fewer rows it takes to believe a
    level. This is the method-of-moments estimate of a beta prior's strength.
    """
    prior = positives.sum() / count.sum()
    # Only products of two different rows count, so that levels of one row add no noise.
    squares = positives * (1 - prior) ** 2 + (count - positives) * prior**2
    products = (((positives - count * prior) ** 2 - squares) / count).sum()
    if_identical = prior * (1 - prior) * (count - 1).sum()
    estimate = if_identical / products - 1 if products > 1e-9 else np.inf
    # With under five positives' worth of rows, the rates are noisy enough to cost accuracy.
    least = max(20.0, 5 / max(min(prior, 1 - prior), 1e-3))
    return float(np.clip(estimate, least, 10 * least))


def _in_other_folds(codes: Ints, y: NDArray[np.int8], seed: int) -> tuple[Ints, Ints]:
    """Return the positives and the rows of each row's level, outside the row's own fold."""
    slots = codes * _FOLDS + np.random.default_rng(seed).permutation(len(y)) % _FOLDS
    bad, rows = (np.bincount(codes, w)[codes] - np.bincount(slots, w)[slots] for w in (y, None))
    return bad, rows


def _earlier(codes: Ints, y: NDArray[np.int8], known: Ints) -> tuple[Ints, Ints]:
    """Return the positives and the rows of each row's level, among the first `known[row]` rows."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    start, end = (np.cumsum(counts) - counts)[codes], np.empty_like(codes)
    end[order] = np.searchsorted((codes * len(y))[order] + order, (codes * len(y) + known)[order])
    totals = np.concatenate([[0], np.cumsum(y[order], dtype=np.int64)])
    return totals[end] - totals[start], end - start
