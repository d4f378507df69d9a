"""Accepted rows, label updates and issued scores, as Parquet files in state/."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from fraudjob import columns as c
from fraudjob.disk import replacing
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord, RowRanges
from fraudjob.times import STAMP

Types = Mapping[str, c.ColumnType]
LINES_PER_FILE = 2**32
BATCH_ROWS = 1_000_000
FILE_NUMBER = pl.col(c.ROW) // LINES_PER_FILE
_DTYPES: dict[str, pl.DataType] = {
    **dict.fromkeys([c.ROW, c.LINE, c.ORDER, c.QUEUED_ROW], pl.Int64()),
    **dict.fromkeys([c.TIME, c.REPORTED], STAMP),
    **dict.fromkeys([c.DECLINED, c.FLAG, c.ALERT, c.REVIEWED, c.SHADOW_FLAG], pl.Boolean()),
    **dict.fromkeys([c.SCORE, c.SHADOW_SCORE], pl.Float64()),
    **dict.fromkeys([c.MODEL, c.SHADOW_MODEL, c.POINTS], pl.Int32()),
}


def dtypes(names: Iterable[str], types: Types) -> dict[str, pl.DataType]:
    """Return the type in which each column is stored."""
    stored: dict[str | None, pl.DataType] = {"number": pl.Float64(), "date": STAMP}
    return {name: _DTYPES.get(name) or stored.get(types.get(name), pl.String()) for name in names}


def _write(rows: pl.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        # Compression would take longer than reading the source did, to save about two fifths.
        rows.write_parquet(partial, compression="uncompressed", statistics=len(rows) > 10_000)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False, hive_partitioning=False)


def _scan(paths: Sequence[Path], names: Iterable[str], types: Types) -> pl.LazyFrame:
    if not paths:
        return pl.LazyFrame(schema=dtypes(names, types))
    return pl.scan_parquet(
        list(paths),
        schema=dtypes(names, types),
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
    )


def rows_folder(folder: StateFolder, file: FileRecord) -> Path:
    """Return the folder of a file's parts and label updates."""
    return folder.root / "events" / file.contents.folder


def _part(folder: StateFolder, file: FileRecord, name: int | str) -> Path:
    return rows_folder(folder, file) / f"{name}.parquet"


def scores_folder(folder: StateFolder, file: FileRecord, turn: int) -> Path:
    """Return the folder of one of a file's scorings."""
    return folder.root / "scores" / f"{file.number}-{turn}"


def write_rows(folder: StateFolder, file: FileRecord, part: int, rows: pl.DataFrame) -> None:
    """Store one part of a file's rows, each with its ROW."""
    number = (rows[c.LINE] + file.number * LINES_PER_FILE).alias(c.ROW)
    _write(rows.with_columns(number), _part(folder, file, part))


def has_rows(folder: StateFolder, file: FileRecord) -> bool:
    """Return whether the file's parts are on disk."""
    return bool(file.contents.parts) and _part(folder, file, 0).exists()


def read_rows(
    folder: StateFolder, file: FileRecord, part: int, without: pl.Series | None = None
) -> pl.DataFrame:
    """Read one part of a file's rows, but for those whose ROW is in `without`."""
    rows = _read(_part(folder, file, part))
    if without is None or without.is_empty():
        return rows
    return rows.filter(~pl.col(c.ROW).is_in(without.implode()))


def read_row(folder: StateFolder, file: FileRecord, row: int) -> pl.DataFrame:
    """Read all the columns of the file's row with this ROW."""
    paths = [_part(folder, file, part) for part in range(file.contents.parts)]
    scans = [pl.scan_parquet(path, glob=False, hive_partitioning=False) for path in paths]
    return pl.concat(scans, how="diagonal_relaxed").filter(pl.col(c.ROW) == row).collect()


def read_column(folder: StateFolder, file: FileRecord, name: str) -> pl.DataFrame:
    """Read ROW and, if the file has it, one more column in the type that it was stored in."""
    paths = [_part(folder, file, part) for part in range(file.contents.parts)]
    rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
    return rows.select(pl.selectors.by_name(c.ROW, name, require_all=False)).collect()


