"""The ledger's tables, each behind typed methods."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from sqlite3 import Connection
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter

from fraudjob.record import Record
from fraudjob.store.lifecycle import MOVES
from fraudjob.store.records.files import FileRecord, FileState, Role
from fraudjob.store.records.policy import LogEntry
from fraudjob.store.records.runs import RunRecord

T = TypeVar("T")
R = TypeVar("R", bound=Record)
_IN_HISTORY = "state IN ('pending', 'done')"
_MOST_IN_GROUP = 200


@lru_cache(maxsize=512)  # each new file is compared with the same few hundred
def _parsed(shape: type[Record], text: str) -> Record:
    return shape.model_validate_json(text)


@lru_cache(maxsize=2**14)
def _file(text: str) -> FileRecord:
    return FileRecord.model_validate_json(text)


class Fact(Generic[T]):
    """One value of the job's."""

    def __init__(self, db: Connection, key: str, shape: Any, default: T) -> None:
        self._db, self._key, self._shape, self._default = db, key, TypeAdapter(shape), default

    def get(self) -> T:
        found = self._db.execute("SELECT value FROM facts WHERE key = ?", [self._key]).fetchone()
        return self._shape.validate_json(found[0]) if found else self._default

    def set(self, value: T) -> None:
        text = self._shape.dump_json(value).decode()
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [self._key, text])


@dataclass(frozen=True)
class Notes(Generic[R]):
    """Bulky records, each under the number of its file, run or model, and read only on demand."""

    _db: Connection
    _kind: str
    _shape: type[R]

    def get(self, number: int | None) -> R | None:
        query = "SELECT record FROM notes WHERE kind = ? AND number = ?"
        found = self._db.execute(query, [self._kind, number]).fetchone()
        return cast(R, _parsed(self._shape, found[0])) if found else None

    def __getitem__(self, number: int) -> R:
        if (found := self.get(number)) is None:
            raise KeyError(number)
        return found

    def __setitem__(self, number: int, record: R) -> None:
        values = [self._kind, number, record.model_dump_json()]
        self._db.execute("REPLACE INTO notes VALUES (?, ?, ?)", values)

    def last_number(self, below: int = 2**62) -> int:
        """Return the highest number in use, or 0."""
        query = "SELECT coalesce(max(number), 0) FROM notes WHERE kind = ? AND number < ?"
        return int(self._db.execute(query, [self._kind, below]).fetchone()[0])

    def drop_below(self, number: int) -> None:
        """Delete the records under lower numbers."""
        self._db.execute("DELETE FROM notes WHERE kind = ? AND number < ?", [self._kind, number])


class Log:
    """The record of changes. Entries are only ever added."""

    def __init__(self, db: Connection) -> None:
        self._entries = Notes(db, "log", LogEntry)

    def add(self, entry: LogEntry) -> None:
        """Append an entry."""
        self._entries[self._entries.last_number() + 1] = entry

    def all(self) -> list[LogEntry]:
        """Return every entry, oldest first."""
        return [self._entries[at] for at in range(1, self._entries.last_number() + 1)]


