"""Read a whole file into one typed frame, for the commands that need no job."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl

from fraudjob.columns import LINE, STATUS
from fraudjob.errors import UsageError
from fraudjob.intake.cells import TOTAL
from fraudjob.intake.formats.detect import refusing
from fraudjob.intake.rows import Batch, join_batches, read_rows
from fraudjob.intake.schema import clean_name, find_name, name_key, spellings
from fraudjob.intake.table import LocatedRefusal, first_reject, rejects_of
from fraudjob.privacy import mask
from fraudjob.settings import Columns, FileOptions, Settings, Source
from fraudjob.store.records.schema import Schema
from fraudjob.wording import listed

AS_FOUND = Source()  # no format setting: each is taken from the file


def read_whole(
    path: Path,
    source: Source = AS_FOUND,
    *,
    columns: Sequence[str] | None = None,
    schema: Schema | None = None,
) -> Batch:
    """Read a file as one batch, with its rejects, unreadable cells and notes.

    `rows` has only the file's own columns, or `columns`, matched whatever their case and spaces and
    spelt as given. A column with no values is a String of nulls and is not in the schema. With the
    `schema` of another file, the columns they share get the same names and types.
    """
    if not path.is_file():
        raise UsageError(mask(f"{path} is not a file."))
    given = source.columns if isinstance(source, FileOptions) else Columns()
    if given.rates:
        raise UsageError("--rate converts a job's amount, so only init takes it.")
    settings = Settings(source=source, columns=given.replace(features=columns and list(columns)))
    with closing(read_rows(path, path.name, settings, schema or {})) as batches:
        first = next(batches)
        named = [*(columns or ()), *given.types, *given.formats, *given.missing]
        if missing := [name for name in named if not find_name(name, first.header)]:
            names = listed(first.header, most=30)
            raise UsageError(mask(f'{path.name} has no column "{missing[0]}". It has {names}.'))
        batch = _without_subtotals(join_batches([first, *batches]))
    rows, wanted = batch.rows, map(clean_name, columns or first.header)
    typed = spellings(name for name in rows.columns if name in first.schema)
    blank = pl.Series(dtype=pl.String).clear(len(rows))
    own = {n: rows[typed[name_key(n)]] if name_key(n) in typed else blank for n in wanted}
    return replace(batch, rows=pl.DataFrame(own))


def _without_subtotals(batch: Batch) -> Batch:
    """Reject rows that are labelled as totals and lack a date. A job does so for the blank time."""
    rows, labels = batch.rows, batch.rows.drop(STATUS).select(pl.col(pl.String))
    dates = [c for c in rows.select(pl.col(pl.Datetime)) if 0 < c.null_count() < len(c) / 4]
    if not (dates and labels.width):
        return batch
    label, undated = labels.to_series(), dates[0].is_null()
    a_level = label.is_in(label.filter(~undated).implode())  # a merchant may be called Total
    totals = (undated & label.str.contains(rf"^{TOTAL}\b") & ~a_level).fill_null(False)
    found = rejects_of((line, None, "the row holds totals") for line in rows[LINE].filter(totals))
    rejects = pl.concat([batch.rejects, found]).sort("line")
    return replace(batch, rows=rows.filter(~totals), rejects=rejects)


def read_table(
    path: Path,
    source: Source = AS_FOUND,
    *,
    columns: Sequence[str] | None = None,
    schema: Schema | None = None,
) -> pl.DataFrame:
    """Return the rows of `read_whole`, but refuse the file if any row or cell is unreadable."""
    batch = read_whole(path, source, columns=columns, schema=schema)
    with refusing(path.name):
        if count := len(batch.rejects):
            more = f" ({count - 1:,} more rows cannot be read either)" if count > 1 else ""
            raise LocatedRefusal(f"{first_reject(batch.rejects)}{more}. Correct or remove the row.")
        for name, (count, line) in batch.unreadable.items():
            raise LocatedRefusal(
                f'column "{name}": {count:,} of {len(batch.rows):,} values are not '
                f"{batch.schema[name].type}s (first on line {line}). "
                "Correct them or leave them blank."
            )
    return batch.rows
