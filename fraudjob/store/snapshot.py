"""A private view of a job's store as it is now, for long work that must not hold up its runs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import LEDGER, Store, open_store

_KEPT = ("events", "tables", "scores", "models")


@contextmanager
def snapshot(store: Store) -> Iterator[Store]:
    """Yield a read-only copy of the store, without originals. Enter it under the job's lock.

    Parts and models are only ever replaced or removed, so hard links keep them at no cost.
    """
    with store.folder.scratch() as scratch:
        (copy := StateFolder(scratch)).create()
        for name in _KEPT:
            if (folder := store.folder.root / name).exists():
                shutil.copytree(folder, copy.root / name, copy_function=_link)
        shutil.copy(store.folder.root / LEDGER, copy.root)
        with open_store(copy, write=False) as frozen:
            yield frozen


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # some network shares have no hard links
        shutil.copy(source, target)
