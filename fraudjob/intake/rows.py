"""Read a file or frame as batches of typed rows, each with its rejected rows."""

import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fraudjob.columns import LINE, ColumnType
from fraudjob.errors import FileRefused, did_you_mean
from fraudjob.findings import Finding
from fraudjob.intake.convert import convert
from fraudjob.intake.formats.detect import open_table, refusing
from fraudjob.intake.formats.time_parts import with_joined_time
from fraudjob.intake.infer import with_spellings
from fraudjob.intake.lists import check_list
from fraudjob.intake.plausibility import assumptions, questions
from fraudjob.intake.schema import always_read, find_name, is_legacy, known_names, respell
from fraudjob.intake.sniff import is_number_format, sniff
from fraudjob.intake.table import BATCH_ROWS, Chunk, Table
from fraudjob.parallel import local_map
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Schema

Role = Literal["events", "labels"]
_FRAME = "The frame"  # stands for the file's name in messages
_READ_AHEAD_FROM = 2**18  # bytes: from here, a thread reads the next chunk while one is typed
_SPARK_PART = re.compile(r"(^|/)part-\d+[^/]*$")  # Spark writes one even for no rows


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a file, typed, with what could not be read among them."""

    rows: pl.DataFrame
    rejects: pl.DataFrame  # line, column (or null), cause
    unreadable: dict[str, tuple[int, int]]  # column: count and first line, in this batch's rows
    schema: Schema
    header: list[str]
    notes: list[Finding]
    cut_short: bool = False  # true in a file's last batch if its last line was incomplete


def add_unreadable(total: dict[str, tuple[int, int]], batch: Batch) -> None:
    """Add a batch's counts of unreadable cells to `total`, keeping each column's first line."""
    for name, (count, line) in batch.unreadable.items():
        before, first = total.get(name, (0, line))
        total[name] = before + count, first


def join_batches(batches: Iterable[Batch]) -> Batch:
    """Return a file's batches as one."""
    parts, unreadable = list(batches), dict[str, tuple[int, int]]()
    for part in parts:
        add_unreadable(unreadable, part)
    rows, rejects = pl.concat(p.rows for p in parts), pl.concat(p.rejects for p in parts)
    notes = [note for part in parts for note in part.notes]
    return replace(parts[-1], rows=rows, rejects=rejects, unreadable=unreadable, notes=notes)


def read_rows(
    path: Path,
    name: str,
    settings: Settings,
    schema: Schema,
    *,
    role: Role = "events",
    ask: bool = True,
) -> Generator[Batch, None, None]:
    """Read a file as one or more batches, all with the same columns.

    `name` is its path at its source, and what messages call it. With `ask`, a first file whose
    reading is implausible is refused. FileRefused may be raised after some batches.
    """
    with refusing(name):
        known = known_names(schema, settings)
        table = open_table(path, settings.source, known, name=name, legacy=is_legacy(schema))
        large = path.stat().st_size > _READ_AHEAD_FROM
        yield from _batches(table, name, settings, schema, role, ask=ask, read_ahead=large)


def read_frame(frame: Any, settings: Settings, schema: Schema) -> Batch:
    """Type a polars or pandas frame as a file would be typed. It may have no rows."""
    from fraudjob.intake.formats.columnar import open_frame  # pyarrow is slow to import

    with refusing(_FRAME):
        table = open_frame(frame, known_names(schema, settings), legacy=is_legacy(schema))
        return join_batches(_batches(table, _FRAME, settings, schema, "events"))


