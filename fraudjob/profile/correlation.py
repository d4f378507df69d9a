"""Rank correlation on all rows. Ranks are rounded to one byte a cell, which needs no argsort."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics import freeze_bins
from fraudjob.metrics.arrays import Floats
from fraudjob.metrics.jit import frozen, kernel
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.profile.axes import sorted_counts
from fraudjob.profile.disclosure import sample_of

_BLANK = 255
_STEPS = 120  # a step can bring two edges, and all the bins must fit below _BLANK
_BLOCK_CELLS = 2**20
_MAPPED = 24  # as many as can be read on a phone
_MOST_COLUMNS, _SCREENING_ROWS = 500, 2_000


@dataclass(frozen=True)
class Ranks:
    """A column's ranks, rounded to one byte a row."""

    codes: NDArray[np.uint8]  # each row's bin
    middles: Floats  # each bin's middle rank, from -0.5 to 0.5; 0 for blanks


def ranks_of(values: Floats, ordered: Floats) -> Ranks:
    """Round a column's ranks to about 120 bins. `ordered` is its filled values, sorted."""
    edges = freeze_bins(ordered, _STEPS)
    shares = sorted_counts(ordered, edges) / len(ordered)
    middles = np.zeros(_BLANK + 1)
    middles[: len(shares)] = np.cumsum(shares) - shares / 2 - 0.5
    padded = np.append(edges, np.full(_BLANK - len(edges), np.inf))
    codes = np.empty(len(values), np.uint8)
    _find_bins(frozen(values, np.float64), padded, codes)
    return Ranks(codes, middles)


@kernel
def _find_bins(values: Floats, edges: Floats, codes: NDArray[np.uint8]) -> None:
    """Do np.searchsorted on 255 edges, without branches, which random values would mispredict."""
    for row in range(len(values)):
        value, slot = values[row], 0
        for stride in (128, 64, 32, 16, 8, 4, 2, 1):
            slot += stride * (edges[np.uint64(slot + stride - 1)] <= value)
        codes[row] = slot if value == value else _BLANK


def correlate(columns: list[Ranks]) -> Floats:
    """Return the matrix of rank correlations, each on the rows where both columns are filled.

    An entry is NaN where those rows are too few, or a column is constant on them.
    """
    width, rows = len(columns), len(columns[0].codes)
    filled = [np.count_nonzero(column.codes != _BLANK) for column in columns]
    with_blanks = [index for index, count in enumerate(filled) if count < rows]
    products, totals = np.zeros((width, width)), np.zeros((2, width))
    # What each pair loses because its second column is blank: rows, sums and squares of the first.
    lost = np.zeros((3, width, len(with_blanks)))
    block = max(4096, _BLOCK_CELLS // width)
    for start in range(0, rows, block):
        codes = np.stack([column.codes[start : start + block] for column in columns])
        ranks = np.stack([c.middles.take(line) for c, line in zip(columns, codes, strict=True)])
        squares = ranks * ranks
        products += ranks @ ranks.T
        totals += ranks.sum(axis=1), squares.sum(axis=1)
        if with_blanks:
            blanks = (codes[with_blanks] == _BLANK).astype(np.float64).T
            lost += (codes != _BLANK).astype(np.float64) @ blanks, ranks @ blanks, squares @ blanks
    shared = np.repeat(np.vstack([filled, totals])[:, :, None], width, axis=2)
    shared[:, :, with_blanks] -= lost
    count, sums, squares = shared
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = squares - sums**2 / count
        matrix = (products - sums * sums.T / count) / np.sqrt(spread * spread.T)
    varies = spread > 1e-12 * rows
    usable = (count >= LEAST_ROWS_TO_NAME) & varies & varies.T
    return np.where(usable, np.clip(matrix, -1, 1), np.nan)


def worth_relating(columns: list[Ranks], seed: int) -> list[int]:
    """Return the indices of the columns to correlate and project, in their order.

    Both cost the square of the width, so a wide table keeps only the columns that are most
    correlated with another on a sample of rows, with blanks at the middle rank.
    """
    if len(columns) <= _MOST_COLUMNS:
        return list(range(len(columns)))
    rows = sample_of(len(columns[0].codes), _SCREENING_ROWS, seed)
    ranks = np.stack([column.middles[column.codes[rows]] for column in columns], dtype=np.float32)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-3  # a constant stays near zero
    return _most_correlated(ranks @ ranks.T, _MOST_COLUMNS)


def _most_correlated(matrix: NDArray[np.floating], count: int) -> list[int]:
    sizes = np.nan_to_num(np.abs(matrix))
    np.fill_diagonal(sizes, 0)
    return sorted(np.argsort(-sizes.max(axis=1), kind="stable")[:count].tolist())


def strongest_pairs(matrix: Floats, names: list[str], count: int) -> dict[tuple[str, str], float]:
    """Return up to `count` pairs of columns with their correlations, largest in size first."""
    first, second = np.triu_indices(len(matrix), 1)
    sizes = np.nan_to_num(np.abs(matrix[first, second]))
    best = np.argsort(-sizes, kind="stable")[:count]
    pairs = ((first[pair], second[pair]) for pair in best if sizes[pair] > 0)
    return {(names[x], names[y]): float(matrix[x, y]) for x, y in pairs}


def map_order(matrix: Floats) -> list[int]:
    """Return the indices of the most correlated columns, ordered so that clusters are adjacent."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    chosen = _most_correlated(matrix, _MAPPED)
    sizes = np.nan_to_num(np.abs(matrix[np.ix_(chosen, chosen)]))
    distances = 1 - sizes[np.triu_indices(len(chosen), 1)]
    tree = linkage(distances, "average", optimal_ordering=True)
    return [chosen[leaf] for leaf in leaves_list(tree)]
