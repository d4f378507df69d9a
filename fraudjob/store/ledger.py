"""The SQLite ledger. A file in state/ counts only once a committed row here points to it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fraudjob.disk import replacing
from fraudjob.errors import StateDamaged, UsageError
from fraudjob.store.folder import StateFolder
from fraudjob.store.migrations import FORMAT, migrate
from fraudjob.store.outbox import Outbox
from fraudjob.store.records.brief import Brief
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.files import RowRanges
from fraudjob.store.records.monitoring import Arrival, Counts, MonitorState, Reference
from fraudjob.store.records.policy import TrainedPolicy
from fraudjob.store.records.pulls import PulledQuery
from fraudjob.store.records.related import StoredTable
from fraudjob.store.records.runs import LabelCoverage, TrainedWith, TrainingAttempt
from fraudjob.store.records.schema import Schema
from fraudjob.store.seals import Seals
from fraudjob.store.tables import Fact, Files, Log, Notes, Runs

LEDGER, _LEDGER_COPY = "ledger.sqlite", "ledger-copy.sqlite"
log = logging.getLogger("fraudjob")


class Store:
    """Everything that a job keeps. Rows and models lie under `folder`: see parts.py, models.py."""

    def __init__(self, folder: StateFolder, db: sqlite3.Connection) -> None:
        self.folder, self._db = folder, db
        self.files, self.runs, self.outbox = Files(db), Runs(db), Outbox(db)
        self.seals, self.log = Seals(db, folder.root), Log(db)
        # By file number.
        self.withheld_rows = Notes(db, "withheld", RowRanges)  # its own, kept out as repeats
        self.confirmed_rows = Notes(db, "confirmed", RowRanges)  # others', whose status it gave
        self.arrivals = Notes(db, "arrival", Arrival)
        self.briefs = Notes(db, "brief", Brief)
        self.drift_counts = Notes(db, "counts", Counts)
        # By model version. A version exists once it has its card.
        self.cards = Notes(db, "card", ModelCard)
        self.drift_references = Notes(db, "reference", Reference)
        self.trained_with = Notes(db, "trained with", TrainedWith)
        self.policies = Notes(db, "policy", TrainedPolicy)
        # By run number.
        self.monitor_states = Notes(db, "monitor", MonitorState)

        self.champion = Fact[int | None](db, "champion", int, None)
        self.waiting = Fact[int | None](db, "waiting", int | None, None)  # for sign-off
        # The latest champion that a person rolled back, for as long as that stands.
        self.rolled_back = Fact[int | None](db, "rolled back", int | None, None)
        self.logged_settings = Fact[dict[str, str] | None](db, "logged", dict[str, str], None)
        self.retired_models = Fact[dict[int, str]](db, "retired", dict[int, str], {})  # and why
        self.schema = Fact[Schema](db, "schema", Schema, {})
        self.label_coverage = Fact[LabelCoverage | None](db, "coverage", LabelCoverage, None)
        self.last_attempt = Fact[TrainingAttempt | None](db, "attempt", TrainingAttempt, None)
        self.related = Fact[dict[str, StoredTable]](db, "related", dict[str, StoredTable], {})
        self.queries = Fact[dict[str, PulledQuery]](db, "queries", dict[str, PulledQuery], {})
        self.withdrawals = Fact(db, "withdrawals", int, 0)
        # The settings under which the history was read, and under which files were last checked.
        # They are only ever compared with today's.
        self.history_settings = Fact[Any](db, "roles", Any, None)
        self.check_settings = Fact[Any](db, "reading", Any, None)
        self.history_is_stale = Fact(db, "stale", bool, False)  # a file has left it

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all the changes made within, or none. Within another, they commit with it."""
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield
            return
        self._db.execute("SAVEPOINT inner")
        try:
            yield
        except BaseException:
            if self._db.in_transaction:  # a full disk has rolled back the whole already
                self._db.execute("ROLLBACK TO inner")
            raise
        finally:
            if self._db.in_transaction:
                self._db.execute("RELEASE inner")


@contextmanager
def open_store(folder: StateFolder, *, write: bool) -> Iterator[Store]:
    """Open the store. Writers take turns under a lock that dies with its process.

    A reader neither waits nor changes anything: it upgrades a copy of an older ledger in memory.
    """
    path = folder.root / LEDGER
    with ExitStack() as stack:
        if write:
            stack.enter_context(_locked(folder))
        db = stack.enter_context(_connect(path if path.exists() else ":memory:"))
        if (found := _format(db)) > FORMAT:
            raise UsageError(
                f"This job's state has format {found}, and this fraudjob reads up to format "
                f"{FORMAT}. Nothing was changed; upgrade to a newer fraudjob."
            )
        # The second look is for a reader whose job has just had its first run.
        if not found and folder.holds_data() and not _format_at(path):
            raise StateDamaged(f"state/{LEDGER} is missing or empty, though the job has data.")
        if found < FORMAT:
            stored, db = db, stack.enter_context(_connect(path if write else ":memory:"))
            if not write:
                stored.backup(db)
            migrate(db, _format(db), folder)
        yield Store(folder, db)
        if write and db.total_changes:
            with suppress(OSError, sqlite3.Error):  # a full disk leaves the last copy in place
                _copy(db, folder.root / _LEDGER_COPY)


def ledger_problem(folder: StateFolder) -> str | None:
    """Return what is wrong with the ledger, as the end of a sentence, or None if it is sound."""
    path = folder.root / LEDGER
    try:
        if not _format_at(path):
            return "is missing or empty" if folder.holds_data() else None
        with _connect(path) as db:
            return None if _is_sound(db) else "is damaged"
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return "is damaged"


def _is_sound(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA integrity_check").fetchone()[0] == "ok")


def restore_ledger(folder: StateFolder) -> bool:
    """Put the copy from the end of the last command in the ledger's place, if it is sound."""
    path, copy = folder.root / LEDGER, folder.root / _LEDGER_COPY
    with _locked(folder), suppress(sqlite3.DatabaseError):
        if _format_at(copy):
            with _connect(copy) as db:
                if not _is_sound(db):
                    return False
                for old in folder.root.glob(f"{LEDGER}*"):  # with its journal
                    old.replace(old.with_name(f"damaged-{old.name}"))
                _copy(db, path)
            return True
    return False


@contextmanager
def _locked(folder: StateFolder) -> Iterator[None]:
    folder.create()
    if folder.is_being_written():
        log.info("Another run is working on this job; waiting for it to finish.")
    with FileLock(folder.root / "lock"):
        yield


def _connect(place: Path | str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(place, 60, isolation_level=None, check_same_thread=False))


def _copy(db: sqlite3.Connection, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(b"")
        with _connect(partial) as target:
            target.execute("PRAGMA journal_mode = OFF")
            db.backup(target)


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _format_at(path: Path) -> int:
    with _connect(path if path.exists() else ":memory:") as db:
        return _format(db)
