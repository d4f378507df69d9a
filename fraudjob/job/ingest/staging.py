"""Read one file into typed Parquet parts. It needs no ledger, so any worker can do it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, cast

import polars as pl

from fraudjob import intake
from fraudjob.columns import LINE, REPORTED, ROW, STATUS, TIME
from fraudjob.errors import FileRefused, StateDamaged, explain, is_file_fault
from fraudjob.findings import Finding
from fraudjob.job.context import wall_clock
from fraudjob.job.dataset import stored_types
from fraudjob.labels.lateness import WORDS
from fraudjob.monitor.files.arrival import merge_tallies, tally
from fraudjob.parallel import prefetch
from fraudjob.settings import Settings
from fraudjob.settings.source import with_cursor
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import Contents, FileRecord, LabelUpdates, RowRanges
from fraudjob.store.records.monitoring import Arrival, Tally
from fraudjob.store.records.schema import Schema
from fraudjob.times import latest_without_strays

FORMAT_SETTINGS = {"encodings", "separator", "decimal", "date_order", "sheet", "header_line"}
FORMAT_SETTINGS |= {"column_names"}
_MOST_STATUSES = 100
_LARGEST = 1e150  # the square of a larger number overflows


@dataclass
class Staged:
    """A file as read, before the job has accepted it."""

    file: FileRecord
    given: Schema  # that it was read under
    schema: Schema
    refusal: str | None = None
    header: list[str] = field(default_factory=list)
    unreadable: dict[str, tuple[int, int]] = field(default_factory=dict)
    rejects: pl.DataFrame = field(default_factory=pl.DataFrame)
    cut_short: bool = False
    notes: list[Finding] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    relabelled: list[tuple[str | None, str | None, int]] = field(default_factory=list)  # from, to

    changed: dict[str, int] = field(default_factory=dict)  # repeats that differ, by column
    changed_rows: int = 0
    confirmed: RowRanges = field(default_factory=RowRanges)  # stored rows whose status it gives
    withheld: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))

    def count(self, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
        """Add rows to the counts that the checks will need, and pass them on."""
        if self.file.role == "events":
            types = stored_types(self.schema, settings)
            self.tallies.append(tally(rows, types, settings, self.schema))
        return rows

    def change(self, **changes: Any) -> None:
        """Change fields of the file's record, which is not saved yet."""
        self.file = self.file.replace(**changes)

    def arrival(self) -> Arrival:
        """Return what the checks compare with other files."""
        return Arrival(
            **self.file.contents.model_dump(include={"rows", "repeated", "rejected"}),
            name=self.file.name,
            header=self.header,
            unreadable=self.unreadable,
            relabelled=self.file.updates.count,
            changed=self.changed,
            tally=merge_tallies(self.tallies),
            released=self.file.released,
        )


def stage(folder: StateFolder, settings: Settings, schema: Schema, file: FileRecord) -> Staged:
    """Read a file's original into new parts, which count for nothing until the file is saved.

    Whatever goes wrong with this one file becomes its refusal.
    """
    require_original(folder, file)
    try:
        with folder.reading_original(file.sha256) as path:
            return _read(folder, settings, schema, file, path)
    except Exception as error:
        if not is_file_fault(error):
            raise
        return Staged(file, schema, schema, refusal=refusal_of(file, error))


def require_original(folder: StateFolder, file: FileRecord) -> None:
    """Raise StateDamaged unless the file's original is as it came."""
    # A file that has only just been fetched was hashed on its way in.
    fresh = not (file.place.run or file.place.rank) and folder.has_original(file.sha256)
    if not (fresh or folder.is_sound(file.sha256)):
        path = folder.original(file.sha256).relative_to(folder.job_dir)
        raise StateDamaged(f"{path}, the original of {file.name}, is missing or has changed.")


def refusal_of(file: FileRecord, error: Exception) -> str:
    """Return what to tell of a file on which an error was raised."""
    if isinstance(error, FileRefused):
        return str(error)
    return f"{file.name} cannot be read; it may be damaged. {explain(error)} Ask for it again."


