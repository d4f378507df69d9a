"""Write CSV in which no cell can run as a formula in a spreadsheet."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import IO

import polars as pl

from fraudjob.disk import replacing_privately

STARTS_FORMULA = "^(?:[\t\r]|\\s*[-+=@\uff0d\uff0b\uff1d\uff20])"
# A sign before a plain word or number can call nothing: -aB3x, +44 20 7946, -1.5e+07.
_HARMLESS = r"^ *[-+](?:[\w .,%-]*|[0-9.]+[eE]\+[0-9]+)$"


def _escaped(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each text cell that a spreadsheet could run as a formula."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum) or not cells.count():
        return cells
    text = cells.cast(pl.String)
    # Far quicker than the pattern: all cells start with a digit, or all with a plain letter.
    first, last = str(text.min())[:1], str(text.max())[:1]
    if "0" <= first <= last <= "9" or "A" <= first <= last <= "z":
        return cells
    risky = text.str.contains(STARTS_FORMULA)
    if not risky.any():
        return cells
    return ("'" + text).zip_with((risky & ~text.str.contains(_HARMLESS)).fill_null(False), text)


@lru_cache(maxsize=16)
def _header(*names: str) -> bytes:
    safe = _escaped(pl.Series(names, dtype=pl.String))
    return pl.DataFrame([list(safe)], orient="row").write_csv(include_header=False).encode()


def write_csv(frame: pl.DataFrame, file: Path | IO[bytes], *, header: bool = True) -> None:
    """Write a frame as UTF-8 CSV, with formulas escaped and numbers at full precision.

    To append, pass an open file and `header=False`.
    """
    zones = [dtype.time_zone for dtype in frame.dtypes if isinstance(dtype, pl.Datetime)]
    time_format = "%Y-%m-%d %H:%M:%S%.f" + ("%:z" if zones and all(zones) else "")
    with file.open("wb") if isinstance(file, Path) else nullcontext(file) as stream:
        if header:
            stream.write(_header(*frame.columns))
        safe = pl.DataFrame([_escaped(cells).alias(cells.name) for cells in frame.get_columns()])
        safe.write_csv(stream, include_header=False, datetime_format=time_format)


@contextmanager
def table_writer(path: Path, group: str | None = None) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Write a CSV or Parquet file part by part. It takes its name only once it is whole.

    Tables hold customers' rows, so only the owner and `group` can read it.
    """
    with (
        replacing_privately(path, group) as partial,
        partial.open("wb") as sink,
        ExitStack() as stack,
    ):
        if path.suffix.lower() != ".parquet":
            yield lambda rows: write_csv(rows, sink, header=sink.tell() == 0)
            return
        from pyarrow.parquet import ParquetWriter

        writer = cache(lambda schema: stack.enter_context(ParquetWriter(sink, schema)))
        yield lambda rows: writer((table := rows.to_arrow()).schema).write_table(table)
