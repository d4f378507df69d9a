"""The interface of the format readers: tables of untyped cells, and the limits on their size."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused

BATCH_ROWS = 250_000
MAX_COLUMNS = 5_000
MAX_CELL = 100_000  # characters
MAX_LINE = 16 * 2**20  # bytes
MAX_UNPACKED = 50 * 2**30
MAX_IN_MEMORY = 2 * 2**30  # a file that is read whole, such as a workbook
MAX_SHEET_CELLS = 100_000_000
MAX_PACKING = 200  # times its packed size, for a file that unpacks to more than FREE_UNPACKED
FREE_UNPACKED = 256 * 2**20

CUT_SHORT = "the last line is cut short"
_REJECTS = pl.Schema({"line": pl.Int64(), "column": pl.String(), "cause": pl.String()})


class LocatedRefusal(FileRefused):
    """A refusal whose message opens with a line or a column, which follows the file's name."""


def rejects_of(found: Iterable[tuple[int, str | None, str]] = ()) -> pl.DataFrame:
    """Build a frame of rejected rows from (line, column, cause) tuples."""
    return pl.DataFrame(list(found), schema=_REJECTS, orient="row")


def first_reject(rejects: pl.DataFrame) -> str:
    """Describe the first rejected row, as in: line 17, column "time": the time is blank."""
    line, column, cause = rejects.row(0)
    return f'line {line}, column "{column}": {cause}' if column else f"line {line}: {cause}"


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of untyped cells, with the malformed lines among them."""

    cells: pl.DataFrame  # LINE, then the columns asked for
    rejects: pl.DataFrame = field(default_factory=_REJECTS.to_frame)
    notes: list[str] = field(default_factory=list)
    cut_short: bool = False  # it ends with the file's last line, which is incomplete


@dataclass(frozen=True)
class Table:
    """An opened file: its column names, and a way to read any of them in chunks."""

    names: list[str]
    reader: Callable[[list[str], Collection[str], bool], Iterator[Chunk]]  # see `chunks`
    separator: str | None = None  # of a delimited text file
    notes: list[str] = field(default_factory=list)
    encoding: Callable[[], str] | None = None  # of a text file, which may have to be read through

    def chunks(
        self, columns: list[str], *, floats: Collection[str] = (), small: bool = False
    ) -> Iterator[Chunk]:
        """Read `columns` from the top of the file.

        Those in `floats` may come already parsed. `small` asks for small chunks, for sampling.
        """
        return self.reader(columns, floats, small)

    def with_columns(self, added: Mapping[str, pl.Expr], hidden: Collection[str] = ()) -> "Table":
        """Return the table with columns that are computed from its own, and without `hidden`."""

        def reader(columns: list[str], floats: Collection[str], small: bool) -> Iterator[Chunk]:
            new = {name: added[name] for name in columns if name in added}
            parts = {name for each in new.values() for name in each.meta.root_names()}
            needed = parts.union(columns)
            own = [name for name in self.names if name in needed]
            for chunk in self.reader(own, set(floats) - parts, small):
                yield replace(chunk, cells=chunk.cells.with_columns(**new).select(LINE, *columns))

        names = [name for name in [*self.names, *added] if name not in hidden]
        return replace(self, names=names, reader=reader) if added else self


def check_size(size: int, max_size: float) -> None:
    """Refuse a file that unpacks to more than `max_size` bytes."""
    if size > max_size:
        raise FileRefused(
            f"it unpacks to more than {max_size // 2**20:,} MB, the limit for a file of its kind "
            "and size. Send it as plain CSV, or in parts."
        )


def check_width(columns: int) -> None:
    """Refuse a file with more than MAX_COLUMNS columns."""
    if columns > MAX_COLUMNS:
        raise FileRefused(
            f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer columns."
        )
