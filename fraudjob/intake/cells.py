"""Clean text cells: recognise blanks, and normalise category levels and identifiers."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#nv"]
BLANKS = ["", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<null>", "<na>", "\\n"]
BLANKS += ["(blank)", *_ERRORS]
# Among numbers or dates these say "no value", but a category may have them as real levels.
NO_VALUE = [*BLANKS, "none", "nil", "missing", "unknown", "-", "--", "\u2013", "\u2014", "?", "."]
NO_VALUE += ["0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "9999-12-31"]
NO_VALUE += [f".{mark}" for mark in "_abcdefghijklmnopqrstuvwxyz"]  # SAS's and Stata's marks
# What databases hold for "no date": all zeros or nines, their first day, or a last one far ahead.
NO_DATE = (
    r"(?i)^(?:0{4}-00-00|00[-/.]00[-/.]0+|0{8}|9{8}|-?infinity"
    r"|(?:[2-9]999|[3-9]000|4712|0001|1753)[-/.]?(?:12[-/.]?3[01]|01[-/.]?01)"
    r"|(?:3[01][-/.]?(?:12|dec)|12[-/.]3[01]|0?1[-/.]?(?:0?1|jan))[-/.]?"
    r"(?:[2-9]999|[3-9]000|4712|0001|1753))(?:[ t:].*)?$"
)
TOTAL = (  # the label of a row of sums
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|sum|summe|gesamt|totaal|average|合计|总计|合計|итого)"
    r"(?: g[eé]n[eé]ral| geral)?"
)
_BLANKS_AS_TYPED = [*BLANKS, *map(str.upper, BLANKS), "NaN", "NaT", "Null"]
_PADDING = " \t\r\n\x00\xa0\u2007\u202f\u3000\u200b\ufeff"
# A call to polars costs as much as its work on this many cells, so calls on fewer are kept few.
_FEW_CELLS = 200
_UNLESS_BLANK = pl.when(~pl.first().is_in(_BLANKS_AS_TYPED)).then(pl.first())
_TRIMMED = pl.when(pl.first().str.strip_chars() != "").then(pl.first().str.strip_chars())
_FOLDED = (
    pl.first()
    .str.normalize("NFKC")
    .str.replace_all(r"\x1b\[[0-9;]*m|[\u200b\ufeff]", "")
    .str.replace_all(r"[\s\x00-\x1f]+", " ")
    .str.strip_chars()
    .str.to_lowercase()
)


def as_text(cells: pl.Series) -> pl.Series:
    """Cast any column to text, writing whole floats without a decimal point."""
    if not cells.dtype.is_float():
        return cells.cast(pl.String)
    cell = pl.first().fill_nan(None)
    whole = pl.when(cell == cell.floor()).then(cell).cast(pl.Int128, strict=False)
    return evaluate(cells, pl.coalesce(whole.cast(pl.String), cell.cast(pl.String)))


def evaluate(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """Evaluate `expression` on a series, for which `pl.first()` stands."""
    return cells.to_frame().select(expression.alias(cells.name)).to_series()


def by_distinct(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `read(cells)`, computing it once for each distinct value."""
    if len(cells) <= _FEW_CELLS:
        return read(cells).alias(cells.name)
    if cells.dtype == pl.String and len(cells) > 10_000:
        # Where the first rows show all the levels, one pass does the work of two.
        few = cells.head(2000).drop_nulls().unique()
        if 0 < len(few) < 100:
            codes = cells.cast(pl.Enum(few), strict=False).to_physical()
            if codes.null_count() == cells.null_count():
                return read(few).gather(codes).alias(cells.name)
    distinct = cells.unique()
    values = read(distinct)
    if values.dtype == cells.dtype and values.equals(distinct):
        return cells
    return cells.replace_strict(distinct, values, return_dtype=values.dtype)


def folded(cells: pl.Series) -> pl.Series:
    """Return the cells in lower case, with single spaces and in Unicode form NFKC."""
    return evaluate(as_text(cells), _FOLDED)


def has_any(text: pl.Series, characters: str) -> bool:
    """Return whether any cell has one of `characters`. Searching the joined text is quickest."""
    few = len(text) <= _FEW_CELLS
    joined = "".join(filter(None, text.to_list())) if few else text.str.join("").item()
    return any(character in joined for character in characters)


def trimmed(cells: pl.Series) -> pl.Series:
    """Strip spaces from text cells, and make empty ones null. Other types are unchanged."""
    return evaluate(cells, _TRIMMED) if cells.dtype == pl.String else cells


def identifiers(cells: pl.Series) -> pl.Series:
    """Return the cells as text, unchanged except that padding goes and blanks become null."""
    if cells.dtype.is_numeric():
        return as_text(cells)
    text = as_text(cells)
    text = text.str.strip_chars(_PADDING) if has_any(text, _PADDING) else text
    return evaluate(text, _UNLESS_BLANK)


def without_point(text: pl.Series, point: str = ".0") -> pl.Series:
    """Turn 596.0 into 596. One blank cell makes pandas write a column of codes as floats."""
    if (len(text) <= _FEW_CELLS and not has_any(text, ".")) or not text.str.ends_with(point).any():
        return text
    return text.str.replace(rf"^(-?[0-9]+)\{point}$", "$1")


def levels(cells: pl.Series, missing: list[str] | None = None) -> pl.Series:
    """Return the cells as category levels: folded text, with blanks as null.

    With a list of `missing` codes those are null too, and NA is a level unless it is among them.
    """
    level = _level(None if missing is None else tuple(missing))
    return by_distinct(as_text(cells), lambda text: evaluate(folded(text), level))


@lru_cache(maxsize=64)
def _level(missing: tuple[str, ...] | None) -> pl.Expr:
    blanks = BLANKS if missing is None else [*(each for each in BLANKS if each != "na"), *missing]
    text = pl.first().str.replace(r"^(-?[0-9]+)\.0$", "$1")
    return pl.when(~text.is_in(blanks)).then(text)


def without_codes(cells: pl.Series, codes: list[str] | None) -> pl.Series:
    """Replace the cells that hold one of the `codes` for no value by null."""
    if not codes:
        return cells
    coded = by_distinct(as_text(cells), lambda text: without_point(folded(text)).is_in(codes))
    return cells.set(coded.fill_null(False), None)


def shape(cell: str) -> str:
    """Mask a cell's digits and letters, so that a message can show it: 1.234,50 as 9.999,99."""
    return "".join("9" if c.isdigit() else "x" if c.isalpha() else c for c in cell.strip()[:30])
