"""The one CSV writer: no cell that it writes can run as a formula in a spreadsheet."""

from pathlib import Path
from typing import IO

import polars as pl

_STARTS_FORMULA = "^(?:[\t\r]|\\s*[-+=@\uff0d\uff0b\uff1d\uff20])"
# A sign before a plain word or number can call nothing: -aB3x, +44 20 7946, -1.5e+07.
_HARMLESS = r"^ *[-+](?:[\w .,%-]*|[0-9.]+[eE]\+[0-9]+)$"


def _escaped(cells: pl.Series) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    # Far quicker than the pattern: all cells start with a digit, or all with a plain letter.
    first, last = str(text.min())[:1], str(text.max())[:1]
    if "0" <= first <= last <= "9" or "A" <= first <= last <= "z":
        return cells
    risky = text.str.contains(_STARTS_FORMULA)
    if not risky.any():
        return cells
    return ("'" + text).zip_with((risky & ~text.str.contains(_HARMLESS)).fill_null(False), text)


def write_csv(frame: pl.DataFrame, file: Path | IO[bytes], *, header: bool = True) -> None:
    """UTF-8, numbers at full precision. To append, pass an open file and `header=False`."""
    if isinstance(file, Path):
        with file.open("wb") as stream:
            return write_csv(frame, stream, header=header)
    if header:
        names = _escaped(pl.Series(frame.columns, dtype=pl.String))
        pl.DataFrame([list(names)], orient="row").write_csv(file, include_header=False)
    safe = pl.DataFrame(_escaped(cells).alias(cells.name) for cells in frame)
    safe.write_csv(
        file, include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.f" + _zone(frame)
    )
    return None


def _zone(frame: pl.DataFrame) -> str:
    zones = [dtype.time_zone for dtype in frame.dtypes if isinstance(dtype, pl.Datetime)]
    return "%:z" if zones and all(zones) else ""
