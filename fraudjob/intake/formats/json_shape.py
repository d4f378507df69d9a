"""Read JSON Lines with polars, where that gives the same cells as reading line by line.

A regular expression proves that a line has only known keys, and no number that polars would write
in another way. Programs write every line alike, so nearly all lines pass.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

_ESCAPE = r'\\(?:["\\/bfnrt]|u(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab]..\\ud[c-f]..))'
_TEXT = rf'(?:"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"|0|-?[1-9][0-9]{{0,17}}|true|false|null)'
_NUMBER = r"(?:-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?|null)"
_Tree = dict[str, "_Tree | None"]  # the keys of an object; None for a plain value
_NULL = re.compile(rb'": ?null')
_DEEPEST = 8


class Shape:
    """The keys that a file's lines have had so far, nested as they are."""

    def __init__(self) -> None:
        self._tree: _Tree = {}

    def learn(self, record: dict[str, Any], tree: _Tree | None = None, depth: int = 0) -> None:
        """Add a line's keys. A key's first value that is not null decides whether it nests."""
        tree = self._tree if tree is None else tree
        for key, value in record.items():
            if isinstance(value, dict) and depth < _DEEPEST:
                tree[key] = inner = tree.get(key) or {}
                self.learn(value, inner, depth + 1)
            else:
                tree.setdefault(key, None)

    def fits(self, lines: pl.Series, keys: Collection[str]) -> pl.Series:
        """Return which lines are objects whose flattened keys are all among `keys`."""
        return _matches(lines, self._tree, dict.fromkeys(keys, f"(?:{_TEXT}|{_NUMBER})"))

    def read(self, block: bytes, keys: Collection[str], floats: set[str]) -> pl.DataFrame | None:
        """Return a column for each key, or None if some line needs the slower reading.

        Keys in `floats` come as numbers, unless the file has them in quotes.
        """
        quoted = {key.decode() for key in re.findall(rb'"([^"]*)": ?"', block[: 2**15])}
        leaves = list(_leaves(self._tree))
        floats = {path for path, key in leaves if key not in quoted} & floats
        forms = {key: _NUMBER if key in floats else _TEXT for key in keys}
        if (
            len(dict(leaves)) < len(leaves)
            or not _matches(lines_of(block), self._tree, forms).all()
        ):
            return None
        try:
            cells = pl.read_ndjson(block, schema=_schema(self._tree, floats))
        except pl.exceptions.PolarsError:
            return None
        found = dict(_columns(cells, ""))
        # Of a key that a line has twice, polars keeps the first value, and other readers the last.
        members = sum(each.count() for each in found.values())
        if (surplus := block.count(b'":') - members) and surplus != len(_NULL.findall(block)):
            return None
        blank = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
        plain = {key: each for key, each in found.items() if each.dtype != pl.Struct}
        return pl.DataFrame(dict.fromkeys(keys, blank) | plain)


def _columns(cells: pl.DataFrame, prefix: str) -> Iterator[tuple[str, pl.Series]]:
    """Yield each column and each field within one, under its flattened key."""
    for column in cells:
        yield prefix + column.name, column
        if column.dtype == pl.Struct:
            yield from _columns(column.struct.unnest(), f"{prefix}{column.name}.")


def lines_of(block: bytes) -> pl.Series:
    """Return a block's lines."""
    return pl.Series([block.decode().removesuffix("\n")]).str.split("\n").explode()


def _leaves(tree: _Tree, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each plain value's flattened key, and its own."""
    for key, inner in tree.items():
        yield from [(prefix + key, key)] if inner is None else _leaves(inner, f"{prefix}{key}.")


def _schema(tree: _Tree, floats: set[str], prefix: str = "") -> dict[str, pl.DataType]:
    return {
        key: pl.Struct(_schema(inner, floats, f"{prefix}{key}."))
        if inner
        else (pl.Float64() if prefix + key in floats else pl.String())
        for key, inner in tree.items()
    }


def _matches(lines: pl.Series, tree: _Tree, forms: dict[str, str]) -> pl.Series:
    try:
        return lines.str.contains(f"^ *{_object(tree, forms, '')} *$")
    except (pl.exceptions.PolarsError, UnicodeError):  # too many keys for one expression
        return pl.repeat(False, len(lines), eager=True)


def _object(tree: _Tree, forms: dict[str, str], prefix: str) -> str:
    """Return the expression for an object that has some of the tree's keys, in any order."""
    by_form: dict[str, list[str]] = {}
    for key, inner in tree.items():
        path = prefix + key
        form = forms.get(path)
        if inner is not None:
            form = f"(?:{_object(inner, forms, f'{path}.')}{'|null' * bool(form)})"
        spellings = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
        if form:
            by_form.setdefault(form, []).extend(map(pl.escape_regex, sorted(spellings)))
    members = "|".join(f"(?:{'|'.join(keys)}): ?{form}" for form, keys in by_form.items())
    return rf"\{{ ?(?:(?:{members}) ?,? ?)+\}}" if members else r"\b\B"
