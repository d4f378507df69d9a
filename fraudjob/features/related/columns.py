"""Which columns may be features, which of them are amounts, and how two are compared."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.features.related.table import RelatedTable
from fraudjob.features.roles import coordinates
from fraudjob.intake import find_name
from fraudjob.intake.schema import words
from fraudjob.personal import is_personal
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.settings import Settings
from fraudjob.times import DAY

_MONEY = (
    "amount amt amnt principal price cost income inc salary balance bal limit debt installment "
    "instalment revenue deposit annuity"
)
_NOT_AMOUNTS = "id code count number num nbr rate ratio pct percent flag days months"
_MOST_COMPARED = 5  # columns of a kind in one table, which makes ten pairs
_SAMPLE = 100_000


def barred_by_settings(column: str, settings: Settings) -> bool:
    """Return whether a table's column is ignored or protected, by its full or its bare name."""
    barred = [*settings.columns.ignore, *settings.columns.protected]
    return any(find_name(name, barred) for name in (column, column.partition(".")[2]))


def withheld(table: RelatedTable, settings: Settings) -> dict[str, str]:
    """Return the table's columns that must not be features, each with the reason."""
    stored, roles, found = table.stored, settings.columns, {}
    first, positions = table.rows.head(_SAMPLE).collect(), coordinates(stored.columns)
    for name, field in stored.columns.items():
        column = table.qualified(name)
        if name in (stored.key, stored.time):
            continue
        if barred_by_settings(column, settings):
            found[column] = "it is listed in columns.ignore or columns.protected"
        elif name == stored.read_with["id"] or find_name(name, [*roles.entities, roles.id or ""]):
            found[column] = "it is an identifier"
        elif field.type in ("category", "text") and not _is_shared(first, name, stored.key):
            found[column] = "few keys share its values, so it is an identifier or free text"
        elif find_name(column, roles.trust):
            continue
        # A flag, such as "has_phone", singles no one out.
        elif name in positions or (is_personal(name) and first[name].drop_nulls().n_unique() != 2):
            found[column] = "by its name, it identifies a person"
        elif find_name(name, [roles.label or "", settings.labels.reported or ""]):
            found[column] = "it is named as the label is, so it may be written after the event"
    return found


def _is_shared(rows: pl.DataFrame, name: str, key: str) -> bool:
    """Return whether a fair part of the cells hold a value that many keys have."""
    keys = pl.col(key).n_unique().over(name)
    share = rows.drop_nulls(name).select((keys >= LEAST_ROWS_TO_NAME).mean()).item()
    return share is None or share >= 0.25


def usable_types(table: RelatedTable, settings: Settings) -> dict[str, ColumnType]:
    """Return the types of the table's columns that may be features, by qualified name."""
    barred = {table.key, table.time, *withheld(table, settings)}
    return {name: kind for name, kind in sorted(table.types.items()) if name not in barred}


def amounts(types: Mapping[str, ColumnType]) -> list[str]:
    """Return the columns of numbers whose names are those of sums of money, the plainest first."""
    named = {n: words(n.rpartition(".")[2]) for n, kind in types.items() if kind == "number"}
    money, other = {*_MONEY.split()}, {*_NOT_AMOUNTS.split()}
    found = [name for name, each in named.items() if each & money and not each & other]
    return sorted(found, key=lambda name: (len(named[name]), name))


class Pair(NamedTuple):
    """Two amounts to divide, or two dates to subtract."""

    kind: str  # "ratio" or "days"
    first: str
    second: str

    @property
    def title(self) -> str:
        if self.kind == "ratio":
            return f"{self.first} over {self.second}"
        return f"days from {self.second} to {self.first}"

    @property
    def value(self) -> pl.Expr:
        first, second = pl.col(self.first), pl.col(self.second)
        if self.kind == "ratio":
            return pl.when(second != 0).then(first / second)
        return (first - second).dt.total_microseconds() / DAY


def pairs(money: Iterable[str], dates: Iterable[str]) -> Iterator[Pair]:
    """Yield the ratios of the first few amounts, and the differences of the first few dates."""
    for kind, names in {"ratio": money, "days": dates}.items():
        for first, second in combinations([*dict.fromkeys(names)][:_MOST_COMPARED], 2):
            yield Pair(kind, first, second)
