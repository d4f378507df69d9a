"""The publish step. What fails is tried again by the next run."""

from pathlib import Path

import polars as pl

from fraudjob.connectors import sources
from fraudjob.intake.writing import STARTS_FORMULA
from fraudjob.job.context import Run
from fraudjob.settings import Settings
from fraudjob.settings.source import is_database
from fraudjob.store.records.files import FileRecord

_NUMBERS = {"score": pl.Float64, "expected_loss": pl.Float64}
_WHOLE_NUMBERS = ("flag", "model", "source_row")


def publish(run: Run, settings: Settings) -> None:
    """Copy score files to `scores.publish`, and take discarded files' rows out of a database."""
    if not (location := settings.scores.publish):
        return
    if to_database := is_database(location):
        _retract_discarded(run, settings, location)
    for file in run.store.files.history("events"):
        for turn, scoring in enumerate(file.outputs.scorings):
            if not scoring.published and (path := run.job_dir / scoring.path).exists():
                if to_database:
                    _replace_batch(run, settings, location, file, turn, _score_rows(path))
                else:
                    name = f"{path.parts[-3]}_{path.name}"
                    sources.publish(path, name, location, run.job_dir, settings.source)
                _mark(run, file, turn, published=True)


def _retract_discarded(run: Run, settings: Settings, location: str) -> None:
    """Delete withdrawn scores, which would otherwise stand beside those of the corrected rows."""
    for file in run.store.files.in_state("discarded"):
        for turn, scoring in enumerate(file.outputs.scorings):
            if not scoring.retracted:
                nothing = pl.LazyFrame(schema={"source_row": pl.Int64})
                _replace_batch(run, settings, location, file, turn, nothing)
                _mark(run, file, turn, retracted=True)


def _mark(run: Run, file: FileRecord, turn: int, **changes: bool) -> None:
    file = run.store.files.get(file.number)
    scorings = list(file.outputs.scorings)
    scorings[turn] = scorings[turn].replace(**changes)
    run.store.files.save(file.replace(outputs={"scorings": scorings}))


def _replace_batch(
    run: Run, settings: Settings, location: str, file: FileRecord, turn: int, rows: pl.LazyFrame
) -> None:
    from fraudjob.connectors.databases.score_table import replace_batch  # SQLAlchemy loads slowly

    batch = f"{settings.name[:100]}/{file.number}/{file.sha256[:12]}/{turn + 1}"
    replace_batch(location, run.job_dir, settings.scores.table, batch, rows)


def _score_rows(path: Path) -> pl.LazyFrame:
    """Scan a score file, with the job's own figures as numbers and all else as text."""
    if path.suffix == ".csv":
        # The apostrophe that keeps a spreadsheet from running a cell is no part of its value.
        cell, bare = pl.all(), pl.all().str.strip_prefix("'")
        rows = pl.scan_csv(path, infer_schema=False, glob=False)
        rows = rows.select(pl.when(bare.str.contains(STARTS_FORMULA)).then(bare).otherwise(cell))
    else:
        rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    types = _NUMBERS | dict.fromkeys(_WHOLE_NUMBERS, pl.Int64)
    names = rows.collect_schema().names()
    if "points" in names[names.index("source_row") :]:  # an earlier one is the user's own
        types["points"] = pl.Int64
    return rows.cast({name: types.get(name, pl.String) for name in names})
