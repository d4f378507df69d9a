"""Where things lie in state/, and the files there that are neither rows nor models."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fraudjob.disk import move_into_place, sha256_of, write_whole


@dataclass(frozen=True)
class StateFolder:
    """Only paths, so that a cluster's workers can be handed one."""

    job_dir: Path

    @property
    def root(self) -> Path:
        return self.job_dir / "state"

    def create(self) -> None:
        """Make the folder, for its owner only."""
        self.root.mkdir(mode=0o700, exist_ok=True)
        self.root.chmod(0o700)

    def original(self, sha256: str) -> Path:
        """Return the file that holds a source file's content: its own, or one that grew from it."""
        path = self.root / "originals" / sha256
        while not path.exists() and (pointer := _pointer(path)):
            path = path.with_name(pointer[0])
        return path

    def has_original(self, sha256: str) -> bool:
        """Return whether a source file's content is still there."""
        return self.original(sha256).exists()

    def add_original(self, fetch: Callable[[Path], str]) -> str:
        """Keep what `fetch` writes to the path that it is given, under the hash that it returns."""
        (incoming := self.root / "originals" / "incoming").parent.mkdir(exist_ok=True)
        try:
            sha256 = fetch(incoming)
            move_into_place(incoming, incoming.with_name(sha256))
            return sha256
        finally:
            incoming.unlink(missing_ok=True)

    def share_start(self, earlier: str, grown: str) -> None:
        """Keep `earlier` only as a pointer into `grown`, if that is the same file with more."""
        old, new = (self.root / "originals" / each for each in (earlier, grown))
        shorter = old.exists() and new.exists() and old.stat().st_size < new.stat().st_size
        if shorter and sha256_of(new, size := old.stat().st_size) == earlier:
            write_whole(old.with_suffix(".start"), f"{grown} {size}")
            old.unlink()

    def _size(self, sha256: str) -> int | None:
        own = self.root / "originals" / sha256
        return None if own.exists() or not (pointer := _pointer(own)) else pointer[1]

    def is_sound(self, sha256: str) -> bool:
        """Return whether a kept source file still has its hash."""
        path = self.original(sha256)
        return path.exists() and sha256_of(path, self._size(sha256)) == sha256

    @contextmanager
    def reading_original(self, sha256: str) -> Iterator[Path]:
        """Yield a file with exactly this content."""
        if (size := self._size(sha256)) is None:
            yield self.original(sha256)
            return
        with self.scratch() as folder:
            os.truncate(shutil.copyfile(self.original(sha256), folder / sha256), size)
            yield folder / sha256

    def keep_only_originals(self, needed: Iterable[str], unneeded: Iterable[str]) -> None:
        """Remove source files that are no longer needed, unless a needed one lies within them."""
        for path in set(map(self.original, unneeded)) - set(map(self.original, needed)):
            path.unlink(missing_ok=True)

    def model(self, version: int) -> Path:
        """Return a model's folder."""
        return self.root / "models" / f"v{version}"

    def card(self, version: int) -> Path:
        """Return the path of a model's card page."""
        return self.model(version) / "card.html"

    def signed_card(self, version: int) -> Path:
        """Return the path of the copy of that page which is kept current."""
        return self.job_dir / "out" / "models" / f"v{version}.html"

    def test_scores(self, version: int) -> Path:
        """Return the path of the scores of a model's test block."""
        return self.model(version) / "test-scores.parquet"

    def applicant_scores(self, version: int) -> Path:
        """Return the path of a model's scores of the applicants on whom its fairness is tested."""
        return self.model(version) / "applicant-scores.parquet"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder that is as private as the rows that it will hold."""
        folder = self.root / f"scratch-{uuid.uuid4().hex[:12]}"
        try:
            with FileLock(folder.with_suffix(".lock")):
                folder.mkdir()
                yield folder
        finally:
            self._remove_scratch(folder)

    def sweep_scratch(self) -> None:
        """Remove the temporary folders whose process was killed."""
        for folder in [*self.root.glob("scratch-*"), *self.root.glob("backtest-*")]:
            if folder.is_dir() and not is_locked(folder.with_suffix(".lock")):
                self._remove_scratch(folder)

    def _remove_scratch(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)

    def holds_data(self) -> bool:
        """Return whether any source file, row or model has been stored here."""
        return any(any(self.root.glob(f"{kind}/*")) for kind in ("originals", "events", "models"))

    def is_being_written(self) -> bool:
        """Return whether a writer holds the job's lock."""
        return is_locked(self.root / "lock")


def is_locked(path: Path) -> bool:
    """Return whether some process holds this lock, and not just to ask the same."""
    try:
        if path.exists():
            with FileLock(path).acquire(timeout=0.02, poll_interval=0.002):
                pass
    except Timeout:
        return True
    return False


def _pointer(original: Path) -> tuple[str, int] | None:
    """Return the hash of the file that this one is the start of, and this one's size."""
    path = original.with_suffix(".start")
    found = re.fullmatch(rb"([0-9a-f]{64}) (\d+)", path.read_bytes()) if path.exists() else None
    return (found[1].decode(), int(found[2])) if found else None
