"""List, fetch and publish files at a location: a folder, a glob or a URL."""

import glob
import hashlib
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NoReturn, Protocol, Self, TypeVar
from urllib.parse import urlsplit

from fraudjob.connectors.lake_tables import is_spark_leftover, refuse_lake_table
from fraudjob.disk import copy_privately
from fraudjob.errors import FraudjobError, SourceUnreachable
from fraudjob.parallel import prefetch
from fraudjob.privacy import mask
from fraudjob.settings import Source

T = TypeVar("T")
PAUSES = (1.0, 4.0)  # seconds before each retry
_LONGEST_WAIT = 5.0  # for a young file to settle; any longer, and the next run takes it
DANGLING = "it is a link to nothing"
_UNFINISHED = re.compile(r"(?i).*\.(tmp|temp|part|partial|filepart|crdownload|download|uploading)")
_NOT_DATA = re.compile(
    r"(?i)(\.|~\$|_SUCCESS|_committed|_started|_(common_)?metadata$|readme|thumbs\.db|desktop\.ini).*"
    r"|.*(~|\.(lock|lck|swp|crc|md5|sha1|sha256|done|ok))"
)


class Readable(Protocol):
    """A source file's content."""

    def read(self, size: int, /) -> bytes:
        """Return the next block, or nothing at the end."""


@dataclass(frozen=True)
class SourceFile:
    """A file at a source, as it was when listed. `restamp` gives its stamp as it is now."""

    name: str
    url: str  # a stable key, without credentials
    stamp: str  # changes when the content does; new each time where a server gives no hint
    size: int | None = None
    modified: float | None = None
    fault: str | None = None  # why it cannot be read, if the listing showed that already
    open: Callable[[], AbstractContextManager[Readable]] = field(
        kw_only=True, repr=False, compare=False
    )
    restamp: Callable[[], str] = field(kw_only=True, repr=False, compare=False)

    @classmethod
    def out_of_reach(cls, name: str, url: str, fault: str) -> Self:
        """Return a file that is listed but cannot be read."""

        def refuse() -> NoReturn:
            raise SourceUnreachable(fault)

        return cls(name, url, "", fault=fault, open=refuse, restamp=refuse)


@dataclass(frozen=True)
class Listing:
    """The files at a location: those that can be fetched, and those to wait for."""

    ready: list[SourceFile]
    waiting: list[str]  # names of files that are still being written
    dangling: list[str] = field(default_factory=list)  # names of links whose target is missing


def is_url(location: str) -> bool:
    """Return whether a location is remote. A file:// URL is not."""
    return "://" in location and not location.startswith("file://")


def _is_web(location: str) -> bool:
    return urlsplit(location).scheme in ("http", "https")


def without_secrets(url: str) -> str:
    """Return the URL without its login and its query, which may be a signature that changes."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def file_stamp(size: int | None, version: object) -> str:
    """Return a remote file's stamp, from its ETag or date. It is empty if there is neither."""
    return f"{size}:{version}" if version else ""


def cause_of(error: Exception) -> str:
    """Say why a source failed, given our error or a library's."""
    if isinstance(error, SourceUnreachable):
        return str(error)
    return f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}"


def _local(location: str, job_dir: Path) -> Path:
    return job_dir / Path(location.removeprefix("file://")).expanduser()


def is_missing_folder(location: str, job_dir: Path) -> bool:
    """Return whether a location is a plain local path at which there is nothing."""
    plain = not (is_url(location) or glob.has_magic(location))
    return plain and not os.path.lexists(_local(location, job_dir))


def _retried(
    what: str,
    action: Callable[[], T],
    *,
    remote: bool,
    is_complete: Callable[[T], bool] = lambda _: True,
) -> T:
    """Run `action`, retrying a remote one, and raise any library's error as SourceUnreachable.

    This is the only place that retries. The last try's result is returned even if incomplete.
    """
    pauses = list(PAUSES if remote else ())
    while True:
        try:
            if is_complete(result := action()) or not pauses:
                return result
        except Exception as error:
            if isinstance(error, FraudjobError) and not isinstance(error, SourceUnreachable):
                raise
            if not pauses:
                raise SourceUnreachable(mask(f"{what}: {cause_of(error).rstrip('.')}.")) from None
        time.sleep(pauses.pop(0))


def list_files(location: str, job_dir: Path, source: Source) -> Listing:
    """List the data files in a folder and its subfolders, or at a glob or URL, in name order.

    A file younger than `source.settle` is ready only if it stays unchanged during a short wait.
    """
    settle, files = source.settle.total_seconds(), _data_files(location, job_dir, source)
    now = time.time()
    ages = {file.url: now - file.modified for file in files if file.modified}
    # A negative age says that a clock is off, so only watching the file can tell.
    too_young = {url for url, age in ages.items() if 0 <= age < settle - _LONGEST_WAIT}
    waits = [settle - max(age, 0) for url, age in ages.items() if url not in too_young]
    seen = {(file.url, file.stamp) for file in files if file.url not in too_young}
    if (pause := max(waits, default=0)) > 0:
        time.sleep(min(pause, _LONGEST_WAIT))
        files = _data_files(location, job_dir, source)
    listing = Listing([], [])
    for file in files:
        settled = file.fault or (file.url, file.stamp) in seen
        if file.fault == DANGLING:
            listing.dangling.append(file.name)
        elif settled and not _UNFINISHED.fullmatch(file.name):
            listing.ready.append(replace(file, stamp=file.stamp or uuid.uuid4().hex))
        else:
            listing.waiting.append(file.name)
    return listing


