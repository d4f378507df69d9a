"""Find the rows that each of the team's rules matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from fraudjob.columns import SCORE, TIME
from fraudjob.kinds import Action
from fraudjob.sql import Expression
from fraudjob.times import local_time


@dataclass(frozen=True)
class CheckedRule:
    """A rule whose names have been resolved to the columns of the rows that it will see."""

    name: str
    action: Action
    until: date | None = None  # its last day
    condition: Expression | None = None
    listed: pl.Series | None = None  # named after the column whose values it holds

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        listed = [] if self.listed is None else [self.listed.name]
        return [*(self.condition.columns if self.condition else ()), *listed]

    @property
    def reads_score(self) -> bool:
        return SCORE in self.columns


def matches(rules: Sequence[CheckedRule], rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Return a column for each rule, true where it matches. As in SQL, a blank matches nothing.

    A rule's end goes by each row's own day, so a replay decides as the live run did.
    """
    return pl.DataFrame([_matches(rule, rows, timezone).alias(rule.name) for rule in rules])


def _matches(rule: CheckedRule, rows: pl.DataFrame, timezone: str) -> pl.Series:
    tests: list[pl.Expr] = []
    if rule.condition:
        names = rule.condition.columns
        local = rows.with_columns(
            local_time(timezone, name) for name in {*names} if rows[name].dtype.is_temporal()
        )
        found = rule.condition.evaluate(local[name] for name in names)
        if found.dtype != pl.Boolean:
            raise ValueError("it must give true or false")
        tests.append(pl.lit(found))
    if rule.listed is not None:
        tests.append(pl.col(rule.listed.name).is_in(rule.listed.implode()))
    if rule.until and TIME in rows:
        tests.append((local_time(timezone).dt.date() <= rule.until).fill_null(True))
    return rows.select(pl.all_horizontal(tests).fill_null(False)).to_series()


def first_match(matched: pl.DataFrame) -> pl.Series:
    """Return the name of the first rule that matches each row, or null."""
    places = (pl.when(column).then(pl.lit(at, pl.UInt32)) for at, column in enumerate(matched))
    return pl.Series(matched.columns).gather(pl.select(pl.coalesce(places)).to_series())
