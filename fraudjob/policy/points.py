"""Put a loan's log odds of going bad on a lender's scale of points, where more is safer.

Points are whole numbers. A scorecard rounds each bin by itself: a row then has the `points` of the
intercept plus the `added_points` of each of its bins, so the printed table gives it exactly.
"""

import numpy as np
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
