"""Define the units of stored times, and convert them to the job's time zone."""

from datetime import datetime, timedelta
from typing import cast

import numpy as np
import polars as pl

from fraudjob.columns import TIME

STAMP = pl.Datetime("us")  # the type of every stored time: UTC, without a zone
TICK = timedelta(microseconds=1)  # the unit of every stored time
DAY = 86_400_000_000  # in ticks


def local_time(timezone: str, column: str = TIME) -> pl.Expr:
    """Convert a column of UTC times to naive times in `timezone`."""
    if timezone == "UTC":
        return pl.col(column)
    aware = pl.col(column).dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)
    return aware.dt.replace_time_zone(None)


def latest_without_strays(times: pl.Series) -> datetime | None:
    """Return the latest time, but for a few that lie far beyond the steps of the rest."""
    first, last = times.min(), times.max()
    if not isinstance(first, datetime) or not isinstance(last, datetime):
        return None
    if last - first < timedelta(days=2):
        return last
    few = min(max(3, len(times) // 100), len(times) // 4)
    days = times.dt.date().to_physical().rename("day").value_counts().sort("day")
    steps = np.diff(days["day"].to_numpy())
    beyond = len(times) - np.cumsum(days["count"].to_numpy())[:-1]
    for at in np.flatnonzero(beyond <= few):
        if steps[at] > 3 * (np.quantile(steps[:at], 0.9) if at else 1):
            kept = times.filter(times.dt.date().to_physical() <= days["day"][int(at)])
            return cast(datetime, kept.max())
    return last
