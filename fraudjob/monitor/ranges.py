"""The range in which a count falls on an ordinary day."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_WIDTH = 4.0  # in standard deviations
_WIDEST = 20.0


@dataclass(frozen=True)
class Range:
    """Most days fall from `low` to `high`; only a count beyond `least` or `most` is an alarm."""

    least: float
    low: float
    centre: float
    high: float
    most: float

    def side(self, count: float) -> int:
        return (count > math.ceil(self.most)) - (count < math.floor(self.least))

    def joined(self, other: "Range") -> "Range":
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
    """The standard deviation of a series about its trend, unmoved by a few odd values."""
    steps = np.diff(logs)
    if len(steps) < 3:
        return 0.0
    # For normal scatter the median step is 0.95 standard deviations.
    return float(np.median(np.abs(steps - np.median(steps)))) / 0.95


def count_range(
    centre: float, *, least_factor: float, log_scatter: float = 0.0, basis: float = math.inf
) -> Range:
    """The alarm limits are set by a factor, by scatter or by chance, whichever is widest.

    `basis` is how many such counts the centre was taken from.
    """
    factor = max(least_factor, min(math.exp(_WIDTH * log_scatter), _WIDEST))
    # The square root of a Poisson count has an error of a half.
    chance = (_WIDTH + 0.5) / 2 * math.sqrt(1 + 1 / basis)
    root = math.sqrt(centre)
    least = min(centre / factor, max(root - chance, 0) ** 2)
    most = max(centre * factor, (root + chance) ** 2)
    reach = 2 * max(root * math.sqrt(1 + 1 / basis), centre * log_scatter)
    return Range(least, max(centre - reach, least), centre, min(centre + reach, most), most)
