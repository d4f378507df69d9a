"""Convert one chunk of cells into typed rows, and reject rows with no usable id or time."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraudjob.columns import DECLINED, ID, LINE, REPORTED, STATUS, TIME, kept
from fraudjob.intake.cells import (
    by_distinct,
    has_any,
    identifiers,
    levels,
    shape,
    trimmed,
    without_codes,
    without_point,
)
from fraudjob.intake.dates import read_dates
from fraudjob.intake.numbers import are_clean_floats, read_numbers
from fraudjob.intake.schema import name_key
from fraudjob.intake.table import MAX_CELL, Chunk, LocatedRefusal
from fraudjob.labels.lateness import NO_WORDS, with_days
from fraudjob.settings import Settings, status_text
from fraudjob.store.records.schema import Field, Schema

_DECLINED = ["1", "true", "t", "yes", "y", "declined", "decline", "rejected", "reject", "denied"]
_DECLINED += ["refused", "blocked"]
_APPROVED = ["0", "false", "f", "no", "n", "approved", "approve", "accepted", "accept", "funded"]
_APPROVED += ["authorised", "authorized", "settled"]
_ROUNDED_ID = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{2}$"
_NO_ROW = pl.Series([False])  # a mask that fits any number of rows
_Fault = tuple[pl.Series, str | None, str | pl.Series]  # which rows, the column, the cause


class Typed(NamedTuple):
    """A converted chunk: its accepted rows, its rejects and the cells that were read as missing."""

    rows: pl.DataFrame
    rejects: pl.DataFrame
    unreadable: dict[str, tuple[int, int]]  # column: count and first line
    infinite: list[str]  # columns in which infinity was read as missing


def statuses(cells: pl.Series) -> pl.Series:
    """Normalise label cells to the text that the settings' label values are compared with."""

    def normalised(distinct: pl.Series) -> pl.Series:
        text = levels(distinct).str.replace(r"^(-?[0-9]*),(0+)$", "$1.$2").to_list()
        known = {each: each and status_text(each) for each in {*text}}
        return pl.Series([known[each] for each in text], dtype=pl.String)

    return by_distinct(cells, normalised) if cells.count() else cells.cast(pl.String)


def convert(
    chunk: Chunk,
    fields: Schema,
    settings: Settings,
    *,
    labels: bool,
    legacy: bool,
) -> Typed:
    """Type a chunk's cells as `fields` says, and add the id, time and label columns.

    With `labels` it comes from a label file: no features are read, and a row needs no time. With
    `legacy`, the id 596.0 stays apart from 596, as it is in the job's history.
    """
    cells, columns, zone = chunk.cells, settings.columns, settings.timezone
    _check_lengths(cells)
    rows, infinite = {LINE: cells[LINE]}, []
    unreadable: dict[str, pl.Series] = {}
    faults: list[_Fault] = [(_repeated_headers(cells), None, "the header is repeated")]
    latest = datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1)

    def column(name: str | None) -> pl.Series:
        return (
            cells[name] if name and name in cells else pl.Series(dtype=pl.String).clear(len(cells))
        )

    def times_in(name: str) -> tuple[pl.Series, pl.Series]:
        return read_dates(column(name), fields.get(name, Field(type="date")), zone)

    def past_times(name: str) -> pl.Series:
        times, failed = times_in(name)
        future = (times > latest).fill_null(False)
        unreadable[name] = failed | future
        return times.set(future, None)

    if columns.id:
        ids = identifiers(cells[columns.id])
        ids = rows[ID] = ids if legacy else without_point(without_point(ids), ".00")
        cause = "a spreadsheet has rounded the id, as in 9.99E+99; export it as text"
        faults.append((ids.is_null(), columns.id, "the id is blank"))
        faults.append((_rounded_ids(ids), columns.id, cause))
    if (time := columns.time) and not labels:
        rows[TIME], failed = times_in(time)
        if failed.any():
            shapes = cells[time].filter(failed).cast(pl.String)
            causes = column(None).scatter(failed.arg_true(), by_distinct(shapes, _not_a_date))
            faults.append((failed, time, causes))
        faults.append((rows[TIME].is_null(), time, "the time is blank"))
        faults.append((rows[TIME] > latest, time, "the time is in the future"))
    elif time and time in cells.columns:
        rows[TIME] = past_times(time)
    if not labels or columns.label in cells.columns:
        rows[STATUS] = statuses(column(columns.label))
        if columns.blank_is_negative and columns.label in cells.columns:
            rows[STATUS] = rows[STATUS].fill_null("0")
        if columns.event_log and not labels:
            positive = rows[STATUS].is_in(settings.labels.positive).fill_null(False)
            rows[STATUS] = rows[STATUS].set(~positive, "0")
    if (name := settings.labels.days_past_due) and name in cells.columns:
        words = rows[STATUS] if columns.label != name and columns.label in cells.columns else None
        rows[STATUS], unreadable[name] = _with_lateness(words, cells[name])
    if (reported := settings.labels.reported) and (not labels or reported in fields):
        rows[REPORTED] = rows[TIME] if reported == time and TIME in rows else past_times(reported)
    if not labels:
        if columns.declined:
            decisions = statuses(column(columns.declined))
            rows[DECLINED] = decisions.is_in(_DECLINED).fill_null(False)
            unreadable[columns.declined] = ~decisions.is_in(_DECLINED + _APPROVED).fill_null(True)
        rows |= {kept(name): trimmed(column(name)) for name in (time, *columns.keep) if name}
        for name in (each for each in fields if each not in (time, reported)):
            field, values = fields[name], cells[name]
            as_written = not (field.scale or field.factor or field.missing)
            if not (field.type == "number" and as_written and are_clean_floats(values)):
                values, unreadable[name] = _read_column(values, field, settings)
                if field.type == "number" and (found := values.is_infinite()).any():
                    values = values.set(found.fill_null(False), None)
                    infinite.append(name)
            rows[name] = values
        if columns.rates and (amount := columns.amount) and amount in rows:
            rates = {status_text(code): rate for code, rate in columns.rates.items()}
            currencies = levels(column(columns.currency))
            rate = currencies.replace_strict(rates, default=None, return_dtype=pl.Float64)
            unknown = rate.is_null() & rows[amount].is_not_null()
            unreadable[amount] = unknown | unreadable.get(amount, False)
            rows[amount] *= rate

    accepted, faulty = _reject(cells[LINE], faults)
    counts = {}
    for name, failed in unreadable.items():
        if failed.any() and len(lines := cells[LINE].filter(failed & accepted)):
            counts[name] = (len(lines), lines[0])
    frame = pl.DataFrame(rows)
    rejects = pl.concat([chunk.rejects, *faulty])
    rejects = rejects.sort("line") if len(rejects) else rejects
    return Typed(frame if accepted.all() else frame.filter(accepted), rejects, counts, infinite)


