"""Turn what is new in a SQL query's result into Parquet originals.

A row can appear behind the cursor at any time, when its transaction commits late. So the cursor's
values are cut into ranges, and each pull has the database count every range. A range whose count or
checksum has changed is read again, and the rows that earlier pulls hold are left out.

The count comes before the read. Where the two do not share a snapshot, a row that commits in
between is read but not counted, which only makes the next pull read its range once more.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fraudjob.connectors.databases.query import BLANK, Query, Tally
from fraudjob.connectors.databases.session import Clause, connect
from fraudjob.disk import sha256_of
from fraudjob.intake import find_name
from fraudjob.job.context import wall_clock
from fraudjob.job.pull.unseen_rows import copy_rows, find_unseen
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileState
from fraudjob.store.records.pulls import CursorRange, PulledQuery, StoredValue

_MOST_RANGES = 32


@dataclass(frozen=True)
class Request:
    """What to pull."""

    setting: str  # that holds the query, for messages
    location: str
    text: str
    cursor: str | None
    recheck: timedelta | None = None
    watched: Sequence[str | None] = ()  # a change in these is noticed though the cursor stays
    ignored: Sequence[str] = ()  # a change in these does not make a row new
    in_order: bool = False  # of the cursor, where the last version of a row must come last
    keyed: bool = True  # whether a later step can tell a row that it has already
    set_aside: Mapping[str, FileState] = field(default_factory=dict)  # earlier pulls, by hash


class Increment(NamedTuple):
    """One pull. The caller saves `state` in the transaction that records the original."""

    state: PulledQuery
    sha256: str | None = None  # None if there was nothing new
    corrects: str | None = None  # the hash of the pull that it replaces

    def name(self, stem: str) -> str:
        """Return its file name. A date in it would make a quiet day pass for a lost label list."""
        return f"{stem}-{len(self.state.originals):05d}.parquet"


def pull_query(folder: StateFolder, request: Request, state: PulledQuery) -> list[Increment]:
    """Keep corrected pulls, and then the new rows, as originals. Nothing is saved in the ledger."""
    with connect(request.location, folder.job_dir) as session, folder.scratch() as scratch:
        query = Query(session, request.setting, request.text, request.cursor)
        puller = _Puller(folder, scratch, request, query, state)
        if request.keyed and not query.cursor:
            return [puller.snapshot()]
        return [*puller.corrections(), puller.new_rows()]


class _Puller:
    def __init__(
        self, folder: StateFolder, scratch: Path, request: Request, query: Query, state: PulledQuery
    ) -> None:
        self.folder, self.request, self.query = folder, request, query
        self.download, self.originals = scratch / "rows.parquet", list(state.originals)
        needed = self._columns([query.cursor, *request.watched])
        self.ignored = {*self._columns(request.ignored)} - {*needed}
        self.is_sound = cache(folder.is_sound)
        self.state = PulledQuery(
            cursor=f"{query.cursor} {query.types[query.cursor]}" if query.cursor else "",
            query=hashlib.sha256(request.text.encode()).hexdigest(),
            checked=wall_clock(),
        )
        self.checked = state.checked if state.query == self.state.query else None
        self.ranges = {BLANK: state.blank} | dict(enumerate(state.ranges))
        # Under another cursor, any earlier pull may hold any row.
        self.inherited: list[int] = []
        self.same_cursor = state.cursor == self.state.cursor
        if not (self.same_cursor and state.ranges):
            self.inherited = self._pulls(self.ranges)
        if not self.same_cursor:
            self.ranges = {BLANK: CursorRange(pulls=self.inherited)}
        self.ends = [each.end.value for each in self.ranges.values() if each.end]

    def snapshot(self) -> Increment:
        """Take the whole result, as from a file that is overwritten, unless it is as before."""
        if not self._read([BLANK]):
            return self._increment()
        last = self._paths(self.ranges[BLANK].pulls[-1:])
        if last and not (self._unseen(last).any() or self._lost_rows(last[0])) and self.checked:
            return self._increment()
        sha256 = self._keep(None)
        if self.originals[-1:] == [sha256]:  # retention has removed the last one
            return self._increment()
        self.ranges = {BLANK: CursorRange()}
        return self._increment(sha256, [BLANK])

    def corrections(self) -> Iterator[Increment]:
        """Take a held, refused or discarded pull again, whole, once its rows have been changed."""
        for pull in self._pulls(self.ranges) if self.same_cursor else ():
            faulty = self.originals[pull]
            if faulty not in self.request.set_aside or not (own := self._paths([pull])):
                continue
            numbers = [n for n, each in self.ranges.items() if pull in each.pulls]
            if not (self._read(numbers) and self._lost_rows(own[0])):
                continue
            others = self._paths(each for each in self._pulls(numbers) if each != pull)
            # Rows that only left, or moved their cursor, leave the rest as faulty as they were.
            discarded = self.request.set_aside[faulty] == "discarded"
            if not (discarded or self._unseen([*others, *own]).any()):
                continue
            if (unseen := self._unseen(others)).any():
                for n in numbers:
                    rest = [each for each in self.ranges[n].pulls if each != pull]
                    self.ranges[n] = self.ranges[n].replace(pulls=rest)
                yield self._increment(self._keep(unseen), numbers, faulty)

    def new_rows(self) -> Increment:
        """Take the rows beyond the cursor's last value, and those that have appeared behind it."""
        top, skipped = len(self.ends), self._expired()
        tallies, numbers = {}, [BLANK]
        if self.query.cursor:
            tallies = self.query.tally(self.ends, skipped, self._columns(self.request.watched))
            numbers = [n for n in (BLANK, *range(skipped, top)) if self._recount(n, tallies)]
        if (beyond := tallies.get(top)) and beyond.last is not None:
            self.ends.append(beyond.last)
            end, now = StoredValue.of(beyond.last), self.state.checked
            self.ranges[top] = CursorRange(end=end, opened=now, pulls=self.inherited)
            self._recount(top, tallies)
            numbers.append(top)
        # A row at the last value may have changed since, as when the cursor is a date.
        last = [top - 1] if top and self.checked and self._is_kept(top - 1) else []
        if not self._read(numbers, *(self.query.at(self.ends[n]) for n in last)):
            return self._increment()
        numbers = [*{*numbers, *last}]
        known = self._paths(self._pulls(numbers))
        unseen = self._unseen(known) if known else None
        for n in numbers:  # this pull takes the place of the originals that are gone
            kept = [each for each in self.ranges[n].pulls if self._paths([each])]
            self.ranges[n] = self.ranges[n].replace(pulls=kept)
        if unseen is not None and not unseen.any():
            return self._increment()
        return self._increment(self._keep(unseen), numbers)

    def _expired(self) -> int:
        """Count the oldest ranges, which a pull has checked after `recheck` had passed."""
        if self.request.recheck is None or self.checked is None:
            return 0
        limit = self.checked - self.request.recheck
        opened = [each.opened for each in self.ranges.values()]
        return len([*takewhile(lambda at: at is not None and at < limit, opened[1:-1])])

    def _recount(self, number: int, tallies: Mapping[int, Tally]) -> bool:
        """Note a range's count and checksum, and return whether it has to be read."""
        was, now = self.ranges[number], tallies.get(number, Tally())
        self.ranges[number] = was.replace(rows=now.rows, checksum=now.checksum)
        if not now.rows or (now.rows, now.checksum) == (was.rows, was.checksum):
            return False
        # Without its originals all its rows come again, which is only worth it if it has grown.
        return now.rows > was.rows or self._is_kept(number)

    def _is_kept(self, number: int) -> bool:
        return all(self._paths([pull]) for pull in self.ranges[number].pulls)

    def _columns(self, names: Iterable[str | None]) -> list[str]:
        return [*filter(None, (find_name(name, self.query.types) for name in names if name))]

    def _pulls(self, numbers: Iterable[int]) -> list[int]:
        return sorted({pull for number in numbers for pull in self.ranges[number].pulls})

    def _paths(self, pulls: Iterable[int]) -> list[Path]:
        hashes = (self.originals[pull] for pull in pulls)
        return [self.folder.original(each) for each in hashes if self.is_sound(each)]

    def _read(self, numbers: Iterable[int], *more: Clause) -> int:
        conditions = [*(self.query.in_range(self.ends, number) for number in numbers), *more]
        return self.query.download(conditions, self.download, in_order=self.request.in_order)

    def _unseen(self, known: Sequence[Path]) -> np.ndarray:
        return find_unseen(self.download, known, self.ignored, self.download.parent)

    def _lost_rows(self, pull: Path) -> bool:
        return bool(find_unseen(pull, [self.download], self.ignored, self.download.parent).any())

    def _keep(self, rows: np.ndarray | None) -> str:
        """Keep these rows of the download, or all, as an original, and return its hash."""

        def write(target: Path) -> str:
            if rows is None:
                self.download.replace(target)
            else:
                copy_rows(self.download, rows, target)
            return sha256_of(target)

        return self.folder.add_original(write)

    def _increment(
        self, sha256: str | None = None, numbers: Iterable[int] = (), corrects: str | None = None
    ) -> Increment:
        if sha256:
            for n in numbers:
                pulls = [*self.ranges[n].pulls, len(self.originals)]
                self.ranges[n] = self.ranges[n].replace(pulls=pulls)
            self.originals.append(sha256)
        blank, *ranges = self.ranges.values()
        state = self.state.replace(originals=[*self.originals], blank=blank, ranges=_merged(ranges))
        return Increment(state, sha256, corrects)


def _merged(ranges: list[CursorRange]) -> list[CursorRange]:
    """Join the two smallest neighbours among the older ranges, once there are too many."""
    if len(ranges) <= _MOST_RANGES:
        return ranges
    at = min(range(len(ranges) * 3 // 4), key=lambda n: ranges[n].rows + ranges[n + 1].rows)
    first, second = ranges[at : at + 2]
    both = second.replace(
        rows=first.rows + second.rows,
        checksum=first.checksum + second.checksum,
        pulls=sorted({*first.pulls, *second.pulls}),
    )
    return [*ranges[:at], both, *ranges[at + 2 :]]
