"""Find the cases that `decision.cap` has no room for, across all the files of a run."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from fraudjob.columns import ATTACK, FLAG, REVIEWED, ROW, RULE, TIME
from fraudjob.errors import is_file_fault
from fraudjob.job.score.scorer import Scorer
from fraudjob.parallel import ParallelMap
from fraudjob.policy.decision import DAY, IN_ATTACK, PRIORITY, expected_loss, over_cap
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.times import local_time


def rows_over_cap(
    store: Store,
    scorer: Scorer,
    files: Sequence[FileRecord],
    skipped: Mapping[int, pl.Series],
    parallel_map: ParallelMap,
) -> pl.Series | None:
    """Return the ROW of each case to cut, or None if there is no cap.

    It scores the files once beforehand, since a day's best cases may come in its last part. Cases
    that were issued stand, so a run that was killed cuts the same rows when it is taken up.
    An attack's rows take no place and are never cut.
    """
    if not (cap := scorer.settings.decision.cap):
        return None
    found: list[pl.DataFrame] = []
    for file in files:
        work = partial(_cases, scorer, store.folder, file, skipped[file.number])
        try:
            with store.files.counting_crashes(file):
                each_part = parallel_map(work, range(file.contents.parts), threads=2)
                found += [cases for cases in each_part if cases is not None]
        except Exception as error:
            if not is_file_fault(error):  # or else scoring it fails too, and says so
                raise
    if not found:
        return None
    return over_cap(pl.concat(found), cap, _issued_cases(store, files, scorer.settings))[ROW]


def _day(settings: Settings) -> pl.Expr:
    return local_time(settings.timezone).dt.date().alias(DAY)


def _cases(
    scorer: Scorer, folder: StateFolder, file: FileRecord, skipped: pl.Series, part: int
) -> pl.DataFrame | None:
    rows, settings = parts.read_rows(folder, file, part, without=skipped), scorer.settings
    if rows.is_empty():
        return None
    made = scorer.decide(rows)
    priority = made.score
    if settings.decision.cap_by == "expected_loss":
        priority = expected_loss(
            made.score, made.rows[str(settings.columns.amount)], settings.decision
        )
    cases = rows.select(ROW, _day(settings), made.decided[RULE], priority.alias(PRIORITY))
    return cases.filter(made.decided[REVIEWED], made.decided[ATTACK].is_null())


def _issued_cases(store: Store, files: Sequence[FileRecord], settings: Settings) -> pl.DataFrame:
    """Return the DAY of each case that was issued for the days of these files."""
    start = min(filter(None, (file.contents.start for file in files)))
    midnight = settings.utc(
        settings.local(start).replace(hour=0, minute=0, second=0, microsecond=0)
    )
    earlier = [f for f in store.files.history() if f.outputs.scorings and f.overlaps(midnight)]
    scores = parts.scan_scores(store.folder, earlier)
    reviewed = pl.col(FLAG) & (settings.traits.on_alert == "review")
    if REVIEWED in scores.collect_schema():
        reviewed = pl.coalesce(REVIEWED, reviewed)
        reviewed &= ~IN_ATTACK
    times = parts.scan(store.folder, earlier, [ROW, TIME])
    return times.join(scores.filter(reviewed), ROW, "semi").select(_day(settings)).collect()
