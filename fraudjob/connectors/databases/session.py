"""Connect to the database at a URL, and turn its errors into messages that quote no row."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import polars as pl
import sqlalchemy as sa

from fraudjob.errors import SourceUnreachable, UsageError
from fraudjob.settings.source import PASSWORD_VARIABLE
from fraudjob.store.records.pulls import CursorValue

PASSWORD = "FRAUDJOB_SQL_PASSWORD"
Clause = sa.ColumnElement[Any]
# By SQLSTATE, or by its first two characters.
_CAUSES = {
    "08": "the connection was lost",
    "22": "a value does not fit its type",
    "23": "a row breaks a constraint of the table",
    "25006": "the query tries to write, and a source is only read",
    "40": "it conflicts with another transaction",
    "42501": "the login lacks a permission",
    "42883": "a function or a comparison does not exist for a column's type",
    "53": "the server has run out of a resource",
    "55P03": "a table stayed locked",
    "57": "the server cancelled it, or is shutting down",
}


class Session(Protocol):
    """One connection with one transaction, which is rolled back unless it is committed."""

    dialect: sa.Dialect
    refuses_scripts: bool  # whether the driver never runs a second statement after a semicolon

    def open(self, url: sa.URL, *, write: bool) -> None:
        """Log in. Unless `write` is set, it can only read, and sees one snapshot if it can."""

    def close(self) -> None:
        """Disconnect."""

    def columns(self, select: sa.Select[Any]) -> dict[str, str]:
        """Return the name of each column, with its type if the driver tells."""

    def value(self, value: CursorValue) -> Clause:
        """Send a value apart from the text of any statement, and return what refers to it."""

    def checksum(self, columns: Sequence[Clause]) -> Clause:
        """Return a hash of these cells as an integer, or 0 where the database has no such thing."""

    def fetch(self, select: sa.Executable) -> list[tuple[Any, ...]]:
        """Return the few rows of a statement."""

    def download(self, select: sa.Select[Any], types: dict[str, str], target: Path) -> int:
        """Write a statement's rows to a Parquet file in bounded memory, and return their number."""

    def has_table(self, table: sa.Table) -> bool:
        """Return whether the table exists."""

    def execute(self, statement: sa.Executable) -> None:
        """Run a statement that gives no rows."""

    def insert(self, table: sa.Table, rows: pl.DataFrame) -> None:
        """Add rows to a table."""

    def commit(self) -> None:
        """Make the changes last."""


class DatabaseError(Exception):
    """A driver's error. Its text may quote a row, so `failing` decides whether it is shown."""

    def __init__(self, text: str, code: str | None) -> None:
        super().__init__(code)
        self.text, self.code = text, code


@contextmanager
def failing(what: str, *, quote: bool = False) -> Iterator[None]:
    """Raise a DatabaseError as SourceUnreachable. Set `quote` only where no row is involved."""
    try:
        yield
    except DatabaseError as error:
        code = error.code or ""
        cause = _CAUSES.get(code) or _CAUSES.get(code[:2])
        if quote:
            cause = " ".join(error.text.split()).rstrip(".")
        elif code:
            cause = f"{cause or 'the database refused'} ({code})"
        else:
            cause = (
                "the connection was lost, the server cancelled it, or a value does not fit its "
                "type. The server's log tells which"
            )
        raise SourceUnreachable(f"{what}: {cause}.") from None


@contextmanager
def connect(location: str, job_dir: Path, *, write: bool = False) -> Iterator[Session]:
    """Yield a session, which can only read unless `write` is set."""
    url = _with_password(location)
    session = _new_session(url, job_dir)
    try:
        with failing(f"{location} could not be opened", quote=True):
            try:
                session.open(url, write=write)
            except DatabaseError as error:
                text = error.text.replace(url.password, "***") if url.password else error.text
                raise DatabaseError(text, error.code) from None
        yield session
    finally:
        session.close()


def _new_session(url: sa.URL, job_dir: Path) -> Session:
    if url.drivername not in ("postgresql", "postgres"):
        from fraudjob.connectors.databases.alchemy import AlchemySession

        return AlchemySession(job_dir)
    try:
        from fraudjob.connectors.databases.postgres import PostgresSession
    except ImportError:
        raise UsageError("postgresql:// is not available. Install fraudjob[postgres].") from None
    return PostgresSession()


def _with_password(location: str) -> sa.URL:
    """Parse a URL, and add the password from the variable that it names, or else from PASSWORD."""
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(
            f"{location} is not a database URL. Write it as postgresql://user@host:5432/database."
        ) from None
    if named := re.fullmatch(PASSWORD_VARIABLE, url.password or ""):
        if named[1] not in os.environ:
            raise UsageError(f"{location} takes its password from {named[1]}, which is not set.")
        return url.set(password=os.environ[named[1]])
    has_login = url.username or url.host
    return url.set(password=os.environ.get(PASSWORD) or None) if has_login else url
