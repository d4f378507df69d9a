"""Verdicts in a backtest: the stored ones as they came, and those of simulated analysts."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import polars as pl

from fraudjob.columns import ID, LABEL, QUEUED_ROW, ROW, SCORE, UNTIL
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.verdicts import accept_verdicts
from fraudjob.job.verdicts.reading import ANSWER, id_column
from fraudjob.monitor.results import versus_scores
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.records.card import HeadToHead
from fraudjob.store.records.files import FileRecord, Outputs
from fraudjob.summary.run import Summary

FOLDER = "verdicts"  # of the scratch job
StoredVerdicts = list[tuple[FileRecord, pl.DataFrame]]


def stored_verdicts(data: Dataset) -> StoredVerdicts:
    """Return each accepted verdict file with its rows, oldest first."""
    files = data.store.files.history("verdicts")
    return [(file, parts.read_rows(data.store.folder, file, 0)) for file in files]


def copy_verdicts(
    scratch: Path, stored: StoredVerdicts, start: datetime | None, end: datetime | None
) -> None:
    """Give the scratch job the files that arrived from `start` to before `end`, with their dates.

    The replay numbers its rows anew, so the verdicts find them by id.
    """
    due = [
        (file, rows.with_columns(pl.lit(None, pl.Int64).alias(QUEUED_ROW)))
        for file, rows in stored
        if file.place.arrived
        and (start or datetime.min) <= file.place.arrived < (end or datetime.min)
    ]
    if not due:
        return
    with open_job(scratch) as (store, _):
        for file, rows in due:
            copy = file.replace(number=store.files.next_number(), original_kept=False)
            copy = copy.replace(outputs=Outputs(), contents={"folder": parts.new_folder_name(copy)})
            parts.write_rows(store.folder, copy, 0, rows)
            accept_verdicts(store, copy, [])


@dataclass(frozen=True)
class Analysts:
    """Analysts who work from the top of each queue, and know every outcome that is known today."""

    per_day: int
    answers: pl.DataFrame  # ID and ANSWER, of the rows whose outcome is known
    settings: Settings

    @classmethod
    def of(cls, data: Dataset, per_day: int) -> "Analysts":
        """Return analysts who give this many verdicts a day on the job's rows."""
        known = data.labelled()
        positive = known.positive_intervals.filter(pl.col(UNTIL).is_null())[ROW]
        label = pl.coalesce(LABEL, pl.when(pl.col(ROW).is_in(positive.implode())).then(1))
        answer = label.replace_strict({1: "fraud", 0: "genuine"}).alias(ANSWER)
        batches = data.every_row(known, data.store.files.history("events"), [ID])
        answers = pl.concat(rows.select(answer, ID).drop_nulls() for rows in batches)
        return cls(per_day, answers, data.settings)

    def review(self, scratch: Path, run: Summary, day: date, due: date) -> int:
        """Hand back the top of a run's queue with the verdicts given by `due`, and count them."""
        if run.queue is None or not run.queue.flagged:
            return 0
        queue = pl.read_csv(scratch / run.queue.path, infer_schema=False, glob=False)
        name = id_column(queue.columns, self.settings)
        top = queue.head(self.per_day * (due - day).days).drop(ANSWER, strict=False)
        top = top.with_columns(pl.col(name).str.strip_prefix("'").alias(ID))
        answers = self.answers.filter(pl.col(ID).is_in(top[ID].implode()))
        top = top.join(answers, ID, "left", maintain_order="left").drop(ID)
        top.with_columns(pl.col(ANSWER).fill_null("unsure")).write_csv(
            scratch / FOLDER / f"queue-{day}.csv"
        )
        return top.height


def versus_no_verdicts(
    rows: pl.DataFrame, without: pl.DataFrame, settings: Settings
) -> HeadToHead | None:
    """Compare two replays' scores of the same mature rows, each with ID, at the first's volume."""
    both = rows.join(without.select(ID, pl.col(SCORE).alias("no verdicts")), ID)
    return versus_scores(both, both["no verdicts"], settings) if both.height else None