def each_part(folder: StateFolder, file: FileRecord) -> Iterator[pl.DataFrame]:
    """Read a file's rows, a part at a time."""
    return (read_rows(folder, file, part) for part in range(file.contents.parts))


def rewrite_rows(
    folder: StateFolder, file: FileRecord, change: Callable[[pl.DataFrame], pl.DataFrame]
) -> None:
    """Pass each part through `change`. Only for parts that the ledger does not point to yet."""
    for part, rows in enumerate(each_part(folder, file)):
        _write(change(rows), _part(folder, file, part))


def copied(folder: StateFolder, file: FileRecord) -> FileRecord:
    """Copy a file's parts to a new folder, and return a record that points to it."""
    copy = file.replace(contents={"folder": new_folder_name(file)})
    shutil.copytree(rows_folder(folder, file), rows_folder(folder, copy))
    return copy


def new_folder_name(file: FileRecord) -> str:
    """Return a name for the parts of one reading of a file."""
    return f"{file.number}-{uuid.uuid4().hex[:8]}"


def remove_rows(folder: StateFolder, file: FileRecord) -> None:
    """Remove a file's parts, and keep its label updates."""
    for part in range(file.contents.parts):
        _part(folder, file, part).unlink()


def scan(
    folder: StateFolder,
    files: Iterable[FileRecord],
    names: Iterable[str],
    types: Types | None = None,
) -> pl.LazyFrame:
    """Scan these columns of the files' rows. A column that a file lacks reads as blank."""
    paths = [_part(folder, file, part) for file in files for part in range(file.contents.parts)]
    return _scan(paths, names, types or {})


def scan_in_batches(
    folder: StateFolder, files: Iterable[FileRecord], names: Sequence[str], types: Types
) -> Iterator[pl.LazyFrame]:
    """Scan as `scan` does, but a million rows or so at a time."""
    for batch in in_batches(files, BATCH_ROWS):
        yield _scan([_part(folder, file, part) for file, part in batch], names, types)


def in_batches(files: Iterable[FileRecord], rows: int) -> Iterator[list[tuple[FileRecord, int]]]:
    """Group the files' parts, in order, into batches of one part or of up to that many rows."""
    batch, size = list[tuple[FileRecord, int]](), 0.0
    for file in files:
        for part in range(file.contents.parts):
            more = file.contents.accepted / file.contents.parts
            if batch and size + more > rows:
                yield batch
                batch, size = [], 0
            batch.append((file, part))
            size += more
    if batch:
        yield batch


def collect_few(rows: pl.LazyFrame) -> pl.DataFrame:
    """Collect a scan that keeps few of its rows, in memory that follows those and not the rest."""
    # Pushed into the scan, a test against a long list is set up anew for each file.
    return rows.collect(
        engine="streaming", optimizations=pl.QueryOptFlags(predicate_pushdown=False)
    )


def write_updates(folder: StateFolder, file: FileRecord, updates: pl.DataFrame) -> None:
    """Store the labels that a file brought for rows of other files."""
    _write(updates, _part(folder, file, "labels"))


def scan_updates(folder: StateFolder, files: Iterable[FileRecord]) -> pl.LazyFrame:
    """Scan the labels that came apart from their rows. TIME is blank if the row came later."""
    paths = [_part(folder, file, "labels") for file in files if file.updates.count]
    return _scan(paths, [c.ID, c.TIME, c.STATUS, c.REPORTED, c.ORDER], {})


def clear_unfinished_scores(folder: StateFolder, file: FileRecord) -> None:
    """Remove what a killed run left of the file's next scoring."""
    shutil.rmtree(scores_folder(folder, file, len(file.outputs.scorings)), ignore_errors=True)


def write_scores(folder: StateFolder, file: FileRecord, part: int, scores: pl.DataFrame) -> None:
    """Store what `scan_scores` reads of one part, for the file's next scoring."""
    _write(scores, scores_folder(folder, file, len(file.outputs.scorings)) / f"{part}.parquet")


