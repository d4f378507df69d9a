"""Test ratings as a validator does: calibration, concentration, and migration between models."""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from fraudjob.metrics.arrays import Floats
from fraudjob.model.evaluation import calibration_rows
from fraudjob.policy.points import rating_places
from fraudjob.policy.thresholds import Scored
from fraudjob.settings import Points
from fraudjob.store.records.lending import Migration, RatingRow, RatingTest

_Z_ONE_SIDED = 1.6449  # at 5%
_LEAST_FOR_Z = 20  # loans in a rating


def rating_test(scored: Scored, scale: Points, before: RatingTest | None = None) -> RatingTest:
    """Return the Jeffreys test of each rating and of all loans, and the ratings' concentration.

    With `before`, also test whether the concentration has risen since then.
    """
    weight = scored.weight_or_ones
    amount = None if scored.amount is None else np.nan_to_num(scored.amount) * weight

    def rows(bounds: Mapping[str, float | None], at: NDArray[np.intp]) -> list[RatingRow]:
        names, found = list(bounds), []
        for row in calibration_rows(names, at, scored.y, scored.score, scored.weight):
            inside = at == names.index(row.name)
            share = weight[inside].sum() / weight.sum()
            total = None if amount is None else amount[inside].sum()
            found.append(RatingRow(**dict(row), below=bounds[row.name], share=share, amount=total))
        return found

    places, count = rating_places(scale, scored.score), len(scale.ratings)
    ratings = rows(scale.ratings, places)
    herfindahl = sum(each.share**2 for each in ratings)
    now = max(1 + math.log(herfindahl) / math.log(count), 0)
    then = before.concentration if before else None
    return RatingTest(
        scale=f"{scale.base} points at odds of {scale.odds:g} good loans to one bad, and "
        f"{scale.double:g} more for each doubling",
        ratings=ratings,
        total=rows({"All": None}, np.zeros_like(places))[0],
        concentration=now,
        concentration_before=then,
        concentration_p_value=None if then is None else _more_concentrated(then, now, count),
    )


def _more_concentrated(then: float, now: float, ratings: int) -> float:
    """Return the p-value of a rise in the coefficient of variation of the ratings' shares."""
    old, new = (math.sqrt(ratings**index - 1) for index in (then, now))
    if not new:
        return 1.0
    z = math.sqrt(ratings - 1) * (new - old) / (new * math.sqrt(0.5 + new**2))
    return NormalDist().cdf(-z)


def migration(scale: Points, scores: dict[int, Floats]) -> Migration | None:
    """Count the same loans by their rating under two versions, the champion first."""
    (before, start), (after, end) = ((v, rating_places(scale, s)) for v, s in scores.items())
    if not len(start):
        return None
    count, step = len(scale.ratings), end - start
    counts = np.bincount(start * count + end, minlength=count**2).reshape(count, count)
    used = slice(min(start.min(), end.min()), max(start.max(), end.max()) + 1)
    furthest = np.maximum(start, count - 1 - start)

    def bandwidth(moved: NDArray[np.bool_]) -> float | None:
        return float(abs(step[moved]).sum() / furthest[moved].sum()) if moved.any() else None

    return Migration(
        before=before,
        after=after,
        names=list(scale.ratings)[used],
        counts=counts[used, used].tolist(),
        same=float((step == 0).mean()),
        within_one=float((abs(step) <= 1).mean()),
        bandwidth_riskier=bandwidth(step > 0),
        bandwidth_safer=bandwidth(step < 0),
        bulges=_bulges(counts[used, used]),
    )


def _bulges(counts: NDArray[np.intp]) -> list[tuple[int, int]]:
    """Return the cells that a z-test finds fuller than the next one toward the diagonal."""
    found = []
    for row, column in np.argwhere(counts).tolist():
        nearer, total = column + np.sign(row - column), counts[row].sum()
        far, near = counts[row, column] / total, counts[row, nearer] / total
        error = math.sqrt(max(far + near - (far - near) ** 2, 0) / total)
        if total >= _LEAST_FOR_Z and far - near > _Z_ONE_SIDED * error:
            found.append((row, column))
    return found
