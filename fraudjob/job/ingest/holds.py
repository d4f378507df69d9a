"""Why a file is held. The checks on columns are in monitor/files/checks.py."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import polars as pl

from fraudjob.columns import LABEL, ORDER, TIME
from fraudjob.findings import Finding, FindingKind, Level, command_on
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset, stored_types
from fraudjob.job.ingest.accepted import Accepted
from fraudjob.job.ingest.floods import check_without_attacks
from fraudjob.job.ingest.lapses import withhold_uncorrected
from fraudjob.job.ingest.repeats import History, lookalikes
from fraudjob.job.ingest.staging import Staged, withhold
from fraudjob.monitor.files.arrival import tally
from fraudjob.monitor.files.checks import check_changes, check_file, check_rejects
from fraudjob.privacy import nameable
from fraudjob.store import lifecycle, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.monitoring import Arrival
from fraudjob.wording import day, quoted

_LEAST_TO_DOUBT, _LEAST_UNDONE = 50, 20


def check(run: Run, data: Dataset, staged: Staged, accepted: Accepted) -> list[Finding]:
    """Return the findings on a new file. One of level "held" holds it."""
    settings, findings = data.settings_as_written, list(staged.notes)
    importance = model.spec.column_importance if (model := data.champion()) else None
    history, usual = accepted.files, accepted.usual(staged.file)

    def fails(rows: pl.DataFrame) -> bool:
        counted = tally(rows, stored_types(staged.schema, settings), settings, staged.schema)
        alone = Arrival(name="", header=staged.header, rows=rows.height, tally=counted)
        return any(each.level == "held" for each in check_file(alone, usual, importance, settings))

    if staged.file.role == "events" and settings.columns.id:
        findings += withhold_uncorrected(data, staged, fails)
        findings += check_changes(staged.arrival(), staged.changed_rows, usual, importance)
    elif staged.file.role == "events" and not staged.file.released:
        findings += _repeats_without_id(data, staged, history)
    file, arrival = staged.file, staged.arrival()
    path = run.output_for(file, "rejects", "csv") if staged.rejects.height else None
    staged.change(outputs={"rejects": path})
    if path:
        with table_writer(run.job_dir / path, settings.scores.group) as write:
            write(staged.rejects)
        findings.insert(0, check_rejects(arrival, staged.rejects, path, settings, staged.cut_short))
    if file.released:
        return findings
    findings += [*_undone_labels(data, staged, history), *_dated_far_ahead(data, staged, accepted)]
    if file.contents.listed:
        findings += [*_misplaced_rows(data, staged, usual), *_false_list(data, file, history)]
    if file.role == "events" and not any(each.level == "held" for each in findings):
        explained = arrival.replace(repeated=arrival.repeated - len(staged.withheld))
        findings += check_without_attacks(data, file, explained, usual, importance)
    # Rows that are missing because their file is held have been asked about already.
    since = data.store.files.clock()
    if since and any(
        f.contents.end and f.overlaps(since, file.contents.start)
        for f in data.store.files.in_state("held")
    ):
        return [each.replace(level="info") if each.kind == "gap" else each for each in findings]
    return findings


def _repeats_without_id(data: Dataset, staged: Staged, history: History) -> Iterator[Finding]:
    """Treat rows that equal earlier ones as repeats. Hold a file that has little else."""
    file = staged.file
    rows, chance = lookalikes(staged, history, data.store.folder)
    share = len(rows) / max(file.contents.rows, 1)
    seen = f"{file.name} has repeated rows: {len(rows):,} of {file.contents.rows:,}"
    if share > 0.5:
        message = (
            f"{seen}. Without columns.id, repeats cannot be told from new rows that look the same. "
            "Set columns.id, or release the file to take every row as new."
        )
        yield hold_finding(file, "repeated_rows", message)
    # Equal rows of different files are taken as chance as far as the file has equal rows itself.
    elif share > 3 * chance * (len(history) if file.contents.start is None else 1):
        withhold(staged, rows, data.store.folder, data.settings_as_written)
        message = (
            f"{seen} equal earlier rows in every cell, and are not scored again. Ask the sender "
            "why they came twice, or set columns.id."
        )
        level: Level = "attention" if share >= 0.01 else "info"
        yield Finding(level=level, kind="repeated_rows", message=message, file=file.name)


def _dated_far_ahead(data: Dataset, staged: Staged, accepted: Accepted) -> Iterator[Finding]:
    """Keep a file's dates from moving the clock far, until a person or the next file agrees."""
    file, gap = staged.file, data.settings.traits.long_gap
    clock = data.known_to or data.store.files.clock()  # a backtest ends with all later labels
    own, start = file.contents.clock, file.contents.start
    if not (own and clock):
        return
    days = (day(data.settings.local(each)) for each in (own, clock))
    seen = "{} is dated to {}, and the job's other files only to {}.".format(file.name, *days)
    feed = accepted.last(file.role, 20)
    ends = filter(None, (each.contents.end or each.contents.clock for each in feed))
    dates = sorted(end for end in ends if end <= clock)
    steps = [later - earlier for earlier, later in pairwise(dates)]
    if file.role == "labels":
        # The first list may be an extract of outcomes that came long after the last row.
        extract = not dates and file.contents.rows >= _LEAST_UNDONE
        usual = 3 * max(steps) if steps else data.settings.maturity
        if not extract and own - clock > max(gap / 2, usual):
            message = f"{seen} Check its order of day and month; release it only if it is right."
            yield hold_finding(file, "far_ahead", message)
        return
    usual = 2 * sorted(steps)[len(steps) // 2] if steps else gap
    confirms = bool(feed) and feed[-1].place.stray
    if start and start - clock > max(gap, usual, 5 * (own - start)) and not confirms:
        staged.change(contents={"clock": None}, place={"stray": True})
        message = (
            f"{seen} Its rows are scored, but the job's clock waits for the next file to agree. "
            "If the dates are wrong, discard it."
        )
        yield Finding(level="attention", kind="far_ahead", message=message, file=file.name)


def hold_finding(
    file: FileRecord, kind: FindingKind, message: str, verb: str = "release"
) -> Finding:
    """Return a finding that holds the file, with the command that settles it."""
    command = command_on(verb, file.name)
    return Finding(level="held", kind=kind, message=message, file=file.name, command=command)


def _false_list(data: Dataset, file: FileRecord, history: History) -> Iterator[Finding]:
    """Hold a file of statuses whose label column has another name: all would count as positive."""
    if (matched := file.updates.count - file.updates.unmatched) < _LEAST_TO_DOUBT:
        return
    listed = parts.scan_updates(data.store.folder, [file])
    start, end = listed.select(start=pl.min(TIME), end=pl.max(TIME)).collect().row(0)
    rows = parts.scan(data.store.folder, [f for f in history if f.overlaps(start, end)], [TIME])
    rows = rows.filter(pl.col(TIME).is_between(start, end)) if start else rows
    if matched > (stored := rows.select(pl.len()).collect().item()) / 2:
        label = data.settings.columns.label
        lacks = f'has no column "{label}"' if label else "is read without columns.label"
        message = (
            f"{file.name} would make {matched:,} of the {stored:,} rows of its period positive. "
            f"It {lacks}, so it counts as a list of positives. If it holds statuses, correct the "
            "column's name or the setting; release it only if every row in it is positive."
        )
        yield hold_finding(file, "not_a_list", message)


def _misplaced_rows(data: Dataset, staged: Staged, usual: Sequence[Arrival]) -> Iterator[Finding]:
    """Hold new rows that were put with the labels: each would be positive once it came."""
    file = staged.file
    strangers = file.updates.unmatched >= max(_LEAST_TO_DOUBT, file.contents.rows / 2)
    if strangers and usual and {*staged.header, data.settings.columns.label} >= {*usual[-1].header}:
        message = (
            f"{file.name} is with the labels, but looks like {file.updates.unmatched:,} new rows. "
            "Discard it and put it with the rows; release it only if every one is positive."
        )
        yield hold_finding(file, "not_a_list", message)


def _undone_labels(data: Dataset, staged: Staged, history: History) -> Iterator[Finding]:
    """Hold a file that reverses many positives at once, as after a debt sale or a wrong mapping."""
    if data.settings.labels.stays_bad or not staged.relabelled:
        return
    file, found = staged.file, data.meanings(staged.file)
    was_bad = [(now, n) for was, now, n in staged.relabelled if found.get(was or "") == "positive"]
    undone = {now: rows for now, rows in was_bad if now and found.get(now) != "positive"}
    # A label file may bring nothing but the reversals, so there all earlier labels count.
    earlier = sum(each.updates.count for each in history if each.role == file.role == "labels")
    positives, count = max(sum(rows for _, rows in was_bad), earlier), sum(undone.values())
    if count >= max(_LEAST_UNDONE, positives / 10):
        message = (
            f"{file.name} undoes {count:,} positive labels, which now read "
            f"{quoted(nameable(undone))}. The model would learn that those rows were not bad. Send "
            "a corrected file, or list a new status under [labels]; release it only if the "
            "outcomes really changed."
        )
        yield hold_finding(file, "labels_undone", message)


def set_aside_crashers(store: Store) -> None:
    """Hold each file on which the process has died too often, so that the others can go on."""
    with store.transaction():
        for file in store.files.take_crashers(lifecycle.MOST_CRASHES):
            message = (
                f"{file.name} is set aside: the job died {lifecycle.MOST_CRASHES} times while "
                "working on it. It may need more memory than there is. Release it to try again, "
                "or discard it."
            )
            finding = hold_finding(file, "crashes", message)
            store.files.save(lifecycle.hold(file, [finding], "crashed"))
            if file.in_history:
                store.history_is_stale.set(True)  # later files were compared with its ids


def recheck_with_first_model(_: Run, data: Dataset) -> None:
    """Check the files that waited for the first model, which tells how much each fault matters."""
    store, model = data.store, data.champion()
    if model is None:
        return
    learnt, history = (
        set(data.labelled().rows.drop_nulls(LABEL)[ORDER].unique()),
        store.files.history(),
    )
    for file in store.files.pending():
        if file.place.order in learnt or file.released:
            continue
        earlier = [each for each in history if each.place.order < file.place.order]
        usual = Accepted(store, earlier).usual(file)
        arrival, importance = store.arrivals[file.number], model.spec.column_importance
        findings = check_without_attacks(data, file, arrival, usual, importance)
        if any(finding.level == "held" for finding in findings):
            with store.transaction():
                store.files.save(lifecycle.hold(file, findings))
                store.history_is_stale.set(True)  # later files were compared with its ids
            history.remove(file)
            data.refresh()
