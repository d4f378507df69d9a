"""Read Parquet, Arrow, ORC, SAS, SPSS and Stata files and users' frames, which have types."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused
from fraudjob.intake.formats.layout import unique_names
from fraudjob.intake.schema import Spellings
from fraudjob.intake.table import BATCH_ROWS, Chunk, Table

# Given the places of some columns and a number of rows, it yields those columns in pieces.
_Reader = Callable[[list[int], int], Iterable[pl.DataFrame]]
_POLARS_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def open_parquet(file: Path | bytes, known: Spellings, *, legacy: bool) -> Table:
    """Open a Parquet file with polars, or with the slower pyarrow if it has what polars misreads.

    With `legacy`, bytes, long decimals and INT96 times are read as release 0.1.0 read them.
    """

    def opened() -> Any:
        source = pa.BufferReader(file) if isinstance(file, bytes) else pa.OSFile(str(file))
        return pq.ParquetFile(source, coerce_int96_timestamp_unit="us")

    with opened() as parquet:
        schema, stored = parquet.schema_arrow, parquet.metadata
        int96 = {each.path for each in parquet.schema if each.physical_type == "INT96"}
    first = stored.row_group(0).to_dict()["columns"] if stored.num_row_groups else []
    encodings = {encoding for column in first for encoding in column["encodings"]}
    if not int96 and encodings <= _POLARS_ENCODINGS and not any(map(_is_unusual, schema)):
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        return _from_polars(scan, known, legacy)

    def batches(names: list[str], size: int) -> Iterator[Any]:
        with opened() as parquet:
            yield from parquet.iter_batches(size, columns=names)

    return _from_arrow(schema, batches, known, legacy, in_utc=() if legacy else int96)


def open_arrow(file: Path | bytes, known: Spellings, format: str) -> Table:
    """Open an Arrow ("ipc", also called Feather) or "orc" file."""
    from pyarrow import dataset, fs

    reader = dataset.OrcFileFormat() if format == "orc" else dataset.IpcFileFormat()
    if isinstance(file, bytes):
        part = reader.make_fragment(pa.py_buffer(file))
    else:
        part = reader.make_fragment(str(file.resolve()), fs.LocalFileSystem())

    def batches(names: list[str], size: int) -> Iterator[Any]:
        yield from part.to_batches(columns=names, batch_size=size, batch_readahead=1)

    return _from_arrow(part.physical_schema, batches, known, legacy=False)


def open_statistical(content: bytes, known: Spellings, format: str) -> Table:
    """Open a "sas7bdat", "xport", "sav" or "dta" file, whole. Labelled values keep their codes."""
    try:
        import pyreadstat
    except ImportError:
        raise FileRefused(
            "it is a SAS, SPSS or Stata file. Install fraudjob[stats] to read it."
        ) from None
    try:
        frame, _ = getattr(pyreadstat, f"read_{format}")(io.BytesIO(content))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError):
        raise FileRefused(
            "it is a SAS, SPSS or Stata file that is damaged, or of a kind that cannot be read. "
            "Export it again, or as CSV."
        ) from None
    return open_frame(frame, known)


def open_frame(frame: Any, known: Spellings, *, legacy: bool = False) -> Table:
    """Open a polars or pandas frame. A named index counts as columns."""
    if not isinstance(frame, pl.DataFrame):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        names, _ = unique_names([str(name) for name in frame.columns], {})
        frame = pl.DataFrame(
            _from_pandas(frame.iloc[:, i]).alias(name) for i, name in enumerate(names) if name
        )
    return _from_polars(frame.lazy(), known, legacy)


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column))
    except (TypeError, ValueError, OverflowError):  # objects of mixed types
        return pl.Series(pl.from_pandas(column.astype("string")))


def _extension(field: Any) -> str:
    """Return the name of an Arrow field's extension type, whether or not it is registered."""
    stored = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", stored))


def _is_unusual(field: Any) -> bool:
    offset = (getattr(field.type, "tz", None) or "").startswith(("+", "-"))
    return bool(offset or _extension(field) or pa.types.is_decimal256(field.type))


