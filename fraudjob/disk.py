"""Write files atomically, so that each appears whole or not at all, and to the right readers."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def move_into_place(partial: Path, path: Path) -> None:
    """Flush a finished file to disk, then rename it to `path`."""
    with partial.open("rb+") as written:
        os.fsync(written.fileno())
    partial.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and move it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        move_into_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_privately(path: Path, group: str | int | None = None) -> Iterator[Path]:
    """Like `replacing`, for a file that only its owner and `group` can ever read."""
    with replacing(path) as partial:
        partial.unlink(missing_ok=True)  # one left by a kill would keep its mode
        partial.touch(0o600, exist_ok=False)
        if group is not None:
            shutil.chown(partial, group=group)
            partial.chmod(0o640)
        yield partial


def write_whole(path: Path, content: str | bytes) -> None:
    """Write text, as UTF-8, or bytes to `path` atomically, creating its folder."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def sha256_of(path: Path, size: int | None = None) -> str:
    """Return the SHA-256 of a file, or of its first `size` bytes."""
    digest, left = hashlib.sha256(), path.stat().st_size if size is None else size
    with path.open("rb") as stream:
        while block := stream.read(min(left, 2**22)):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest()


def copy_privately(source: Path, path: Path) -> None:
    """Copy a file atomically for its owner, and for its group if it was shared with that alone."""
    status = source.stat()
    shared = status.st_mode & (stat.S_IRGRP | stat.S_IROTH) == stat.S_IRGRP
    with replacing_privately(path, status.st_gid if shared else None) as partial:
        shutil.copyfile(source, partial)
