"""Intervals and tests for a share of rows."""

import math
from typing import NamedTuple

Z95 = 1.959963984540054


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def wilson(successes: float, trials: float) -> Interval:
    """Return Wilson's 95% score interval, which keeps a width at shares of 0 and 1.

    No trials give the whole range, around a value of 0.
    """
    if successes == trials == 0:
        return Interval(0.0, 0.0, 1.0)
    _check_counts(successes, trials)
    share, pull = float(successes / trials), Z95**2 / float(trials)
    centre = (share + pull / 2) / (1 + pull)
    half_width = math.sqrt(share * (1 - share) * pull + pull**2 / 4) / (1 + pull)
    # Rounding must not push the share outside its own interval.
    return Interval(
        share, min(share, max(0.0, centre - half_width)), max(share, min(1.0, centre + half_width))
    )


def jeffreys(positives: float, rows: float, mean_score: float) -> float:
    """Return the p-value of the Jeffreys test, which is small when scores understate the rate.

    >>> round(jeffreys(18, 1000, 0.01), 4)
    0.0098
    """
    from scipy.special import betainc

    _check_counts(positives, rows)
    if not 0 <= mean_score <= 1:
        raise ValueError(f"mean_score must be a probability, from 0 to 1, but is {mean_score}.")
    return float(betainc(positives + 0.5, rows - positives + 0.5, mean_score))


def _check_counts(part: float, whole: float) -> None:
    if not (0 <= part <= whole and 0 < whole < math.inf):
        raise ValueError(f"{part} out of {whole} is not a share of one or more rows.")
