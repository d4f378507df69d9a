"""Detect a file's format from its content, and unpack it within the size limits."""

import bz2
import gzip
import lzma
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, TypeVar

import polars as pl

from fraudjob.errors import FileRefused
from fraudjob.intake import table as limits
from fraudjob.intake.formats.delimited import open_delimited
from fraudjob.intake.formats.jsonlines import open_json_array, open_jsonlines
from fraudjob.intake.formats.partitions import partitioned_name, with_partitions
from fraudjob.intake.formats.workbook import is_workbook, open_workbook
from fraudjob.intake.schema import Spellings
from fraudjob.intake.table import LocatedRefusal, Table, check_size
from fraudjob.privacy import mask
from fraudjob.settings import Source

_Entry = TypeVar("_Entry")
_Opener = Callable[[], IO[bytes]]
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda path: import_module("pyarrow").input_stream(path, "zstd"),
}
_TYPED = {
    rb"PAR1": "parquet",
    rb"ARROW1": "ipc",
    rb"ORC[\0-\x08\x0a-\x1f\x80-\xff]|ORC.{0,8}\0": "orc",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "xport",
    rb"\$FL[23]": "sav",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "dta",
}
_UNSUPPORTED = {
    rb"%PDF": "a PDF",
    rb"(?:[^\0]\0){4}|(?:\0[^\0]){4}": "not text, or is UTF-16 without its byte-order mark",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"7z\xbc\xaf|Rar!|\x04\x22\x4d\x18": "an archive of another kind",
    rb"(?s).{257}ustar": "a tar archive",
    rb"-----BEGIN PGP": "encrypted",
    rb"SQLite format|\x80[\x02-\x05]": "a database or a pickle",
    rb"Obj\x01": "an Avro file",
    rb"FEA1|\xff{4}": "an Arrow stream, or Feather of version 1",
    rb"RD[ABX][23]\n|X\n\0\0\0": "an R data file",
    rb"(?im)(?:\s*%.*\n)*\s*@relation\s": "an ARFF file",
    rb"(?i)\s*<(?:!doctype|html|\?xml|table)": "a web page or XML",
}


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn any failure to read a file into a FileRefused that starts with the file's `name`.

    A library's own message is dropped, since it may quote a cell.
    """
    try:
        yield
    except FileRefused as refusal:
        joint = ", " if isinstance(refusal, LocatedRefusal) else ": "
        raise FileRefused(mask(f"{name}{joint}{refusal}"), settings=refusal.settings) from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        cause = "the archive is damaged or cut short"
        raise FileRefused(mask(f"{name}: {cause}. Send it again.")) from None
    except (Exception, pl.exceptions.PanicException) as error:
        # Unpackers and pyarrow raise an OSError with no number for bad content.
        content = isinstance(error, UnicodeError) or (type(error), error.args[1:]) == (OSError, ())
        if not content and not type(error).__module__.startswith(("polars", "pyarrow", "gzip")):
            raise
        cause = f"it is damaged or cut short ({type(error).__name__})"
        raise FileRefused(mask(f"{name}: {cause}. Export it again.")) from None


def open_table(
    path: Path,
    source: Source,
    known: Spellings | None = None,
    *,
    name: str | None = None,
    legacy: bool = False,
) -> Table:
    """Open a file of any supported format. `name` is its path at its source, if it is a copy.

    The `known` names help to find the header, and columns that match one get its spelling.
    """
    table = _open(path, source, known or {}, legacy)
    place = partitioned_name(path) if name in (None, path.name) else PurePath(str(name))
    return with_partitions(table, place, known or {}, only_known=legacy)


def _open(path: Path, source: Source, known: Spellings, legacy: bool) -> Table:
    """Choose the reader by the first bytes of the file, or of the file that is packed in it."""
    max_size = min(limits.MAX_UNPACKED, limits.MAX_PACKING * path.stat().st_size)
    max_size = max(max_size, limits.FREE_UNPACKED)
    max_whole, unpack = min(max_size, limits.MAX_IN_MEMORY), _unpacker(path)
    opener = unpack or (lambda: path.open("rb"))
    content = partial(_pieces, opener, max_size if unpack else math.inf)
    start = next(content(4096), b"")

    def whole() -> bytes:
        return b"".join(_pieces(opener, max_whole, 2**24))

    if format := _matching(_TYPED, start):
        from fraudjob.intake.formats import columnar  # pyarrow is slow to import

        if format == "parquet":
            return columnar.open_parquet(whole() if unpack else path, known, legacy=legacy)
        if format in ("ipc", "orc"):
            return columnar.open_arrow(whole() if unpack else path, known, format)
        return columnar.open_statistical(whole(), known, format)
    if start.startswith((*_ZIP, b"\xd0\xcf\x11\xe0")):  # an xlsx or an xls workbook
        return open_workbook(whole(), max_whole, source, known)
    if _matching(_COMPRESSED, start):
        raise FileRefused("it is an archive inside an archive. Pack it once.")
    start = start.removeprefix(b"\xef\xbb\xbf")
    if kind := _matching(_UNSUPPORTED, start):
        raise FileRefused(f"it is {kind}. Export it as CSV, Parquet, JSON or a workbook.")
    start = start[:512].replace(b"\0", b"")
    if re.match(rb"[\xfe\xff\s]*\[\s*[{\]]", start):
        return open_json_array(partial(_pieces, opener, max_whole), source, known)
    if re.search(rb'(?m)^[\xfe\xff ]*\{\s*"[^"]', start):
        return open_jsonlines(content, source, known)
    return open_delimited(content, source, known)


def _matching(signatures: Mapping[bytes, _Entry], start: bytes) -> _Entry | None:
    return next((entry for each, entry in signatures.items() if re.match(each, start)), None)


def _pieces(opener: _Opener, max_size: float, size: int) -> Iterator[bytes]:
    """Yield a stream's bytes, `size` at a time, and refuse it once it passes `max_size`."""
    total = 0
    with opener() as stream:
        while piece := stream.read(size):
            total += len(piece)
            check_size(total, max_size)
            yield piece


def _unpacker(path: Path) -> _Opener | None:
    """Return a way to open the file that is packed in this one, or None if it is no archive."""
    with path.open("rb") as stream:
        start = stream.read(16)
    if unpack := _matching(_COMPRESSED, start):
        return partial(unpack, path)
    if not start.startswith(_ZIP):
        return None
    with zipfile.ZipFile(path) as archive:
        if is_workbook(archive):
            return None
        member = _only_member(archive)
    return lambda: zipfile.ZipFile(path).open(member)


def _only_member(archive: zipfile.ZipFile) -> str:
    """Return the name of the archive's one data file, or refuse the archive."""

    def is_data(member: zipfile.ZipInfo) -> bool:
        path = PurePosixPath(member.filename.lower())
        aside = path.name.startswith((".", "readme", "licen")) or path.suffix in (".pdf", ".md")
        return not (member.is_dir() or aside)

    members = [member for member in archive.infolist() if is_data(member)]
    if len(members) != 1:
        raise FileRefused(f"the archive holds {len(members)} files. Pack one table in each.")
    if members[0].flag_bits & 1:
        raise FileRefused("the archive has a password. Unpack it first.")
    if members[0].compress_type not in (0, 8, 12, 14):
        raise FileRefused("the archive uses an unusual compression. Unpack it, or use gzip.")
    return members[0].filename
