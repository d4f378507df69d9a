"""Check the related tables' stored rows and originals, and rebuild the rows."""

from collections.abc import Iterator
from contextlib import suppress

from fraudjob.errors import FraudjobError
from fraudjob.job.tables.step import read_again
from fraudjob.settings import Settings
from fraudjob.store import related_rows
from fraudjob.store.ledger import Store


def damaged_table_rows(store: Store) -> Iterator[str]:
    """Name each file of a related table's stored rows that is not as it was written."""
    folder = store.folder
    for name, table in store.related.get().items():
        for path, problem in related_rows.damage(folder, table):
            yield f'{path.relative_to(folder.job_dir)}, rows of the table "{name}", {problem}.'


def damaged_tables(store: Store) -> Iterator[str]:
    """Name the damaged rows of the related tables, and their lost originals."""
    yield from damaged_table_rows(store)
    for name, table in store.related.get().items():
        for version in table.accepted:
            if not store.folder.is_sound(version.sha256):
                yield f'The original of {version.name}, of the table "{name}", is lost or changed.'


def repair_tables(store: Store, settings: Settings) -> Iterator[str]:
    """Rebuild damaged tables as far as their originals allow, and say what was done."""
    for table in settings.tables:
        stored = store.related.get().get(table.name)
        if stored and related_rows.damage(store.folder, stored):
            with suppress(FraudjobError):
                rebuilt = read_again(store, settings, table, stored)
                store.related.set(store.related.get() | {table.name: rebuilt})
                yield f'The rows of the table "{table.name}" were rebuilt from its originals.'
