"""What the reader of each format gives: named columns of cells as the file has them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from fraudjob.errors import FileRefused

BATCH_ROWS = 250_000
MAX_COLUMNS = 5_000
MAX_CELL = 100_000  # characters
MAX_LINE = 16 * 2**20  # bytes
MAX_UNPACKED = 50 * 2**30
MAX_IN_MEMORY = 2 * 2**30  # a workbook, or Parquet inside an archive
MAX_SHEET_CELLS = 100_000_000
MAX_PACKING = 200  # times its packed size, for a file that unpacks to more than FREE_UNPACKED
FREE_UNPACKED = 256 * 2**20

CUT_SHORT = "the last line is cut short"
_REJECTS = pl.Schema({"line": pl.Int64(), "column": pl.String(), "cause": pl.String()})


def rejects_of(found: Iterable[tuple[int, str | None, str]] = ()) -> pl.DataFrame:
    return pl.DataFrame(list(found), schema=_REJECTS, orient="row")


def first_reject(rejects: pl.DataFrame) -> str:
    """Its place and cause, as in: line 17, column "time": the time is blank."""
    line, column, cause = rejects.row(0)
    return f'line {line}, column "{column}": {cause}' if column else f"line {line}: {cause}"


@dataclass(frozen=True)
class Chunk:
    cells: pl.DataFrame  # LINE, then the columns asked for
    rejects: pl.DataFrame = field(default_factory=rejects_of)
    notes: list[str] = field(default_factory=list)


class Chunks(Protocol):
    def __call__(
        self, columns: list[str], *, plain: Collection[str] = (), small: bool = False
    ) -> Iterator[Chunk]:
        """Reads from the top. `plain` columns may come as floats; `small` is for a first look."""


@dataclass(frozen=True)
class Table:
    names: list[str]
    chunks: Chunks
    separator: str | None = None  # of a delimited text file
    notes: list[str] = field(default_factory=list)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileRefused(
            f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer columns."
        )
