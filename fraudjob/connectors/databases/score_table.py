"""The table to which scores are published. Each score file is one batch of its rows."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from fraudjob.connectors.databases.query import select_nothing
from fraudjob.connectors.databases.session import Session, connect, failing
from fraudjob.errors import UsageError

BATCH = "fraudjob_batch"


class _AddColumn(sa.schema.ExecutableDDLElement):
    def __init__(self, column: sa.Column[Any]) -> None:
        self.column = column


@compiles(_AddColumn)
def _add_column(statement: _AddColumn, compiler: Any, **_: Any) -> str:
    table = compiler.preparer.format_table(statement.column.table)
    return f"ALTER TABLE {table} ADD {compiler.get_column_specification(statement.column)}"


def replace_batch(location: str, job_dir: Path, name: str, batch: str, rows: pl.LazyFrame) -> None:
    """Make `rows` the batch's only rows in the table, in one transaction.

    The table is created if it is missing, and gains the columns that it lacks.
    """
    rows = rows.with_columns(pl.lit(batch).alias(BATCH))
    table, failure = _table(name, rows.collect_schema().items()), f"Scores could not go to {name}"
    with connect(location, job_dir, write=True) as session:
        with failing(failure, quote=True):
            _prepare(session, table)
        with failing(failure):
            session.execute(table.delete().where(table.c[BATCH] == session.value(batch)))
            for part in rows.collect_batches(chunk_size=20_000):
                if part.height:
                    session.insert(table, part)
            session.commit()


def _table(name: str, columns: Iterable[tuple[str, pl.DataType]]) -> sa.Table:
    def sql_type(column: str, dtype: pl.DataType) -> sa.types.TypeEngine[Any]:
        if dtype.is_numeric():
            return sa.Double() if dtype.is_float() else sa.BigInteger()
        return sa.String(200) if column == BATCH else sa.Text()

    schema, _, own = name.rpartition(".")
    return sa.Table(
        own,
        sa.MetaData(),
        *(sa.Column(each, sql_type(each, dtype), autoincrement=False) for each, dtype in columns),
        sa.PrimaryKeyConstraint(BATCH, "source_row"),
        schema=schema or None,
    )


def _prepare(session: Session, table: sa.Table) -> None:
    if not session.has_table(table):
        session.execute(sa.schema.CreateTable(table))
    present = session.columns(select_nothing(table))
    if BATCH not in present:
        raise UsageError(
            f'The table {table.fullname} has no column "{BATCH}", so it is not one for scores, '
            "and nothing was written. Set table under [scores] to a new name."
        )
    for column in table.c:
        if column.name not in present:
            session.execute(_AddColumn(column))
