"""The score step: every accepted row is scored once, and each file gets its score file."""

import logging
from collections import Counter
from functools import partial
from typing import NamedTuple

import polars as pl

from fraudjob.columns import FLAG, LABEL, LINE, MODEL, ROW, SCORE, TIME
from fraudjob.errors import explain, is_the_files
from fraudjob.findings import Finding, command_on
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import scoring_history
from fraudjob.job.score.scorer import Scorer, copied_columns
from fraudjob.levels import LevelNamer
from fraudjob.monitor.anomaly import anomaly_rank
from fraudjob.monitor.reference import count, merge_counts
from fraudjob.parallel import ParallelMap
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.store import lifecycle, parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord, Scoring
from fraudjob.store.records.monitoring import Counts, Reference
from fraudjob.times import STAMP

_RANKED_FILES = 10  # the latest of a run; each costs a forest of its own
log = logging.getLogger("fraudjob")


class _Part(NamedTuple):
    sheet: pl.DataFrame
    counts: Counts  # for drift
    factors: list[str]  # of the flagged rows
    value: float  # of the flagged rows


def score(run: Run, data: Dataset, parallel_map: ParallelMap) -> None:
    """Score the waiting files with the champion or, while there is none, rank their odd rows."""
    store, model, version = data.store, data.champion(), data.store.champion.get()
    if model is None or version is None:
        for file in [file for file in store.files.pending() if not file.reported][-_RANKED_FILES:]:
            _rank_anomalies(run, data, file)
        return
    skipped = _skipped(data, store.files.pending())
    with store.transaction():
        for file in store.files.pending():
            if len(skipped[file.number]) >= file.contents.accepted:
                store.files.save(lifecycle.finish(file))
    pending, history = store.files.pending(), None
    if pending:
        since = min(filter(None, (file.contents.start for file in pending)), default=None)
        history = scoring_history(data, model.spec, since)
    scorer = Scorer(model, version, data.settings, history, tables=data.tables)
    for file in track(pending, "Scoring"):
        try:
            with store.files.counting_crashes(file):
                _score_file(run, scorer, file, skipped[file.number], parallel_map)
        except Exception as error:
            if not is_the_files(error):
                raise
            message = f"{file.name} could not be scored. {explain(error)} Other files go on."
            told = {
                "message": message,
                "file": file.name,
                "command": command_on("discard", file.name),
            }
            run.findings.append(Finding(level="failed", kind="score_new_rows_failed", **told))


def _skipped(data: Dataset, files: list[FileRecord]) -> dict[int, pl.Series]:
    """Return, for each file, the ROW of those that have a score or predate the first model."""
    rows = parts.scan_scores(data.store.folder, files).select(ROW)
    if early := {file.number: file.place.history_to for file in files if file.place.history_to}:
        history_to = parts.FILE_NUMBER.replace_strict(early, default=None, return_dtype=STAMP)
        old = (pl.col(TIME) <= history_to).fill_null(history_to.is_not_null())
        history = data.labelled().rows.lazy().filter(old, pl.col(LABEL).is_not_null())
        rows = pl.concat([rows, history.select(ROW)])
    found = rows.with_columns(file=parts.FILE_NUMBER).collect().partition_by("file", as_dict=True)
    none = pl.DataFrame(schema={ROW: pl.Int64})
    return {file.number: found.get((file.number,), none)[ROW].unique() for file in files}


def _score_file(
    run: Run, scorer: Scorer, file: FileRecord, skipped: pl.Series, parallel_map: ParallelMap
) -> None:
    store, settings = run.store, scorer.settings
    path = file.outputs.scores_to or run.output_for(file, "scores", settings.scores.format)
    file = store.files.save(file.replace(outputs={"scores_to": path}))
    parts.clear_unfinished_scores(store.folder, file)
    reference = store.drift_references[scorer.version]
    namer = LevelNamer.of(store.schema.get(), settings.columns.entities)
    work = partial(_score_part, scorer, reference, namer, store.folder, file, skipped)
    results, done = parallel_map(work, range(file.contents.parts), threads=2), list[_Part]()
    with table_writer(run.job_dir / path, settings.scores.group) as write:
        for part in filter(None, track(results, "Scoring rows", file.contents.parts)):
            write(part.sheet)
            done.append(part._replace(sheet=part.sheet.filter(flag=1)))
    queue, counts = pl.concat(part.sheet for part in done), merge_counts(p.counts for p in done)
    parts.write_flagged(store.folder, file, queue)
    scoring = Scoring(
        path=path,
        model=scorer.version,
        rows=counts.rows,
        flagged=queue.height,
        value=sum(part.value for part in done) if settings.columns.amount else None,
        expected_loss=queue["expected_loss"].sum() if settings.columns.amount else None,
        reasons=Counter(factor for part in done for factor in part.factors),
    )
    with store.transaction():
        # Rows from the start of history have no past yet, which would pass for drift.
        if not scorer.history or file.overlaps(store.cards[scorer.version].trained_to):
            store.drift_counts[file.number] = counts
        store.seals.add(parts.scores_folder(store.folder, file, len(file.outputs.scorings)))
        store.files.save(lifecycle.finish(file, scoring))
    log.info("%s", f"Scored {mask(file.name)}: {counts.rows:,} rows, {queue.height:,} flagged.")


def _score_part(
    scorer: Scorer,
    reference: Reference,
    namer: LevelNamer,
    folder: StateFolder,
    file: FileRecord,
    skipped: pl.Series,
    part: int,
) -> _Part | None:
    rows = parts.read_rows(folder, file, part)
    rows = rows.filter(~pl.col(ROW).is_in(skipped.implode())) if len(skipped) else rows
    if rows.is_empty():
        return None
    sheet, monitored, factors = scorer.score(rows)
    issued = monitored.select(SCORE, FLAG, sheet["model"].alias(MODEL), rows[ROW])
    parts.write_scores(folder, file, part, issued)
    amount = scorer.settings.columns.amount or ""
    value = float(rows[amount].filter(issued[FLAG]).sum()) if amount in rows else 0
    counts = count(reference, monitored, rows, namer)
    return _Part(sheet, counts, [*factors.filter(issued[FLAG]).drop_nulls()], value)


def _rank_anomalies(run: Run, data: Dataset, file: FileRecord) -> None:
    """Rank a file's rows by how odd they are: the best lead that a job with no model can give."""
    if file.outputs.anomalies or data.store.cards.last_number():
        return
    rows = pl.concat(parts.each_part(data.store.folder, file), how="diagonal")
    ranks = pl.Series(anomaly_rank(rows, data.types, data.settings))
    path = run.output_for(file, "anomalies", data.settings.scores.format)
    with table_writer(run.job_dir / path, data.settings.scores.group) as write:
        write(
            rows.select(*copied_columns(rows, data.settings), anomaly_rank=ranks, source_row=LINE)
        )
    data.store.files.save(file.replace(outputs={"anomalies": path}))
