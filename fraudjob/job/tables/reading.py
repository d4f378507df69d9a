"""Read a table's file into a new version, which holds only the rows that are new or changed."""

import polars as pl

from fraudjob import intake
from fraudjob.columns import OCCURRENCE, VERSION
from fraudjob.errors import FileRefused, did_you_mean
from fraudjob.findings import Finding
from fraudjob.intake.formats.detect import refusing
from fraudjob.settings import Columns, Settings, Table
from fraudjob.settings.source import with_cursor
from fraudjob.store import parts, related_rows
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.related import StoredTable, TableVersion
from fraudjob.store.records.schema import Schema
from fraudjob.wording import plural


def add_version(
    folder: StateFolder, settings: Settings, table: Table, stored: StoredTable, file: TableVersion
) -> tuple[StoredTable, list[Finding]]:
    """Return the table with this file as its next version, which is empty if it is refused."""
    try:
        name, own = f"{table.name}/{file.name}", _intake_settings(settings, table, stored)
        with folder.reading_original(file.sha256) as path:
            batch = intake.join_batches(intake.read_rows(path, name, own, stored.columns))
        with refusing(name):
            rows, schema, lost = _checked(batch, settings, table, stored)
            grown = _with_identity(stored.replace(columns=schema), table, rows)
            read, rows = len(rows), _numbered(rows, grown, settings.source.max_rejected)
    except FileRefused as refusal:
        message = f"{refusal} Rows are scored with the table as it was."
        finding = Finding(level="attention", kind="table_refused", message=message)
        return stored.replace(versions=[*stored.versions, file.replace(part=None)]), [finding]
    known = related_rows.scan(folder, grown).unique([*grown.identity, OCCURRENCE], keep="last")
    changed = rows.lazy().join(known, rows.columns, "anti", nulls_equal=True, maintain_order="left")
    version = pl.lit(len(stored.versions) + 1, pl.Int64).alias(VERSION)
    new_rows = changed.with_columns(version).collect()
    message = (
        f"{name}: {plural(read + lost, 'row')}, of which {len(new_rows):,} new "
        f"or changed, {read - len(new_rows):,} known already and {lost:,} rejected."
    )
    versions = [*stored.versions, related_rows.write(folder, file, new_rows)]
    finding = Finding(level="info", kind="table_file", message=message)
    return grown.replace(versions=versions), [finding]


def _intake_settings(settings: Settings, table: Table, stored: StoredTable) -> Settings:
    keys = [*dict.fromkeys(filter(None, [stored.key, table.id]))]
    types = table.types | dict.fromkeys(keys, "text") | ({table.time: "date"} if table.time else {})
    ignore = with_cursor(table.ignore, table.cursor, [*types, *stored.columns])
    roles = Columns(entities=keys, ignore=ignore, types=types, formats=table.formats)
    # Not validated together, since a source of labels asks for roles that a table does not have.
    return Settings(timezone=settings.timezone, columns=roles).replace(source=settings.source)


def _checked(
    batch: intake.Batch, settings: Settings, table: Table, stored: StoredTable
) -> tuple[pl.DataFrame, Schema, int]:
    """Return a file's typed rows, the table's columns with its own, and how many rows it lost."""
    rows, header, schema = batch.rows, batch.header, batch.schema
    needed = [*dict.fromkeys(filter(None, [stored.key, table.id, table.time]))]
    for name in [*needed, *stored.columns]:
        if name not in header:
            way = "correct [[tables]]" if name in needed else "list it in the table's ignore"
            hint = did_you_mean(name, header)
            raise FileRefused(f'it has no column "{name}".{hint} Export it with it, or {way}.')
        if name not in schema:
            raise FileRefused(f'column "{name}" is blank throughout. Export it again.')
    if batch.cut_short:
        raise FileRefused("its last line is cut short. Send it again.")
    total = len(rows) + len(batch.rejects)
    for name, (count, line) in batch.unreadable.items():
        if count > settings.source.max_unreadable * total:
            raise FileRefused(
                f'column "{name}": {count:,} of {total:,} values cannot be read (first on line '
                f"{line}). Correct them, or list the column in the table's ignore."
            )
    dtypes = parts.dtypes(schema, intake.types_of(schema))
    rows = rows.select(pl.col(name).cast(kind) for name, kind in dtypes.items()).drop_nulls(needed)
    if total - len(rows) > settings.source.max_rejected * total:
        raise FileRefused(
            f"{total - len(rows):,} of its {total:,} rows are malformed, or have no "
            f"{' or '.join(needed)}. Correct them, and send it again."
        )
    return rows, schema, total - len(rows)


def _with_identity(stored: StoredTable, table: Table, rows: pl.DataFrame) -> StoredTable:
    """Settle, at the first file, whether a key has many rows and what makes two rows the same."""
    if stored.identity:
        return stored
    many = stored.many
    if many is None:
        repeats = rows.n_unique() > 1.01 * rows[stored.key].n_unique()
        many = repeats or table.id not in (None, stored.key)
    if table.id:
        identity = [table.id]
    elif stored.time:
        identity = [stored.key, stored.time]
    else:
        identity = list(stored.columns) if many else [stored.key]
    return stored.replace(many=many, identity=identity)


def _numbered(rows: pl.DataFrame, stored: StoredTable, most: float) -> pl.DataFrame:
    """Add OCCURRENCE, which keeps a file's like rows apart, such as two equal lines of a basket."""
    if stored.many and not stored.read_with["id"]:
        return rows.with_columns(pl.int_range(pl.len()).over(stored.identity).alias(OCCURRENCE))
    if not stored.many and rows.n_unique() - rows.n_unique(stored.identity) > most * len(rows):
        raise FileRefused(
            f'it has several rows for one "{stored.key}", and the table is taken to have one. '
            'If that is right, set rows = "many" for it.'
        )
    last = rows.unique(stored.identity, keep="last", maintain_order=True)
    return last.with_columns(pl.lit(0, pl.Int64).alias(OCCURRENCE))
