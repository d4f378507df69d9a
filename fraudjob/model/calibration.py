"""Map margins to probabilities, keeping the order of the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics.arrays import Floats
from fraudjob.store.records.spec import Calibration

_LEAST_SLOPE = 0.1
_SLOPE_PRIOR = 2.0  # pulls the slope toward 1, with the weight of a handful of positives


def probability(calibration: Calibration, margin: NDArray[np.floating[Any]]) -> Floats:
    """Return the calibrated probability of each margin."""
    result: Floats = 1 / (1 + np.exp(-log_odds(calibration, margin).clip(-700, 700)))
    return result


def log_odds(calibration: Calibration, margin: NDArray[np.floating[Any]]) -> Floats:
    """Return the calibrated log odds of each margin."""
    return calibration.slope * margin.astype(np.float64) + calibration.intercept


def shifted(calibration: Calibration, offset: float) -> Calibration:
    """Return the same map, for margins to which `offset` has not been added yet."""
    slope = calibration.slope
    return Calibration(slope=slope, intercept=calibration.intercept + slope * offset)


def calibrate(y: NDArray[np.int8], margin: Floats, weight: Floats) -> Calibration:
    """Fit Platt scaling to the margins, with the slope kept positive."""
    from scipy.optimize import minimize
    from scipy.special import expit

    weight = weight / weight[y == 1].mean()
    centre = np.average(margin, weights=weight)
    rate = np.average(y, weights=weight)

    def loss(point: Floats) -> tuple[float, Floats]:
        odds = point[0] * (margin - centre) + point[1]
        error = weight * (expit(odds) - y)
        penalty = _SLOPE_PRIOR * (point[0] - 1) ** 2
        value = (weight * (np.logaddexp(0, odds) - y * odds)).sum() + penalty
        slope = (error * (margin - centre)).sum() + 2 * _SLOPE_PRIOR * (point[0] - 1)
        return value, np.array([slope, error.sum()])

    start = [1.0, np.log(rate / (1 - rate))]
    bounds = [(_LEAST_SLOPE, None), (None, None)]
    slope, level = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(slope=slope, intercept=level - slope * centre)
