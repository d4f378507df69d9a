"""A related table as the ledger holds it: its files in the order in which they came."""

from datetime import datetime
from typing import Any

from fraudjob.record import Record
from fraudjob.store.records.schema import Schema


class TableVersion(Record):
    """One file of a table. Its rows are those that were new, or differed from what was known."""

    name: str
    sha256: str
    run: int
    first_event_file: int  # the lowest number of an event file that had not been taken in yet
    clock: datetime | None  # the latest event that had been taken in
    part: str | None = None  # its Parquet file; None if it was refused
    size: int = 0  # of that file, in bytes
    crc32: int | None = None


class StoredTable(Record):
    """A table's versions, and how they were read. Version n is `versions[n - 1]`."""

    read_with: dict[str, Any]  # the settings; when they change, the originals are read again
    on: str  # the events' column
    key: str  # the table's own column with the same values
    time: str | None
    many: bool | None  # whether a key has many rows; None until a setting or a file says
    identity: list[str] = []  # a row replaces an earlier one that has the same values in these
    columns: Schema = {}
    versions: list[TableVersion] = []
    replayed: bool = False  # a backtest's copy: it takes no files, and its versions go by the clock

    @property
    def accepted(self) -> list[TableVersion]:
        """The versions whose files could be read."""
        return [each for each in self.versions if each.part]
