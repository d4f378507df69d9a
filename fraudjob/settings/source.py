"""[source] and [scores]: where rows come from, and where scores go."""

import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from importlib.metadata import entry_points
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fraudjob.settings.base import Section
from fraudjob.settings.values import (
    Duration,
    Names,
    NonEmpty,
    Share,
    as_list,
    known_encoding,
    known_group,
)

VerdictMeaning = Literal["fraud", "genuine", "unsure"]
PASSWORD_VARIABLE = r"\$\{(\w+)\}"
_DATABASES = ("postgresql", "postgres", "sqlite", "mysql", "mariadb", "mssql", "oracle")
SqlText = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


@cache
def is_database(location: str) -> bool:
    """Return whether a location is the URL of a SQL database.

    >>> is_database("mysql+pymysql://host/shop"), is_database("s3://bucket/in")
    (True, False)
    """
    if not (scheme := re.match(r"(\w+)(\+\w+)?://", location)):
        return False
    return scheme[1] in _DATABASES or scheme[1] in entry_points(group="sqlalchemy.dialects").names


def _without_password(location: str) -> str:
    login = re.match(r"[^:]*://[^:/]*:(.+)@", location, re.DOTALL)
    written = login and not re.fullmatch(PASSWORD_VARIABLE, login[1])
    if is_database(location) and (written or re.search(r"(?i)(password|pwd)(=|%3D)", location)):
        raise ValueError(
            "take the password out of the URL, and put it in FRAUDJOB_SQL_PASSWORD. To use "
            "another variable, write ${ITS_NAME} in the password's place"
        )
    return location


Location = Annotated[NonEmpty, AfterValidator(_without_password)]


def check_query(location: str | None, query: str | None, cursor: str | None, key: str) -> None:
    """Raise unless a database has a query, and nothing else has. `key` is the query's setting."""
    if location and is_database(location):
        if not query:
            raise ValueError(f'a database needs {key}, such as "select * from payments"')
    elif query or cursor:
        raise ValueError(
            f"{key} and its cursor need the URL of a database, such as postgresql://host/name or "
            "sqlite:///name.db, with its SQLAlchemy dialect installed"
        )


def with_cursor(ignore: list[str], cursor: str | None, used: Iterable[str | None]) -> list[str]:
    """Return the columns to leave unread: `ignore`, and a SQL cursor that is not among `used`.

    A cursor tells when a row was loaded or changed, so it drifts, and can give the label away.
    """
    taken = {name.lower() for name in used if name}
    return [*ignore, cursor] if cursor and cursor.lower() not in taken else ignore


class Source(Section):
    events: Location = "inbox"
    query: SqlText | None = None
    cursor: SqlText | None = None
    labels: Location | None = None
    labels_query: SqlText | None = None
    labels_cursor: SqlText | None = None
    verdicts: Location | None = None
    verdict_words: dict[str, VerdictMeaning] = {}
    recheck: Duration | None = None
    settle: Duration = timedelta(seconds=2)
    expect_every: Duration | None = None
    encodings: Annotated[
        list[Annotated[str, AfterValidator(known_encoding)]], BeforeValidator(as_list)
    ] = ["utf-8", "utf-16", "cp1252"]
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | None = None
    header_line: Annotated[int, Field(ge=1)] | None = None
    column_names: Names = []
    known_hosts: str | None = None
    max_rejected: Share = 0.05
    max_unreadable: Share = 0.05

    @model_validator(mode="after")
    def _queries_fit(self) -> Self:
        check_query(self.events, self.query, self.cursor, "query")
        check_query(self.labels, self.labels_query, self.labels_cursor, "labels_query")
        return self

    @model_validator(mode="after")
    def _verdicts_are_apart(self) -> Self:
        if self.verdicts and is_database(self.verdicts):
            raise ValueError("verdicts come as files: name a folder, and not a database")
        others = map(PurePosixPath, filter(None, [self.events, self.labels]))
        if self.verdicts and PurePosixPath(self.verdicts) in others:
            raise ValueError("verdicts need a folder of their own, apart from events and labels")
        return self


class Scores(Section):
    format: Literal["csv", "parquet"] = "csv"
    reasons: Literal["flagged", "all", "none"] = "flagged"
    wording: dict[str, str] = {}
    publish: Location | None = None
    table: Annotated[str, Field(pattern=r"^([^.\x00]+\.)?[^.\x00]+$")] = "fraudjob_scores"
    group: Annotated[str, AfterValidator(known_group)] | None = None
