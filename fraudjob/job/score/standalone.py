"""Score a frame or one file with a job's model, and change nothing in the job."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, LINE, ROW, TIME
from fraudjob.disk import sha256_of
from fraudjob.errors import FileRefused, FraudjobError, UsageError
from fraudjob.features.registry import uses_history
from fraudjob.findings import Finding
from fraudjob.intake.writing import table_writer
from fraudjob.job.admin.actions import version_number
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import columns_read, scoring_history
from fraudjob.job.policy.in_force import cutoffs
from fraudjob.job.policy.rulebook import load_rulebook
from fraudjob.job.score.scorer import Scorer, scorer_without_history
from fraudjob.job.tables.rescoring import with_tables_as_known
from fraudjob.monitor.files.checks import check_alone, check_rejects
from fraudjob.privacy import mask
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import Arrival
from fraudjob.summary.run import FileAccount
from fraudjob.wording import percent

_OWN_ROW = (pl.col(LINE) + 2**62).alias(ROW)  # after every stored row
log = logging.getLogger("fraudjob")


def score_frame(job_dir: Path, frame: Any, version: int | str | None) -> pl.DataFrame:
    """Return the score file's columns for a pandas or polars frame, which may lack the id."""
    with open_job(job_dir, write=False) as job:
        scorer = _scorer(data := Dataset(*job), version)
        settings = data.settings
        if not intake.find_name(settings.columns.id or "", map(str, getattr(frame, "columns", ()))):
            settings = settings.replace(columns={"id": None})
        batch = intake.read_frame(frame, settings, data.store.schema.get())
        if batch.rejects.height:
            line, column, cause = batch.rejects.row(0)
            raise FileRefused(mask(f'The frame, row {line}, column "{column}": {cause}.'))
        _check_columns_of_rules(scorer, batch.header)
        rows = batch.rows.with_columns(_OWN_ROW)
        seen = Arrival(
            name="the frame", header=batch.header, rows=len(rows), unreadable=batch.unreadable
        )
        _refuse_or_warn(check_alone(seen, scorer.model.spec.column_importance, settings))
        scorer = with_tables_as_known(data, scorer, rows)
        return _with_history(data, scorer, rows).score(rows).sheet


def score_file(
    job_dir: Path, path: Path, out: Path, *, version: int | str | None = None
) -> FileAccount:
    """Write the scores of one file to `out`, unless a run would hold the file."""
    with open_job(job_dir, write=False) as (store, settings):
        if out.resolve().is_relative_to(store.folder.root):
            raise UsageError("--out cannot lie in the job's state folder.")
        scorer = _scorer(data := Dataset(store, settings), version)

        def batches(settings: Settings) -> Iterator[intake.Batch]:
            for batch in intake.read_rows(path, path.name, settings, store.schema.get()):
                _check_columns_of_rules(scorer, batch.header)
                yield replace(batch, rows=batch.rows.with_columns(_OWN_ROW))

        if uses_history(scorer.spec.features):
            read = {"features": columns_read(scorer.spec), "keep": []}
            narrow = batches(data.settings.replace(columns=read))
            scorer = _with_history(data, scorer, pl.concat(each.rows for each in narrow))
        scored, flagged, lost, unreadable = 0, 0, [], dict[str, tuple[int, int]]()
        with table_writer(out, settings.scores.group) as write:
            for batch in batches(data.settings):
                write(
                    sheet := with_tables_as_known(data, scorer, batch.rows).score(batch.rows).sheet
                )
                scored, flagged = scored + sheet.height, flagged + int(sheet["flag"].sum())
                lost.append(batch.rejects)
                intake.add_unreadable(unreadable, batch)
            rejects, listed = pl.concat(lost), out.with_name(f"{out.stem}.rejects.csv")
            counts = {"name": path.name, "rows": scored + len(rejects), "rejected": len(rejects)}
            seen = Arrival(**counts, header=batch.header, unreadable=unreadable)
            _refuse_or_warn(check_alone(seen, scorer.model.spec.column_importance, settings))
            if len(rejects):
                with table_writer(listed, settings.scores.group) as write_rejects:
                    write_rejects(rejects)
                _refuse_or_warn([check_rejects(seen, rejects, str(listed), settings)])
        usual = cutoffs(data, scorer.version).in_force(settings.decision).alert_rate
        shares = percent(flagged / max(scored, 1)), percent(usual)
        log.info("v%d flagged %s of the rows; %s is usual.", scorer.version, *shares)
    paths = {"scores": str(out), "rejects": str(listed) if len(rejects) else None}
    return FileAccount(
        **counts, **paths, status="scored", sha256=sha256_of(path), accepted=scored, scored=scored
    )


def _scorer(data: Dataset, version: int | str | None) -> Scorer:
    if (version := data.store.champion.get() if version is None else version) is None:
        raise FraudjobError(
            "The job has no model yet. `fraudjob run` trains one from labelled rows."
        )
    number = version_number(data.store, version)
    return scorer_without_history(data, number, load_rulebook(data))


def _check_columns_of_rules(scorer: Scorer, header: list[str]) -> None:
    """Refuse rows that lack a column which a rule reads, since it would let them all through."""
    roles = scorer.settings.columns
    for rule in scorer.policy.rules:
        for column in {*rule.columns} & {*scorer.rulebook.columns} - {TIME}:
            if not intake.find_name(name := str(roles.id) if column == ID else column, header):
                raise FileRefused(mask(f'The rule "{rule.name}" needs the column "{name}".'))


def _refuse_or_warn(findings: list[Finding]) -> None:
    for finding in findings:
        if finding.level == "held":
            raise FileRefused(finding.message)
        log.warning("%s", finding.message)


def _with_history(data: Dataset, scorer: Scorer, rows: pl.DataFrame) -> Scorer:
    """Give the scorer the job's stored history, with these rows added to it."""
    if not uses_history(scorer.spec.features):
        return scorer
    since = rows.select(pl.min(TIME)).item() or data.clock
    return replace(scorer, history=scoring_history(data, scorer.spec, since, rows))
