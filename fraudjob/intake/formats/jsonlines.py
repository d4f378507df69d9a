"""Read JSON Lines and JSON arrays. Nested objects give columns such as "card.country"."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused
from fraudjob.intake.formats import text
from fraudjob.intake.formats.json_shape import Shape, lines_of
from fraudjob.intake.schema import Spellings, clean_name, name_key
from fraudjob.intake.table import CUT_SHORT, Chunk, Table, check_width, rejects_of
from fraudjob.settings import Source

# Numbers stay as written, so that a long id loses no digit.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
_TEXT = {str, type(None)}
_FIRST_LINES = 50  # are read one by one, and show what the others should look like


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, str | None]:
    if not prefix and _TEXT.issuperset(map(type, record.values())):
        return record
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= _flatten(value, f"{prefix}{key}.")
        else:
            cells[prefix + key] = value if type(value) in _TEXT else json.dumps(value)
    return cells


def _cells(line: str, shape: Shape | None = None) -> dict[str, str | None] | None:
    """Return a line's cells, or None if it is no object. Add its keys to `shape`."""
    try:
        record = _decode(line)
        cells = _flatten(record) if isinstance(record, dict) else None
    except (ValueError, RecursionError):
        return None
    if cells and shape:
        shape.learn(record)
    return cells


def open_json_array(content: text.Content, source: Source, known: Spellings) -> Table:
    """Open a JSON array of objects, whole. A row's place in the array counts as its line."""
    try:
        records = _decode(b"".join(text.utf8(content, source, text.BLOCK)).decode())
    except (ValueError, RecursionError):
        raise FileRefused(
            "it is a JSON array that is damaged or cut short. Send it again."
        ) from None
    if not records:
        raise FileRefused("the file is empty. Export it again.")
    lines = [f"{json.dumps(record)}\n".encode() for record in records]
    return open_jsonlines(lambda _: iter(lines), source, known)


def open_jsonlines(content: text.Content, source: Source, known: Spellings) -> Table:
    """Open a JSON Lines file. This reads it once in full, since any line may add a column."""
    keys: dict[str, Any] = {}
    objects, shape = 0, Shape()
    for block in text.blocks(content, source, text.SMALL_BLOCK):
        lines = lines_of(block)
        lines = lines.filter(lines.str.contains(r"\S"))
        objects += len(lines)
        for some in (lines[:_FIRST_LINES], lines[_FIRST_LINES:]) if not keys else (lines,):
            for line in some.filter(~shape.fits(some, keys)):
                keys.update(_cells(line, shape) or ())
            check_width(len(keys))
    # An API's answer is one object with the rows in a list. pandas numbers them in each column.
    wrapped = any(key.endswith(".0") or str(cell).startswith("[{") for key, cell in keys.items())
    if not keys or (objects == 1 and wrapped and not known.keys() & map(name_key, keys)):
        raise FileRefused(
            "it looks like JSON, but is neither an array of rows nor a row on each line. "
            "Export it as JSON Lines, with one object for each row."
        )
    spelling = dict(known)
    keys_of: dict[str, list[str]] = {}  # keys that differ only in case or spacing are one column
    for key in keys:
        name = clean_name(key.encode(errors="replace").decode())
        keys_of.setdefault(spelling.setdefault(name_key(key), name), []).append(key)

    def chunks(columns: list[str], floats: Collection[str], small: bool) -> Iterator[Chunk]:
        line, size = 1, text.SMALL_BLOCK if small else text.BLOCK
        # A column that nobody asked for may hold any number, so it is read as one.
        verbatim = (name for name in columns if name not in floats or keys_of[name][1:])
        numbers = keys.keys() - {key for name in verbatim for key in keys_of[name]}
        wanted = [key for name in columns for key in keys_of[name]]
        for block in text.blocks(content, source, size):
            if (quick := shape.read(block, keys, numbers)) is not None:
                chunk = Chunk(quick.with_columns(pl.int_range(line, line + len(quick)).alias(LINE)))
            else:
                chunk = _line_by_line(block, line, wanted)
            cells = (pl.coalesce(map(chunk.cells.get_column, keys_of[n])).alias(n) for n in columns)
            yield replace(chunk, cells=chunk.cells.select(LINE, *cells))
            line += block.count(b"\n")

    names = [name for name in keys_of if name]
    return Table(names, chunks, encoding=lambda: text.encoding_of(content, source))


def _line_by_line(block: bytes, first: int, keys: list[str]) -> Chunk:
    """Read these keys of a block that starts on line `first`, and reject what is no object."""
    lines = enumerate(block.decode().split("\n"), first)
    found = {at: _cells(line) for at, line in lines if line.strip()}
    last = first + block.count(b"\n")
    rejects = [
        (at, None, CUT_SHORT if at == last else "the line is not a JSON object")
        for at, record in found.items()
        if record is None
    ]
    records = {at: record for at, record in found.items() if record}
    cells = {
        key: pl.Series([row.get(key) for row in records.values()], dtype=pl.String) for key in keys
    }
    frame = pl.DataFrame(cells | {LINE: pl.Series(list(records), dtype=pl.Int64)})
    return Chunk(frame, rejects_of(rejects), cut_short=found.get(last, {}) is None)