def _read(
    folder: StateFolder, settings: Settings, schema: Schema, file: FileRecord, path: Path
) -> Staged:
    read_with = settings.source.model_dump(mode="json", include=FORMAT_SETTINGS)
    fresh = Contents(folder=parts.new_folder_name(file), read_with=read_with)
    staged = Staged(file.replace(contents=fresh, updates=LabelUpdates()), schema, schema)
    statuses, rejects, rows, listed = Counter[str](), [], 0, file.role == "labels"
    dates = []

    def store(numbered: tuple[int, intake.Batch]) -> intake.Batch:
        parts.write_rows(folder, staged.file, numbered[0], numbered[1].rows)
        return numbered[1]

    role: intake.Role = "labels" if file.role == "labels" else "events"
    ask = not file.contents.accepted  # a file that is read again was accepted as it is
    batches = intake.read_rows(
        path, file.name, _ignoring_cursor(settings, schema), schema, role=role, ask=ask
    )
    for batch in prefetch(store, enumerate(batches)):
        rows += batch.rows.height + batch.rejects.height
        rejects.append(batch.rejects)
        dates.append(pl.DataFrame([batch.rows[n] for n in (TIME, REPORTED) if n in batch.rows]))
        staged.schema = batch.schema if file.role == "events" else schema
        staged.header = list(batch.header)
        staged.notes += batch.notes
        staged.cut_short |= batch.cut_short
        _refuse_absurd_numbers(file, batch.rows)
        staged.count(batch.rows, settings)
        intake.add_unreadable(staged.unreadable, batch)
        if STATUS in batch.rows.columns:
            words = batch.rows.select(WORDS if settings.labels.days_past_due else STATUS)
            found = words.to_series().drop_nulls().value_counts(sort=True)
            statuses.update(dict(found.head(_MOST_STATUSES).iter_rows()))
            listed = False
    common, staged.rejects = dict(statuses.most_common(_MOST_STATUSES)), pl.concat(rejects)
    staged.change(
        contents={"parts": len(rejects), "rows": rows, "statuses": common, "listed": listed}
    )
    _set_dates(staged, pl.concat(dates))
    return staged


def _ignoring_cursor(settings: Settings, schema: Schema) -> Settings:
    roles = settings.columns
    used = [*schema, roles.id, roles.time, roles.label, roles.amount, settings.labels.reported]
    used += [*roles.entities, *roles.trust, *(roles.features or ())]
    ignore = with_cursor(roles.ignore, settings.source.cursor, used)
    return settings.replace(columns={"ignore": ignore})


def _refuse_absurd_numbers(file: FileRecord, rows: pl.DataFrame) -> None:
    for cells in (each for each in rows.get_columns() if each.dtype == pl.Float64):
        if max(abs(cast(float, end or 0)) for end in (cells.min(), cells.max())) > _LARGEST:
            at = (cells.abs() > _LARGEST).arg_true()
            raise FileRefused(
                f'{file.name}, column "{cells.name}": the number on line {rows[LINE][at[0]]} is '
                "too large to calculate with. Correct it, or leave the cell blank."
            )


def drop_rows(staged: Staged, rows: pl.Series, folder: StateFolder, settings: Settings) -> None:
    """Take these values of ROW out of the staged parts, and count and date the rest anew."""
    clock, kept, staged.tallies = staged.file.contents.clock, ~pl.col(ROW).is_in(rows.implode()), []
    parts.rewrite_rows(folder, staged.file, lambda part: staged.count(part.filter(kept), settings))
    _set_dates(staged, parts.scan(folder, [staged.file], [TIME, REPORTED]).collect())
    if settings.labels.reported:
        staged.change(contents={"clock": clock})  # the dropped rows' label dates still count


def withhold(staged: Staged, rows: pl.Series, folder: StateFolder, settings: Settings) -> None:
    """Count accepted rows as repeats after all. A later reading of the file will do the same."""
    if len(rows):
        drop_rows(staged, rows, folder, settings)
        was, staged.withheld = staged.file.contents, pl.concat([staged.withheld, rows])
        staged.change(
            contents={"accepted": was.accepted - len(rows), "repeated": was.repeated + len(rows)}
        )


def _set_dates(staged: Staged, dates: pl.DataFrame) -> None:
    """Note the file's first and last event, and how far it moves the job's clock."""
    start = end = clock = None
    if TIME in dates and staged.file.role == "events":
        times = dates[TIME].drop_nulls()
        start, end, clock = times.min(), times.max(), latest_without_strays(times)
    if REPORTED in dates:
        past = dates[REPORTED] <= wall_clock() + timedelta(days=1)
        clock = latest([clock, latest_without_strays(dates[REPORTED].filter(past))])
    staged.change(contents={"start": start, "end": end, "clock": clock})


def latest_event(files: Iterable[FileRecord]) -> datetime | None:
    """Return the time of these files' latest event. Their clock may be ahead of it, by labels."""
    ends = ((file.contents.end, file.contents.clock) for file in files)
    return latest(min(end, clock) for end, clock in ends if end and clock)


def latest(moments: Iterable[datetime | None]) -> datetime | None:
    """Return the latest of the moments that are not None."""
    return max(filter(None, moments), default=None)
