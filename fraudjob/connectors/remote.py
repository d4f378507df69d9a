"""List and upload files on S3, SFTP and the like, through fsspec."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import fsspec

from fraudjob.connectors import sftp
from fraudjob.connectors.sources import DANGLING, SourceFile, file_stamp, without_secrets
from fraudjob.errors import SourceUnreachable, UsageError
from fraudjob.settings import Source

Info = dict[str, Any]  # what fsspec says of a file
_TIMEOUT_SECONDS = 60  # of silence
_EXTRAS = {"s3": "s3", "s3a": "s3", "sftp": "sftp", "ssh": "sftp"}
_MISSING = "there is no such folder or file"
_BUCKETS = ("s3", "s3a", "gs", "gcs", "az", "abfs")


def _connect(location: str, job_dir: Path, source: Source) -> tuple[Any, str]:
    """Return a new filesystem and the path in it. A cached one could be stale or disconnected."""
    scheme = urlsplit(location).scheme
    options: dict[str, Any] = {"skip_instance_cache": True, "use_listings_cache": False}
    try:
        fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError):
        driver = f"fraudjob[{_EXTRAS[scheme]}]" if scheme in _EXTRAS else "its fsspec driver"
        message = f"{scheme}:// is not available. Install {driver}, or correct the URL."
        raise UsageError(message) from None
    if _EXTRAS.get(scheme) == "sftp":
        path = unquote(urlsplit(location).path) or "/"
        return sftp.connect(location, job_dir, source, _TIMEOUT_SECONDS), path
    # The caller retries, and botocore's and s3fs's own retries would multiply its tries.
    if is_s3 := _EXTRAS.get(scheme) == "s3":
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"retries": {"total_max_attempts": 1}} | configured
    filesystem, path = fsspec.core.url_to_fs(location, **options)
    if is_s3:
        filesystem.retries = 1
    return filesystem, path


def _modified(info: Info) -> float | None:
    moment = info.get("mtime") or info.get("LastModified")
    if isinstance(moment, datetime):
        return moment.timestamp()
    return moment if isinstance(moment, int | float) else None


def _stamp(info: Info) -> str:
    return file_stamp(info.get("size"), info.get("ETag") or _modified(info))


def _walk(filesystem: Any, folder: str, depth: int) -> Iterator[Info]:
    """Yield the files under a folder. Unlike fsspec's walk, raise if a folder is unreadable."""
    for info in filesystem.ls(folder, detail=True):
        if info["type"] == "link":
            with suppress(FileNotFoundError):  # it stays a link if its target is missing
                info = filesystem.info(info["name"])
        if info["type"] in ("file", "link") and not info["name"].endswith("/"):
            yield info
        elif depth > 1 and info["name"].rstrip("/") != folder.rstrip("/"):
            yield from _walk(filesystem, info["name"], depth - 1)


def _bucket_exists(filesystem: Any, bucket: str) -> bool:
    try:
        with suppress(PermissionError):  # the login is for a prefix in it
            filesystem.info(bucket)
    except FileNotFoundError:
        return False
    return True


def _files(filesystem: Any, path: str, may_be_absent: bool) -> Iterator[tuple[str, Info]]:
    """Yield the name and details of each file at a path, which may be a glob."""
    parts = path.rstrip("/").split("/")
    fixed = next((i for i, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
    root, pattern = "/".join(parts[:fixed]) or "/", "/".join(parts[fixed:])
    depth = len(parts) - fixed if pattern and "**" not in pattern else 20
    try:
        top = filesystem.info(root)
    except FileNotFoundError:
        if may_be_absent and _bucket_exists(filesystem, parts[0]):
            return
        raise SourceUnreachable(_MISSING) from None
    except PermissionError:
        # A policy for cards/* forbids the key "cards", and yet allows the listing of "cards/".
        try:
            filesystem.ls(root)
        except FileNotFoundError:
            if may_be_absent:
                return
            raise SourceUnreachable(f"{_MISSING}, or the login may not read it") from None
        top = {"type": "directory"}
    for info in [top] if top["type"] == "file" else _walk(filesystem, root, depth):
        if (name := posixpath.relpath(info["name"], root)) == ".":
            yield posixpath.basename(root), info
        elif not pattern or fnmatchcase(name, pattern.replace("**/", "*")):
            yield name, info


def remote_files(location: str, job_dir: Path, source: Source) -> list[SourceFile]:
    """List all the files at a URL."""
    filesystem, path = _connect(location, job_dir, source)
    scheme = urlsplit(location).scheme
    # A bucket has no empty folders, and the first labels come weeks after the first rows.
    may_be_absent = scheme in _BUCKETS and location in (source.labels, source.verdicts)
    found = _files(filesystem, path, may_be_absent)

    def open_file(path: str) -> Any:
        nonlocal filesystem
        try:
            return filesystem.open(path, "rb")
        except Exception:
            filesystem = _connect(location, job_dir, source)[0]  # for the next try
            raise

    def source_file(name: str, info: Info) -> SourceFile:
        path = info["name"]
        if path.startswith("/"):  # a path on the location's host
            url = without_secrets(location).removesuffix(urlsplit(location).path) + path
        else:
            url = filesystem.unstrip_protocol(path)
        if info["type"] == "link":
            return SourceFile.out_of_reach(name, url, DANGLING)
        return SourceFile(
            name,
            url,
            _stamp(info),
            info.get("size"),
            _modified(info),
            open=lambda: open_file(path),
            restamp=lambda: _stamp(filesystem.info(path)),
        )

    return [source_file(name, info) for name, info in found]


def upload(path: Path, name: str, location: str, job_dir: Path, source: Source) -> None:
    """Upload `path` as `name` under a URL, so that no reader sees a partial file."""
    filesystem, folder = _connect(location, job_dir, source)
    target = f"{folder.rstrip('/')}/{name}"
    if _EXTRAS.get(urlsplit(location).scheme) == "sftp":
        sftp.upload(filesystem, path, target)
    else:  # an object store shows an object only once it is whole
        filesystem.put_file(str(path), target)
