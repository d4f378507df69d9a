"""A look at a file before it is read: each column's type, and how this file writes it.

The answers rest on a column's first values or on all of them, so never on where a batch ends.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from fraudjob.columns import LINE, ColumnType
from fraudjob.errors import FileRefused, UsageError
from fraudjob.intake import dates, numbers
from fraudjob.intake.cells import NO_VALUE, shape
from fraudjob.intake.infer import infer_type
from fraudjob.intake.schema import Decimal, Field, Order, Schema
from fraudjob.intake.table import Table
from fraudjob.settings import Settings

SAMPLE = 10_000


def survey(
    table: Table, wanted: Mapping[str, ColumnType | None], settings: Settings, schema: Schema
) -> Schema:
    """A field for each wanted column that has a type by now. None asks for inference."""
    types = {n: kind or (schema[n].type if n in schema else None) for n, kind in wanted.items()}
    open_ended = [n for n in wanted if n not in schema or types[n] in ("number", "date")]
    samples = _samples(table, open_ended)
    fields: Schema = {}
    for name, kind in types.items():
        if name in schema or name in samples:
            kind = kind or infer_type(samples[name])
            same = name in schema and schema[name].type == kind
            known = schema[name] if same else Field(type=kind)
            fields[name] = known.model_copy(update={"scale": None})

    def sampled(kind: ColumnType) -> dict[str, pl.Series]:
        return {name: cells for name, cells in samples.items() if fields[name].type == kind}

    numeric = {name: cells for name, cells in sampled("number").items() if cells.dtype == pl.String}
    for name, cells in sampled("date").items():
        format = _date_format(name, cells, fields[name], settings)
        fields[name] = fields[name].model_copy(update={"format": format})
        if format in dates.COUNTS and cells.dtype == pl.String:
            numeric[name] = cells
    for name, decimal in _decimals(table, numeric, fields, settings).items():
        fields[name] = fields[name].model_copy(update={"decimal": decimal})
    for name, cells in sampled("number").items():
        fields[name] = _with_unit(cells.head(2000), fields[name])
    for name, order in _orders(table, sampled("date"), fields, settings).items():
        fields[name] = fields[name].model_copy(update={"order": order})
    return fields


def _with_unit(cells: pl.Series, known: Field) -> Field:
    """A spreadsheet turns 13.5% into 0.135, so where the sign comes or goes the size decides."""
    unit = numbers.usual_unit(cells) if cells.dtype == pl.String else None
    field = known.model_copy(update={"unit": known.unit or unit})
    if known.typical and "%" not in (unit, known.unit):
        return field
    sizes = numbers.read_numbers(cells, field)[0].abs()
    sizes = sizes.filter((sizes > 0) & sizes.is_finite())
    if (middle := sizes.quantile(0.5)) is None:
        return field
    if known.typical is None:
        return field.model_copy(update={"typical": float(f"{middle:.1g}")})
    fractions = len(sizes) >= 5 and (sizes < known.typical / 10).sum() > 0.95 * len(sizes)
    if known.unit == "%" and not unit and fractions:
        return field.model_copy(update={"scale": 100})
    if unit == "%" and not known.unit and known.typical <= 1 and middle > 10 * known.typical:
        return field.model_copy(update={"unit": None, "scale": 0.01})
    return field


def _values(cells: pl.Series) -> pl.Series:
    cells = cells.drop_nulls()
    if cells.dtype != pl.String:
        return cells.drop_nans() if cells.dtype.is_float() else cells
    if numbers.plain(cells).is_finite().sum() == len(cells):
        return cells
    cells = cells.str.strip_chars()
    return cells.filter(~cells.str.to_lowercase().is_in(NO_VALUE))


def _samples(table: Table, names: list[str]) -> dict[str, pl.Series]:
    found: dict[str, pl.Series] = {}
    short = list(names)
    # Sparse columns take the whole file, which is quicker to go through without the others.
    for small in (True, False):
        if not short:
            break
        found = {name: cells for name, cells in found.items() if name not in short}
        rows = 0
        for chunk in table.chunks(short, small=small):
            if small and rows > 2 * SAMPLE:
                break
            for name in short:
                if len(cells := _values(chunk.cells[name])):
                    cells = pl.concat([found[name], cells]) if name in found else cells
                    found[name] = cells.head(SAMPLE)
            rows += len(chunk.cells)
            short = [name for name in short if len(found.get(name, ())) < SAMPLE]
            if not short:
                break
        else:
            break
    return found


def _whole(table: Table, name: str) -> Iterator[pl.DataFrame]:
    for chunk in table.chunks([name]):
        yield chunk.cells.drop_nulls().select(LINE, cell=pl.col(name))


def _date_format(name: str, cells: pl.Series, known: Field, settings: Settings) -> str | None:
    if given := settings.columns.formats.get(name):
        _check_format(name, given)
        return given
    before = known.format if known.format in dates.COUNTS else None
    if cells.dtype.is_temporal():
        return before
    if cells.dtype == pl.String:
        cells = cells.head(2000).str.replace(",", ".", literal=True)
    values = numbers.plain(cells).drop_nulls()
    if before in dates.ELAPSED or values.is_empty():
        return before
    found = dates.count_format(values)
    if len(values) <= len(cells) / 2:
        return found if found == "serial" else None  # a sheet may format only some cells as dates
    # Only a time column that never held dates can be a count from some unknown start.
    return found or ("seconds" if name == settings.columns.time and known.order is None else before)


def _check_format(name: str, given: str) -> None:
    try:
        if given in dates.COUNTS:
            return
        if "%" in given:
            pl.Series(["x"]).str.to_datetime(given, strict=False)
            return
    except pl.exceptions.PolarsError:
        pass
    raise UsageError(
        f'fraudjob.toml, columns.formats: "{given}" for "{name}" is no format. Use a pattern such '
        f'as "%d/%m/%Y %H:%M", "." or "," for a decimal mark, or one of {", ".join(dates.COUNTS)}.'
    )


def _mark(votes: Mapping[str, int]) -> Decimal | None:
    return None if votes["."] == votes[","] else "." if votes["."] > votes[","] else ","


def _decimals(
    table: Table, samples: dict[str, pl.Series], fields: Schema, settings: Settings
) -> dict[str, Decimal | None]:
    """The setting, else what the column shows, else the rest of the file, else earlier files."""
    votes = {name: Counter(numbers.decimal_votes(cells)) for name, cells in samples.items()}
    shown = {_mark(each) for each in votes.values()} - {None}
    elsewhere = next(iter(shown)) if len(shown) == 1 else None
    marks: dict[str, Decimal | None] = {}
    open_ended: list[str] = []
    for name, cells in samples.items():
        given = settings.columns.formats.get(name)
        mark: Decimal | None = "." if given == "." else "," if given == "," else None
        if table.separator:  # elsewhere a number is stored as one, whatever the user's locale
            mark = mark or settings.source.decimal
        mark = mark or _mark(votes[name]) or elsewhere
        if mark is None and table.separator in (",", None) and not (shown and table.separator):
            if not cells.str.contains(",", literal=True).any():
                marks[name] = "." if votes[name]["either"] or fields[name].decimal else None
                continue
            mark = settings.source.decimal
        marks[name] = mark
        open_ended += [] if mark else [name]
    if longer := [name for name in open_ended if len(samples[name]) == SAMPLE]:
        for chunk in table.chunks(longer):
            for name in longer:
                cells = chunk.cells[name]
                votes[name].update(numbers.decimal_votes(cells.filter(cells.str.contains("[.,]"))))
    for name in open_ended:
        marks[name] = _mark(votes[name]) or fields[name].decimal
        if marks[name] is None and (votes[name]["either"] or votes[name][","]):
            line, cell = _first(table, name, r"[0-9][.,][0-9]")
            raise FileRefused(
                f'column "{name}": numbers like {shape(cell)} (first on line {line}) do not show '
                'whether the mark is for decimals or thousands. Set decimal = "." or "," '
                "under [source]."
            )
    return marks


def _first(table: Table, name: str, pattern: str) -> tuple[int, str]:
    matches = (part.filter(pl.col("cell").str.contains(pattern)) for part in _whole(table, name))
    return next((found.row(0) for found in matches if len(found)), (0, ""))


def _order_votes(table: Table, name: str) -> Counter[str]:
    """Takes the whole column: in a sorted file, the first 13th of a month may come late."""
    votes: Counter[str] = Counter()
    for part in _whole(table, name):
        days = part["cell"].str.extract(f"({dates.NEEDS_ORDER}(?:[0-9]{{2}})?)").drop_nulls()
        counts = days.alias("day").value_counts()
        dmy, mdy, ymd = (dates.written(counts["day"], order) for order in ("dmy", "mdy", "ymd"))
        shown = {
            "dmy": dmy.is_not_null() & mdy.is_null(),
            "mdy": mdy.is_not_null() & dmy.is_null(),
            "ymd": ymd.is_not_null() & dmy.is_null() & mdy.is_null(),
            "either": dmy != mdy,
            "undotted": ~counts["day"].str.contains(".", literal=True),
        }
        votes.update({key: int(counts["count"].filter(rows).sum()) for key, rows in shown.items()})
        votes["all"] += len(days)
    return votes


def _order(votes: Counter[str], known: Order | None) -> Order | None:
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    best, second, _ = sorted(orders, key=lambda order: -votes[order])
    slips = min(2, votes["all"] // 20)
    if known and known != best and votes[best] <= slips:
        return None  # a slip or two does not overturn what earlier files showed
    return best if votes[best] > 10 * votes[second] else None


def _orders(
    table: Table, samples: dict[str, pl.Series], fields: Schema, settings: Settings
) -> dict[str, Order]:
    """As for decimals. "ymd" records that a column held dates whose order needed no setting."""
    found: dict[str, Order] = {}
    votes: dict[str, Counter[str]] = {}
    for name, cells in samples.items():
        if fields[name].format in dates.ELAPSED:
            continue
        found[name] = settings.source.date_order or fields[name].order or "ymd"
        patterned = fields[name].format not in (None, *dates.COUNTS)
        open_ended = not (settings.source.date_order or patterned) and cells.dtype == pl.String
        if open_ended and cells.str.contains(dates.NEEDS_ORDER).any():
            votes[name] = _order_votes(table, name)
    known = {name: found[name] if found[name] != "ymd" else None for name in votes}
    own = {name: _order(votes[name], known[name]) for name in votes}
    shown = set(own.values()) - {None}
    elsewhere = shown.pop() if len(shown) == 1 else None
    for name, each in votes.items():
        mixed = not own[name] and min(each["dmy"], each["mdy"]) > min(2, each["all"] // 20)
        order = own[name] or elsewhere or known[name] or (None if each["undotted"] else "dmy")
        if mixed or (order is None and each["either"]):
            line, cell = _first(table, name, dates.NEEDS_ORDER)
            cause = "have the day first in some rows and the month in others"
            raise FileRefused(
                f'column "{name}": dates like {shape(cell)} (first on line {line}) '
                f"{cause if mixed else 'do not show whether the day or the month comes first'}. "
                'Set date_order = "dmy" or "mdy" under [source].'
            )
        found[name] = order or found[name]
    return found
