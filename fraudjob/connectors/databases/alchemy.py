"""SQLite, and any other database for which SQLAlchemy has a driver."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from fraudjob.connectors.databases.session import Clause, DatabaseError
from fraudjob.errors import UsageError
from fraudjob.store.records.pulls import CursorValue

_BATCH_CELLS = 500_000
_BEGIN_WRITING = {"sqlite": "BEGIN IMMEDIATE"}
_BEGIN_READING = dict.fromkeys(["mysql", "mariadb", "oracle"], "SET TRANSACTION READ ONLY") | {
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "sqlite": "BEGIN",
}
_SCALARS = (str, int, float, Decimal, date, bytes, type(None))


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        cause = getattr(error, "orig", None) or error
        code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
        raise DatabaseError(str(cause).partition("\n")[0], code or type(cause).__name__) from None


class AlchemySession:
    """A Session through SQLAlchemy."""

    dialect: sa.Dialect
    refuses_scripts = False

    def __init__(self, job_dir: Path) -> None:
        self._job_dir, self._opened = job_dir, ExitStack()

    @_driver_errors()
    def open(self, url: sa.URL, *, write: bool) -> None:
        options: dict[str, Any] = {"poolclass": sa.NullPool, "hide_parameters": True}
        if is_sqlite := url.get_backend_name() == "sqlite":
            path = self._job_dir / Path(url.database or "").expanduser()
            if write:
                with suppress(OSError):  # it exists, or SQLite will say what is wrong
                    path.touch(0o600, exist_ok=False)
            mode = {"uri": "true", "mode": "rw" if write else "ro", "timeout": "60"}
            url = url.set(database=path.absolute().as_uri()).update_query_dict(mode)
            options["paramstyle"] = "named"
        try:
            engine = sa.create_engine(url, **options)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            driver = getattr(error, "name", None) or "its SQLAlchemy driver"
            raise UsageError(
                f"{url.drivername}:// is not available. Install {driver}, or correct the URL."
            ) from None
        self.dialect = engine.dialect
        self._connection = self._opened.enter_context(engine.connect())
        if is_sqlite:
            self.refuses_scripts = True
            sqlite: Any = self._connection.connection.driver_connection
            sqlite.create_function("fraudjob_hash", -1, lambda *row: zlib.crc32(repr(row).encode()))
        if begin := (_BEGIN_WRITING if write else _BEGIN_READING).get(self.dialect.name):
            self._connection.exec_driver_sql(begin)

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):  # the connection may be lost already
            self._opened.close()

    @_driver_errors()
    def columns(self, select: sa.Select[Any]) -> dict[str, str]:
        with self._connection.execute(select) as result:
            return dict.fromkeys(result.keys(), "")

    def value(self, value: CursorValue) -> Clause:
        return sa.bindparam(None, value, sa.types.NullType())

    def checksum(self, columns: Sequence[Clause]) -> Clause:
        is_sqlite = self.dialect.name == "sqlite"
        return sa.func.fraudjob_hash(*columns) if is_sqlite else sa.literal_column("0")

    @_driver_errors()
    def fetch(self, select: sa.Executable) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._connection.execute(select)]

    @_driver_errors()
    def download(self, select: sa.Select[Any], types: dict[str, str], target: Path) -> int:
        # A column's type shows only in its values, and in SQLite it can change from row to row.
        pieces, count, size = list[Path](), 0, _BATCH_CELLS // len(types)
        with self._connection.execute(select.execution_options(yield_per=size)) as result:
            for rows in result.partitions(size):
                pieces.append(target.with_suffix(f".{len(pieces)}"))
                columns = map(_series, types, zip(*rows, strict=True))
                pl.DataFrame(columns).write_parquet(pieces[-1], compression="lz4")
                count += len(rows)
        if pieces:
            scans = (pl.scan_parquet(each, glob=False, hive_partitioning=False) for each in pieces)
            pl.concat(scans, how="vertical_relaxed").sink_parquet(target)
        return count

    @_driver_errors()
    def has_table(self, table: sa.Table) -> bool:
        return sa.inspect(self._connection).has_table(table.name, table.schema)

    @_driver_errors()
    def execute(self, statement: sa.Executable) -> None:
        self._connection.execute(statement)

    @_driver_errors()
    def insert(self, table: sa.Table, rows: pl.DataFrame) -> None:
        # Parameters are otherwise named after their columns, in the text of the statement.
        keys = {name: f"fraudjob_{n}" for n, name in enumerate(rows.columns)}
        insert = table.insert().values({name: sa.bindparam(key) for name, key in keys.items()})
        self._connection.execute(insert, rows.rename(keys).to_dicts())

    @_driver_errors()
    def commit(self) -> None:
        self._connection.commit()


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    """Return a column of values. Mixed types, and any that Parquet lacks, become text."""
    kinds = {*map(type, values)} - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, values, pl.Float64, strict=False)
    if len(kinds) > 1 or not all(issubclass(kind, _SCALARS) for kind in kinds):
        values = [None if each is None else str(each) for each in values]
    return pl.Series(name, values)