def _arrow_column(cells: Any, field: Any, in_utc: bool, legacy: bool) -> pl.Series:
    """Convert an Arrow array to a series, by way of a type that polars has."""
    extension, cells = _extension(field), getattr(cells, "storage", cells)
    if extension == "pandas.period":
        import pandas.core.arrays.arrow.extension_types  # noqa: F401  (registers the type)

        typed = pa.ipc.read_schema(pa.schema([field]).serialize()).field(0).type
        periods = pa.ExtensionArray.from_storage(typed, cells).to_pandas()
        return _from_pandas(periods.dt.start_time)
    if pa.types.is_timestamp(cells.type) and (in_utc or cells.type.tz):
        cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))
    if pa.types.is_decimal256(cells.type):
        digits = [None if each is None else f"{each:f}" for each in cells.to_pylist()]
        return _without_zeros(pl.Series(digits, dtype=pl.String))
    column = pl.Series(cells)
    if extension == "arrow.uuid" and not legacy:
        return column.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    return column


def _without_zeros(digits: pl.Series) -> pl.Series:
    """Drop a decimal's last zeros. 1.085 keeps one, or its point could be taken for thousands."""
    return digits.str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "$1").str.replace(r"\....$", "${0}0")


def _as_scalar(cells: pl.Series, *, legacy: bool) -> pl.Series:
    """Cast a column to numbers, booleans, dates or text."""
    dtype = cells.dtype
    if dtype == pl.Binary:
        return cells.bin.encode("hex") if legacy else _binary_text(cells)
    if dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if isinstance(dtype, pl.Decimal):
        if dtype.scale and (dtype.precision or 38) - dtype.scale > 15 and not legacy:
            return _without_zeros(cells.cast(pl.String))  # a float would round a long id
        return cells.cast(pl.Float64 if dtype.scale else pl.Int128)
    native = dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime)
    return cells if native else cells.cast(pl.String)


def _binary_text(cells: pl.Series) -> pl.Series:
    """Return bytes as the text that Impala and Hive store in them, or in hex if they are none."""
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        decoded = [each and each.decode(errors="replace") for each in cells]
        text = pl.Series(decoded, dtype=pl.String)
        return cells.bin.encode("hex").zip_with(text.str.contains("\ufffd").fill_null(True), text)


def _from_arrow(
    schema: Any,
    batches: Callable[[list[str], int], Iterator[Any]],
    known: Spellings,
    legacy: bool,
    in_utc: Collection[str] = (),
) -> Table:
    def read(places: list[int], size: int) -> Iterator[pl.DataFrame]:
        fields = {schema.names[i]: schema.field(i) for i in places}
        found = batches(list(fields), size)
        for batch in chain([next(found, pa.RecordBatch.from_pylist([], schema=schema))], found):
            yield pl.DataFrame(
                {n: _arrow_column(batch[n], fields[n], n in in_utc, legacy) for n in fields}
            )

    nested = [pa.types.is_nested(getattr(each, "storage_type", each)) for each in schema.types]
    return _table(schema.names, nested, read, known, legacy)


def _from_polars(scan: pl.LazyFrame, known: Spellings, legacy: bool) -> Table:
    schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()

    def read(places: list[int], size: int) -> Iterator[pl.DataFrame]:
        for start in range(0, max(height, 1), size):
            yield scan.slice(start, size).select(map(pl.nth, places)).collect()

    nested = [dtype.is_nested() or dtype == pl.Object for dtype in schema.dtypes()]
    return _table(schema.names(), nested, read, known, legacy)


def _table(
    stored: list[str], nested: list[bool], read: _Reader, known: Spellings, legacy: bool
) -> Table:
    """Return the table of the `stored` columns that have a name and single values."""
    names, notes = unique_names(stored, known)
    places: dict[str, int] = {}
    for i, name in enumerate(names):
        if not name or nested[i]:
            notes.append(f"Column {i + 1} has no name or no single values, and was passed over.")
        elif not stored[i].startswith("__index_level_"):  # pandas' row numbers
            places[name] = i

    def chunks(columns: list[str], floats: Collection[str], small: bool) -> Iterator[Chunk]:
        line, step = 1, 20_000 if small else BATCH_ROWS
        for found in read([places[name] for name in columns] or [0], step):  # one gives the height
            cells = {n: _as_scalar(c, legacy=legacy) for n, c in zip(columns, found, strict=False)}
            lines = pl.int_range(line, line + len(found), eager=True)
            yield Chunk(pl.DataFrame({LINE: lines} | cells))
            line += len(found)

    return Table(list(places), chunks, notes=notes)
