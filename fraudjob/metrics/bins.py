"""Bins that are frozen on a reference, and counts of later values in them."""

import numpy as np
from numpy.typing import ArrayLike

from fraudjob.metrics.arrays import Floats, Integers, as_numbers, as_weights
from fraudjob.metrics.jit import kernel

_BLOCK = 2048  # rows that stay in the first-level cache while every edge passes over them
_LARGEST = 1e280  # that is summed, so that no sum overflows
_FEW_EDGES = 64  # beyond this, sorting the values is quicker than comparing them with each edge


def freeze_bins(values: ArrayLike, bins: int = 10) -> Floats:
    """Return finite, rising edges that cut the values into about `bins` groups of equal size.

    Edges lie between values, so rounding cannot move rows across them. A value that would fill
    a group alone gets an edge on each side. Blanks and infinities play no part.

    >>> freeze_bins([1, 2, 3] * 10).tolist()
    [0.5, 1.5, 2.5, 3.5]
    """
    if bins < 2:
        raise ValueError(f"bins must be 2 or more, but is {bins}.")
    ordered = np.sort(as_numbers(values, "values"))
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    rows = len(ordered)
    if not rows:
        return np.empty(0)
    # Any value that fills a group is among these quantiles.
    marks = np.unique(ordered[(np.arange(1, bins + 1) * rows - 1) // bins])
    starts, ends = np.searchsorted(ordered, marks), np.searchsorted(ordered, marks, "right")
    heavy = (ends - starts > 1) & ((ends - starts) * bins >= rows) | (ends - starts == rows)
    # Halves are taken first, as the gap between two large floats can overflow.
    below = marks / 2 - ordered[np.maximum(starts - 1, 0)] / 2
    above = ordered[np.minimum(ends, rows - 1)] / 2 - marks / 2
    if ordered[0] == ordered[-1]:
        below = above = np.maximum(np.abs(marks) / 100, 1e-9)
    below, above = np.where(starts > 0, below, above), np.where(ends < rows, above, below)
    # Zero means "none", so its bin must not take in small amounts that the reference lacked.
    reach = np.where(heavy & (marks == 0), 0.5, np.inf)
    with np.errstate(over="ignore"):
        lower = marks - np.minimum(below, reach)
        upper = np.maximum(marks + np.minimum(above, reach), np.nextafter(marks, np.inf))
    # Neighbours share one edge, which is the zero's if one of them is zero.
    shared = np.append(False, starts[1:] == ends[:-1])
    upper[:-1] = np.where(shared[1:] & (reach[1:] < np.inf), lower[1:], upper[:-1])
    edges = np.concatenate([lower[heavy & ~shared], upper[heavy | (ends < rows)]])
    return np.unique(edges[np.isfinite(edges)])


def bin_counts(
    values: ArrayLike, edges: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Count the values in each bin, and the blanks: `len(edges) + 2` counts in all.

    Slot i has edges[i - 1] <= value < edges[i], and the last has NaN. Infinities fall in the outer
    bins. The counts of a column's parts add up to the column's.
    """
    numbers, cuts = as_numbers(values, "values"), as_edges(edges)
    weights = as_weights(sample_weight, len(numbers))
    if weights is not None:
        slots = np.where(np.isnan(numbers), len(cuts) + 1, np.searchsorted(cuts, numbers, "right"))
        return np.bincount(slots, weights, len(cuts) + 2).astype(np.float64)
    below = np.zeros(len(cuts) + 1)  # its last slot has all that is not NaN
    if len(cuts) <= _FEW_EDGES:
        _count_below(numbers, cuts, below)
    else:
        below += np.searchsorted(np.sort(numbers), np.append(cuts, np.nan))
    return np.diff(below, prepend=0.0, append=len(numbers))


def bin_totals(values: Floats, edges: Floats) -> tuple[list[int], list[float]]:
    """Return `bin_counts`, and the sum of the finite values in each bin, in one pass.

    Both arguments must be as `frozen` returns them.

    >>> from fraudjob.metrics.jit import frozen
    >>> bin_totals(frozen([1, 2, 7, float("nan")], float), frozen([2, 5], float))
    ([1, 1, 1, 1], [1.0, 2.0, 7.0])
    """
    counts, sums = np.zeros(len(edges) + 2, np.int64), np.zeros(len(edges) + 1)
    _total_by_bin(values, edges, np.empty(_BLOCK, np.int64), counts, sums)
    return counts.tolist(), sums.tolist()


def as_edges(edges: ArrayLike) -> Floats:
    """Convert bin edges to an array, or raise ValueError unless they are finite and rising."""
    cuts = as_numbers(edges, "edges")
    if not np.isfinite(cuts).all() or (cuts[1:] <= cuts[:-1]).any():
        raise ValueError("edges must be finite and rising, as freeze_bins makes them.")
    return cuts


@kernel
def _count_below(values: Floats, edges: Floats, below: Floats) -> None:
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for slot in range(len(edges)):
            edge, count = edges[slot], 0
            for row in range(len(block)):
                count += 1 if block[row] < edge else 0
            below[slot] += count
        count = 0
        for row in range(len(block)):
            count += 1 if block[row] == block[row] else 0
        below[len(edges)] += count


@kernel
def _total_by_bin(
    values: Floats, edges: Floats, slots: Integers, counts: Integers, sums: Floats
) -> None:
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for row in range(len(block)):
            slots[row] = 0
        # Counting has no branch to mispredict, so for few edges it beats a binary search.
        for at in range(0, len(edges) - 3, 4):
            a, b, c, d = edges[at], edges[at + 1], edges[at + 2], edges[at + 3]
            for row in range(len(block)):
                x = block[row]
                slots[row] += (x >= a) * 1 + (x >= b) * 1 + (x >= c) * 1 + (x >= d) * 1
        for at in range(len(edges) // 4 * 4, len(edges)):
            a = edges[at]
            for row in range(len(block)):
                slots[row] += block[row] >= a
        for row in range(len(block)):
            x, slot = block[row], slots[row]
            counts[slot if x == x else len(edges) + 1] += 1
            if -_LARGEST < x < _LARGEST:
                sums[slot] += x