def _with_lateness(words: pl.Series | None, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the statuses with their days past due, and a mask of the cells that gave no days.

    A bucket such as "30-59" or "90+" counts by its lower end. A loan whose days cannot be read
    may be late, so it has no status.
    """
    text = statuses(cells).str.replace_all(r"[,. ']([0-9]{3})\b", "$1")
    days = text.str.extract(r"^[>= ]*(-?[0-9]{1,6})\b").cast(pl.Int32)
    days = days.set((text == "current").fill_null(False), 0)
    failed = text.is_not_null() & days.is_null()
    if words is None:
        words = pl.select(pl.when(days.is_not_null()).then(pl.lit(NO_WORDS))).to_series()
    return with_days(words.set(failed, None), days), failed


def _read_column(cells: pl.Series, field: Field, settings: Settings) -> tuple[pl.Series, pl.Series]:
    """Return a column's values, and a mask of the filled cells that gave none."""
    if field.type == "number":
        return read_numbers(cells, field)
    if field.type == "date":
        return read_dates(cells, field, settings.timezone)
    if field.type == "category":
        return levels(cells, field.missing), _NO_ROW
    keys = without_point(identifiers(without_codes(cells, field.missing)))
    keys = keys if field.legacy else without_point(keys, ".00")
    lost = _rounded_ids(keys) if cells.name in settings.columns.entities else _NO_ROW
    return (keys.set(lost, None) if lost.any() else keys), lost


def _rounded_ids(ids: pl.Series) -> pl.Series:
    """Mark the ids that a spreadsheet has rounded, as in 6.76E+18. They are no longer unique."""
    return ids.str.contains(_ROUNDED_ID).fill_null(False) if has_any(ids, "+") else _NO_ROW


def _not_a_date(cells: pl.Series) -> pl.Series:
    cause = "the time is no valid date: it looks like {}, and columns.formats can give a pattern"
    return pl.Series([cause.format(shape(cell)) for cell in cells])


def _reject(lines: pl.Series, faults: list[_Fault]) -> tuple[pl.Series, list[pl.DataFrame]]:
    """Return a mask of the rows with no fault, and the other rows, each with its first fault."""
    accepted, rejects = lines.is_not_null(), []
    for faulty, name, cause in faults:
        if faulty.any() and (faulty := faulty.fill_null(False) & accepted).any():
            found = pl.select(line=lines, column=pl.lit(name, pl.String), cause=pl.lit(cause))
            rejects.append(found.filter(faulty))
            accepted &= ~faulty
    return accepted, rejects


def _repeated_headers(cells: pl.DataFrame) -> pl.Series:
    """Mark the rows that repeat the header, as in concatenated exports."""
    if cells.width < 2 or any(dtype != pl.String for dtype in cells.dtypes[1:]):
        return _NO_ROW
    found = cells[LINE].is_not_null()
    for column in cells.get_columns()[1:4]:
        text = column.str.strip_chars(" \ufeff").str.to_lowercase().str.replace_all(" ", "_")
        if not (found := found & (text == name_key(column.name))).any():
            break
    return found


def _check_lengths(cells: pl.DataFrame) -> None:
    """Refuse the file if a cell has more than MAX_CELL characters."""
    if cells.estimated_size() <= MAX_CELL:
        return
    for longest in cells.select(pl.col(pl.String).str.len_bytes().max()):
        if (longest.item() or 0) <= MAX_CELL:  # bytes, which are far quicker to count
            continue
        if len(lines := cells[LINE].filter(cells[longest.name].str.len_chars() > MAX_CELL)):
            raise LocatedRefusal(
                f'line {lines[0]}, column "{longest.name}": a cell is longer than the limit of '
                f"{MAX_CELL:,} characters. Shorten it, or list the column in ignore "
                "under [columns]."
            )