def scan_scores(
    folder: StateFolder, files: Sequence[FileRecord], only: int | None = None
) -> pl.LazyFrame:
    """Scan ROW, SCORE, FLAG and MODEL of the scores as issued, or of `only` one scoring.

    RULE, ALERT and REVIEWED follow if a rule, an attack, the cap or the band to refer had a say in
    any of the files, POINTS and RATING for loans, and the shadow's columns if a model was waiting.
    They are blank in the other files.
    """
    scorings = [each for file in files for each in file.outputs.scorings]
    names = [c.ROW, c.SCORE, c.FLAG, c.MODEL]
    names += [c.RULE, c.ALERT, c.REVIEWED] * any(
        s.rules or s.capped or s.attacks or s.referred for s in scorings
    )
    names += [c.POINTS, c.RATING] * any(each.rated for each in scorings)
    names += [c.SHADOW_SCORE, c.SHADOW_FLAG, c.SHADOW_MODEL] * any(s.shadow for s in scorings)
    turns = [
        scores_folder(folder, file, turn)
        for file in files
        for turn in range(len(file.outputs.scorings))
        if only in (None, turn)
    ]
    paths = [path for turn in turns for path in turn.iterdir() if path.suffix == ".parquet"]
    return _scan(sorted(paths), names, {})


def write_flagged(folder: StateFolder, file: FileRecord, rows: pl.DataFrame) -> None:
    """Keep the flagged rows of the file's next scoring, for the queue."""
    _write(rows, scores_folder(folder, file, len(file.outputs.scorings)) / "flagged")


def read_flagged(folder: StateFolder, file: FileRecord, turn: int) -> pl.DataFrame:
    """Read the flagged rows of one of a file's scorings."""
    return _read(scores_folder(folder, file, turn) / "flagged")


def write_test_scores(folder: StateFolder, version: int, rows: pl.DataFrame) -> None:
    """Keep ROW, LABEL, WEIGHT and SCORE of a model's test block, as the tested model scored it."""
    with replacing(folder.test_scores(version)) as partial:
        rows.select(c.ROW, c.LABEL, c.WEIGHT, c.SCORE).write_parquet(partial)


def read_test_scores(folder: StateFolder, version: int) -> pl.DataFrame | None:
    """Read a model's test scores, which format 1 did not keep."""
    return _read(path) if (path := folder.test_scores(version)).exists() else None


def write_applicant_scores(folder: StateFolder, version: int, rows: pl.DataFrame) -> None:
    """Keep ROW, WEIGHT and SCORE of the latest applicants, as a new model scored them."""
    with replacing(folder.applicant_scores(version)) as partial:
        rows.write_parquet(partial)


def read_applicant_scores(folder: StateFolder, version: int) -> pl.DataFrame | None:
    """Read those scores, which only a loan model with groups to compare has."""
    return _read(path) if (path := folder.applicant_scores(version)).exists() else None


def sweep(folder: StateFolder, kept: Iterable[FileRecord]) -> None:
    """Remove the parts of all other files: discarded, replaced, or left by a kill."""
    wanted = {file.contents.folder for file in kept}
    for path in folder.root.glob("events/*"):
        if path.name not in wanted:
            shutil.rmtree(path)


def to_ranges(rows: pl.Series) -> RowRanges:
    """Return these values of ROW in a form that is small when they lie next to each other."""
    if rows.is_empty():
        return RowRanges()
    ordered, row = rows.unique().sort().alias(c.ROW).to_frame(), pl.col(c.ROW)
    first, last = (row.filter((row - row.shift(by)).abs().ne_missing(1)) for by in (1, -1))
    return RowRanges(ranges=ordered.select(first=first, last=last).rows())


def within(rows: RowRanges) -> pl.Expr:
    """Return whether each ROW is one of these."""
    edges = pl.Series(
        [at for first, last in rows.ranges for at in (first, last + 1)], dtype=pl.Int64
    )
    return pl.lit(edges).search_sorted(pl.col(c.ROW), side="right") % 2 == 1
