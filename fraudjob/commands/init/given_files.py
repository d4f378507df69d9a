"""Sort the files given to `init`, read them under the proposed roles, and copy them in."""

import filecmp
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from itertools import count, islice
from pathlib import Path

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, LINE, ORDER, REPORTED, ROW, STATUS, TIME
from fraudjob.connectors import sources
from fraudjob.disk import replacing
from fraudjob.errors import FileRefused, Question, UsageError, did_you_mean
from fraudjob.intake.formats.detect import open_table, refusing
from fraudjob.intake.formats.partitions import partitioned_name
from fraudjob.intake.formats.time_parts import parts_of
from fraudjob.privacy import mask
from fraudjob.settings import Settings, Source

_SAMPLE_CELLS = 6_000_000
CONTENT = "__content"  # a hash of the row's time, or of a few of its cells
FOLLOWED = "__followed"  # the row's file has the label column, so did not come only to be scored


@dataclass(frozen=True)
class Files:
    """The given files, sorted into events and label lists."""

    events: list[Path]  # the widest first
    lists: list[Path]  # much narrower: they can only bring labels
    header: list[str]
    refused: list[str]  # why each of the other files was passed over
    encodings: dict[Path, str]  # of the text files


@dataclass(frozen=True)
class Contents:
    """What `init` keeps of the event files after reading them all."""

    outline: pl.DataFrame  # every row's roles, with ID hashed, and ROW, ORDER, CONTENT, FOLLOWED
    sample: pl.DataFrame  # evenly spread over the files, with ID hashed, and ROW
    schema: intake.Schema
    notes: list[str]


def sort_files(paths: Sequence[Path], source: Source) -> Files:
    """Tell the files of events from the label lists, by their headers."""
    headers: dict[Path, list[str]] = {}
    encodings: dict[Path, str] = {}
    refusals: list[FileRefused] = []
    for path in dict.fromkeys(each for given in paths for each in _within(given)):
        try:
            with refusing(path.name):
                table = open_table(path, source)
                if not any(len(c.cells) + len(c.rejects) for c in table.chunks([], small=True)):
                    raise FileRefused("it has a header and no rows.")
                encodings |= {path: table.encoding()} if table.encoding else {}
                headers[path] = table.names
        except FileRefused as refusal:
            refusals.append(refusal)
    if not headers:
        raise refusals[0] if refusals else UsageError("There is no file to start from.")
    widest = sorted(headers, key=lambda path: (-len(headers[path]), -path.stat().st_size))
    keys = {intake.name_key(name) for name in headers[widest[0]]}
    events = [
        path
        for path in widest
        if len(keys.intersection(map(intake.name_key, headers[path]))) > len(keys) / 2
    ]
    lists = [path for path in widest if path not in events]
    refused = [str(refusal) for refusal in refusals]
    return Files(events, lists, headers[widest[0]], refused, encodings)


def _within(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        return [path]
    listing = sources.list_files(".", path, Source(settle=timedelta(0)))
    return [path / file.name for file in listing.ready]


def first_look(
    paths: Sequence[Path], settings: Settings, batches: int = 2
) -> tuple[pl.DataFrame, intake.Schema]:
    """Read the start of the first file that can be read by itself, without any roles."""
    refusals = []
    for path in paths:
        try:
            with closing(intake.read_rows(path, path.name, settings, {})) as read:
                first = list(islice(read, batches))
            return pl.concat(batch.rows for batch in first).drop(LINE, STATUS), first[0].schema
        except FileRefused as refusal:
            refusals.append(refusal)
    raise refusals[0]


def read_all(paths: Sequence[Path], settings: Settings, schema: intake.Schema) -> Contents:
    """Read every file under the proposed roles, keeping an outline and a sample."""
    outlines, notes, step = [], [], 1
    samples: list[pl.DataFrame] = []
    for order, path in enumerate(paths):
        rows, rejects = 0, []
        for batch in intake.read_rows(path, path.name, settings, schema):
            row = (pl.col(LINE) + order * 2**32).alias(ROW)
            typed, schema = batch.rows.with_columns(row, pl.col(f"^{ID}$").hash()), batch.schema
            rows += len(typed) + len(batch.rejects)
            rejects.append(batch.rejects)
            notes += [note.message for note in batch.notes]
            same = [TIME] if TIME in typed.columns else sorted(schema.keys() & typed.columns)[:5]
            roles = [name for name in (ROW, ID, TIME, STATUS, REPORTED) if name in typed]
            followed = intake.find_name(settings.columns.label or "", batch.header) is not None
            outlines.append(
                typed.select(
                    *roles,
                    typed.select(same or LINE).hash_rows().alias(CONTENT),
                    pl.lit(order, pl.Int64).alias(ORDER),
                    pl.lit(followed).alias(FOLLOWED),
                )
            )
            samples.append(typed.drop(r"^__kept:.*$").gather_every(step))
            if sum(each.height * each.width for each in samples) > _SAMPLE_CELLS:
                samples, step = [each.gather_every(2) for each in samples], 2 * step
        if len(lost := pl.concat(rejects)):
            first = intake.first_reject(lost)
            notes.append(f"{path.name}: {len(lost):,} of {rows:,} rows cannot be placed ({first}).")
            if len(lost) > rows / 2:
                raise FileRefused(f"{notes[-1]} Correct the file, or check --time and --id.")
    sample = pl.concat(samples, how="diagonal")
    return Contents(pl.concat(outlines), sample, schema, list(dict.fromkeys(notes)))


def copy_into(folder: Path, paths: Sequence[Path]) -> None:
    """Copy files in, never over another, and under names that a run will take."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if path.resolve().is_relative_to(folder.resolve()):
            continue
        within = folder / partitioned_name(path).parent
        within.mkdir(parents=True, exist_ok=True)
        name = path.name if sources.is_taken(path.name) else f"data-{path.stem}_"
        for target in _names(within, name):
            if not target.exists():
                with replacing(target) as partial:
                    shutil.copyfile(path, partial)
                    partial.chmod(path.stat().st_mode | stat.S_IWUSR)  # no more open than it was
                shutil.copystat(path, target)
                break
            if filecmp.cmp(path, target, shallow=False):
                break


def _names(folder: Path, name: str) -> Iterator[Path]:
    stem, dot, suffixes = name.partition(".")
    yield folder / name
    yield from (folder / f"{stem}-{number}{dot}{suffixes}" for number in count(2))


def named_column(name: str, header: Sequence[str], option: str) -> str | None:
    """Return the column that an option names, or None for "none"."""
    if found := intake.find_name(name, header):
        return found
    if option == "time" and parts_of(name, list(header)):
        return name
    if name.lower() in ("", "none"):
        return None
    hint = did_you_mean(name, header, cutoff=0)
    flag = option.replace("_", "-")
    raise Question(mask(f'--{flag}: there is no column "{name}".{hint}'), option)
