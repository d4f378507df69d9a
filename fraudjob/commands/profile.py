"""`fraudjob profile`: the full profile of any file, with no job."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from fraudjob import intake
from fraudjob.columns import LABEL, TIME, ColumnType
from fraudjob.commands import guess
from fraudjob.commands.read_errors import read_errors
from fraudjob.disk import write_whole
from fraudjob.errors import UsageError, did_you_mean
from fraudjob.findings import Finding
from fraudjob.intake.dates import count_format, from_counts
from fraudjob.intake.schema import words
from fraudjob.labels.meanings import label_column
from fraudjob.levels import LevelNamer
from fraudjob.privacy import mask
from fraudjob.profile import profile, write_deep_profile
from fraudjob.report.profile.page import render_profile
from fraudjob.settings import Profiling, Source
from fraudjob.summary.profile import FileProfile

_DEFAULT_OPTIONS = Profiling()
_ROWS_TO_GUESS_FROM = 100_000


def profile_file(
    path: Path,
    *,
    label: str | None = None,
    positive: Sequence[str] = (),
    time: str | None = None,
    amount: str | None = None,
    deep: bool = False,
    out: Path | None = None,
    source: Source = intake.AS_FOUND,
    options: Profiling = _DEFAULT_OPTIONS,
) -> FileProfile:
    """Profile a file. The page goes to `out`, and the deep profile beside it or else here."""
    if positive and not label:
        raise UsageError("--positive needs --label, the column that holds those values.")
    batch = intake.read_whole(path, source)
    rows, findings = batch.rows, read_errors(path, batch)
    label, time, amount = (
        name and _find_column(name, rows, path) for name in (label, time, amount)
    )
    added = [label_column(rows[label], positive).alias(LABEL)] if label else []
    rows = rows.drop(label or [])
    start = rows.head(_ROWS_TO_GUESS_FROM)
    types = _types(start, batch.schema)
    if amount and types.get(amount) != "number":
        raise UsageError(mask(f'--amount: column "{amount}" does not hold amounts.'))
    if not time:
        with suppress(UsageError):  # several could be the time
            time = guess.guess_time(start)
    if time:
        times, reading = _times(rows, time)
        added.append(times)
        message = f'The charts over time go by "{time}"{reading}; --time names another column.'
        findings.append(Finding(level="info", kind="time", column=time, message=message))
    codes = [
        name for name, kind in types.items() if kind != "number" and rows[name].dtype.is_float()
    ]
    rows = rows.with_columns(
        *added, *(rows[name].cast(pl.String).str.strip_suffix(".0") for name in codes)
    )
    namer = LevelNamer.of(batch.schema, guess.guess_entities(start))
    found = profile(
        rows, types, amount=amount or guess.guess_amount(start), options=options, namer=namer
    )
    if label and not (found.positives and found.negatives):
        missing = "negatives" if found.positives else "positives"
        message = f'"{label}" has no {missing}, so the classes cannot be compared. See --positive.'
        findings.append(Finding(level="attention", kind="one_class", column=label, message=message))

    deep_path = (out or Path(mask(path.name))).with_suffix(".deep.html") if deep else None
    if deep_path and (
        failure := write_deep_profile(rows, types, deep_path, title=path.name, namer=namer)
    ):
        message = f"The deep profile was not written: {failure}."
        findings.append(Finding(level="attention", kind="deep_profile", message=message))
        deep_path = None
    result = FileProfile(
        **dict(found),
        file=path.name,
        label=label,
        report=str(out) if out else None,
        deep_profile=str(deep_path) if deep_path else None,
        findings=findings,
    )
    if out:
        write_whole(out, render_profile(result, deep_link=deep_path.name if deep_path else None))
    return result


def _find_column(name: str, rows: pl.DataFrame, path: Path) -> str:
    if column := intake.find_name(name, rows.columns):
        return column
    hint = did_you_mean(name, rows.columns, cutoff=0)
    raise UsageError(mask(f'{path.name} has no column "{name}".{hint}'))


def _types(rows: pl.DataFrame, schema: intake.Schema) -> dict[str, ColumnType]:
    """Return the columns' types. Any that might identify someone is treated as text."""
    types: dict[str, ColumnType] = {
        name: schema[name].type if name in schema else "text" for name in rows.columns
    }
    types |= guess.guess_types(rows)
    for name in rows.columns:
        alone = rows.select(name)
        named_id = "id" in words(name) and rows[name].drop_nulls().n_unique() > 2
        if types[name] != "date" and (
            named_id or guess.guess_id(alone) or guess.guess_entities(alone)
        ):
            types[name] = "text"
    return types


def _times(rows: pl.DataFrame, name: str) -> tuple[pl.Series, str]:
    """Return the column as TIME, and what had to be assumed for that."""
    if name in rows.columns and rows[name].dtype.is_temporal():
        return rows[name].alias(TIME), ""
    numbers = rows[name].cast(pl.Float64, strict=False) if name in rows.columns else pl.Series()
    if not numbers.count():
        raise UsageError(mask(f'--time: column "{name}" does not hold times.'))
    form = count_format(numbers.drop_nulls().head(_ROWS_TO_GUESS_FROM))
    reading = "" if form else ", read as seconds since a midnight"
    return from_counts(numbers, form or "seconds").alias(TIME), reading
