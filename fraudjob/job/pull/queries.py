"""What to ask of a database for events, labels and related tables, and how a pull is recorded."""

from fraudjob.job.context import wall_clock
from fraudjob.job.pull.increments import Increment, Request, pull_query
from fraudjob.labels.sources import UNREAD
from fraudjob.settings import Settings, Table
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord, Role
from fraudjob.store.records.pulls import PulledQuery
from fraudjob.store.records.related import StoredTable


def pull_feed(store: Store, location: str, role: Role, settings: Settings) -> None:
    """Pull the query of events or of labels. Each pull becomes a new file of that role."""
    source, columns = settings.source, settings.columns
    setting, text, cursor = {
        "events": ("source.query", source.query, source.cursor),
        "labels": ("source.labels_query", source.labels_query, source.labels_cursor),
    }[role]
    aside = {f.sha256: f for f in store.files.in_state(*UNREAD, "discarded") if f.role == role}
    labels = settings.labels
    request = Request(
        setting,
        location,
        text or "",
        cursor,
        source.recheck,
        watched=[columns.id, columns.label, labels.reported, labels.days_past_due],
        ignored=columns.ignore,
        in_order=role == "labels",
        keyed=bool(columns.id),
        set_aside={sha256: file.state for sha256, file in aside.items()},
    )
    for pull in _pull(store, role, request):
        with store.transaction():
            if pull.sha256:
                # Under the same name, a corrected list of labels lifts the hold on the faulty one.
                name = aside[pull.corrects].name if pull.corrects else pull.name(role)
                number = store.files.next_number()
                file = FileRecord(
                    number=number, name=name, sha256=pull.sha256, role=role, received=wall_clock()
                )
                store.files.save(file)
            save_query(store, role, pull)


def pull_table(
    store: Store, key: str, table: Table, stored: StoredTable, settings: Settings
) -> list[Increment]:
    """Pull a related table's query. The caller records each pull, with `save_query`."""
    # With no id, a key's rows in one file replace those in another, so they must come together.
    in_pieces = table.id or not stored.many
    request = Request(
        "its query",
        table.source,
        table.query or "",
        table.cursor if in_pieces else None,
        settings.source.recheck,
        watched=[stored.key, table.id, table.time],
        ignored=table.ignore,
        in_order=True,
        set_aside={each.sha256: "refused" for each in stored.versions if not each.part},
    )
    return _pull(store, key, request)


def _pull(store: Store, key: str, request: Request) -> list[Increment]:
    return pull_query(store.folder, request, store.queries.get().get(key, PulledQuery()))


def save_query(store: Store, key: str, pull: Increment) -> None:
    """Record how far a query has been pulled."""
    store.queries.set(store.queries.get() | {key: pull.state})
