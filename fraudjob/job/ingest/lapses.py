"""What becomes of a held file's rows when they come again, and when its hold lapses."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from fraudjob.columns import ID, ROW, TIME
from fraudjob.findings import Finding, Level
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.repeats import deduplicate, ids_overlap
from fraudjob.job.ingest.staging import Staged, stage, withhold
from fraudjob.labels.sources import UNREAD
from fraudjob.store import lifecycle, parts
from fraudjob.store.records.files import FileRecord
from fraudjob.times import local_time
from fraudjob.wording import plural

_BLANK_FAULTS = ("blanks", "unreadable", "missing_column")


def withhold_uncorrected(
    data: Dataset, staged: Staged, fails: Callable[[pl.DataFrame], bool]
) -> Iterator[Finding]:
    """Keep out the rows for which an earlier file was held, unless they come corrected.

    They are judged by themselves, as a file that grows would otherwise dilute them.
    """
    folder = data.store.folder
    for held in data.store.files.in_state("held", "discarded"):
        columns = held.faulty_columns
        if not (columns and ids_overlap(held.contents.ids, staged.file.contents.ids)):
            continue
        if not parts.has_rows(folder, held):  # format 1 kept no rows of a held file
            continue
        was = _cells(pl.concat(parts.each_part(folder, held)), columns)
        if all(each.kind in _BLANK_FAULTS for each in held.findings if each.level == "held"):
            was = was.filter(pl.any_horizontal(pl.exclude(ID).is_null()))
        among = pl.col(ID).is_in(was[ID].implode())
        again = pl.concat(part.filter(among) for part in parts.each_part(folder, staged.file))
        unchanged = (
            _cells(again, columns).join(was, was.columns, "anti", nulls_equal=True).is_empty()
        )
        whole = again.height == staged.file.contents.accepted
        if again.height and (unchanged or (not whole and fails(again))):
            withhold(staged, again[ROW], folder, data.settings_as_written)
            level: Level = "attention" if whole else "info"
            message = (
                f"{staged.file.name} brings {plural(again.height, 'row')} for which an earlier "
                f"{held.name} was held, uncorrected. They stay out until they are corrected or "
                "that file is released."
            )
            yield Finding(level=level, kind="still_faulty", message=message, file=staged.file.name)


def _cells(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Select the id and these columns as text. One that the rows lack is blank."""
    cells = {name: pl.col(name) if name in rows else pl.lit(None) for name in columns}
    return rows.select(ID, **cells).cast(pl.String)


def lift_settled(run: Run, data: Dataset, fresh: Sequence[int]) -> None:
    """Discard each held or refused file that the `fresh` files have made needless."""
    store = data.store
    count_missing = {"events": _missing_rows, "labels": _missing_labels, "verdicts": _saved_again}
    for file in store.files.in_state(*UNREAD):
        if not (data.settings.columns.id or file.role == "verdicts"):
            continue
        missing = count_missing[file.role](data, file, fresh)
        if missing is None:
            continue
        message = f"{file.name} is no longer held: later files brought all its rows."
        finding = Finding(level="info", kind="hold_lifted", message=message)
        if missing > 0:
            listed = f" Its rejected lines are in {file.outputs.rejects}." * bool(
                file.outputs.rejects
            )
            message = (
                f"{plural(missing, 'row')} of {file.name} {'is' if missing == 1 else 'are'} still "
                f"missing: it was sent again without them, and is no longer held.{listed} Ask for "
                "those rows."
            )
            finding = Finding(
                level="attention", kind="rows_missing", message=message, file=file.name
            )
        with store.transaction():
            store.files.save(lifecycle.discard(file).replace(findings=[]))
            run.remember(finding)


def _saved_again(data: Dataset, file: FileRecord, fresh: Sequence[int]) -> int | None:
    """Return 0 if a readable file of verdicts has taken a refused one's place, and else None."""
    last = data.store.files.named(file.name, file.role)[-1]
    return 0 if last.in_history and last.number in fresh else None


def _missing_labels(data: Dataset, file: FileRecord, fresh: Sequence[int]) -> int | None:
    """Count the rows that a list's corrected copy lacks. Return None if none has come."""
    accepted = [f for f in data.store.files.named(file.name, "labels") if f.in_history]
    # Where every delivery has the same name, the next one is no correction of the last.
    if len(accepted) != 1 or accepted[0].number not in fresh or accepted[0].number < file.number:
        return None
    corrected = accepted[0].contents
    return file.contents.rows - corrected.rows + corrected.rejected


def _missing_rows(data: Dataset, file: FileRecord, fresh: Sequence[int]) -> int | None:
    """Count a held file's rejected lines that have not come again. Return None if others lack."""
    folder, settings, was = data.store.folder, data.settings_as_written, file.contents
    if file.state != "held":
        return None
    history = data.store.files.history("events")
    later = [
        f for f in history if f.place.order > file.place.order and f.overlaps(was.start, was.end)
    ]
    if not any(each.number in fresh for each in later):
        return None
    staged = stage(folder, settings, data.store.schema.get(), file)
    now = deduplicate(staged, history, folder, settings).file.contents
    if staged.refusal or now.accepted or not now.repeated:
        return None
    came = parts.scan(folder, later, [TIME])
    if was.start and was.end:
        days = (settings.local(was.start).date(), settings.local(was.end).date())
        came = came.filter(local_time(settings.timezone).dt.date().is_between(*days))
    return was.rejected - max(0, int(came.select(pl.len()).collect().item()) - was.accepted)
