"""Find the rows of a Parquet file that other files lack, in bounded memory."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from fraudjob.columns import ROW

_HASHES_AT_ONCE = 1_000_000


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def find_unseen(
    path: Path, others: Sequence[Path], ignored: Collection[str], scratch: Path
) -> np.ndarray:
    """Return, for each row, whether the other files lack it. Equal rows count one by one.

    Rows are compared in the columns that all the files have, apart from `ignored`.
    """
    scans = [_scan(each) for each in (path, *others)]
    sizes = [int(scan.select(pl.len()).collect().item()) for scan in scans]
    unseen, schemas = np.ones(sizes[0], bool), [scan.collect_schema() for scan in scans]
    shared = [name for name in schemas[0] if all(name in each for each in schemas)]
    cells = [_comparable(n, {each[n] for each in schemas}) for n in shared if n not in ignored]
    if not (others and cells):
        return unseen
    # polars' hashes change between releases, so they are never kept.
    hashes = [scan.select(hash=pl.struct(cells).hash()) for scan in scans]
    passes = 1 + sum(sizes) // _HASHES_AT_ONCE
    own, known = hashes[0].with_row_index(ROW), pl.concat(hashes[1:])
    if passes > 1:
        own = _spilled(own, scratch / "own-hashes")
        known = _spilled(known, scratch / "known-hashes")
    for turn in range(passes):
        now = pl.col("hash") % passes == turn
        rows, seen = (each.filter(now).collect(engine="streaming") for each in (own, known))
        rows = rows.sort("hash", ROW)
        mine, theirs = rows["hash"].to_numpy(), seen["hash"].sort().to_numpy()
        copy = np.arange(len(mine)) - mine.searchsorted(mine)
        copies_seen = theirs.searchsorted(mine, "right") - theirs.searchsorted(mine)
        unseen[rows[ROW].to_numpy()] = copy >= copies_seen
    return unseen


def _comparable(name: str, dtypes: set[pl.DataType]) -> pl.Expr:
    """Return a column in one type. Pulls differ when a column is blank, or has no fractions."""
    if len(dtypes) == 1:
        return pl.col(name)
    if any(dtype.is_float() or dtype.is_decimal() for dtype in dtypes):
        return pl.col(name).cast(pl.Float64, strict=False)
    return pl.col(name).cast(pl.String)


def _spilled(rows: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    rows.sink_parquet(path, compression="uncompressed")
    return _scan(path)


def copy_rows(path: Path, wanted: np.ndarray, target: Path) -> None:
    """Write the rows for which `wanted` is true to another Parquet file."""
    with pq.ParquetFile(path) as source, pq.ParquetWriter(target, source.schema_arrow) as writer:
        for batch in source.iter_batches():
            if (own := wanted[: len(batch)]).any():
                writer.write_batch(batch.filter(own))
            wanted = wanted[len(batch) :]
