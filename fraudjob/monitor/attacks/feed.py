"""The rows that are searched, and the keys that they are searched by."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fraudjob.columns import TIME
from fraudjob.features.keys import key_column
from fraudjob.monitor.attacks.activity import Period

_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Feed:
    """Where the rows come from. Days count from 1970, in UTC."""

    read: Callable[[int, int, Sequence[str]], pl.DataFrame]  # first day, last day, columns
    keys: Sequence[str]  # entities, and the parts of texts
    levels: Sequence[str]  # category columns
    entities: Sequence[str]
    amount: str | None
    rows_per_day: float

    @property
    def days_at_once(self) -> int:
        return max(1, int(_ROWS_AT_ONCE / max(self.rows_per_day, 1)))

    def period(self, first: int, last: int, keys: Sequence[str], *more: str) -> Period:
        """Read these days, with the columns that the keys' patterns need."""
        names = [TIME, *more, *filter(None, [self.amount]), *map(key_column, keys)]
        names += self.entities if {*keys} & {*self.keys} else []
        return Period(self.read(first, last, list(dict.fromkeys(names))), self.amount)

    def before(self, day: int, days: int) -> Iterator[tuple[int, int]]:
        """Yield the first and last day of ever longer periods before `day`, newest first."""
        oldest, size = day - days, 4
        while day > oldest:
            first = max(oldest, day - min(size, self.days_at_once))
            yield first, day - 1
            day, size = first, size * 8
