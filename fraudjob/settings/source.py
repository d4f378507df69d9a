"""[source] and [scores]: where rows come from, and where scores go."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fraudjob.settings.base import Section
from fraudjob.settings.values import (
    Duration,
    Location,
    Names,
    Share,
    as_list,
    known_encoding,
    known_group,
)


class Source(Section):
    events: Location = "inbox"
    labels: Location | None = None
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


class Scores(Section):
    format: Literal["csv", "parquet"] = "csv"
    reasons: Literal["flagged", "all", "none"] = "flagged"
    wording: dict[str, str] = {}
    publish: Location | None = None
    group: Annotated[str, AfterValidator(known_group)] | None = None
