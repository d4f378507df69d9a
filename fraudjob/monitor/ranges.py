"""The range in which a count falls on an ordinary day."""

import math
from collections.abc import Sequence

import numpy as np

_WIDTH = 4.0  # in standard deviations
_WIDEST = 20.0


def scatter(logs: Sequence[float]) -> float:
    """The standard deviation of a series about its trend, unmoved by a few odd values."""
    steps = np.diff(logs)
    if len(steps) < 3:
        return 0.0
    # For normal scatter the median step is 0.95 standard deviations.
    return float(np.median(np.abs(steps - np.median(steps)))) / 0.95


def count_range(
    centre: float, *, least_factor: float, log_scatter: float = 0.0, basis: float = math.inf
) -> tuple[float, float]:
    """The widest of three ranges: by a set factor, by the feed's scatter, and by chance.

    `basis` is how many such counts the centre was taken from.
    """
    factor = max(least_factor, min(math.exp(_WIDTH * log_scatter), _WIDEST))
    # The square root of a Poisson count has an error of a half.
    chance = (_WIDTH + 0.5) / 2 * math.sqrt(1 + 1 / basis)
    root = math.sqrt(centre)
    low = min(centre / factor, max(root - chance, 0) ** 2)
    return low, max(centre * factor, (root + chance) ** 2)
