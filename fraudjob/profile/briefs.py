"""The brief profile, which every scoring run takes of every new file."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.profile import disclosure
from fraudjob.store.records.brief import Brief, ColumnBrief

LEVELS_KEPT = 5
# Counting levels costs twenty times as much as a number's range, so it is done on a sample.
_LEVEL_SAMPLE = 20_000
_CELL_COUNTS = ("filled", "infinite", "withheld")  # every other cell is blank


def brief(
    rows: pl.DataFrame, types: dict[str, ColumnType], namer: LevelNamer = WITHOUT_ENTITIES
) -> Brief:
    """Return each column's counts, range and commonest levels.

    Levels are counted on a sample where there are more than _LEVEL_SAMPLE rows.
    """
    types = disclosure.users_columns(rows, types)
    estimated = rows.height > _LEVEL_SAMPLE and "category" in types.values()
    judged = rows.select(
        n for n in rows.columns if types.get(n) == "category" or n in namer.entities
    )
    sample = judged[disclosure.sample_of(rows.height, _LEVEL_SAMPLE, 0)] if estimated else judged
    columns = []
    for name, kind in types.items():
        levels = _commonest(rows[name], sample, namer) if kind == "category" else {}
        columns.append(ColumnBrief(**basic_figures(rows[name], kind), levels=levels))
    return Brief(rows=rows.height, columns=columns, levels_estimated=estimated)


def merge_briefs(briefs: Iterable[Brief]) -> Brief:
    """Combine the briefs of several batches. A column that a batch lacks counts as blank in it."""
    if len(briefs := list(briefs)) == 1:
        return briefs[0]
    rows = sum(part.rows for part in briefs)
    parts: dict[tuple[str, int], list[ColumnBrief]] = {}
    for part in briefs:
        # Two names can be equal once they are masked.
        seen: Counter[str] = Counter()
        for column in part.columns:
            seen[column.name] += 1
            parts.setdefault((column.name, seen[column.name]), []).append(column)
    columns = [_merged(same, rows) for same in parts.values()]
    levels_lost = any(
        len(same) > 1 and any(sum(c.levels.values()) < c.filled for c in same)
        for same in parts.values()
        if same[0].type == "category"
    )
    estimated = levels_lost or any(part.levels_estimated for part in briefs)
    return Brief(rows=rows, columns=columns, levels_estimated=estimated)


def basic_figures(cells: pl.Series, kind: ColumnType) -> dict[str, Any]:
    """Return the fields of a column's ColumnBrief, except `levels`."""
    blank = cells.null_count()
    found = {"name": cells.name, "type": kind, "blank": blank, "filled": len(cells) - blank}
    if found["filled"] and kind == "number":
        return found | _numbers(cells)
    if found["filled"] and kind == "date":
        return found | {"first": cells.min(), "last": cells.max()}
    return found


def _range(numbers: pl.Series) -> dict[str, Any]:
    return {"minimum": numbers.min(), "maximum": numbers.max(), "mean": numbers.mean()}


def _numbers(cells: pl.Series) -> dict[str, Any]:
    """Return the range and mean, leaving out and counting infinities and possible card numbers."""
    figures = _range(cells)
    if all(abs(figure) < disclosure.LONGEST_NUMBER for figure in figures.values()):  # false for NaN
        return figures
    cells = cells.cast(pl.Float64).fill_nan(None)
    kept = disclosure.safe_numbers(cells)
    infinite = int(cells.is_infinite().sum())
    return _range(kept) | {
        "filled": kept.count(),
        "blank": cells.null_count(),
        "infinite": infinite,
        "withheld": cells.count() - kept.count() - infinite,
    }


def _commonest(cells: pl.Series, sample: pl.DataFrame, namer: LevelNamer) -> dict[str, int]:
    """Return the commonest levels that may be named, with their counts scaled up to all rows."""
    seen = sample[cells.name]
    counts = dict(seen.cast(pl.String).alias("level").value_counts().iter_rows())
    shown: Counter[str] = Counter()
    for level, name in namer.names(seen, sample).items():
        shown[name] += round(counts[level] * cells.count() / seen.count())
    return dict(shown.most_common(LEVELS_KEPT))


def _merged(parts: list[ColumnBrief], rows: int) -> ColumnBrief:
    counts: dict[str, Any] = {name: sum(getattr(p, name) for p in parts) for name in _CELL_COUNTS}
    means = [(part.mean, part.filled) for part in parts if part.mean is not None]
    total = math.fsum(mean * filled for mean, filled in means)
    levels = sum((Counter(part.levels) for part in parts), Counter[str]())

    def known(field: str) -> list[Any]:
        return [value for part in parts if (value := getattr(part, field)) is not None]

    return ColumnBrief(
        name=parts[0].name,
        type=max(parts, key=lambda part: part.filled).type,
        **counts,
        blank=rows - sum(counts.values()),
        minimum=min(known("minimum"), default=None),
        maximum=max(known("maximum"), default=None),
        mean=total / sum(filled for _, filled in means) if means else None,
        first=min(known("first"), default=None),
        last=max(known("last"), default=None),
        levels=dict(levels.most_common(LEVELS_KEPT)),
    )