def _data_files(location: str, job_dir: Path, source: Source) -> list[SourceFile]:
    """List the location once, without hidden files, checksums and other sources' folders."""
    remote = is_url(location)
    found = _retried(
        f"{without_secrets(location) if remote else _local(location, job_dir)} could not be listed",
        partial(_all_files, location, job_dir, source),
        remote=remote,
        is_complete=lambda files: all(file.fault in (None, DANGLING) for file in files),
    )
    refuse_lake_table((file.name for file in found), without_secrets(location))
    found = [file for file in found if not is_spark_leftover(file.name, file.size)]
    inner = _folders_within(location, source)
    taken = [file for file in found if _is_data(file.name) and not file.name.startswith(inner)]
    return sorted(taken, key=lambda file: file.name)


def _all_files(location: str, job_dir: Path, source: Source) -> list[SourceFile]:
    if not is_url(location):
        return _local_files(location, job_dir)
    if _is_web(location):
        from fraudjob.connectors.web import web_files

        return web_files(location)
    from fraudjob.connectors.remote import remote_files

    return remote_files(location, job_dir, source)


def _folders_within(location: str, source: Source) -> tuple[str, ...]:
    """Return the prefixes of the labels' and verdicts' folders, if they are inside `location`."""
    here, others = PurePosixPath(location), filter(None, [source.labels, source.verdicts])
    inner = (path for path in map(PurePosixPath, others) if here in path.parents)
    return tuple(f"{path.relative_to(here)}/" for path in inner)


def is_taken(name: str) -> bool:
    """Return whether a file of this name would ever be read."""
    return _is_data(name) and not _UNFINISHED.fullmatch(name)


def _is_data(name: str) -> bool:
    *folders, base = PurePosixPath(name).parts
    hidden = any(each.startswith((".", "_temporary", "__MACOSX", "_delta_log")) for each in folders)
    return not hidden and not _NOT_DATA.fullmatch(base)


def _local_files(location: str, job_dir: Path) -> list[SourceFile]:
    path = root = _local(location, job_dir)
    if path.is_dir():
        walk = os.walk(path, onerror=_raise)
        paths = [Path(folder, name) for folder, _, names in walk for name in names]
    elif path.is_file():
        root, paths = path.parent, [path]
    else:
        parts = Path(location).parts
        magic = [i for i, part in enumerate(parts) if glob.has_magic(part)]
        root = path.parents[len(parts) - magic[0] - 1] if magic else path
        if not root.is_dir():
            raise SourceUnreachable("there is no such folder or file")
        next(root.iterdir(), None)  # glob would take a folder that it may not read for an empty one
        paths = list(root.glob(str(path.relative_to(root))))
    files = []
    for each in paths:
        with suppress(FileNotFoundError):  # renamed since it was listed
            if each.is_file() or (each.is_symlink() and not each.exists()):
                files.append(_local_file(each, root, job_dir))
    return files


def _raise(error: OSError) -> None:
    raise error


def _local_file(path: Path, root: Path, job_dir: Path) -> SourceFile:
    def stamp(status: os.stat_result) -> str:
        return f"{status.st_size}:{status.st_mtime_ns}"

    def text(name: Path) -> str:
        return os.fsencode(name.as_posix()).decode(errors="backslashreplace")

    key = path.relative_to(job_dir) if path.is_relative_to(job_dir) else path
    if path.is_symlink() and not path.exists():
        return SourceFile.out_of_reach(text(path.relative_to(root)), text(key), DANGLING)
    status = path.stat()
    return SourceFile(
        text(path.relative_to(root)),
        text(key),
        stamp(status),
        status.st_size,
        status.st_mtime,
        open=lambda: path.open("rb"),
        restamp=lambda: stamp(path.stat()),
    )


def fetch(file: SourceFile, target: Path) -> str:
    """Copy the file to `target` and return its SHA-256. On failure, `target` is removed."""

    def copy() -> str:
        digest = hashlib.sha256()
        with file.open() as stream, target.open("wb") as out:

            def hashed() -> Iterator[bytes]:
                while block := stream.read(2**22):
                    digest.update(block)
                    yield block

            size = sum(prefetch(out.write, hashed()))
        if file.restamp() not in (file.stamp, ""):
            raise SourceUnreachable("it changed while it was read; the next run will take it")
        if file.size is not None and size != file.size:
            raise SourceUnreachable(f"{size:,} of its {file.size:,} bytes came")
        return digest.hexdigest()

    try:
        remote = is_url(file.url) and not file.fault  # the listing has tried that one enough
        return _retried(f"{file.url} could not be fetched", copy, remote=remote)
    except FraudjobError:
        target.unlink(missing_ok=True)
        raise


def publish(path: Path, name: str, location: str, job_dir: Path, source: Source) -> None:
    """Copy `path` to `name` under `location`, where it appears whole or not at all."""

    def put() -> None:
        if _is_web(location):
            from fraudjob.connectors import web

            web.upload(path, name, location)
        elif is_url(location):
            from fraudjob.connectors import remote

            remote.upload(path, name, location, job_dir, source)
        else:
            copy_privately(path, _local(location, job_dir) / name)

    _retried(f"{name} could not be published to {location}", put, remote=is_url(location))
