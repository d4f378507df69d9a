"""PostgreSQL through ADBC, which streams a COPY straight into Arrow."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from adbc_driver_postgresql import StatementOptions, dbapi
from sqlalchemy.dialects import postgresql

from fraudjob.connectors.databases.session import Clause, DatabaseError
from fraudjob.parallel import prefetch
from fraudjob.store.records.pulls import CursorValue

_BATCH_BYTES = 2**22
_CONNECTION = {"connect_timeout": "30", "keepalives_idle": "60", "application_name": "fraudjob"}
_TIME_TYPES = ("date", "timestamp", "timestamptz")
_PLAIN_TYPES = ("bool", "int2", "int4", "int8", "float8", "numeric", "text", "varchar", "bytea")
_TYPES: dict[type, sa.types.TypeEngine[Any]] = {
    int: sa.BigInteger(),
    float: sa.Double(),
    Decimal: sa.Numeric(),
    date: sa.Date(),
    str: sa.Text(),
}


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except (dbapi.Error, pa.ArrowException, OSError) as error:  # a stream raises the last two
        text = str(error).partition("\n")[0]  # the other lines repeat the statement
        raise DatabaseError(text, getattr(error, "sqlstate", None)) from None


class PostgresSession:
    """A Session on PostgreSQL 14 or later."""

    dialect: sa.Dialect = postgresql.dialect(paramstyle="named")  # type: ignore[no-untyped-call]

    refuses_scripts = True

    def __init__(self) -> None:
        self._opened, self._values = ExitStack(), 0

    @_driver_errors()
    def open(self, url: sa.URL, *, write: bool) -> None:
        given = {"host": url.host, "port": url.port, "dbname": url.database}
        given |= {"user": url.username, "password": url.password}
        options = _CONNECTION | {key: each for key, each in given.items() if each} | dict(url.query)
        place = f"postgresql://?{urlencode(options, quote_via=quote)}"
        self._connection = self._opened.enter_context(dbapi.connect(place))
        self._cursor = self._opened.enter_context(self._connection.cursor())
        if not write:
            self._run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self._run("SET LOCAL lock_timeout = '5min'")

    def close(self) -> None:
        with suppress(dbapi.Error):  # the connection may be lost already
            self._opened.close()

    def _text(self, statement: Any) -> str:
        return str(statement.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))

    @_driver_errors()
    def _run(self, text: str, *values: str) -> Any:
        self._cursor.execute(text, values or None)
        return self._cursor.fetch_arrow_table()

    def columns(self, select: sa.Select[Any]) -> dict[str, str]:
        schema = self._run(self._text(select)).schema
        if twice := [name for name in schema.names if schema.names.count(name) > 1]:
            raise DatabaseError(f'it has two columns "{twice[0]}"; rename one with AS', None)
        return {field.name: field.metadata[b"POSTGRESQL:type"].decode() for field in schema}

    def value(self, value: CursorValue) -> Clause:
        # COPY takes no parameters, and with any the driver would hold the whole result in memory.
        self._values += 1
        name = f"fraudjob.value_{self._values}"
        self._run("SELECT set_config($1, $2, true)", name, str(value))
        is_time = isinstance(value, datetime)
        kind = sa.DateTime(bool(getattr(value, "tzinfo", None))) if is_time else _TYPES[type(value)]
        # As a subquery it is parsed once, and not for each row.
        return sa.select(sa.cast(sa.func.current_setting(name), kind)).scalar_subquery()

    def checksum(self, columns: Sequence[Clause]) -> Clause:
        # hash_record adds up its cells' hashes, so alone it would miss two rows that swap a value.
        return sa.func.hashint4(sa.func.hash_record(sa.func.row(*columns)))

    def fetch(self, select: sa.Executable) -> list[tuple[Any, ...]]:
        found = self._run(self._text(select))
        with _driver_errors():
            return list(zip(*map(_python_values, found.schema, found.columns), strict=True))

    def download(self, select: sa.Select[Any], types: dict[str, str], target: Path) -> int:
        cells = (
            _readable(each, types[each.name]).label(each.name) for each in select.selected_columns
        )
        batches = self._batches(self._text(select.with_only_columns(*cells)))
        if (first := next(batches, None)) is None:
            return 0
        schema = pa.schema((name, _stored_type(first[name])) for name in first.schema.names)
        options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(target, schema, **options) as writer:

            def write(batch: Any) -> int:
                plain = [getattr(cells, "storage", cells) for cells in batch.columns]
                writer.write_batch(pa.record_batch(plain, names=schema.names).cast(schema))
                return len(batch)

            return sum(prefetch(write, chain([first], batches)))

    def _batches(self, text: str) -> Iterator[Any]:
        with _driver_errors():
            size = {StatementOptions.BATCH_SIZE_HINT_BYTES.value: _BATCH_BYTES}
            self._cursor.adbc_statement.set_options(**size)
            self._cursor.execute(text)
            yield from filter(len, self._cursor.fetch_record_batch())

    def has_table(self, table: sa.Table) -> bool:
        name = self.dialect.identifier_preparer.format_table(table)
        return bool(self._run("SELECT to_regclass($1) IS NOT NULL", name)[0][0].as_py())

    def execute(self, statement: sa.Executable) -> None:
        self._run(self._text(statement))

    def insert(self, table: sa.Table, rows: pl.DataFrame) -> None:
        # By way of JSON, the server reads each value as the type that the table's owner chose.
        quoting = self.dialect.identifier_preparer
        name, names = quoting.format_table(table), ", ".join(map(quoting.quote, rows.columns))
        self._run(
            f"INSERT INTO {name} ({names}) SELECT {names} "
            f"FROM json_populate_recordset(NULL::{name}, $1::json)",
            rows.write_json(),
        )

    @_driver_errors()
    def commit(self) -> None:
        self._connection.commit()


def _readable(column: Clause, kind: str) -> Clause:
    """Convert a column that the driver would misread, such as money, or fail on."""
    if kind in _TIME_TYPES:
        return sa.case((sa.func.isfinite(column), column))
    if kind == "money":
        return sa.cast(column, sa.Numeric)
    if kind == "float4":  # so that 19.99 does not become 19.989999771118164
        return sa.cast(sa.cast(column, sa.Text), sa.Double)
    return column if kind in _PLAIN_TYPES else sa.cast(column, sa.Text)


def _stored_type(cells: Any) -> Any:
    """Return a column's Arrow type. Decimals come as text, and stay so if they may be ids."""
    if not hasattr(cells, "storage"):
        return cells.type
    digits = pl.Series(cells.storage)
    is_amount = digits.str.contains(r"\.").any() and not digits.str.contains(r"^-?\d{16}").any()
    return pa.float64() if is_amount else pa.string()


def _python_values(field: Any, cells: Any) -> list[Any]:
    is_decimal = field.metadata[b"POSTGRESQL:type"] == b"numeric"
    return [Decimal(each) if is_decimal and each else each for each in cells.to_pylist()]
