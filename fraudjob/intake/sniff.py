"""Sample a file before it is read, to find each column's type and format.

The results depend on a column's first values or on all of them, never on where a batch ends.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.errors import UsageError
from fraudjob.intake import dates, numbers
from fraudjob.intake.ambiguity import date_orders, decimal_marks
from fraudjob.intake.cells import NO_DATE, NO_VALUE, evaluate, without_codes
from fraudjob.intake.infer import infer_field, is_money, missing_codes, name_words
from fraudjob.intake.table import Chunk, Table
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Field, Schema

SAMPLE = 10_000
_FACTORS = {"cents": 0.01, "negated": -1.0}
_YEARS_AHEAD = {"past": 0, "future": 90}
_TEXT = pl.first().str.strip_chars()
_WITHOUT_BLANKS = _TEXT.filter(~_TEXT.str.to_lowercase().is_in(NO_VALUE))


def sniff(
    table: Table, wanted: Mapping[str, ColumnType | None], settings: Settings, schema: Schema
) -> tuple[Schema, dict[str, pl.Series]]:
    """Return the type and format of each wanted column, and the samples that they rest on.

    A type of None is inferred. A column that has no values and is not in `schema` is left out.
    """
    _check_formats(settings.columns.formats)
    types = {n: kind or (schema[n].type if n in schema else None) for n, kind in wanted.items()}
    to_sample = [n for n in wanted if n not in schema or types[n] in ("number", "date")]
    samples, given = _samples(table, to_sample), settings.columns
    fields: Schema = {}
    for name, kind in types.items():
        if name in samples and name in given.missing:
            samples[name] = without_codes(samples[name], given.missing[name]).drop_nulls()
        if name in schema and schema[name].type == kind:
            field = schema[name]
        elif name in schema and kind:
            field = Field(type=kind, legacy=schema[name].legacy)
        elif name in samples:
            field = infer_field(samples[name], kind, settings.timezone)
        else:
            continue
        fields[name] = _with_settings(field, name, settings)
        if name in samples and field.type == "number":
            samples[name] = numbers.with_minus(samples[name], field.signs)

    def sampled(kind: ColumnType) -> dict[str, pl.Series]:
        return {name: cells for name, cells in samples.items() if fields[name].type == kind}

    numeric = {name: cells for name, cells in sampled("number").items() if cells.dtype == pl.String}
    for name, cells in sampled("date").items():
        format = _date_format(name, cells, fields[name], settings)
        fields[name] = fields[name].replace(format=format)
        if format in dates.COUNTS and cells.dtype == pl.String:
            numeric[name] = cells
    for name, decimal in decimal_marks(table, numeric, fields, settings, SAMPLE).items():
        fields[name] = fields[name].replace(decimal=decimal)
    for name, cells in sampled("number").items():
        fields[name] = _with_unit(cells.head(2000), fields[name])
        if name not in given.missing and not fields[name].legacy:
            fields[name] = _with_codes(cells, fields[name], name == given.amount, name in schema)
    for name, order in date_orders(table, sampled("date"), fields, settings).items():
        fields[name] = fields[name].replace(order=order)
    settled = {*schema, *given.missing}
    new = [cells for name, cells in sampled("category").items() if name not in settled]
    for name in _with_na_level(table, new):
        fields[name] = fields[name].replace(missing=[])
    return fields, samples


def _with_settings(field: Field, name: str, settings: Settings) -> Field:
    """Apply what `formats` and `missing` under [columns] say of a column's values."""
    format = settings.columns.formats.get(name, "")
    factors = [_FACTORS[word] for word in format.split() if word in _FACTORS]
    return field.replace(
        scale=None,
        factor=math.prod(factors) if factors else field.factor,
        years_ahead=_YEARS_AHEAD.get(format, field.years_ahead),
        missing=settings.columns.missing.get(name, field.missing),
    )


def _with_codes(cells: pl.Series, field: Field, is_amount: bool, known: bool) -> Field:
    """Return the field with any more codes for no value that its cells show."""
    values, _ = numbers.read_numbers(cells, field.replace(factor=None, scale=None))
    money = is_amount or is_money(cells.name)
    codes = missing_codes(values, money=money)
    if known:  # a later file may be too small to show that 999, or a sum of 9999, is ordinary
        codes = [code for code in codes if len(code) > (6 if money else 3)]
    return field.replace(missing=sorted({*(field.missing or ()), *codes})) if codes else field


def _with_na_level(table: Table, samples: list[pl.Series]) -> list[str]:
    """Return the columns in which NA is a region, or one of several codes in capitals.

    There are none if another column has NA too, since the file then marks blanks that way.
    """
    coded = [
        cells.name
        for cells in samples
        if cells.dtype == pl.String and not cells.is_in(["YES", "TRUE"]).any()
        if cells.str.contains("^[A-Z]{2,5}$").all() or "region" in name_words(cells.name)
    ]
    if not coded or not (chunk := next(table.chunks(table.names, small=True), None)):
        return []
    having = [cells.name for cells in chunk.cells.select(pl.col(pl.String)) if "NA" in cells]
    return having if set(having) <= set(coded) else []


