"""Read the sheet of an Excel workbook (xlsx or xls) that holds the table, as text."""

import io
import re
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused
from fraudjob.intake.cells import as_text
from fraudjob.intake.formats import layout
from fraudjob.intake.formats.layout import Layout, Row
from fraudjob.intake.schema import Spellings, name_key
from fraudjob.intake.table import MAX_SHEET_CELLS, Chunk, Table, check_size
from fraudjob.settings import Source
from fraudjob.wording import listed

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader, ExcelSheet


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: pl.DataFrame
    layout: Layout


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Return whether a zip archive is a workbook."""
    return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & {*archive.namelist()})


def _check_archive(archive: zipfile.ZipFile, max_size: int) -> None:
    """Refuse a workbook that is too large. Memory is allocated up to a sheet's farthest cell."""
    if not is_workbook(archive):
        raise FileRefused("it is an archive inside an archive. Pack it once.")
    check_size(sum(member.file_size for member in archive.infolist()), max_size)
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        with archive.open(name) as sheet:
            found = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', sheet.read(4096))
        if found:
            width = sum((c - 64) * 26**i for i, c in enumerate(reversed(found[1])))
            if width * int(found[2]) > MAX_SHEET_CELLS:
                raise FileRefused(
                    f"a sheet reaches to cell {(found[1] + found[2]).decode()}, past the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete what lies outside the table, "
                    "or save it as CSV."
                )


def open_workbook(content: bytes, max_size: int, source: Source, known: Spellings) -> Table:
    """Open a workbook's data sheet, which is read into memory whole."""
    import fastexcel  # it brings pyarrow, which is slow to import

    if content.startswith(b"PK"):
        _check_archive(zipfile.ZipFile(io.BytesIO(content)), max_size)
    try:
        book = fastexcel.read_excel(content)
        sheet, notes = _choose_sheet(book, source, known)
        cells = _restore_digits(sheet.cells, _load(book, sheet.name, "float").to_polars())
    except fastexcel.FastExcelError:
        raise FileRefused(
            "it is not a workbook that can be opened: it is damaged, or has a password. "
            "Save it again without one, or as CSV."
        ) from None
    header = sheet.layout
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    used = cells.select(filled.fill_null(False)).to_series()
    end = max(used.arg_true()[-1] + 1, header.start)
    body = cells[header.start : end]
    tail = _grid(body.tail(layout.FOOT_ROWS))
    footer = layout.footer_rows(tail, _grid(body.head(layout.HEAD_ROWS)), len(header.names))
    notes += header.notes + layout.footer_note(tail, footer, end)
    named = [pl.nth(i).alias(name) for i, name in enumerate(header.names) if name]
    rows = cells.select(pl.int_range(1, len(cells) + 1).alias(LINE), *named).filter(used)
    rows = rows.filter(pl.col(LINE).is_between(header.start + 1, end - footer))
    return Table(
        rows.columns[1:],
        lambda columns, *_: iter([Chunk(rows.select(LINE, *columns))]),
        notes=notes,
    )


def _load(book: "ExcelReader", name: str, dtype: "DType") -> "ExcelSheet":
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _grid(cells: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in cells.iter_rows()]


def _restore_digits(text: pl.DataFrame, floats: pl.DataFrame) -> pl.DataFrame:
    """Restore the digits that fastexcel drops: as text, it rounds numbers to nine decimals."""
    columns = []
    for cells, values in zip(text, floats, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != values).fill_null(False)
        columns.append(as_text(values).zip_with(rounded, cells) if rounded.any() else cells)
    return pl.DataFrame(columns)


def _choose_sheet(
    book: "ExcelReader", source: Source, known: Spellings
) -> tuple[_Sheet, list[str]]:
    """Return the sheet to read, and a note on the others.

    It is `source.sheet`, or the visible one with the most known names, or else the largest.
    """
    names = [n for n in book.sheet_names if name_key(n) == name_key(source.sheet or n)]
    if source.sheet and not names:
        raise FileRefused(
            f'it has no sheet "{source.sheet}". Set sheet under [source] to one of '
            f"{listed(book.sheet_names, most=10)}.",
            settings=["sheet"],
        )
    sheets, refusals = [], []
    for name in names:
        loaded = _load(book, name, "string")
        if loaded.visible == "visible" or source.sheet:
            cells = loaded.to_polars()
            grid = _grid(cells.head(layout.HEAD_ROWS + (source.header_line or 0)))
            try:
                found = layout.find_layout(grid, range(1, len(grid) + 1), known, source)
                sheets.append(_Sheet(name, cells, found))
            except FileRefused as refusal:
                refusals.append((len(cells), refusal))
    if not sheets:
        none = FileRefused("it has no visible sheet. Set sheet under [source].", settings=["sheet"])
        raise max(refusals, key=lambda each: each[0], default=(0, none))[1]
    best = max(sheets, key=lambda each: (each.layout.hits, each.cells.height * each.cells.width))
    keys = {name_key(name) for name in best.layout.names}
    alike = [
        each.name
        for each in sheets
        if len(keys.intersection(map(name_key, each.layout.names))) >= 0.8 * len(keys)
        and len(each.cells) > each.layout.start
    ]
    if len(alike) > 1:
        raise FileRefused(
            f"the sheets {listed(alike, most=10)} have the same columns, and only one can be read. "
            "Set sheet under [source], or save each as a file.",
            settings=["sheet"],
        )
    others = listed([each.name for each in sheets if each is not best], most=10)
    return best, [f'The sheet "{best.name}" was read, and not {others}.'] if others else []
