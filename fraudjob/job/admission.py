"""Take in the fetched files: read each, check it against those before it, and accept or hold it."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from fraudjob import intake, monitor, profile
from fraudjob.columns import LABEL, ORDER
from fraudjob.findings import Finding, Level
from fraudjob.job import reading
from fraudjob.job.history import champion_model, labelled, schema_of
from fraudjob.job.progress import track
from fraudjob.job.repeats import lookalikes, settle_repeats
from fraudjob.job.staging import Staged, latest, stage
from fraudjob.job.workspace import OpenJob
from fraudjob.privacy import mask
from fraudjob.store import events
from fraudjob.store.disk import replacing
from fraudjob.store.records import FileRecord

MOST_TRIES = 5
_USUAL_FILES, _USUAL_SPAN, _MOST_USUAL_FILES = 60, timedelta(days=15), 400
log = logging.getLogger("fraudjob")


@contextmanager
def attempt(job: OpenJob, file: FileRecord, *, last: bool = True) -> Iterator[None]:
    """Count a try that only the death of the process leaves standing."""
    job.ledger.set_tries(file.number, file.tries + 1)
    try:
        yield
    finally:
        job.ledger.set_tries(file.number, 0 if last else file.tries)


def take_in(job: OpenJob) -> None:
    _set_aside_crashers(job)
    reading.follow_settings(job)
    new = [file for file in job.ledger.files() if file.state == "new"]
    read = partial(stage, job.state, job.settings, schema_of(job))
    try:
        results, staged = iter(job.spread(read, new)), []
        for file in track(new, "Reading", len(new)):
            with attempt(job, file, last=False):
                staged.append(next(results))
        for each in track(sorted(staged, key=_event_order), "Checking", len(staged)):
            with attempt(job, each.file):
                _admit(job, each)
        job.settings = intake.respell(job.settings, schema_of(job))
    finally:
        job.memo.clear()
        events.sweep(job.state, job.ledger.files())


def _set_aside_crashers(job: OpenJob) -> None:
    for file in job.ledger.files():
        if file.tries >= MOST_TRIES and file.state in ("new", "pending"):
            message = (
                f"{file.name} is set aside: the job died {file.tries} times while working on it. "
                "It may need more memory than there is. Release it to try again, or discard it."
            )
            findings = [_finding(file, "held", "crashes", message)]
            job.ledger.save_file(file, state="held", findings=findings, reported=False)


def _event_order(staged: Staged) -> tuple[object, ...]:
    """Rows before labels, then by their dates, then by name as people number files."""
    file = staged.file
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
    return file.role, bool(staged.refusal), file.clock or datetime.min, name


def _admit(job: OpenJob, staged: Staged) -> None:
    ledger, settings, schema = job.ledger, job.settings, schema_of(job)
    # An earlier file of this run may have fixed a type, or settled the order of day and month.
    clash = not intake.types_of(staged.schema).items() <= intake.types_of(schema).items()
    if schema != staged.given and (staged.refusal or clash):
        staged = stage(job.state, settings, schema, staged.file)
    if staged.refusal:
        finding = _finding(staged.file, "held", "refused", staged.refusal, "discard")
        ledger.save_file(staged.file, state="refused", findings=[finding], reported=False)
        log.warning("Refused: %s", finding.message)
        return

    history = ledger.history()
    staged.change(order=max(file.order for file in ledger.files()) + 1)
    settle_repeats(staged, history, job.state, settings)
    rejects = reading.account(staged)
    findings = [*_rejected(job, staged, rejects), *staged.notes]
    arrival = None
    if staged.file.role == "events":
        arrival = _arrival(job, staged, history)
        if not staged.file.released and not any(each.level == "held" for each in findings):
            model = champion_model(job)
            reliance = model.spec.reliance if model else None
            findings += monitor.check_file(arrival, _usual(job, history), reliance, settings)

    file = staged.file.model_copy(
        update={"findings": findings, "reported": False, "old_news": False}
    )
    with ledger.transaction():
        if staged.briefs:
            ledger.set_note("brief", file.number, profile.merge_briefs(staged.briefs))
        if any(finding.level == "held" for finding in findings):
            ledger.save_file(file, state="held")
            log.warning("Held %s.", mask(file.name))
            return
        if arrival:
            ledger.set_note("arrival", file.number, arrival)
            ledger.set_fact("schema", reading.as_fact(schema | staged.schema))
        ledger.save_file(
            file,
            state="pending" if file.role == "events" and file.accepted else "done",
            read_with=reading.format_settings(settings),
            arrived=job.run.clock_before if job.champion else None,
            dated=latest([ledger.clock(), file.clock]),
        )


def check_again(job: OpenJob) -> None:
    """Only the first model can tell how much the faults of the files that waited for it matter."""
    model, history = champion_model(job), job.ledger.history()
    if model is None:
        return
    learnt = set(labelled(job, None).rows.drop_nulls(LABEL)[ORDER].unique())
    for file in [file for file in history if file.state == "pending" and file.order not in learnt]:
        arrival = job.ledger.note("arrival", file.number, monitor.Arrival)
        if arrival is None or file.released:
            continue
        usual = _usual(job, [each for each in history if each.order < file.order])
        findings = monitor.check_file(arrival, usual, model.spec.reliance, job.settings)
        if any(finding.level == "held" for finding in findings):
            with job.ledger.transaction():
                job.ledger.save_file(file, state="held", findings=findings, reported=False)
                job.ledger.set_fact("roles", None)  # later files were compared with its ids
            history.remove(file)
            job.memo.pop("labelled", None)


def _arrival(job: OpenJob, staged: Staged, history: Sequence[FileRecord]) -> monitor.Arrival:
    arrival = reading.arrival_of(staged)
    if job.settings.columns.id:
        return arrival
    return arrival.model_copy(update={"repeated": lookalikes(staged, history, job.state)})


def _usual(job: OpenJob, history: Sequence[FileRecord]) -> list[monitor.Arrival]:
    files = [file for file in history if file.role == "events"][-_MOST_USUAL_FILES:]
    clock = latest(file.clock for file in files)
    recent = sum(bool(clock and file.end and file.end > clock - _USUAL_SPAN) for file in files)
    cache = job.memo.setdefault("arrivals", {})
    files = files[-max(_USUAL_FILES, recent) :]
    for file in files:
        if file.number not in cache:
            cache[file.number] = job.ledger.note("arrival", file.number, monitor.Arrival)
    return [cache[file.number] for file in files]


def _rejected(job: OpenJob, staged: Staged, rejects: pl.DataFrame) -> list[Finding]:
    if not rejects.height:
        return []
    path = output_path(job, "rejects", staged.file, "csv")
    with replacing(job.dir / path) as partial_path, partial_path.open("wb") as sink:
        intake.write_csv(rejects, sink)
    staged.change(rejects=path)
    file, allowed = staged.file, job.settings.source.max_rejected
    first = rejects.row(0, named=True)
    column = f', column "{first["column"]}"' if first["column"] else ""
    message = (
        f"{file.name}: {file.rejected:,} of {file.rows:,} rows were rejected (first on line "
        f"{first['line']}{column}: {first['cause']}). They are listed in {path}."
    )
    if file.rejected > allowed * file.rows and not file.released:
        message += (
            f" That is more than source.max_rejected ({allowed:.0%}), so the file is held. "
            "Have it corrected, or release it to take the other rows."
        )
        return [_finding(file, "held", "rejected_rows", message)]
    cut = rejects["cause"].str.contains(intake.CUT_SHORT, literal=True).any()
    level: Level = "attention" if cut or file.rejected > file.rows / 1000 else "info"
    return [Finding(level=level, kind="rejected_rows", message=message, file=file.name)]


def _finding(
    file: FileRecord, level: Level, kind: str, message: str, verb: str = "release"
) -> Finding:
    command = f"fraudjob {verb} {shlex.quote(file.name)}"
    return Finding(level=level, kind=kind, message=message, file=file.name, command=command)


def output_path(job: OpenJob, folder: str, file: FileRecord, suffix: str) -> str:
    """Named after the source file, and by its number too if another file has that name."""
    stems = {
        each.number: _stem(each.name)
        for each in job.ledger.files()
        if each.number == file.number or not each.reported or each.state == "pending"
    }
    own = stems.pop(file.number)
    clash = own.lower() in {stem.lower() for stem in stems.values()}
    return job.out(folder, f"{own}-{file.number}.{suffix}" if clash else f"{own}.{suffix}")


def _stem(name: str) -> str:
    stem = re.sub(r"(\.[A-Za-z]{2,7}){1,2}$", "", mask(Path(name).name))
    return re.sub(r'[\x00-\x1f<>:"\\|?*]', "_", stem).lstrip(".")[:60] or "file"
