"""The pull step. A file is known by its content."""

import logging
from collections.abc import Iterator
from functools import partial

from fraudjob.connectors import sources
from fraudjob.errors import FraudjobError, SourceUnreachable, explain
from fraudjob.findings import Finding, Level
from fraudjob.job.context import Run, wall_clock
from fraudjob.privacy import mask
from fraudjob.progress import track
from fraudjob.settings import Settings
from fraudjob.settings.source import is_database
from fraudjob.store import lifecycle
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord, Role
from fraudjob.wording import plural

_MOST_NAMED = 20  # failures of one source in the report; the log has them all


def pull(run: Run, settings: Settings) -> None:
    """Fetch every new or changed file. Each failure is reported, and keeps no other file out."""
    source = settings.source
    locations: dict[Role, str | None] = {"events": source.events, "labels": source.labels}
    locations["verdicts"] = _verdicts_location(run, source.verdicts)
    log, failures = logging.getLogger("fraudjob"), []
    for role, location in locations.items():
        found = list(_pull_from(run, location, role, settings)) if location else []
        failures += found[:_MOST_NAMED]
        if rest := found[_MOST_NAMED:]:
            log.error("%s", "\n".join(rest))
            more = plural(len(rest), "more file")
            failures.append(f"{more} of source.{role} could not be fetched: see the log.")
    for message in failures[:-1]:
        log.error("%s", message)
        run.findings.append(Finding(level="failed", kind="pull_failed", message=message))
    if failures:  # raised, so that the step counts as failed
        raise SourceUnreachable(failures[-1])


def _verdicts_location(run: Run, location: str | None) -> str | None:
    """Return where to look for verdicts. Their folder need not exist before the first ones do."""
    awaited = location and not run.store.files.names("verdicts")
    if not (location and awaited and sources.is_missing_folder(location, run.job_dir)):
        return location
    message = f'No verdicts yet: make the folder "{location}", and save filled-in queues there.'
    run.findings.append(Finding(level="info", kind="no_verdicts", message=message))
    return None


def _pull_from(run: Run, location: str, role: Role, settings: Settings) -> Iterator[str]:
    """Fetch what is new at one location, and yield a message for each failure."""
    try:
        if is_database(location):
            from fraudjob.job.pull.queries import pull_feed  # SQLAlchemy loads slowly

            pull_feed(run.store, location, role, settings)
            return
        listing = sources.list_files(location, run.job_dir, settings.source)
    except FraudjobError as error:
        yield explain(error)
        return
    new = [file for file in listing.ready if run.store.files.last_seen(file.url)[0] != file.stamp]
    if role == "verdicts":  # the one that was saved last has the last word, whatever its name
        new.sort(key=lambda file: file.modified or 0)
    for file in track(new, "Fetching"):
        try:
            _fetch(run.store, file, role)
        except SourceUnreachable as error:
            yield explain(error)
        except FraudjobError as error:  # such as a refused login, which must not be tried again
            yield explain(error)
            return
    left = {"Still being written": listing.waiting, "Links to nothing": listing.dangling}
    for why, names in left.items():
        if names:
            message = mask(f"{why}, and left for the next run: {', '.join(names[:5])}.")
            run.findings.append(Finding(level="info", kind="file_waiting", message=message))


def _fetch(store: Store, file: sources.SourceFile, role: Role) -> None:
    files, sha256 = store.files, store.folder.add_original(partial(sources.fetch, file))
    record = FileRecord(
        number=files.next_number(), name=file.name, sha256=sha256, role=role, received=wall_clock()
    )
    earlier = files.last_seen(file.url)[1]
    # An analyst who takes a correction back saves the same bytes as before.
    saved_again = role == "verdicts" and earlier
    twins = [] if saved_again else files.with_content(sha256, role)
    if twin := next((each for each in twins if each.state not in ("repeat", "refused")), None):
        record = _as_repeat(record, twin)
    with store.transaction():
        if sha256 != earlier:  # else only its date changed, as in a copied job
            files.save(record)
        files.mark_seen(file.url, file.stamp, sha256)


def _as_repeat(file: FileRecord, twin: FileRecord) -> FileRecord:
    fate = {"held": ", which is held", "discarded": ", which was discarded"}.get(twin.state, "")
    message = (
        f"{file.name} is a copy of {twin.name}{fate}, so nothing was taken from it. "
        "If it should have held new rows, ask for it again."
    )
    # Two quiet days give two label lists that are empty alike.
    level: Level = "attention" if file.role == "events" else "info"
    finding = Finding(level=level, kind="repeat_file", message=message, file=file.name)
    counted = file.replace(contents={"rows": twin.contents.rows, "repeated": twin.contents.rows})
    return lifecycle.hold(counted, [finding], "repeat")
