"""Let a sample stand for the plain rows of a history that is too long for memory.

A row is plain if it is not positive, and no label file or verdict names it. A thinned frame holds
all other rows and one plain row in so many, and STANDS_FOR says how many rows each one counts for.
Frames without that column hold every row.
"""

import polars as pl

from fraudjob.columns import ROW, STANDS_FOR, WEIGHT

_RANGE, _GOLDEN = 2**32, 2_654_435_769  # the second is the first over the golden ratio


def in_sample(every: int) -> pl.Expr:
    """Select one row in `every`, by its ROW.

    Multiples of the golden ratio spread evenly, so any stretch of a file gets its share of the
    sample to within a few rows, and no rhythm in the file's lines can fall in step with them.
    """
    line = (pl.col(ROW) + pl.col(ROW) // _RANGE * 1_000_003) % 2**31
    return line * _GOLDEN % _RANGE < _RANGE // every


def stands_for(rows: pl.DataFrame) -> pl.Expr:
    """Return how many rows each of these counts for."""
    return pl.col(STANDS_FOR) if STANDS_FOR in rows else pl.repeat(1, pl.len(), dtype=pl.Int64)


def row_count(rows: pl.DataFrame) -> int:
    """Return how many rows these count for."""
    return int(rows[STANDS_FOR].sum()) if STANDS_FOR in rows else rows.height


def row_weight(rows: pl.DataFrame, column: str | None) -> pl.Expr:
    """Return WEIGHT: the rows that each counts for, times the user's `column` of weights."""
    own = pl.col(column).fill_null(1.0).clip(0) if column else pl.lit(1.0)
    return (own * stands_for(rows)).alias(WEIGHT)


def evened(rows: pl.DataFrame) -> pl.DataFrame:
    """Thin the other rows as the plain ones were, for work that counts every row alike."""
    if STANDS_FOR not in rows or rows.is_empty():
        return rows
    every = rows.select(pl.max(STANDS_FOR)).item()
    weight = [pl.col(WEIGHT) * every / pl.col(STANDS_FOR)] * (WEIGHT in rows)
    count = pl.lit(every, pl.Int64).alias(STANDS_FOR)
    return rows.filter(in_sample(every)).with_columns(*weight, count)
