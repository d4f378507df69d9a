"""Read CSV and other delimited text with polars, repairing a malformed block first."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused
from fraudjob.intake.formats import layout, text
from fraudjob.intake.formats.damaged_lines import record_at, repair, split
from fraudjob.intake.formats.layout import Layout, Row
from fraudjob.intake.schema import Spellings
from fraudjob.intake.table import Chunk, Table, rejects_of
from fraudjob.settings import Source

# polars pads a short row and trims a long one in silence. With this as one more field at the end
# of each line, either shows as a row that has something else in that place.
_END, _END_COLUMN = "\x01", "__end"


@dataclass(frozen=True)
class _Dialect:
    """A separator, and where the header and the rows are when the file is split by it."""

    separator: str
    layout: Layout
    head: list[Row]  # the first rows of data
    skip: int  # lines above them

    @cached_property
    def named(self) -> int:
        """The number of fields up to the last that has a name."""
        return max(i for i, name in enumerate(self.layout.names) if name) + 1

    @cached_property
    def least(self) -> int:
        """The fields that a row needs: all, unless many rows leave out their last blank ones."""
        sizes = Counter(len(row) for row in self.head if 2 < len(row) < self.named)
        usual = [size for size, count in sizes.items() if count > 2]
        return min(usual) if usual and sizes.total() > len(self.head) / 4 else self.named

    @cached_property
    def fullest(self) -> str:
        """The column that is least often blank, which is the quickest test for an empty row."""
        named = [(i, name) for i, name in enumerate(self.layout.names) if name]
        return max(named, key=lambda at: len(layout.column(self.head[:20], at[0])))[1]


def open_delimited(content: text.Content, source: Source, known: Spellings) -> Table:
    """Open a delimited text file, finding its separator and header from its first lines."""
    lines: list[str] = []
    wanted = layout.HEAD_ROWS + (source.header_line or 0)
    for block in text.blocks(content, source, 2**16):
        lines += block.decode().removesuffix("\n").split("\n")
        if len(lines) >= wanted:
            break
    dialect = _best_dialect(lines[:wanted], source, known)

    def chunks(columns: list[str], floats: Collection[str], small: bool) -> Iterator[Chunk]:
        blocks = text.blocks(content, source, text.SMALL_BLOCK if small else text.BLOCK)
        return _chunks(blocks, dialect, columns, floats)

    names = [name for name in dialect.layout.names if name]
    notes = list(dialect.layout.notes)
    if dialect.least < dialect.named:
        notes.append(
            f"Rows end after as few as {dialect.least} fields; the rest are read as blank."
        )
    return Table(names, chunks, dialect.separator, notes, lambda: text.encoding_of(content, source))


def _best_dialect(lines: list[str], source: Source, known: Spellings) -> _Dialect:
    """Choose the separator whose header has the most known names and fits the most rows."""
    hint = re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0]) if lines else None
    if hint:
        lines = ["", *lines[1:]]
    given = source.separator or (hint and hint[1])
    if given and (not given.isascii() or given in '"\r\n'):
        cause = "its separator must be one ASCII character, and not a quote."
        raise FileRefused(cause, settings=["separator"])
    start = "".join(lines)
    present = [each for each in ",;\t|" if each in start]
    dialects, refusals = [], []
    for separator in [given] if given else present or [","]:
        try:
            dialects.append(_dialect(lines, separator, source, known))
        except FileRefused as refusal:
            widths = Counter(len(split(line, separator)) for line in lines if line)
            refusals.append((max(widths, key=widths.__getitem__, default=0), refusal))

    def fit(dialect: _Dialect) -> tuple[int, bool, float, int]:
        width = len(dialect.layout.names)
        rows = [row for row in dialect.head if any(row)]
        fitting = sum(
            len(row) == width or dialect.least <= len(row) < dialect.named for row in rows
        ) / max(len(rows), 1)
        return dialect.layout.hits, width > 1, round(fitting, 1), width

    best = max(dialects, key=fit, default=None)
    width, refused = max(refusals, key=lambda each: each[0], default=(0, FileRefused("")))
    # Under the wrong separator, any file is one or two columns with a header.
    found = len(best.layout.names) if best else 0
    if best is None or (not best.layout.hits and width > (found if found > 1 else 0)):
        raise refused
    return best


def _dialect(lines: list[str], separator: str, source: Source, known: Spellings) -> _Dialect:
    grid: list[Row] = []
    starts = [1]
    while (i := starts[-1] - 1) < len(lines):
        cells, span = record_at(lines, i, separator) if '"' in lines[i] else (None, 1)
        if cells is None:
            cells, span = lines[i].split(separator) if lines[i] else [], 1
        grid.append(list(map(str.strip, cells)))
        starts.append(starts[-1] + span)
    found = layout.find_layout(grid, starts[:-1], known, source)
    return _Dialect(separator, found, grid[found.start :], starts[found.start] - 1)


def _tail_start(block: bytes) -> int:
    """Return the offset of the block's last FOOT_ROWS lines, not counting empty ones at its end."""
    at, count = len(block), 0
    while at > 0 and count < layout.FOOT_ROWS:
        end, at = at, block.rfind(b"\n", 0, at - 1) + 1
        count += bool(count or block[at:end].strip(b',;\t|" \n'))
    return at


