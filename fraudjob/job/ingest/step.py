"""The ingest step: read each new file, check it against those before it, and accept or hold it."""

import logging
import re
from datetime import datetime
from functools import partial

from fraudjob import intake
from fraudjob.errors import is_the_files
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest import holds
from fraudjob.job.ingest.lapses import lift_settled
from fraudjob.job.ingest.repeats import deduplicate
from fraudjob.job.ingest.reread import follow_settings, save_counts
from fraudjob.job.ingest.staging import Staged, refusal_of, stage
from fraudjob.job.ingest.verdicts import take_verdicts
from fraudjob.parallel import ParallelMap
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.store import lifecycle, parts
from fraudjob.store.damage import files_with_rows

log = logging.getLogger("fraudjob")


def ingest(run: Run, data: Dataset, parallel_map: ParallelMap) -> bool:
    """Give every new file its place in the history, or its hold. Return True when done."""
    store = data.store
    holds.set_aside_crashers(store)
    follow_settings(run, data)
    new = store.files.in_state("new")
    feeds = [file for file in new if file.role != "verdicts"]
    read = partial(stage, store.folder, data.settings_as_written, store.schema.get())
    try:
        results, staged = parallel_map(read, feeds), []
        for file in track(feeds, "Reading"):
            with store.files.counting_crashes(file):
                staged.append(next(results))
        for each in track(sorted(staged, key=_event_order), "Checking"):
            with store.files.counting_crashes(each.file):
                _admit_or_refuse(run, data, each)
        for file in (file for file in new if file.role == "verdicts"):
            with store.files.counting_crashes(file):
                take_verdicts(run, data.settings, file)
        lift_settled(run, data, [file.number for file in new])
        for file in new:
            for earlier in store.files.named(file.name, file.role)[-2:-1]:
                store.folder.share_start(earlier.sha256, file.sha256)
    finally:
        data.refresh()
        parts.sweep(store.folder, files_with_rows(store))
    return True


def _event_order(staged: Staged) -> tuple[object, ...]:
    """Put rows before labels, then go by their dates, then by name as people number files."""
    file = staged.file
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
    return file.role, bool(staged.refusal), file.contents.clock or datetime.min, name


def _admit_or_refuse(run: Run, data: Dataset, staged: Staged) -> None:
    store, first_read = data.store, staged.file.place.run or run.record.number
    file = staged.file.replace(place={"run": first_read})
    # An earlier file of this run may have fixed a type, or settled the order of day and month.
    schema, staged.file = store.schema.get(), file
    clash = not intake.reads_alike(staged.schema, schema)
    if schema != staged.given and (staged.refusal or clash):
        staged = stage(store.folder, data.settings_as_written, schema, file)
    try:
        if not staged.refusal:
            _admit(run, data, staged)
            return
    except Exception as error:
        if not is_the_files(error):
            raise
        staged.refusal = refusal_of(file, error)
    finding = holds.hold_finding(file, "refused", staged.refusal, "discard")
    store.files.save(lifecycle.hold(file, [finding], "refused"))
    log.warning("Refused: %s", finding.message)


def _admit(run: Run, data: Dataset, staged: Staged) -> None:
    store, place, number = data.store, staged.file.place, staged.file.number
    history, order = store.files.history(), store.files.next_order()
    staged.change(place={"order": order, "rank": place.rank or order, "stray": False})
    deduplicate(staged, history, store.folder, data.settings_as_written)
    findings = holds.check(run, data, staged, history)
    held = any(finding.level == "held" for finding in findings)
    # A held file is dated when it comes, since the labels of later files will be newer.
    own = None if any(each.kind == "far_ahead" for each in findings) else staged.file.contents.clock
    staged.change(place={"dated": place.dated or data.clock_with(own)})
    with store.transaction():
        store.seals.add(parts.rows_folder(store.folder, staged.file))
        if held:
            store.files.save(lifecycle.hold(staged.file, findings))
            log.warning("Held %s.", mask(staged.file.name))
            return
        save_counts(store, staged)
        store.withheld_rows[number] = parts.to_ranges(staged.withheld)
        if staged.file.role == "events":
            store.schema.set(store.schema.get() | staged.schema)
        arrived = run.record.clock_before if store.champion.get() else None
        store.files.save(lifecycle.accept(staged.file, findings, place={"arrived": arrived}))
