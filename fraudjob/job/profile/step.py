"""The profile steps: each new file in brief, and a new model's training rows in full."""

import logging
from functools import partial
from typing import NamedTuple

from fraudjob import profile as profiles
from fraudjob.columns import LABEL, TIME, ColumnType
from fraudjob.findings import Finding
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset, stored_types
from fraudjob.job.train.training_rows import sample_evenly, training_set
from fraudjob.levels import LevelNamer
from fraudjob.parallel import ParallelMap
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.brief import Brief
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.profile import Profile
from fraudjob.times import local_time

_PROFILED_CELLS = 60_000_000
log = logging.getLogger("fraudjob")


class TrainingProfile(NamedTuple):
    full: Profile
    deep_path: str | None = None


def profile(_: Run, data: Dataset, parallel_map: ParallelMap) -> None:
    """Store a brief profile of each new file of events, accepted or held."""
    store, types = data.store, stored_types(data.store.schema.get(), data.settings)
    new = [f for f in store.files.unreported() if f.news == "all" and f.role == "events"]
    files = [file for file in new if parts.has_rows(store.folder, file)]
    briefs = parallel_map(partial(_brief, store.folder, types, data.namer), files, threads=2)
    found = dict(zip((file.number for file in files), briefs, strict=True))
    with store.transaction():
        for number, brief in found.items():
            store.briefs[number] = brief


def _brief(
    folder: StateFolder, types: dict[str, ColumnType], namer: LevelNamer, file: FileRecord
) -> Brief:
    return profiles.merge_briefs(
        [profiles.brief(rows, types, namer) for rows in parts.each_part(folder, file)]
    )


def profile_training_rows(run: Run, data: Dataset, worker: profiles.DeepWorker) -> TrainingProfile:
    """Profile the rows that can be learnt from, and write the deep profile if that is wanted."""
    settings, types = data.settings, stored_types(data.store.schema.get(), data.settings)
    rows = sample_evenly(training_set(data).rows, _PROFILED_CELLS // max(len(types), 10))
    times = [local_time(settings.timezone).alias(TIME)] if settings.columns.time else []
    rows = data.widen(rows, list(types)).select(LABEL, *times, *types)
    full = profiles.profile(
        rows, types, amount=settings.columns.amount, options=settings.profile, namer=data.namer
    )
    if not settings.profile.deep:
        return TrainingProfile(full)
    log.info("Writing the deep profile.")
    path = run.out("profile.html")
    if failure := profiles.write_deep_profile(
        rows, types, run.job_dir / path, title=settings.name, namer=data.namer, worker=worker
    ):
        message = f"The deep profile was not written: {failure}."
        run.findings.append(Finding(level="info", kind="deep_profile", message=message))
    return TrainingProfile(full, None if failure else path)