def _chunks(
    blocks: Iterator[bytes], dialect: _Dialect, columns: list[str], floats: Collection[str]
) -> Iterator[Chunk]:
    """Parse each block into a chunk, skipping the lines above the data and any footer."""
    separator, names = dialect.separator, dialect.layout.names
    pending, line, skip = b"", 1 + dialect.skip, dialect.skip
    block = next(blocks, b"")
    for following in chain(blocks, [None]):
        if skip:
            *above, block = block.split(b"\n", skip)
            skip -= len(above)
            block = b"" if skip else block
        block, notes = pending + block, list[str]()
        last, cut = following is None, not block.endswith(b"\n")
        # The last lines wait for the next block, until it is known whether they are a footer.
        # If the next block is longer than any footer, nothing here needs to wait.
        at = len(block) if following and _tail_start(following) else _tail_start(block)
        if last:
            ending = block[at:].decode().removesuffix("\n").split("\n")
            tail = [[cell.strip() for cell in split(each, separator)] for each in ending]
            footer = layout.footer_rows(tail, dialect.head, len(names), ended=not cut)
            if any(each.count('"') % 2 for each in ending[len(ending) - footer :]):
                footer = 0  # the end of a cell of several lines
            notes = layout.footer_note(tail, footer, line + block.count(b"\n") - (not cut))
            rows = "".join(f"{each}\n" for each in ending[: len(ending) - footer])
            block, pending, cut = block[:at] + rows.encode(), b"", cut and not footer
        else:
            block, pending = block[:at], block[at:]
        cells = _well_formed(block, dialect, columns, floats) if block else None
        if cells is not None:
            numbers = pl.int_range(line, line + len(cells), eager=True).alias(LINE)
            yield Chunk(cells.insert_column(0, numbers)[[LINE, *columns]], notes=notes)
            line += len(cells)
        elif block or last:
            lines = block.decode().split("\n")[:-1]
            repaired = repair(lines, line, separator, len(names), dialect.least, last=last, cut=cut)
            cells = _parse(repaired.text.encode(), dialect, columns, floats)
            cells = cells.select(pl.Series(LINE, repaired.lines, pl.Int64), *columns)
            yield Chunk(cells, rejects_of(repaired.rejects), notes, repaired.cut_short)
            pending = "".join(f"{each}\n" for each in lines[repaired.used :]).encode() + pending
            line += repaired.used
        block = following or b""


def _parse(
    block: bytes, dialect: _Dialect, columns: list[str], floats: Collection[str]
) -> pl.DataFrame:
    """Parse a block with polars. If a column in `floats` does not parse, all come as text."""
    names = [name or f"__{i}" for i, name in enumerate(dialect.layout.names)]
    wanted, floats = set(columns), set(floats).intersection(columns)
    names += wanted & {_END_COLUMN}
    schema = {name: pl.Float64 if name in floats else pl.String for name in names}
    if not block:
        return pl.DataFrame(schema=schema)
    try:
        scan = pl.scan_csv(block, has_header=False, separator=dialect.separator, schema=schema)
        return scan.select(name for name in names if name in wanted).collect()
    except pl.exceptions.PolarsError:
        if not floats:
            raise
    return _parse(block, dialect, columns, ())


def _well_formed(
    block: bytes, dialect: _Dialect, columns: list[str], floats: Collection[str]
) -> pl.DataFrame | None:
    """Return the block's cells if each of its lines is one whole row, and otherwise None."""
    marked = block.replace(b"\n", f"{dialect.separator}{_END}\n".encode())
    try:
        cells = _parse(marked, dialect, [*columns, dialect.fullest, _END_COLUMN], floats)
    except pl.exceptions.PolarsError:
        return None
    lines = (len(marked) - len(block)) // 2
    if len(cells) != lines or (cells[_END_COLUMN] == _END).sum() != lines:
        return None
    # polars does not see a quote that comes after a space, nor that a backslash escapes one.
    if b'"' in block:
        if b"\\" in block and b'\\"' in block:
            return None
        spaced = cells.select(pl.col(pl.String).str.starts_with(" ").any())
        if any(cells[each.name].str.contains('^ +"').any() for each in spaced if each.item()):
            return None
    if any(column.dtype == pl.Float64 and not column.has_nulls() for column in cells):
        return cells
    empty = cells
    for name in [dialect.fullest, *columns]:
        blank = empty[name].is_null()
        if empty[name].dtype == pl.String:
            blank |= empty[name].str.strip_chars(" \t\xa0\x00") == ""
        if not blank.any():
            return cells
        empty = empty.filter(blank)
    return None
