"""How far a SQL query has been pulled, and which originals hold its rows."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Self

from pydantic import TypeAdapter

from fraudjob.record import Record

CursorValue = datetime | date | int | float | Decimal | str
_TYPES = {kind.__name__: kind for kind in (datetime, date, int, float, Decimal, str)}


class StoredValue(Record):
    """A value of the cursor with its type, which JSON alone would lose."""

    type: str
    text: str

    @classmethod
    def of(cls, value: CursorValue) -> Self:
        """Return the record of a value."""
        name = next(name for name, kind in _TYPES.items() if isinstance(value, kind))
        return cls(type=name, text=str(value))

    @property
    def value(self) -> Any:
        return TypeAdapter(_TYPES[self.type]).validate_python(self.text)


class CursorRange(Record):
    """The rows beyond the end of the range before, as the database last counted them."""

    end: StoredValue | None = None  # None for the rows whose cursor is null
    opened: datetime | None = None  # by the wall clock
    rows: int = 0
    checksum: int = 0
    pulls: list[int] = []  # those that may hold its rows, as indexes of PulledQuery.originals


class PulledQuery(Record):
    cursor: str = ""  # its name and type; when they change, the ranges start anew
    query: str = ""  # a hash of the text
    checked: datetime | None = None  # by the wall clock
    originals: list[str] = []  # the hash of each pull
    ranges: list[CursorRange] = []
    blank: CursorRange = CursorRange()  # the rows whose cursor is null, or all if there is none
