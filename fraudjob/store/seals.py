"""The size and checksum of each stored file, by which damage is told from data."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from fraudjob.parallel import local_map

Sealed = dict[str, tuple[int, int | None]]  # size and CRC-32 by file name


def checksum(path: Path) -> int:
    """Return a file's CRC-32."""
    value = 0
    with path.open("rb") as stream:
        while block := stream.read(2**22):
            value = zlib.crc32(block, value)
    return value


@dataclass(frozen=True)
class Seals:
    _db: Connection
    _root: Path

    def add(self, folder: Path, *, checksums: bool = True) -> None:
        """Record the files that a folder of state/ holds now. None of them will change."""
        key = folder.relative_to(self._root).as_posix()
        self._db.execute("DELETE FROM seals WHERE folder = ?", [key])
        paths = list(folder.glob("[!.]*"))
        threads = 2 if len(paths) > 2 else 0
        sums = local_map(checksum, paths, threads) if checksums else [None] * len(paths)
        for path, crc32 in zip(paths, sums, strict=True):
            row = key, path.name, path.stat().st_size, crc32
            self._db.execute("INSERT INTO seals VALUES (?, ?, ?, ?)", row)

    def all(self) -> dict[Path, Sealed]:
        """Return what each sealed folder should hold."""
        found = defaultdict[str, Sealed](dict)
        for folder, name, size, crc32 in self._db.execute("SELECT * FROM seals"):
            found[folder][name] = size, crc32
        return {self._root / folder: sealed for folder, sealed in found.items()}


def broken(folder: Path, sealed: Sealed, *, checksums: bool) -> Iterator[tuple[Path, str]]:
    """Yield each file of a folder that is not as it was sealed, and what is wrong with it."""
    for name, (size, crc32) in sealed.items():
        if not (path := folder / name).is_file():
            yield path, "is missing"
        elif (found := path.stat().st_size) != size:
            yield path, f"has {found:,} bytes, where {size:,} were written"
        elif checksums and crc32 is not None and checksum(path) != crc32:
            yield path, "has changed since it was written"
