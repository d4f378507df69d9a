"""The ingest step: read each new file, check it against those before it, and accept or hold it."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from fraudjob import intake
from fraudjob.errors import is_file_fault
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest import holds
from fraudjob.job.ingest.accepted import Accepted
from fraudjob.job.ingest.lapses import lift_settled
from fraudjob.job.ingest.repeats import FileIds, deduplicate, look_up_ids
from fraudjob.job.ingest.reread import follow_settings, save_counts
from fraudjob.job.ingest.staging import Staged, refusal_of, stage
from fraudjob.job.ingest.verdicts import take_verdicts
from fraudjob.parallel import ParallelMap
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.store import lifecycle, parts
from fraudjob.store.damage import files_with_rows
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord

_GROUP_BYTES = 2**22  # of small files that are checked together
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
        staged = {each.file.number: each for each in _read_all(store, feeds, read, parallel_map)}
        accepted = Accepted(store, store.files.history())
        ordered = [each.file for each in sorted(staged.values(), key=_event_order)]
        for files in track(_in_groups(store, ordered), "Checking"):
            with store.files.counting_crashes(*files), store.transaction():
                _admit_group(run, data, [staged.pop(file.number) for file in files], accepted)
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


def _read_all(
    store: Store,
    files: Sequence[FileRecord],
    read: Callable[[FileRecord], Staged],
    parallel_map: ParallelMap,
) -> Iterator[Staged]:
    """Read large files in turn, as each keeps the cores busy, and small ones side by side."""
    groups = _in_groups(store, files)
    large = parallel_map(read, [group[0] for group in groups if len(group) == 1])
    for group in track(groups, "Reading"):
        with store.files.counting_crashes(*group):
            found = [next(large)] if len(group) == 1 else [*parallel_map(read, group, threads=3)]
        yield from found


def _in_groups(store: Store, files: Sequence[FileRecord]) -> list[list[FileRecord]]:
    def share(file: FileRecord) -> float:
        original = store.folder.original(file.sha256)
        return original.stat().st_size / _GROUP_BYTES if original.exists() else 1

    return list(store.files.in_groups(files, share))


def _admit_group(run: Run, data: Dataset, group: list[Staged], accepted: Accepted) -> None:
    """Admit one file, or several small ones whose ids are looked up together."""
    store, settings, found = data.store, data.settings_as_written, None
    for at, staged in enumerate(group):
        staged.change(place={"run": staged.file.place.run or run.record.number})
        # An earlier file of this run may have fixed a type, or settled the order of day and month.
        schema = store.schema.get()
        if schema != staged.given and (
            staged.refusal or not intake.reads_alike(staged.schema, schema)
        ):
            group[at], found = stage(store.folder, settings, schema, staged.file), None
        if found is None and len(group) > 1 and settings.columns.id:
            found = look_up_ids(group[at:], accepted.files, store.folder)
        _admit_or_refuse(run, data, group[at], accepted, (found or {}).get(staged.file.number))


def _admit_or_refuse(
    run: Run, data: Dataset, staged: Staged, accepted: Accepted, ids: FileIds | None
) -> None:
    file = staged.file
    try:
        if not staged.refusal:
            _admit(run, data, staged, accepted, ids)
            return
    except Exception as error:
        if not is_file_fault(error):
            raise
        staged.refusal = refusal_of(file, error)
    finding = holds.hold_finding(file, "refused", staged.refusal, "discard")
    data.store.files.save(lifecycle.hold(file, [finding], "refused"))
    log.warning("Refused: %s", finding.message)


def _admit(
    run: Run, data: Dataset, staged: Staged, accepted: Accepted, ids: FileIds | None
) -> None:
    store, place, number = data.store, staged.file.place, staged.file.number
    order = store.files.next_order()
    staged.change(place={"order": order, "rank": place.rank or order, "stray": False})
    deduplicate(staged, accepted.files, store.folder, data.settings_as_written, ids)
    findings = holds.check(run, data, staged, accepted)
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
        file = store.files.save(lifecycle.accept(staged.file, findings, place={"arrived": arrived}))
    accepted.files.append(file)
