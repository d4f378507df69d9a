"""The accepted files, as each new one is compared with them."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice

from fraudjob.job.ingest.staging import latest
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord, Role
from fraudjob.store.records.monitoring import Arrival

_USUAL_FILES, _USUAL_SPAN, _MOST_USUAL_FILES = 60, timedelta(days=15), 400


@dataclass(frozen=True)
class Accepted:
    """Read from the ledger once, so that a file costs the same however many came before it."""

    store: Store
    files: list[FileRecord]  # in the order of acceptance
    _arrivals: dict[int, Arrival] = field(default_factory=dict, init=False)

    def last(self, role: Role, count: int) -> list[FileRecord]:
        """Return the last files of a role, oldest first."""
        return [*islice((file for file in reversed(self.files) if file.role == role), count)][::-1]

    def usual(self, new: FileRecord) -> list[Arrival]:
        """Return the counts of the recent files, but for strays that are dated after a new one."""
        files = self.last("events", _MOST_USUAL_FILES)
        files = [f for f in files if not f.place.stray or f.overlaps(None, new.contents.end)]
        recent = 0
        if clock := latest([file.contents.clock for file in files]):
            since = clock - _USUAL_SPAN
            recent = sum(1 for file in files if (end := file.contents.end) and end > since)
        numbers = [file.number for file in files[-max(_USUAL_FILES, recent) :]]
        for number in set(numbers).difference(self._arrivals):
            self._arrivals[number] = self.store.arrivals[number]
        return [self._arrivals[number] for number in numbers]
