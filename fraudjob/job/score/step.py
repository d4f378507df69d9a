"""The score step: every accepted row is scored once, and each file gets its score file."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from fraudjob.columns import (
    ALERT,
    ATTACK,
    CAP,
    FLAG,
    LABEL,
    LINE,
    MODEL,
    POINTS,
    RATING,
    REVIEWED,
    ROW,
    RULE,
    SCORE,
    SHADOW_FLAG,
    SHADOW_MODEL,
    SHADOW_SCORE,
    TIME,
)
from fraudjob.errors import explain, is_the_files
from fraudjob.findings import Finding, command_on
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.job.score.attacks import Attacks, find_attacks
from fraudjob.job.score.cap import rows_over_cap
from fraudjob.job.score.scorer import Scorer, copied_columns, monitored, scorer_for
from fraudjob.levels import LevelNamer
from fraudjob.monitor.anomaly import anomaly_rank
from fraudjob.monitor.booked import UNLIKE
from fraudjob.monitor.reference import count, merge_counts
from fraudjob.parallel import ParallelMap
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.store import lifecycle, parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord, Scoring
from fraudjob.store.records.monitoring import Counts, Reference
from fraudjob.store.records.policy import RuleCount
from fraudjob.times import STAMP

_RANKED_FILES = 10  # the latest of a run; each costs a forest of its own
log = logging.getLogger("fraudjob")


class _Part(NamedTuple):
    sheet: pl.DataFrame
    flagged: pl.DataFrame  # of the sheet, with ATTACK
    counts: Counts  # for drift, of the rows outside attacks
    factors: list[str]  # of the flagged rows
    value: float  # of the flagged rows
    matches: Counter[str]  # rows by each rule that matched them
    deciders: Counter[str]  # rows by the rule that decided them, or by CAP
    blocked: int
    unlike_booked: int
    referred: int  # by the band to refer
    attack_rows: pl.DataFrame  # ROW and FLAG


class _Work(NamedTuple):
    """What the scoring of any part needs."""

    scorer: Scorer
    shadow: Scorer | None  # of the model that waits for sign-off
    over_cap: pl.Series | None
    attacks: Attacks
    reference: Reference
    namer: LevelNamer
    folder: StateFolder


def score(run: Run, data: Dataset, rules: Rulebook, parallel_map: ParallelMap) -> None:
    """Score the waiting files with the champion or, while there is none, rank their odd rows."""
    store, model, version = data.store, data.champion(), data.store.champion.get()
    if model is None or version is None:
        _rank_anomalies(run, data)
        return
    skipped = _skipped(data, store.files.pending())
    with store.transaction():
        for file in store.files.pending():
            if len(skipped[file.number]) >= file.contents.accepted:
                store.files.save(lifecycle.finish(file))
    if not (pending := store.files.pending()):
        return
    since = min(filter(None, (file.contents.start for file in pending)), default=None)
    attacks, waiting = find_attacks(run, data, skipped), data.waiting()
    members = attacks.members
    scorer = replace(scorer_for(data, version, rules, since), attacks=members)
    work = _Work(
        scorer,
        replace(scorer_for(data, waiting, rules, since), attacks=members) if waiting else None,
        rows_over_cap(store, scorer, pending, skipped, parallel_map),
        attacks,
        store.drift_references[version],
        data.namer,
        store.folder,
    )
    for file in track(pending, "Scoring"):
        try:
            with store.files.counting_crashes(file):
                _score_file(run, work, file, skipped[file.number], parallel_map)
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
    run: Run, work: _Work, file: FileRecord, skipped: pl.Series, parallel_map: ParallelMap
) -> None:
    store, scorer, settings = run.store, work.scorer, work.scorer.settings
    path = file.outputs.scores_to or run.output_for(file, "scores", settings.scores.format)
    file = store.files.save(file.replace(outputs={"scores_to": path}))
    parts.clear_unfinished_scores(store.folder, file)
    one_part = partial(_score_part, work, file, skipped)
    results, done = parallel_map(one_part, range(file.contents.parts), threads=2), list[_Part]()
    rows = 0
    with table_writer(run.job_dir / path, settings.scores.group) as write:
        for part in filter(None, track(results, "Scoring rows", file.contents.parts)):
            write(part.sheet)
            rows += part.sheet.height
            done.append(part._replace(sheet=part.sheet.clear()))
    queue, counts = pl.concat(part.flagged for part in done), merge_counts(p.counts for p in done)
    parts.write_flagged(store.folder, file, queue)
    deciders = sum((part.deciders for part in done), Counter[str]())
    matched = sum((part.matches for part in done), Counter[str]())
    scoring = Scoring(
        path=path,
        model=scorer.version,
        rows=rows,
        flagged=queue.height,
        value=sum(part.value for part in done) if settings.columns.amount else None,
        expected_loss=queue["expected_loss"].sum() if settings.columns.amount else None,
        reasons=Counter(factor for part in done for factor in part.factors),
        rules={
            rule.name: RuleCount(matches=matched[rule.name], hits=deciders[rule.name])
            for rule in scorer.policy.rules
        },
        blocked=sum(part.blocked for part in done),
        unlike_booked=sum(part.unlike_booked for part in done),
        referred=sum(part.referred for part in done),
        rated=settings.traits.rated,
        capped=deciders[CAP],
        attacks=work.attacks.among(pl.concat(part.attack_rows for part in done)),
        shadow=work.shadow and work.shadow.version,
    )
    with store.transaction():
        # Rows from the start of history have no past yet, which would pass for drift.
        has_past = not scorer.history or file.overlaps(store.cards[scorer.version].trained_to)
        if has_past and counts.rows:
            store.drift_counts[file.number] = counts
        store.seals.add(parts.scores_folder(store.folder, file, len(file.outputs.scorings)))
        store.files.save(lifecycle.finish(file, scoring))
    log.info("%s", f"Scored {mask(file.name)}: {rows:,} rows, {queue.height:,} flagged.")


def _score_part(work: _Work, file: FileRecord, skipped: pl.Series, part: int) -> _Part | None:
    rows, scorer = parts.read_rows(work.folder, file, part, without=skipped), work.scorer
    if rows.is_empty():
        return None
    sheet, made, factors = scorer.score(rows, work.over_cap)
    decided, flag = made.decided, made.decided[FLAG]
    issued = [made.score.alias(SCORE), flag, sheet["model"].alias(MODEL), rows[ROW]]
    referred = 0
    if scorer.settings.traits.rated:
        issued += [sheet["points"].alias(POINTS), sheet["rating"].alias(RATING)]
        referred = decided.filter(REVIEWED, pl.col(RULE).is_null()).height
    if scorer.policy.rules or work.over_cap is not None or work.attacks.records or referred:
        issued += decided.drop(FLAG, ATTACK).get_columns()
    if work.shadow:
        other = work.shadow.decide(rows)
        issued += [other.score.alias(SHADOW_SCORE), other.decided[FLAG].alias(SHADOW_FLAG)]
        issued.append(pl.repeat(work.shadow.version, len(rows), eager=True).alias(SHADOW_MODEL))
    parts.write_scores(work.folder, file, part, pl.DataFrame(issued))
    amount, ruled = scorer.settings.columns.amount or "", decided.drop_nulls(RULE)
    seen = monitored(scorer.model.spec, rows, made.values, made.score)
    # An attack has a finding of its own, and would pass for drift or for a surge of alerts.
    attacked = decided[ATTACK].is_not_null()
    seen, others = (each.filter(~attacked) if attacked.any() else each for each in (seen, rows))
    by_the_model = flag & decided[ALERT] & (decided[RULE].is_null() | (decided[RULE] == CAP))
    return _Part(
        sheet,
        sheet.with_columns(decided[ATTACK]).filter(flag),
        count(work.reference, seen, others, work.namer),
        [*factors.filter(by_the_model).drop_nulls()],
        float(rows[amount].filter(flag).sum()) if amount in rows else 0,
        Counter({each.name: int(each.sum()) for each in made.matched}),
        Counter(dict(ruled[RULE].value_counts().iter_rows())),
        ruled.filter(FLAG, ~pl.col(REVIEWED), pl.col(RULE) != CAP).height,
        sheet[UNLIKE].count() if UNLIKE in sheet else 0,
        referred,
        rows.select(ROW, flag).filter(attacked),
    )


def _rank_anomalies(run: Run, data: Dataset) -> None:
    """Rank the new files' rows by how odd they are, and mark their attacks.

    Those are the best leads that a job with no model can give.
    """
    store, settings = data.store, data.settings
    files = [file for file in store.files.pending() if not file.reported][-_RANKED_FILES:]
    if store.cards.last_number() or not files:
        return
    attacks = find_attacks(run, data, {file.number: pl.Series(dtype=pl.Int64) for file in files})
    for file in (each for each in files if not each.outputs.anomalies):
        rows = pl.concat(parts.each_part(store.folder, file), how="diagonal")
        ranks = pl.Series(anomaly_rank(rows, data.types, settings))
        rule = rows.select(ROW).join(attacks.members, ROW, "left", maintain_order="left")[RULE]
        path = run.output_for(file, "anomalies", settings.scores.format)
        with table_writer(run.job_dir / path, settings.scores.group) as write:
            copied = copied_columns(rows, settings)
            write(rows.select(*copied, anomaly_rank=ranks, source_row=LINE, rule=rule))
        found = attacks.among(rows.select(ROW))
        store.files.save(file.replace(outputs={"anomalies": path, "attacks": found}))
