"""The score step: every accepted row is scored once, and each file gets its score file."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import polars as pl

from fraudjob.columns import LABEL, LINE, ROW, RULE, TIME
from fraudjob.errors import explain, is_file_fault
from fraudjob.findings import Finding, command_on
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.long_history import LongHistory
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.job.score.attacks import find_attacks
from fraudjob.job.score.cap import rows_over_cap
from fraudjob.job.score.issuing import Issued, Issuer, summed
from fraudjob.job.score.scorer import Scorer, copied_columns, scorer_for
from fraudjob.metrics.jit import thread_map
from fraudjob.monitor.anomaly import anomaly_rank
from fraudjob.parallel import ParallelMap
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.store import lifecycle, parts
from fraudjob.store.records.files import FileRecord, Scoring
from fraudjob.store.records.monitoring import Counts
from fraudjob.times import STAMP

_RANKED_FILES = 10  # the latest of a run; each costs a forest of its own
_GROUP_ROWS = 50_000  # of small files that are scored together
log = logging.getLogger("fraudjob")


def score(run: Run, data: Dataset, rules: Rulebook, parallel_map: ParallelMap) -> None:
    """Score the waiting files with the champion or, while there is none, rank their odd rows."""
    store, model, version = data.store, data.champion(), data.store.champion.get()
    if model is None or version is None:
        _rank_anomalies(run, data)
        return
    skipped = _skipped(data)
    if not (pending := store.files.pending()):
        return
    attacks, waiting = find_attacks(run, data, skipped), data.waiting()
    with ExitStack() as scratch:

        def scorer_of(version: int) -> Scorer:
            since = min(filter(None, (file.contents.start for file in pending)), default=None)
            scorer = replace(scorer_for(data, version, rules, since), attacks=attacks.members)
            if not isinstance(scorer.history, LongHistory):
                return scorer
            asked = parts.collect_few(parts.scan(store.folder, pending, [ROW]))[ROW]
            asked = asked.filter(~asked.is_in(pl.concat(skipped.values()).implode()))
            ahead = scorer.history.computed(asked, [f for f in scorer.spec.features if f.entities])
            return replace(scorer, history=scratch.enter_context(ahead))

        scorer = scorer_of(version)
        issuer = Issuer(
            scorer,
            scorer_of(waiting) if waiting else None,
            rows_over_cap(store, scorer, pending, skipped, parallel_map),
            attacks,
            store.drift_references[version],
            data.namer,
            store.folder,
        )
        groups = store.files.in_groups(pending, lambda file: file.contents.rows / _GROUP_ROWS)
        for group in track(list(groups), "Scoring"):
            _score_or_report(run, issuer, group, skipped, parallel_map)


def _skipped(data: Dataset) -> dict[int, pl.Series]:
    """Return, for each waiting file, the ROW of those that have a score or predate the first model.

    A file that has no other rows is finished here.
    """
    store, skipped, none = data.store, {}, pl.DataFrame(schema={ROW: pl.Int64})
    for files in store.files.in_groups(
        store.files.pending(), lambda file: file.contents.rows / parts.BATCH_ROWS
    ):
        scored = parts.scan_scores(store.folder, files).select(ROW).collect()
        rows = pl.concat([scored, *_before_first_model(data, files)])
        found = rows.with_columns(file=parts.FILE_NUMBER).partition_by("file", as_dict=True)
        with store.transaction():
            for file in files:
                own = found.get((file.number,), none)[ROW].unique()
                if len(own) < file.contents.accepted:
                    skipped[file.number] = own
                else:
                    store.files.save(lifecycle.finish(file))
    return skipped


def _before_first_model(data: Dataset, files: Sequence[FileRecord]) -> Iterator[pl.DataFrame]:
    """Yield the ROW of the files' labelled history."""
    early = {file.number: file.place.history_to for file in files if file.place.history_to}
    if not early:
        return
    history_to = parts.FILE_NUMBER.replace_strict(early, default=None, return_dtype=STAMP)
    old = (pl.col(TIME) <= history_to).fill_null(history_to.is_not_null())
    for rows in data.every_row(data.labelled(), files, keep=old):
        yield rows.drop_nulls(LABEL).select(ROW)


