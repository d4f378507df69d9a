"""Summarise a file for its checks, as counts that add up across batches."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from fraudjob.columns import TIME, ColumnType
from fraudjob.levels import LevelNamer
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import ColumnTally, Tally
from fraudjob.store.records.schema import Schema
from fraudjob.times import local_time

Key = TypeVar("Key")

MOST_LEVELS = 100
MOST_HOURS = 9 * 7 * 24
MOST_DAYS = 400
_NEARLY_ZERO = 1e-9  # what is left of a subtraction that should have given 0


def tally(
    rows: pl.DataFrame,
    types: Mapping[str, ColumnType],
    settings: Settings,
    schema: Schema | None = None,
) -> Tally:
    """Count a batch's rows by hour and day, and summarise each column that is checked.

    `schema` has the spellings of the levels.
    """
    roles = settings.columns
    skipped = {roles.id, roles.time, roles.label, settings.labels.reported, *roles.ignore}
    checked = set(rows.columns) - skipped
    columns = {n: _tally_column(rows[n], kind) for n, kind in types.items() if n in checked}
    namer = LevelNamer.of(schema or {}, roles.entities)
    for name, column in columns.items():
        if column.levels:
            columns[name] = column.replace(names=namer.names(rows[name], rows))
    if TIME not in rows or rows.is_empty():
        return Tally(rows=rows.height, columns=columns)
    times = rows.select(local_time(settings.timezone)).to_series()
    stamps = times.dt.epoch("us").to_numpy() // 3_600_000_000
    hours = dict(zip(*(a.tolist() for a in np.unique(stamps, return_counts=True)), strict=True))
    days = sum_counts({hour // 24: count} for hour, count in hours.items())
    return Tally(
        rows=rows.height,
        start=times.min(),
        end=times.max(),
        hours=_latest(hours, MOST_HOURS),
        days=_latest(days, MOST_DAYS),
        columns=columns,
    )


def _tally_column(column: pl.Series, kind: ColumnType) -> ColumnTally:
    values = column.drop_nulls()
    if kind == "number":
        return _tally_numbers(values.cast(pl.Float64))
    levels = None
    if kind == "category" and values.head(10 * MOST_LEVELS).n_unique() <= MOST_LEVELS:
        counts = values.alias("level").value_counts()
        levels = dict(sorted(counts.iter_rows())) if counts.height <= MOST_LEVELS else None
    changes = int((values[1:] != values[:-1]).sum()) if len(values) > 1 else 0
    return ColumnTally(type=kind, filled=len(values), changes=changes, levels=levels)


def _tally_numbers(values: pl.Series) -> ColumnTally:
    numbers = values.to_numpy()
    with np.errstate(over="ignore"):
        sizes = np.abs(numbers, dtype=np.float32, casting="same_kind")
    if not np.isfinite(sizes.max(initial=0)):
        usable = np.isfinite(sizes)
        numbers, sizes = numbers[usable], sizes[usable]
    zero = sizes < _NEARLY_ZERO
    sizes += zero  # so that zeros add nothing to the sums of logarithms
    logs = np.log(sizes, out=sizes)
    return ColumnTally(
        type="number",
        filled=len(numbers),
        changes=np.count_nonzero(numbers[1:] != numbers[:-1]),
        zeros=np.count_nonzero(zero),
        negatives=np.count_nonzero(numbers <= -_NEARLY_ZERO),
        log_sum=float(logs.sum()),
        log_squares=float(np.square(logs, out=logs).sum()),
    )


def merge_tallies(tallies: Iterable[Tally]) -> Tally:
    """Add up the tallies of several batches or files."""
    if len(parts := list(tallies)) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    return Tally(
        rows=sum(part.rows for part in parts),
        start=min((part.start for part in parts if part.start), default=None),
        end=max((part.end for part in parts if part.end), default=None),
        hours=_latest(sum_counts(part.hours for part in parts), MOST_HOURS),
        days=_latest(sum_counts(part.days for part in parts), MOST_DAYS),
        columns={
            name: _merge_columns([part.columns[name] for part in parts if name in part.columns])
            for name in names
        },
    )


def _merge_columns(parts: Sequence[ColumnTally]) -> ColumnTally:
    sums = ("filled", "changes", "zeros", "negatives", "log_sum", "log_squares")
    levels = sum_counts(part.levels or {} for part in parts)
    listed = len(levels) <= MOST_LEVELS and all(part.levels is not None for part in parts)
    return ColumnTally(
        type=parts[0].type,
        levels=levels if listed else None,
        names={key: name for part in parts for key, name in part.names.items() if listed},
        **{name: sum(getattr(part, name) for part in parts) for name in sums},
    )


def sum_counts(counts: Iterable[Mapping[Key, int]]) -> dict[Key, int]:
    """Add up mappings of counts, key by key."""
    total: dict[Key, int] = {}
    for part in counts:
        for key, count in part.items():
            total[key] = total.get(key, 0) + count
    return total


def _latest(counts: Mapping[int, int], most: int) -> dict[int, int]:
    return dict(sorted(counts.items())[-most:])