@dataclass(frozen=True)
class Files:
    """The source files. Each query goes by an index, and parses only the records that it finds."""

    _db: Connection

    def _select(self, where: str, *values: object, by: str = "number") -> list[FileRecord]:
        query = f"SELECT record FROM files WHERE {where} ORDER BY {by}"
        return [_file(text) for (text,) in self._db.execute(query, values)]

    def _greatest(self, column: str, where: str = "true") -> Any:
        return self._db.execute(f"SELECT max({column}) FROM files WHERE {where}").fetchone()[0]

    def get(self, number: int) -> FileRecord:
        """Return the file with this number."""
        return self._select("number = ?", number)[0]

    def all(self) -> list[FileRecord]:
        """Return every file, in the order of arrival."""
        return self._select("true")

    def in_state(self, *states: FileState) -> list[FileRecord]:
        """Return the files in any of these states."""
        return self._select(f"state IN ({','.join('?' * len(states))})", *states)

    def pending(self) -> list[FileRecord]:
        """Return the accepted files that wait to be scored, in the order of acceptance."""
        return self._select("state = 'pending'", by="place")

    def history(self, role: Role | None = None, last: int = -1) -> list[FileRecord]:
        """Return the accepted files, or the `last` of them, in the order of acceptance.

        Verdicts are neither rows nor labels, so their files come only when asked for by role.
        """
        where = f"{_IN_HISTORY} AND coalesce(role = ?, role <> 'verdicts')"
        return self._select(where, role, last, by="place DESC LIMIT ?")[::-1]

    def unreported(self) -> list[FileRecord]:
        """Return the files of which the next report has something to say."""
        return self._select("news IN ('all', 'scores')")

    def with_content(self, sha256: str, role: Role) -> list[FileRecord]:
        """Return the files of this role that have this hash."""
        return self._select("sha256 = ? AND role = ?", sha256, role)

    def named(self, name: str, role: Role) -> list[FileRecord]:
        """Return the files that came under this name, in the order of arrival."""
        return self._select("name = ? AND role = ?", name, role)

    def names(self, role: Role) -> list[str]:
        """Return the name of every file that has come, whatever became of it."""
        return [
            name for (name,) in self._db.execute("SELECT name FROM files WHERE role = ?", [role])
        ]

    def received(self, role: Role, last: int) -> list[FileRecord]:
        """Return the `last` files that were no copy of an earlier one, in the order of arrival."""
        return self._select("role = ? AND state <> 'repeat'", role, last, by="number DESC LIMIT ?")[
            ::-1
        ]

    def next_number(self) -> int:
        """Return the number for the next file that arrives."""
        return int(self._greatest("number") or 0) + 1

    def next_order(self) -> int:
        """Return the place of the next file that is checked."""
        return int(self._greatest("place") or 0) + 1

    def clock(self) -> datetime | None:
        """Return the latest event or label date in the history."""
        # The plus makes SQLite walk the index of clocks, and stop at the first file that counts.
        text = self._greatest("clock", f"+{_IN_HISTORY}")
        return datetime.fromisoformat(text) if text else None

    def save(self, file: FileRecord) -> FileRecord:
        """Store the record. Raise ValueError for a change of state that the lifecycle forbids."""
        before: FileState = next((f.state for f in self._select("number = ?", file.number)), "new")
        if file.state not in {before, *MOVES[before]}:
            raise ValueError(f"A file cannot go from {before} to {file.state}.")
        self._db.execute(
            "INSERT INTO files (number, record) VALUES (?, ?) "
            "ON CONFLICT (number) DO UPDATE SET record = excluded.record",
            [file.number, file.model_dump_json()],
        )
        return file

    @contextmanager
    def counting_crashes(self, *files: FileRecord) -> Iterator[None]:
        """Raise the files' crash counters, and undo that on exit, so that only crashes count."""
        numbers = ",".join(str(file.number) for file in files)
        query = f"UPDATE files SET crashes = crashes + ? WHERE number IN ({numbers})"
        self._db.execute(query, [1])
        try:
            yield
        finally:
            self._db.execute(query, [-1])

    def in_groups(
        self, files: Iterable[FileRecord], share: Callable[[FileRecord], float]
    ) -> Iterator[list[FileRecord]]:
        """Group small files, in order, to be worked on together. `share` is of a whole group.

        A file that was there when the process died goes alone, so that the one at fault is found.
        """
        suspects = {n for (n,) in self._db.execute("SELECT number FROM files WHERE crashes > 0")}
        group, taken = list[FileRecord](), 0.0
        for file in files:
            more = math.inf if file.number in suspects else max(share(file), 1 / _MOST_IN_GROUP)
            if group and taken + more > 1:
                yield group
                group, taken = [], 0
            group.append(file)
            taken += more
        if group:
            yield group

    @contextmanager
    def limited_to(self, numbers: Iterable[int]) -> Iterator[None]:
        """Hide all other files from this reader's queries, to see the job as it once was."""
        # A temporary view belongs to the connection, and is found before the table of that name.
        self._db.execute(
            "CREATE TEMP VIEW files AS SELECT * FROM main.files "
            f"WHERE number IN ({','.join(map(str, numbers))})"
        )
        try:
            yield
        finally:
            self._db.execute("DROP VIEW temp.files")

    def take_crashers(self, crashes: int) -> list[FileRecord]:
        """Return the unfinished files with that many crashes, and reset their counters."""
        where = "state IN ('new', 'pending') AND crashes >= ?"
        found = self._select(where, crashes)
        self._db.execute(f"UPDATE files SET crashes = 0 WHERE {where}", [crashes])
        return found

    def last_seen(self, url: str) -> tuple[str, str]:
        """Return the stamp and the hash that a source file had when it was last fetched."""
        found = self._db.execute("SELECT stamp, sha256 FROM seen WHERE url = ?", [url]).fetchone()
        return found or ("", "")

    def mark_seen(self, url: str, stamp: str, sha256: str) -> None:
        """Keep the stamp and the hash of a source file that was just fetched."""
        self._db.execute("REPLACE INTO seen VALUES (?, ?, ?)", [url, stamp, sha256])


@dataclass(frozen=True)
class Runs:
    _db: Connection

    def get(self, number: int) -> RunRecord:
        """Return the run with this number."""
        found = self._db.execute("SELECT record FROM runs WHERE number = ?", [number])
        return RunRecord.model_validate_json(found.fetchone()[0])

    def latest(self, count: int = -1) -> list[RunRecord]:
        """Return all runs, or the last `count`, latest first."""
        found = self._db.execute("SELECT record FROM runs ORDER BY number DESC LIMIT ?", [count])
        return [RunRecord.model_validate_json(text) for (text,) in found]

    def save(self, run: RunRecord) -> None:
        self._db.execute("REPLACE INTO runs VALUES (?, ?)", [run.number, run.model_dump_json()])
