"""A user's query as a subquery: count its rows by ranges of the cursor, and download ranges."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from fraudjob.connectors.databases.session import Clause, Session, failing
from fraudjob.errors import UsageError, did_you_mean
from fraudjob.store.records.pulls import CursorValue

BLANK = -1  # the number of the range whose cursor is null


class Tally(NamedTuple):
    rows: int = 0
    checksum: int = 0
    last: CursorValue | None = None


def select_nothing(source: sa.FromClause) -> sa.Select[Any]:
    """Return a statement that gives the source's columns, and no row."""
    return sa.select(sa.literal_column("*")).select_from(source).where(sa.false())


class Query:
    """The query of one setting, such as source.query, in an open session."""

    def __init__(self, session: Session, setting: str, text: str, cursor: str | None) -> None:
        self._session, self._failure = session, f"{setting} failed"
        text = text.strip().rstrip(";")
        if ";" in text and not session.refuses_scripts:  # a COMMIT would end the read-only mode
            raise UsageError(
                f"{self._failure}: it must be one statement, with no semicolon inside."
            )
        if session.dialect.paramstyle in ("format", "pyformat"):
            text = text.replace("%", "%%")
        # Unlike sa.text, an unquoted name leaves the query's colons alone.
        self._verbatim = sa.quoted_name(f"(\n{text}\n)", quote=False)
        with failing(self._failure, quote=True):
            self.types = session.columns(select_nothing(sa.table(self._verbatim).alias("source")))
        self._source = sa.table(self._verbatim, *map(sa.column, self.types)).alias("source")
        self.cursor = cursor
        if cursor and cursor not in self.types:
            alike = [name for name in self.types if name.lower() == cursor.lower()]
            if not alike:
                raise UsageError(
                    f'{setting} gives no column "{cursor}", which is its cursor.'
                    + (did_you_mean(cursor, self.types) or " Select it too.")
                )
            self.cursor = alike[0]

    @property
    def _cursor(self) -> Clause:
        return self._source.c[self.cursor] if self.cursor else sa.null()

    def _value(self, value: CursorValue) -> Clause:
        with failing(self._failure):
            return self._session.value(value)

    def tally(
        self, ends: Sequence[CursorValue], skipped: int, columns: Iterable[str]
    ) -> dict[int, Tally]:
        """Count the rows of each range, with a checksum of the cursor and these columns.

        Range n lies beyond `ends[n - 1]`, through `ends[n]`, and the last has no end. The first
        `skipped` ranges are left out.
        """
        cursor, values = self._cursor, [self._value(end) for end in ends]
        beyond = [(cursor > values[n], n + 1) for n in reversed(range(skipped, len(ends)))]
        number = sa.case((cursor.is_(None), BLANK), *beyond, else_=skipped)
        checksum = self._session.checksum([cursor, *(self._source.c[name] for name in columns)])
        rows = sa.select(number.label("number"), checksum.label("hash"), cursor.label("place"))
        if skipped:
            rows = rows.where((cursor > values[skipped - 1]) | cursor.is_(None))
        own = rows.subquery("numbered").c
        totals = sa.func.count(), sa.func.sum(own.hash), sa.func.max(own.place)
        with failing(self._failure):
            if ends:
                found = self._session.fetch(sa.select(own.number, *totals).group_by(own.number))
            else:  # the same with no groups, which PostgreSQL spreads over its cores
                blank = sa.case((own.place.is_(None), own.hash))
                both = sa.select(*totals, sa.func.count(blank), sa.func.sum(blank))
                [(count, total, last, blanks, of_blanks)] = self._session.fetch(both)
                rest = (total or 0) - (of_blanks or 0)
                found = [(BLANK, blanks, of_blanks or 0, None), (0, count - blanks, rest, last)]
        if not all(isinstance(last, (*get_args(CursorValue), type(None))) for *_, last in found):
            raise UsageError(
                f'The cursor "{self.cursor}" must be a number, a date, a time or text.'
            )
        return {n: Tally(count, int(total), last) for n, count, total, last in found}

    def in_range(self, ends: Sequence[CursorValue], number: int) -> Clause:
        """Return the condition for the rows of one range."""
        if number == BLANK:
            return self._cursor.is_(None)
        within = self._cursor <= self._value(ends[number])
        return within & (self._cursor > self._value(ends[number - 1])) if number else within

    def at(self, value: CursorValue) -> Clause:
        """Return the condition for the rows that have this value of the cursor."""
        return self._cursor == self._value(value)

    def download(self, conditions: Sequence[Clause], target: Path, *, in_order: bool) -> int:
        """Write the rows that meet any of the conditions to Parquet, and return their number."""
        rows = sa.select(*self._source.c).where(sa.or_(sa.false(), *conditions))
        if in_order and self.cursor:
            rows = rows.order_by(sa.case((self._cursor.is_(None), 0), else_=1), self._cursor)
        with failing(self._failure):
            return self._session.download(rows, self.types, target)
