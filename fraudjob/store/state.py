"""The state/ folder: where things lie in it, and its lock."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fraudjob.store.ledger import Ledger

log = logging.getLogger("fraudjob")


@dataclass(frozen=True)
class State:
    """Only paths, so that a cluster's workers can be handed one."""

    root: Path

    def original(self, sha256: str) -> Path:
        return self.root / "originals" / sha256

    def events(self, folder: str) -> Path:
        return self.root / "events" / folder

    def scores(self, number: int, scoring: int) -> Path:
        return self.root / "scores" / f"{number}-{scoring}"

    def model(self, version: int) -> Path:
        return self.root / "models" / f"v{version}"

    def card(self, version: int) -> Path:
        return self.model(version) / "card.html"

    def is_locked(self) -> bool:
        if not self.root.is_dir():
            return False
        try:
            with FileLock(self.root / "lock", blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        path = self.root / "ledger.sqlite"
        with closing(Ledger(path if path.exists() else None)) as ledger:
            yield ledger

    @contextmanager
    def writing(self) -> Iterator[Ledger]:
        """The ledger, under an operating-system lock that dies with its process."""
        self.root.mkdir(mode=0o700, exist_ok=True)
        self.root.chmod(0o700)
        if self.is_locked():
            log.info("Another run is working on this job; waiting for it to finish.")
        with FileLock(self.root / "lock"), closing(Ledger(self.root / "ledger.sqlite")) as ledger:
            yield ledger
