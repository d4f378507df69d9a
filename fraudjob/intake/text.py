"""A text file as blocks of whole lines, in UTF-8 and with one kind of line end."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import IO

from fraudjob.errors import FileRefused
from fraudjob.intake.table import MAX_LINE

Opener = Callable[[], IO[bytes]]
BLOCK = 16 * 2**20
SMALL_BLOCK = 2 * 2**20
_WINDOW = 2**16


def _encoding(sample: bytes, encodings: list[str]) -> str:
    from charset_normalizer import from_bytes

    # Its usual threshold is for prose, and takes a table full of currency signs for noise.
    matches = from_bytes(sample, cp_isolation=encodings, threshold=1, preemptive_behaviour=False)
    found = {codecs.lookup(name).name for match in matches for name in match.could_be_from_charset}
    for encoding in encodings:
        if encoding in found:
            return encoding
    raise FileRefused(
        f"it is not text in {' or '.join(encodings)}, nor a workbook or Parquet. Save it as UTF-8, "
        'or name its encoding under [source], as in encodings = ["gb18030"].'
    )


def _utf8(opener: Opener, encodings: list[str], size: int) -> Iterator[bytes]:
    """Up to its first byte beyond ASCII a file reads the same in any encoding, so that decides."""
    decoder = None
    with opener() as stream:
        raw = stream.read(max(size, 4))
        wide = b"\0" in raw[:2] or raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        while raw:
            if decoder is None and (wide or not raw.isascii()):
                raw += stream.read(_WINDOW)
                if wide:
                    sample = raw[: (raw.rfind(b"\n", 0, _WINDOW - 2) + 2) // 2 * 2 or _WINDOW]
                else:
                    first = next(re.finditer(rb"[\x80-\xff]", raw)).start()
                    sample = raw[first : first + _WINDOW]
                    # The last line may stop inside a character.
                    sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1] or sample
                encoding = _encoding(sample, encodings)
                decoder = codecs.getincrementaldecoder(encoding)()
            if decoder:
                try:
                    raw = decoder.decode(raw).encode()
                except UnicodeError as error:
                    yield raw[: getattr(error, "start", 0)].decode(encoding, "ignore").encode()
                    raise
            yield raw
            raw = stream.read(size)


def blocks(opener: Opener, encodings: list[str], size: int) -> Iterator[bytes]:
    """Every block ends a line, but for the last where the file does not."""
    rest, done, first = b"", 0, True
    try:
        for raw in _utf8(opener, encodings, size):
            if first:
                raw, first = raw.removeprefix(codecs.BOM_UTF8), False
            # A final \r stays behind, since the next read may start with its \n.
            end = raw.rfind(b"\n") + 1 or raw.rfind(b"\r", 0, -1) + 1
            if end:
                block, rest = b"".join((rest, memoryview(raw)[:end])), raw[end:]
                done += len(block)
                yield _one_line_end(block)
            elif len(rest := rest + raw) > MAX_LINE:
                raise FileRefused(
                    f"a line is longer than the limit of {MAX_LINE >> 20} MB. "
                    "Check that the file is a table with a row on each line."
                )
    except UnicodeError:
        raise MixedEncoding from None
    if rest := _one_line_end(rest.rstrip(b"\x1a")):
        yield rest


class MixedEncoding(FileRefused):
    def __init__(self, line: int | None = None) -> None:
        super().__init__(
            f"{f'line {line}: ' if line else ''}the text changes its encoding, as when two "
            "exports are joined. Save the whole file as UTF-8."
        )


def _one_line_end(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    block = block.replace(b"\r\n", b"\n")
    # Twice, since \r\r\n is what Python's csv writer leaves on Windows.
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