def _batches(
    table: Table,
    name: str,
    settings: Settings,
    schema: Schema,
    role: Role,
    *,
    ask: bool = False,
    read_ahead: bool = False,
) -> Iterator[Batch]:
    """Check the header, find the columns' types, check their reading, and yield typed rows."""
    table = with_joined_time(table, settings, schema)
    settings = respell(settings, [*schema, *table.names])
    _check_header(table.names, settings, role)
    if labels := role == "labels":
        check_list(table, settings)
    fields, samples = sniff(table, _columns_to_type(table.names, settings, role), settings, schema)
    new = {each: cells for each, cells in samples.items() if each not in schema}
    doubts = list(questions(new, fields, settings)) if ask and not labels else []
    if doubts and not schema:
        raise doubts[0]

    def note(text: str, column: str | None = None, kind: Any = "layout") -> Finding:
        message = f'{name}: "{column}" {text}' if column else f"{name}: {text}"
        return Finding(level="info", kind=kind, message=message, file=name, column=column)

    # A column that is new to a running job is no feature yet, so a doubt does not stop the file.
    notes = [note(text) for text in table.notes] + [
        Finding(level="attention", kind="unreadable", message=f"{name}, {doubt}", file=name)
        for doubt in doubts
    ]
    notes += [note(text, column) for column, text in assumptions(fields, schema, new, settings)]
    grown, count, legacy = schema | fields, 0, is_legacy(schema)
    for chunk in _chunks(table, fields, settings, read_ahead):
        grown = grown if count else with_spellings(grown, schema, chunk.cells)
        count += len(chunk.cells) + len(chunk.rejects)
        rows, rejects, unreadable, infinite = convert(
            chunk,
            fields,
            settings,
            labels=labels,
            legacy=legacy,
        )
        notes += map(note, chunk.notes)
        notes += [
            note("holds infinity, which is read as missing.", c, "infinite") for c in infinite
        ]
        yield Batch(rows, rejects, unreadable, grown, table.names, notes, chunk.cut_short)
        notes = []
    if not (count or labels or name == _FRAME or _SPARK_PART.search(name)):
        raise FileRefused("it has a header and no rows. Export it again if it should have some.")


def _chunks(table: Table, fields: Schema, settings: Settings, read_ahead: bool) -> Iterator[Chunk]:
    """Read the typed columns and those with a role, in chunks of at most BATCH_ROWS rows."""
    roles = settings.columns
    verbatim = {roles.id, roles.time, roles.label, roles.declined, roles.currency, *roles.keep}
    verbatim.add(settings.labels.days_past_due)
    floats = {n for n, field in fields.items() if field.type == "number" and field.decimal != ","}
    wanted = [name for name in table.names if name in fields or name in verbatim]
    chunks = table.chunks(wanted, floats=floats - verbatim)
    ahead = local_map(lambda _: next(chunks, None), repeat(None), threads=int(read_ahead))
    while chunk := next(ahead):
        cells, rejects = chunk.cells, chunk.rejects
        while len(cells) > BATCH_ROWS:
            above = rejects["line"] < cells[LINE][BATCH_ROWS]
            yield Chunk(cells[:BATCH_ROWS], rejects.filter(above))
            cells, rejects = cells[BATCH_ROWS:], rejects.filter(~above)
        yield replace(chunk, cells=cells, rejects=rejects)


def _check_header(names: list[str], settings: Settings, role: Role) -> None:
    """Refuse a file that lacks the id or time column, or has the time, label or amount twice."""
    columns = settings.columns
    needed = {"id": columns.id} | ({"time": columns.time} if role == "events" else {})
    needed |= {"currency": columns.currency} if columns.rates and role == "events" else {}
    for key, name in needed.items():
        if name and name not in names:
            hint = did_you_mean(name, names, cutoff=0.7)
            narrow = key == "time" and columns.id in names and len(names) <= 5
            move = " If it is a label list, it belongs in source.labels." * narrow
            raise FileRefused(
                f'the {key} column "{name}" is not among its {len(names)} columns.{hint} '
                f"Export it with that column, or correct {key} under [columns].{move}"
            )
    for name in (columns.time, columns.label, columns.amount):
        if name and find_name(f"{name} (2)", names):
            raise FileRefused(f'two columns are headed "{name}". Rename or remove one of them.')


def _columns_to_type(
    names: list[str], settings: Settings, role: Role
) -> dict[str, ColumnType | None]:
    """Return the columns to type, each with the type that the settings give it, if any."""
    columns = settings.columns
    dated: dict[str, ColumnType | None] = {
        name: "date" for name in (columns.time, settings.labels.reported) if name in names and name
    }
    if role == "labels":
        return dated
    given: dict[str | None, ColumnType] = {
        name: "number" if is_number_format(format) else "date"
        for name, format in columns.formats.items()
    }
    given |= dict.fromkeys(columns.entities, "text")
    given.update(columns.types.items())
    given |= {columns.amount: "number", columns.weight: "number"}
    features = set(names if columns.features is None else columns.features) - set(columns.ignore)
    features.update(always_read(settings))
    features -= {columns.id, columns.label, columns.declined, settings.labels.days_past_due}
    return {name: given.get(name) for name in names if name in features} | dated