def _with_unit(cells: pl.Series, known: Field) -> Field:
    """Return the field with its unit, typical size and scale.

    A spreadsheet saves 13.5% as 0.135. So if the % sign appears or disappears between files, the
    size of the values decides whether to rescale them.
    """
    unit = numbers.usual_unit(cells) if cells.dtype == pl.String else None
    field = known.replace(unit=known.unit or unit)
    if known.typical and "%" not in (unit, known.unit):
        return field
    sizes = numbers.read_numbers(cells, field)[0].abs()
    sizes = sizes.filter((sizes > 0) & sizes.is_finite())
    if (middle := sizes.quantile(0.5)) is None:
        return field
    if known.typical is None:
        return field.replace(typical=float(f"{middle:.1g}"))
    fractions = len(sizes) >= 5 and (sizes < known.typical / 10).sum() > 0.95 * len(sizes)
    if known.unit == "%" and not unit and fractions:
        return field.replace(scale=100)
    if unit == "%" and not known.unit and known.typical <= 1 and middle > 10 * known.typical:
        return field.replace(unit=None, scale=0.01)
    return field


def _filled_cells(cells: pl.Series) -> pl.Series:
    """Drop the blank cells, and trim the others."""
    cells = cells.drop_nulls() if cells.has_nulls() else cells
    if cells.dtype != pl.String:
        return cells.drop_nans() if cells.dtype.is_float() else cells
    if not (values := numbers.to_float(cells)).has_nulls() and numbers.are_clean_floats(values):
        return cells
    return evaluate(cells, _WITHOUT_BLANKS)


def _samples(table: Table, names: list[str]) -> dict[str, pl.Series]:
    """Return the first SAMPLE values of each named column that has any."""
    found: dict[str, pl.Series] = {}
    short = list(names)  # the columns whose samples are not full yet
    # Sparse columns take the whole file, which is quicker to go through without the others.
    for small in (True, False):
        found = {name: cells for name, cells in found.items() if len(cells) == SAMPLE}
        rows = 0
        for chunk in _joined(table.chunks(short, small=small)) if short else ():
            if small and rows > 2 * SAMPLE:
                break
            for name in short:
                if len(cells := _filled_cells(chunk[name])):
                    cells = pl.concat([found[name], cells]) if name in found else cells
                    found[name] = cells.head(SAMPLE)
            rows += len(chunk)
            if not (short := [name for name in short if len(found.get(name, ())) < SAMPLE]):
                return found
        else:
            break
    return found


def _joined(chunks: Iterator[Chunk]) -> Iterator[pl.DataFrame]:
    """Yield the chunks' cells at least SAMPLE rows at a time, as a wide file's chunks are short."""
    pending: list[pl.DataFrame] = []
    for chunk in chunks:
        pending.append(chunk.cells)
        if sum(map(len, pending)) >= SAMPLE:
            yield pl.concat(pending)
            pending = []
    if pending:
        yield pl.concat(pending)


def _date_format(name: str, cells: pl.Series, known: Field, settings: Settings) -> str | None:
    """Return the user's format for a date column, or the format of its numbers if it has those."""
    if (given := settings.columns.formats.get(name)) and given not in _YEARS_AHEAD:
        return given
    before = known.format if known.format in dates.COUNTS else None
    if cells.dtype.is_temporal():
        return before
    if cells.dtype == pl.String:
        cells = cells.head(2000).str.replace(",", ".", literal=True)
        if numbers.to_float(cells).count():
            cells = cells.filter(~cells.str.contains(NO_DATE))
    if before in dates.ELAPSED or not (values := numbers.to_float(cells)).count():
        return before
    values = values.drop_nulls()
    found = dates.count_format(values)
    if len(values) <= len(cells) / 2:
        return found if found == "serial" else None  # a sheet may format only some cells as dates
    # Only a time column that never held dates can be a count from some unknown start.
    return found or ("seconds" if name == settings.columns.time and known.order is None else before)


def _check_formats(formats: Mapping[str, str]) -> None:
    """Raise if an entry of `formats` under [columns] is no format."""
    for name, given in formats.items():
        if given in (*dates.COUNTS, *_YEARS_AHEAD) or is_number_format(given):
            continue
        with suppress(pl.exceptions.PolarsError):
            if "%" in given:
                pl.Series(["x"]).str.to_datetime(given, strict=False)
                continue
        raise UsageError(
            f'fraudjob.toml, columns.formats: "{given}" for "{name}" is no format. Use a pattern '
            f'such as "%d/%m/%Y %H:%M", "." or "," for a decimal mark, or one of '
            f"{', '.join([*dates.COUNTS, *_YEARS_AHEAD, *_FACTORS])}."
        )


def is_number_format(format: str) -> bool:
    """Return whether an entry of `formats` is one for numbers, such as ", cents"."""
    return {*format.split()} <= {".", ",", *_FACTORS}