def _score_or_report(
    run: Run,
    issuer: Issuer,
    files: Sequence[FileRecord],
    skipped: Mapping[int, pl.Series],
    parallel_map: ParallelMap,
) -> None:
    """Score a group of files. If that fails, score each alone, and report the one at fault."""
    try:
        with run.store.files.counting_crashes(*files):
            _score_group(run, issuer, files, skipped, parallel_map)
    except Exception as error:
        if not is_file_fault(error):
            raise
        if len(files) > 1:
            for file in files:
                alone = [run.store.files.get(file.number)]
                _score_or_report(run, issuer, alone, skipped, parallel_map)
            return
        name = files[0].name
        message = f"{name} could not be scored. {explain(error)} Other files go on."
        told = {"message": message, "file": name, "command": command_on("discard", name)}
        run.findings.append(Finding(level="failed", kind="score_new_rows_failed", **told))


def _score_group(
    run: Run,
    issuer: Issuer,
    files: Sequence[FileRecord],
    skipped: Mapping[int, pl.Series],
    parallel_map: ParallelMap,
) -> None:
    """Score one file part by part, or several small ones at once."""
    store, scorer = run.store, issuer.scorer
    with store.transaction():
        files = [_reserve_score_file(run, file, scorer.settings.scores.format) for file in files]
    batches = list(parts.in_batches(files, _GROUP_ROWS))
    issue = partial(issuer.issue, {file.number: skipped[file.number] for file in files})
    results = parallel_map(issue, batches, threads=2)
    issued = chain.from_iterable(track(results, "Scoring rows", len(batches)))
    if len(files) == 1:
        written = [_write(run, issuer, files[0], issued)]
    else:
        each_file = [(file, [*islice(issued, file.contents.parts)]) for file in files]
        written = thread_map(lambda own: _write(run, issuer, *own), each_file)
        next(issued, None)  # which ends the map
    trained_to = store.cards[scorer.version].trained_to
    with store.transaction():
        for file, (scoring, counts) in zip(files, written, strict=True):
            # Rows from the start of history have no past yet, which would pass for drift.
            if counts.rows and (not scorer.history or file.overlaps(trained_to)):
                store.drift_counts[file.number] = counts
            store.seals.add(parts.scores_folder(store.folder, file, len(file.outputs.scorings)))
            store.files.save(lifecycle.finish(file, scoring))
    names = mask(files[0].name) if len(files) == 1 else f"{len(files)} files"
    rows = sum(scoring.rows for scoring, _ in written)
    flagged = sum(scoring.flagged for scoring, _ in written)
    log.info("%s", f"Scored {names}: {rows:,} rows, {flagged:,} flagged.")


def _reserve_score_file(run: Run, file: FileRecord, suffix: str) -> FileRecord:
    parts.clear_unfinished_scores(run.store.folder, file)
    path = file.outputs.scores_to or run.output_for(file, "scores", suffix)
    return run.store.files.save(file.replace(outputs={"scores_to": path}))


def _write(
    run: Run, issuer: Issuer, file: FileRecord, issued: Iterable[Issued | None]
) -> tuple[Scoring, Counts]:
    """Write a file's score file and keep its flagged rows. Return its record and drift counts."""
    path, done = str(file.outputs.scores_to), []
    with table_writer(run.job_dir / path, issuer.scorer.settings.scores.group) as write:
        for part in filter(None, issued):
            write(part.sheet)
            done.append(part._replace(sheet=part.sheet.clear()))
    whole = summed(done)
    parts.write_flagged(run.store.folder, file, whole.flagged)
    return issuer.record(whole, path), whole.counts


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
