"""What a new job's label values mean, and how long its labels take to arrive."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from fraudjob.columns import ID, LABEL, REPORTED, STATUS
from fraudjob.errors import UsageError
from fraudjob.intake.cells import evaluate
from fraudjob.model.labels import Meaning, meanings, quoted
from fraudjob.settings import Labels

LISTED = "__listed"  # on a list that has no label column, and so is of positives
_MOST_VALUES = 50
_LEAST_EVIDENCE = 8.0  # log-likelihood ratio of a fall against a steady rate
_FLOOR = 0.03  # of the usual rate: a few labels come at once


def label_meanings(
    column: str, counts: Mapping[str, int], positive: Sequence[str], *, whole: bool = True
) -> dict[str, Meaning]:
    """`whole`: the counts are of all rows, and not of a list that may hold only positives."""
    values = sorted(counts, key=lambda status: (-counts[status], status))
    if not 0 < len(values) <= _MOST_VALUES:
        raise UsageError(
            f'Column "{column}" has {len(values):,} different values, so it is no label. '
            "Name another with --label."
        )
    given = Labels(positive=list(positive))
    found, usual = meanings(counts, given), meanings(counts, Labels())
    for status in values:
        # "Policy exception: charged off" goes with "charged off", and so does "default".
        alike = status.rpartition(":")[2].strip() in given.positive
        worded = len(status) > 2 and found[status] == "unknown" and usual[status] == "positive"
        if alike or worded:
            found[status] = "positive"

    def share(meaning: Meaning) -> float:
        return sum(counts[each] for each in values if found[each] == meaning) / sum(counts.values())

    held = f'Column "{column}" holds {quoted(values)}'
    if positive and not share("positive"):
        raise UsageError(f"{held}, and no {quoted(given.positive)}. Correct --positive.")
    doubtful = share("unknown") > 0.05 or (whole and share("positive") > 2 * share("negative"))
    if not positive and (doubtful or not share("positive")):
        raise UsageError(f"{held}. Name each value that means fraud or default with --positive.")
    return {status: found[status] for status in values}


def with_labels(
    rows: pl.DataFrame, listed: pl.DataFrame | None, meant: dict[str, Meaning]
) -> pl.DataFrame:
    """`rows` with LABEL, from their own status or from `listed`, which overrules it."""
    codes = {
        status: int(each == "positive")
        for status, each in meant.items()
        if each in ("positive", "negative")
    }
    label = pl.col(STATUS).replace_strict(codes, default=None, return_dtype=pl.Int8)
    if listed is None:
        return rows.with_columns(label.alias(LABEL))
    rows = rows.drop(REPORTED, strict=False).join(listed, on=ID, how="left", maintain_order="left")
    rows = rows.with_columns(pl.coalesce(f"{STATUS}_right", STATUS).alias(STATUS))
    if listed[LISTED].any():
        label = pl.when(LISTED).then(1).when(pl.col(STATUS).is_null()).then(0).otherwise(label)
    return rows.with_columns(label.cast(pl.Int8).alias(LABEL)).drop(f"{STATUS}_right", LISTED)


def delay_from_rate(times: pl.Series, positive: pl.Series) -> timedelta:
    """The age below which positives thin out, at once or by degrees; zero if they do not."""
    age = evaluate(times, (pl.first().max() - pl.first()).dt.total_days())
    days = (
        pl.DataFrame({"age": age, "positive": positive})
        .group_by("age")
        .agg(pl.len(), pl.col("positive").sum())
        .sort("age")
    )
    ages, size, found = (column.to_numpy().astype(float) for column in days)
    if len(ages) < 3 or not found.any():
        return timedelta(0)

    def fit(shape: np.ndarray) -> tuple[float, np.ndarray]:
        expected = size * shape * found.sum() / (size * shape).sum()
        return float(found @ np.log(expected)), expected

    # At least a tenth of the rows must be old enough to show the usual rate.
    limits = ages[1:][np.cumsum(size)[:-1] <= 0.9 * size.sum()]
    limits = (
        np.unique(np.quantile(limits, np.linspace(0, 1, 400), method="nearest"))
        if len(limits)
        else limits
    )
    steady = fit(np.ones_like(ages))[0]
    best, delay, expected = steady, 0.0, size
    for limit in limits:
        for shape in (ages >= limit, np.minimum((ages + 0.5) / limit, 1)):
            likelihood, fitted = fit(np.maximum(shape, _FLOOR))
            if likelihood > best:
                best, delay, expected = likelihood, limit, fitted
    # Fraud comes in bursts, so days differ by more than chance alone would have them.
    old = ages >= delay
    spread = max(1.0, float(np.mean((found - expected)[old] ** 2 / expected[old])))
    return timedelta(days=delay if delay and (best - steady) / spread > _LEAST_EVIDENCE else 0)


def delay_from_reports(lags: pl.Series) -> timedelta | None:
    """The whole days within which 95% of the positives were reported."""
    seconds = lags.drop_nulls().dt.total_seconds().quantile(0.95, "higher")
    return None if seconds is None else timedelta(days=max(1, -(-seconds // 86400)))
