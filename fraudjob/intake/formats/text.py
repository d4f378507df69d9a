"""Read a text file as blocks of whole lines, in UTF-8 and with one kind of line end."""

import codecs
import io
import math
import re
from collections.abc import Callable, Iterator
from typing import IO

from fraudjob.errors import FileRefused
from fraudjob.intake.table import MAX_LINE, LocatedRefusal
from fraudjob.settings import Source

Opener = Callable[[], IO[bytes]]
BLOCK = 16 * 2**20
SMALL_BLOCK = 2 * 2**20
_READ = 2**15  # bytes
_ASCII = bytes(range(128))


def _encoding(raw: bytes, encodings: list[str]) -> str:
    """Return the first of `encodings` in which charset-normalizer can read `raw`."""
    from charset_normalizer import from_bytes

    # Its measure of noise is for prose, and would refuse a column of currency signs or codes.
    fits = from_bytes(raw, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    found = {codecs.lookup(name).name for match in fits for name in match.could_be_from_charset}
    if not (found := found.intersection(encodings)):
        raise FileRefused(
            f"it is not text in {' or '.join(encodings)}, nor a workbook or Parquet. Save it as "
            'UTF-8, or name its encoding under [source], as in encodings = ["gb18030"].',
            settings=["encodings"],
        )
    return min(found, key=encodings.index)


def _check_letters(text: str, encoding: str) -> None:
    """Refuse text whose accented letters mostly come in runs, as in no Western language."""
    runs = [
        len(run) for run in re.findall(r"[\xa1-\xff]+", text) if len(set(run)) > 1 or not run[1:]
    ]
    if encoding == "cp1252" and sum(run for run in runs if run > 3) > sum(runs) / 2:
        raise FileRefused(
            "read as Windows-1252, its words are runs of accented letters, so it has another "
            'encoding. Name it under [source], as in encodings = ["cp1251"] or ["gb18030"].',
            settings=["encodings"],
        )


def _choose(raw: bytes, stream: IO[bytes], source: Source) -> tuple[bytearray, str]:
    """Read on from `raw`, the first bytes beyond ASCII. Return all those, and their encoding."""
    start = bytearray(raw + stream.read(_READ))
    # Stop after ASCII, since half a character at the end would rule its encoding out.
    while not start[-2:].isascii() and (pair := stream.read(2)):
        start += pair
    # Much ASCII would hide a wrong encoding from the library, and with none "£5" is noise.
    return start, _encoding(bytes(start[-len(start.lstrip(_ASCII)) - 100 :]), source.encodings)


def encoding_of(opener: Opener, source: Source) -> str:
    """Return the encoding that a file is read in, or "ascii" if it needs none."""
    with opener() as stream:
        while (raw := stream.read(_READ)) and raw.isascii():
            pass
        return _choose(raw, stream, source)[1] if raw else "ascii"


def _utf8(opener: Opener, source: Source, size: int) -> Iterator[bytes]:
    """Yield the file as UTF-8. ASCII needs no decoding, so the encoding is chosen where it ends."""
    with opener() as stream:
        while (raw := stream.read(min(size, _READ))) and raw.isascii():
            yield raw
        if not raw:
            return
        start, encoding = _choose(raw, stream, source)
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            first = decoder.decode(start).removeprefix("\ufeff")
            if "encodings" not in source.model_fields_set:
                _check_letters(first, encoding)
            yield first.encode()
            while raw := stream.read(size):
                yield decoder.decode(raw).encode()
        except UnicodeError:
            with io.TextIOWrapper(opener(), encoding, errors="replace") as lines:
                line = next(n for n, each in enumerate(lines, 1) if "\ufffd" in each)
            raise LocatedRefusal(
                f"line {line}: the text changes its encoding, as when two exports are joined. "
                "Save the whole file as UTF-8."
            ) from None


def blocks(opener: Opener, source: Source, size: int) -> Iterator[bytes]:
    """Yield blocks of about `size` bytes. Each ends a line, except at the end of the file."""
    pending: list[bytes] = []
    length = 0
    for raw in _utf8(opener, source, size):
        length += len(raw)
        # A final \r stays behind, since the next read may start with its \n.
        if length >= size and (end := raw.rfind(b"\n") + 1 or raw.rfind(b"\r", 0, -1) + 1):
            block, pending, length = b"".join([*pending, raw[:end]]), [raw[end:]], len(raw) - end
            yield _one_line_end(block)
        elif length > size + MAX_LINE:
            raise FileRefused(
                f"a line is longer than the limit of {MAX_LINE >> 20} MB. "
                "Check that the file is a table with a row on each line."
            )
        else:
            pending.append(raw)
    if rest := _one_line_end(b"".join(pending).rstrip(b"\x1a")):
        yield rest


def _one_line_end(block: bytes) -> bytes:
    """Replace Windows and old Mac line ends by a line feed."""
    if b"\r" not in block:
        return block
    block = block.replace(b"\r\n", b"\n")
    # Twice, since \r\r\n is what Python's csv writer leaves on Windows.
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
