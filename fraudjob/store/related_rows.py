"""The rows of related tables, as one Parquet file in state/ for each version."""

import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from fraudjob import columns as c
from fraudjob.disk import replacing
from fraudjob.store.folder import StateFolder
from fraudjob.store.parts import dtypes
from fraudjob.store.records.related import StoredTable, TableVersion
from fraudjob.store.seals import Sealed, broken, checksum


def _path(folder: StateFolder, part: str) -> Path:
    return folder.root / "tables" / part


def _parts(tables: Iterable[StoredTable]) -> list[str]:
    return [each.part for table in tables for each in table.versions if each.part]


def write(folder: StateFolder, version: TableVersion, rows: pl.DataFrame) -> TableVersion:
    """Store a version's rows, and return its record. They count once that is saved."""
    part = f"{uuid.uuid4().hex}.parquet"
    with replacing(_path(folder, part)) as partial:
        rows.write_parquet(partial)
    path = _path(folder, part)
    return version.replace(part=part, size=path.stat().st_size, crc32=checksum(path))


def damage(folder: StateFolder, table: StoredTable) -> list[tuple[Path, str]]:
    """Return each version's file that is not as it was written, and what is wrong with it."""
    sealed: Sealed = {each.part: (each.size, each.crc32) for each in table.versions if each.part}
    return list(broken(folder.root / "tables", sealed, checksums=True))


def scan(folder: StateFolder, table: StoredTable) -> pl.LazyFrame:
    """Scan the rows of all versions in their order, with VERSION and OCCURRENCE."""
    types = {name: field.type for name, field in table.columns.items()}
    schema = dtypes(types, types) | {c.VERSION: pl.Int64(), c.OCCURRENCE: pl.Int64()}
    if not (paths := [_path(folder, part) for part in _parts([table])]):
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        paths, schema=schema, missing_columns="insert", glob=False, hive_partitioning=False
    )


def copy(folder: StateFolder, tables: Iterable[StoredTable], target: StateFolder) -> None:
    """Copy the tables' rows to another job."""
    for part in _parts(tables):
        with replacing(_path(target, part)) as partial:
            shutil.copyfile(_path(folder, part), partial)


def sweep(folder: StateFolder, kept: Iterable[StoredTable]) -> None:
    """Remove the rows that no version points to: read again since, or left by a kill."""
    wanted = set(_parts(kept))
    for path in folder.root.glob("tables/*"):
        if path.name not in wanted:
            path.unlink()
