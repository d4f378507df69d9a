"""Choose a linear or logarithmic axis for a column, and cut it into equal steps."""

import math

import numpy as np

from fraudjob.metrics.arrays import Floats
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.profile.disclosure import rounded
from fraudjob.summary.profile import Axis

STEPS = 30
# On a linear axis, the middle half of a column with a tail this long would get a tenth of the room.
_HEAVY_TAIL = 10
_TRIMMED = 0.001


def quantile(ordered: Floats, share: float) -> float:
    """Return a quantile of sorted values, as NumPy would, without another pass over them."""
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(below + (above - below) * (place % 1))


def sorted_counts(ordered: Floats, edges: Floats) -> Floats:
    """Count sorted values in the bins of `metrics.bin_counts`, without another pass over them."""
    return np.diff(np.searchsorted(ordered, edges), prepend=0.0, append=len(ordered))


def choose_axis(ordered: Floats, positives: Floats) -> tuple[Axis, int]:
    """Return a histogram's axis and its number of steps, for sorted values that vary."""
    low, high = quantile(ordered, _TRIMMED), quantile(ordered, 1 - _TRIMMED)
    if len(positives) >= LEAST_ROWS_TO_NAME:  # a rare class may live in the trimmed tail
        lowest, highest = np.quantile(positives, [0.01, 0.99]).tolist()
        low, high = min(low, lowest), max(high, highest)
    if ordered[0] >= 0 and 0 < low < (high - low) / 100 and low < quantile(ordered, 0.5) / 20:
        low = 0.0
    if rounded(low) == rounded(high):
        low, high = float(ordered[0]), float(ordered[-1])
    probe = ordered[:: max(1, len(ordered) // 5000)]
    whole = bool((probe == np.round(probe)).all()) and ordered[-1] == round(ordered[-1])
    if whole and ordered[-1] - ordered[0] < STEPS:
        low, high = float(ordered[0]), float(ordered[-1])
    elif unit := _log_unit(probe, low, high):
        return Axis(low=low, high=high, scale="log", unit=unit), STEPS
    if not whole:
        return Axis(low=low, high=high), STEPS
    # Steps of a whole width, so that a count does not look like a comb.
    values = math.ceil(high) - math.floor(low) + 1
    width = math.ceil(values / STEPS)
    steps, start = math.ceil(values / width), math.floor(low) - 0.5
    return Axis(low=start, high=start + steps * width), steps


def _log_unit(probe: Floats, low: float, high: float) -> float | None:
    """Return where the scale turns from linear to logarithmic, or None if the tail is light."""
    body = probe[probe != 0]
    if len(body) < 2:
        return None
    spread = quantile(body, 0.75) - quantile(body, 0.25)
    far_from_zero = low > high / 10 or high < low / 10
    if far_from_zero or high - low <= _HEAVY_TAIL * spread:
        return None
    # A column of both signs has its body around zero, which should stay linear.
    unit = quantile(np.sort(np.abs(body)), 0.5 if low < 0 < high else 0.05)
    return rounded(max(unit, (high - low) * 1e-12), 1)


def scaled(axis: Axis, values: Floats) -> Floats:
    """Map values to 0 at the axis's low end and 1 at its high end, without clipping."""
    ends = np.array([axis.low, axis.high])
    if axis.scale == "log":
        ends, values = np.arcsinh(ends / axis.unit), np.arcsinh(values / axis.unit)
    shares: Floats = (values - ends[0]) / (ends[1] - ends[0])
    return shares


def inner_edges(axis: Axis, steps: int) -> Floats:
    """Return the edges between `steps` equal steps along the axis, without its two ends."""
    if axis.scale == "linear":
        return np.linspace(axis.low, axis.high, steps + 1)[1:-1]
    low, high = math.asinh(axis.low / axis.unit), math.asinh(axis.high / axis.unit)
    return np.sinh(np.linspace(low, high, steps + 1)[1:-1]) * axis.unit
