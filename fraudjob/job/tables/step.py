"""The tables step. It runs before ingest, so that a run's events see the tables that came too."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from fraudjob.connectors import sources
from fraudjob.errors import FraudjobError, SourceUnreachable
from fraudjob.findings import Finding
from fraudjob.job.context import Run
from fraudjob.job.ingest.staging import FORMAT_SETTINGS, latest_event
from fraudjob.job.tables.reading import add_version
from fraudjob.settings import Settings, Table
from fraudjob.store import related_rows
from fraudjob.store.ledger import Store
from fraudjob.store.records.related import StoredTable, TableVersion


def pull_tables(run: Run, settings: Settings) -> None:
    """Store each new file of each table. A table or file that fails does not keep others out."""
    for table in settings.tables:
        stored = run.store.related.get().get(table.name)
        if stored and stored.replayed:
            continue
        try:
            pull = _pull_query if table.query else _pull_files
            stored = pull(run, settings, table, _read_again_if_needed(run, settings, table, stored))
        except FraudjobError as error:
            _fail(run, table, error)
            continue
        if not stored.accepted:
            way = f"Put a file that can be read in {table.source}"
            way = "Check its query" if table.query else way
            message = f'The table "{table.name}" has no rows, so no feature comes from it. {way}.'
            run.findings.append(Finding(level="attention", kind="table_missing", message=message))
    related_rows.sweep(run.store.folder, run.store.related.get().values())


def _fail(run: Run, table: Table, error: FraudjobError) -> None:
    message = f'The table "{table.name}" is not up to date. {error}'
    run.findings.append(Finding(level="failed", kind="table_failed", message=message))


def _read_again_if_needed(
    run: Run, settings: Settings, table: Table, old: StoredTable | None
) -> StoredTable:
    """Return the stored table, read again from its originals after damage or new settings."""
    whole = old is None or _is_whole(run.store, table.name, old)
    if old and old.read_with == _read_with(settings, table) and whole:
        return old
    stored = read_again(run.store, settings, table, old)
    message = f'Stored rows of the table "{table.name}" were damaged, and have been rebuilt.'
    rebuilt = Finding(level="attention", kind="damaged", message=message)
    _save(run, table, stored, [] if whole else [rebuilt])
    return stored


def _is_whole(store: Store, name: str, stored: StoredTable) -> bool:
    """Verify the table's stored files that have been written to since the last check."""
    key = f"stored table {name}"
    checked_to = int(store.files.last_seen(key)[0] or 0)
    changed = {path.name: path.stat().st_ctime_ns for path in store.folder.root.glob("tables/*")}
    due = [each for each in stored.accepted if changed.get(each.part or "", math.inf) > checked_to]
    if related_rows.damage(store.folder, stored.replace(versions=due)):
        return False
    if due:
        store.files.mark_seen(key, str(max(changed.values())), "")
    return True


def _read_with(settings: Settings, table: Table) -> dict[str, Any]:
    read_with = table.model_dump(mode="json", exclude={"name", "source", "query", "cursor"})
    read_with |= settings.source.model_dump(
        mode="json", include={*FORMAT_SETTINGS, "max_rejected", "max_unreadable"}
    )
    return read_with | {"timezone": settings.timezone}


def read_again(
    store: Store, settings: Settings, table: Table, old: StoredTable | None
) -> StoredTable:
    """Write new rows for a table from its originals. They count once the result is saved."""
    read_with = _read_with(settings, table)
    many = None if table.rows is None else table.rows == "many"
    stored = StoredTable(
        read_with=read_with, on=table.on, key=table.key or table.on, time=table.time, many=many
    )
    for file in old.versions if old else ():
        stored, findings = add_version(store.folder, settings, table, stored, file)
        if file.part and not stored.versions[-1].part:
            cause = findings[0].message
            raise FraudjobError(f"Its originals cannot be read again as it is set now. {cause}")
    return stored


def _pull_files(run: Run, settings: Settings, table: Table, stored: StoredTable) -> StoredTable:
    store, listing = run.store, sources.list_files(table.source, run.job_dir, settings.source)
    for file in listing.ready:
        place = f"table {table.name} {file.url}"
        stamp, seen = store.files.last_seen(place)
        if stamp == file.stamp:
            continue
        try:
            sha256 = store.folder.add_original(partial(sources.fetch, file))
        except SourceUnreachable as error:
            _fail(run, table, error)
            continue
        findings: list[Finding] = []
        # A copy of an old file must not bring old values back, unless its own file went back.
        is_copy = sha256 == seen if seen else any(sha256 == v.sha256 for v in stored.accepted)
        if not is_copy:
            version = _new_version(run, file.name, sha256)
            stored, findings = add_version(store.folder, settings, table, stored, version)
        with store.transaction():
            _save(run, table, stored, findings)
            store.files.mark_seen(place, file.stamp, sha256)
        if seen:
            store.folder.share_start(seen, sha256)
    if left := [*listing.waiting, *listing.dangling]:
        message = f"Not ready, and left for the next run: {table.name}/{left[0]}."
        run.findings.append(Finding(level="info", kind="file_waiting", message=message))
    return stored


def _pull_query(run: Run, settings: Settings, table: Table, stored: StoredTable) -> StoredTable:
    from fraudjob.job.pull.queries import pull_table, save_query  # SQLAlchemy loads slowly

    key = f"table {table.name}"
    for pull in pull_table(run.store, key, table, stored, settings):
        findings: list[Finding] = []
        if pull.sha256:
            version = _new_version(run, pull.name("pull"), pull.sha256)
            stored, findings = add_version(run.store.folder, settings, table, stored, version)
        with run.store.transaction():
            _save(run, table, stored, findings)
            save_query(run.store, key, pull)
    return stored


def _new_version(run: Run, name: str, sha256: str) -> TableVersion:
    waiting = [each.number for each in run.store.files.in_state("new")]
    return TableVersion(
        name=name,
        sha256=sha256,
        run=run.record.number,
        first_event_file=min(waiting, default=run.store.files.next_number()),
        clock=latest_event(run.store.files.history("events")),
    )


def _save(run: Run, table: Table, stored: StoredTable, findings: Sequence[Finding]) -> None:
    run.store.related.set(run.store.related.get() | {table.name: stored})
    run.remember(*findings)
