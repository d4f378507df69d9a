"""Split rows into the groups that the law protects, and compare how often each group passes."""

import math

import polars as pl

from fraudjob.columns import TIME
from fraudjob.model.credit.sensitive import sensitive_trait
from fraudjob.record import Estimate

# Regulation B, under the US Equal Credit Opportunity Act, calls an applicant of 62 or more elderly.
ELDERLY, NOT_ELDERLY, _ELDERLY_FROM = "62 and over", "under 62", 62
_YEAR, _ADULT, _OLDEST = 365.25, 16, 110


def age_groups(rows: pl.DataFrame, column: str) -> pl.Series | None:
    """Return each row's group by age, if the column is named as an age and reads as an adult's.

    It may be in years, in days before the event, or a date or year of birth.
    """
    if column not in rows or sensitive_trait(column) != "age":
        return None
    cells, readings = rows[column], []
    times = rows[TIME] if TIME in rows and rows[TIME].count() else None
    if cells.dtype.is_temporal() and times is not None:
        day, birthday = (each.dt.strftime("%m%d") for each in (times, cells))
        readings = [times.dt.year() - cells.dt.year() - (day < birthday).cast(pl.Int32)]
    elif cells.dtype.is_numeric():
        readings = [] if times is None else [times.dt.year() - cells]
        # A year of birth in two digits would pass for an age.
        readings += [] if _is_a_birth(column) else [cells]
        readings.append(cells.abs() / _YEAR)
    for years in readings:
        adult = years.is_between(_ADULT, _OLDEST)
        if adult.sum() > 0.9 * cells.count():
            group = pl.when(years >= _ELDERLY_FROM).then(pl.lit(ELDERLY))
            return pl.select(pl.when(adult).then(group.otherwise(pl.lit(NOT_ELDERLY))))[:, 0]
    return None


def _is_a_birth(column: str) -> bool:
    return any(word in column.lower() for word in ("birth", "born", "yob", "dob", "nasc", "出生"))


def impact_ratio(flagged: Estimate, best: Estimate) -> Estimate | None:
    """Return one group's share not flagged over another's, with a 95% interval.

    The interval joins the two groups' own on the log scale, by the method of variance recovery.
    """
    if best.value == 1:
        return None
    if flagged.value == 1:
        return Estimate(value=0, low=0, high=(1 - flagged.low) / (1 - best.value))

    def log_distance(rate: Estimate, end: float) -> float:
        return math.log(max(1 - end, 1e-12) / (1 - rate.value))

    ratio = (1 - flagged.value) / (1 - best.value)
    down = math.hypot(log_distance(flagged, flagged.high), log_distance(best, best.low))
    up = math.hypot(log_distance(flagged, flagged.low), log_distance(best, best.high))
    return Estimate(value=ratio, low=ratio * math.exp(-down), high=ratio * math.exp(up))
