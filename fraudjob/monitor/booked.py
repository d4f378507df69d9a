"""Mark the applicants who are unlike any booked loan, for whom a score is an extrapolation."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fraudjob.features.registry import FAMILIES
from fraudjob.findings import Finding
from fraudjob.metrics.arrays import Floats
from fraudjob.store.records.files import Scoring
from fraudjob.store.records.spec import Booked, BookedValues, Feature
from fraudjob.wording import percent, plural

UNLIKE = "unlike_booked"  # the score file's column
_ROOM = 0.15  # beyond the booked range, as a share of its middle 98%
_NEW_LEVELS = 0.002  # a category is open if more of its rows than this are a level's only one
_LEAST_ROWS, _MANY_VALUES, _MOST_JOINED = 300, 20, 30
_RIDGE = 0.1  # so that a price list which ties two columns may change a little
_FARTHER = 1.2  # than the oddest booked loans, in squared distance
_NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)


def describe_booked(values: pl.DataFrame, features: Sequence[Feature]) -> Booked | None:
    """Record the range of each feature on the booked loans, and how their numbers go together."""
    from scipy.special import ndtr

    if values.height < _LEAST_ROWS:
        return None
    found, quantiles = {}, dict[str, list[float]]()
    for feature in (each for each in features if FAMILIES[each.family].watched):
        cells = values[feature.name]
        known = BookedValues(blank=cells.has_nulls() or not feature.is_a_column)
        if feature.encoding:
            counts = cells.drop_nulls().cast(pl.String).alias("level").value_counts()
            if (counts["count"] == 1).sum() <= _NEW_LEVELS * len(cells):
                known = known.replace(levels=sorted(counts["level"]))
        elif len(numbers := _finite(cells)):
            known = known.replace(range=_range(numbers))
            distinct = len(np.unique(numbers)) >= _MANY_VALUES
            if distinct and len(quantiles) < _MOST_JOINED:
                quantiles[feature.name] = np.quantile(numbers, ndtr(_NORMAL_SCORES)).tolist()
        found[feature.name] = known
    booked = Booked(values=found, quantiles=quantiles if len(quantiles) > 1 else {})
    if not booked.quantiles:
        return booked
    scores = _normal_scores(booked, values)
    inverse = np.linalg.inv(scores.T @ scores / len(scores) + _RIDGE * np.eye(len(quantiles)))
    distance = (scores @ inverse * scores).sum(axis=1)
    return booked.replace(inverse=inverse.tolist(), limit=_FARTHER * np.quantile(distance, 0.9995))


def _finite(cells: pl.Series) -> Floats:
    numbers: Floats = cells.cast(pl.Float64).to_numpy()
    return numbers[np.isfinite(numbers)]


def _range(numbers: Floats) -> tuple[float, float]:
    """Return the range with some room, which is a factor if all values are positive."""
    ends = np.quantile(numbers, [0, 0.01, 0.99, 1])
    low, lower, upper, high = np.log(ends) if ends[0] > 0 else ends
    wider = np.array([low, high]) + np.array([-1, 1]) * (_ROOM * (upper - lower) + 1e-6)
    low, high = np.nan_to_num(np.exp(wider.clip(max=700)) if ends[0] > 0 else wider)
    return float(low), float(high)


def _normal_scores(booked: Booked, values: pl.DataFrame) -> Floats:
    """Replace each number by its rank among the booked loans, on a normal scale. A blank is 0."""
    columns = []
    for name, quantiles in booked.quantiles.items():
        knots, which = np.unique(quantiles, return_inverse=True)
        scores = np.bincount(which, _NORMAL_SCORES) / np.bincount(which)
        columns.append(np.interp(values[name].cast(pl.Float64).to_numpy(), knots, scores))
    return np.asarray(np.nan_to_num(np.column_stack(columns)))


def unlike_booked(
    booked: Booked | None, values: pl.DataFrame, features: Sequence[Feature]
) -> pl.Series:
    """Return how each row differs from every booked loan, or null if it is like some of them."""
    if booked is None:
        return pl.Series(UNLIKE, [None] * values.height, pl.String)
    titles, ways = {each.name: each.title for each in features}, [pl.lit(None, pl.String)]
    for name, known in booked.values.items():
        cells, tests = values[name], {}
        if known.range:
            numbers = cells.cast(pl.Float64)
            tests = {"is lower": numbers < known.range[0], "is higher": numbers > known.range[1]}
        if known.levels is not None:
            tests["is new"] = ~cells.cast(pl.String).is_in(known.levels)
        if not known.blank:
            tests["is blank"] = cells.is_null()
        ways += [
            pl.when(odd).then(pl.lit(f"{titles[name]} {how}"))
            for how, odd in tests.items()
            if odd.any()
        ]
    together = pl.Series([None] * values.height, dtype=pl.String)
    if booked.quantiles:
        scores, names = _normal_scores(booked, values), [titles[n] for n in booked.quantiles]
        parts = scores @ np.array(booked.inverse) * scores
        far = np.flatnonzero(parts.sum(axis=1) > booked.limit)
        pairs = np.argsort(-parts[far], axis=1)[:, :2]
        together.scatter(far, [f"{names[a]} does not fit {names[b]}" for a, b in pairs])
    alone = pl.concat_str(ways, separator="; ", ignore_nulls=True).replace("", None)
    return pl.select(pl.coalesce(alone, together).alias(UNLIKE)).to_series()


def check_unlike(scorings: Sequence[Scoring]) -> Iterator[Finding]:
    """Note how many of a run's applicants were marked."""
    if marked := sum(each.unlike_booked for each in scorings):
        share = percent(marked / sum(each.rows for each in scorings))
        message = (
            f"Unlike any booked loan: {plural(marked, 'applicant')} ({share}), whose scores are "
            f'extrapolations. The score file\'s column "{UNLIKE}" says how each differs.'
        )
        yield Finding(level="info", kind="unlike_booked", message=message)
