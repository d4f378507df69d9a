"""Compute the range in which a count falls on an ordinary day."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_WIDTH = 4.0  # in standard deviations
_WIDEST = 20.0


@dataclass(frozen=True)
class Range:
    """A count's usual range, `low` to `high`, and its alarm limits, `least` and `most`."""

    least: float
    low: float
    centre: float
    high: float
    most: float

    def side(self, count: float) -> int:
        """Return 1 if the count is above the alarm limits, -1 if it is below, and else 0."""
        return (count > math.ceil(self.most)) - (count < math.floor(self.least))

    def joined(self, other: "Range") -> "Range":
        """Return the range that covers both this one and `other`."""
        return Range(
            least=min(self.least, other.least),
            low=min(self.low, other.low),
            centre=(self.centre + other.centre) / 2,
            high=max(self.high, other.high),
            most=max(self.most, other.most),
        )

    def __str__(self) -> str:
        return f"{math.floor(self.low):,} to {math.ceil(self.high):,}"


def scatter(logs: Sequence[float]) -> float:
    """Estimate a series' standard deviation about its trend, robustly against outliers."""
    steps = np.diff(logs)
    if len(steps) < 3:
        return 0.0
    # For normal scatter the median step is 0.95 standard deviations.
    return float(np.median(np.abs(steps - np.median(steps)))) / 0.95


def count_range(
    centre: float, *, least_factor: float, log_scatter: float = 0.0, basis: float = math.inf
) -> Range:
    """Return the usual range and the alarm limits of a count that is expected to be `centre`.

    The limits are the widest of three: `least_factor`, the scatter of earlier counts, and Poisson
    noise. `basis` is the number of such counts that `centre` was estimated from.
    """
    factor = max(least_factor, min(math.exp(_WIDTH * log_scatter), _WIDEST))
    # The square root of a Poisson count has an error of a half.
    chance = (_WIDTH + 0.5) / 2 * math.sqrt(1 + 1 / basis)
    root = math.sqrt(centre)
    least = min(centre / factor, max(root - chance, 0) ** 2)
    most = max(centre * factor, (root + chance) ** 2)
    half_width = 2 * max(root * math.sqrt(1 + 1 / basis), centre * log_scatter)
    low, high = max(centre - half_width, least), min(centre + half_width, most)
    return Range(least, low, centre, high, most)
