"""Read JSON Lines and JSON arrays. Nested objects give columns such as "card.country"."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from fraudjob.columns import LINE
from fraudjob.errors import FileRefused
from fraudjob.intake.formats import text
from fraudjob.intake.schema import Spellings, clean_name, name_key
from fraudjob.intake.table import CUT_SHORT, Chunk, Table, check_width, rejects_of
from fraudjob.settings import Source

# Numbers stay as written, so that a long id loses no digit.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
_TEXT = {str, type(None)}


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


def _records(block: bytes) -> Iterator[tuple[int, dict[str, str | None] | None]]:
    """Yield each filled line's index in the block and its cells, or None if it is no object."""
    for i, line in enumerate(block.decode().split("\n")):
        if line.strip():
            try:
                record = _decode(line)
                yield i, _flatten(record) if isinstance(record, dict) else None
            except (ValueError, RecursionError):
                yield i, None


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
    objects = 0
    for block in text.blocks(content, source, text.SMALL_BLOCK):
        for _, record in _records(block):
            keys.update(record or ())
            objects += 1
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

    def column(name: str, records: list[dict[str, str | None]]) -> pl.Expr:
        cells = ([row.get(key) for row in records] for key in keys_of[name])
        return pl.coalesce(pl.Series(each, dtype=pl.String) for each in cells).alias(name)

    def chunks(columns: list[str], floats: Collection[str], small: bool) -> Iterator[Chunk]:
        line, size = 1, text.SMALL_BLOCK if small else text.BLOCK
        for block in text.blocks(content, source, size):
            found, count = list(_records(block)), block.count(b"\n")
            rejects = [
                (line + i, None, CUT_SHORT if i == count else "the line is not a JSON object")
                for i, record in found
                if record is None
            ]
            lines = pl.Series(LINE, [line + i for i, record in found if record], pl.Int64)
            records = [record for _, record in found if record]
            cells = lines.to_frame().with_columns(column(name, records) for name in columns)
            yield Chunk(cells, rejects_of(rejects), cut_short=(count, None) in found[-1:])
            line += count

    names = [name for name in keys_of if name]
    return Table(names, chunks, encoding=lambda: text.encoding_of(content, source))
