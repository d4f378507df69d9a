"""Read a text file as blocks of whole lines, in UTF-8 and with one kind of line end."""

import codecs
import math
import re
from collections.abc import Callable, Iterator

from fraudjob.errors import FileRefused
from fraudjob.intake.table import MAX_LINE, LocatedRefusal
from fraudjob.settings import Source

Content = Callable[[int], Iterator[bytes]]  # yields a file's bytes, in pieces of the given size
BLOCK = 16 * 2**20
SMALL_BLOCK = 2 * 2**20
_READ = 2**15  # bytes
_ASCII = bytes(range(128))


def _encoding(start: bytes, encodings: list[str]) -> str:
    """Return the first of `encodings` in which charset-normalizer can read two pieces of a file."""
    from charset_normalizer import from_bytes

    # Half a character at the end would rule its encoding out, so the sample ends after ASCII.
    if len(start) == 2 * _READ and (whole := re.match(rb"(?s)(?:..)*[\0-\x7f]{2}", start)):
        start = whole[0]
    # Much ASCII would hide a wrong encoding from the library, and with none "£5" is noise.
    raw = start[-len(start.lstrip(_ASCII)) - 100 :]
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


def encoding_of(content: Content, source: Source) -> str:
    """Return the encoding that a file is read in, or "ascii" if it needs none."""
    pieces = content(_READ)
    start = next((piece for piece in pieces if not piece.isascii()), None)
    return _encoding(start + next(pieces, b""), source.encodings) if start else "ascii"


def _check_letters(text: str) -> None:
    """Refuse text with runs of accented letters or signs inside words, as no language has."""
    runs = [run for run in re.findall(r"[\xa1-\xff]+", text) if len(set(run)) > 1 or not run[1:]]
    in_runs = sum(len(run) for run in runs if len(run) > 3) > sum(map(len, runs)) / 2
    if in_runs or len(re.findall("[a-z][£¥¯³¹¿¾][a-z]", text)) > len(runs) / 20:
        raise FileRefused(
            "read as Windows-1252, its words are garbled, so it has another encoding. Name it "
            'under [source], as in encodings = ["cp1250"], ["cp1251"] or ["gb18030"].',
            settings=["encodings"],
        )


def utf8(content: Content, source: Source, size: int) -> Iterator[bytes]:
    """Yield the file as UTF-8. ASCII needs no decoding, so the encoding is chosen where it ends."""
    pieces = content(min(size, _READ))
    while (start := next(pieces, b"")) and start.isascii():
        yield start
    if not start:
        return
    start += next(pieces, b"")
    encoding = _encoding(start, source.encodings)
    if encoding == "cp1252" and "encodings" not in source.model_fields_set:
        _check_letters(start.decode(encoding, "replace"))
    decode = codecs.getincrementaldecoder(encoding)().decode
    try:
        yield decode(start).removeprefix("\ufeff").encode()
        yield from (decode(piece).encode() for piece in pieces)
    except UnicodeError:
        line = 1
        for text in codecs.iterdecode(content(size), encoding, "replace"):
            line += text.partition("\ufffd")[0].count("\n")
            if "\ufffd" in text:
                break
        raise LocatedRefusal(
            f"line {line}: the text changes its encoding, as when two exports are joined. "
            "Save the whole file as UTF-8."
        ) from None


def blocks(content: Content, source: Source, size: int) -> Iterator[bytes]:
    """Yield blocks of about `size` bytes. Each ends a line, except at the end of the file."""
    pending: list[bytes] = []
    length = 0
    for raw in utf8(content, source, size):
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
