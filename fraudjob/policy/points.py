"""Put a loan's risk on a lender's scales: points, where more is safer, and ratings.

Points are whole numbers. A scorecard rounds each bin by itself: a row then has the `points` of the
intercept plus the `added_points` of each of its bins, so the printed table gives it exactly.
"""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fraudjob.settings import Points


def points(scale: Points, log_odds: ArrayLike) -> NDArray[np.int32]:
    """Return the points of each log odds of going bad.

    >>> points(Points(base=600, odds=50, double=20), np.log([1 / 25, 1 / 50, 1 / 100])).tolist()
    [580, 600, 620]
    """
    return added_points(scale, np.asarray(log_odds) + np.log(scale.odds)) + np.int32(scale.base)


def added_points(scale: Points, log_odds: ArrayLike) -> NDArray[np.int32]:
    """Return the points that one term of the log odds adds, such as a scorecard's bin.

    >>> added_points(Points(double=20), np.log([2, 1, 1 / 4])).tolist()
    [-20, 0, 40]
    """
    exact = -np.asarray(log_odds, np.float64) * scale.double / np.log(2)
    return np.asarray(np.rint(exact), np.int32)


def points_of_score(scale: Points, score: float | None) -> int | None:
    """Return the points of a probability, or None where it has no odds."""
    return int(points(scale, np.log(score / (1 - score)))) if score and score < 1 else None


def refer_below(scale: Points, threshold: float, width: float) -> float:
    """Return the score that has `width` points fewer than a threshold.

    >>> round(refer_below(Points(double=20), 1 / 3, width=20), 6)
    0.5
    """
    if not (width and 0 < threshold < 1):
        return threshold
    return float(1 / (1 + (1 - threshold) / threshold * 2 ** (-width / scale.double)))


def rating_places(scale: Points, score: ArrayLike) -> NDArray[np.intp]:
    """Return the place of each score's rating on the master scale, from 0 for the safest."""
    return np.searchsorted([*scale.ratings.values()][:-1], np.asarray(score), side="right")


def ratings(scale: Points, score: ArrayLike) -> pl.Series:
    """Return each score's rating. A score on a bound has the riskier one.

    >>> ratings(Points(ratings={"A": 0.1, "B": 1}), [0.05, 0.1, 1]).to_list()
    ['A', 'B', 'B']
    """
    return pl.Series([*scale.ratings]).gather(rating_places(scale, score))
