"""Freeze bins on a model's recent rows, and count later rows in them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fraudjob.columns import FLAG, SCORE, TIME
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.metrics import freeze_bins
from fraudjob.metrics.arrays import Floats, Integers
from fraudjob.metrics.bins import bin_totals
from fraudjob.metrics.jit import frozen, thread_map
from fraudjob.monitor.files.arrival import sum_counts
from fraudjob.store.records.monitoring import Bins, Counts, MonitoredFeature, Reference
from fraudjob.wording import are_years

BLANK, OTHER, UNSEEN = "blank", "other", "unseen"
SLOTS = 7 * 6  # the week in blocks of four hours
_SLOT_MICROSECONDS = 4 * 3_600_000_000
_PSI_BINS, _FINE_BINS, _TAIL_BINS = 10, 30, 8
_MOST_LEVELS, _MOST_KNOWN, _MOST_NEW = 30, 2000, 10
_THREADED_ROWS = 50_000


def in_named_bins(bins: Bins, counts: Sequence[int]) -> Integers:
    """Add up counts in fine slots to counts in the named bins that PSI uses."""
    return np.add.reduceat(np.asarray(counts, dtype=np.int64), bins.starts)


def build_reference(
    frame: pl.DataFrame,
    features: Sequence[MonitoredFeature],
    rows: pl.DataFrame | None = None,
    namer: LevelNamer = WITHOUT_ENTITIES,
) -> Reference:
    """Freeze bins for the score and each feature, and count the frame's rows in them.

    With TIME in the frame, rows are also counted by time of week. With FLAG, so are alerts.
    `rows` has the entities of the same rows, by which `namer` judges the levels.
    """
    present = set(frame.columns)
    watched = [each for each in features if each.name in present]
    if SCORE in frame:
        score = MonitoredFeature(name=SCORE, title="score", column="score", importance=1.0)
        watched = [score, *watched]
    bins = thread_map(lambda each: _freeze_column(each, frame[each.name], rows, namer), watched)
    counts = _count(bins, frame)
    columns = {each.watched.name: _reference_counts(each, frame, counts) for each in bins}
    own = counts.replace(columns=columns)
    if TIME not in frame:
        return Reference(bins=bins, counts=own, week=[], latest=None)
    latest = _count(bins, frame.top_k(max(frame.height // 20, 500), by=TIME))
    return Reference(
        bins=bins, counts=own, week=_counts_by_time_of_week(bins, frame), latest=latest
    )


def _freeze_column(
    watched: MonitoredFeature, column: pl.Series, rows: pl.DataFrame | None, namer: LevelNamer
) -> Bins:
    if not watched.constant and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        values = _numbers(column)
        coarse = freeze_bins(values, _PSI_BINS)
        # A rare event's scores differ most in their top hundredth, which distances must see.
        fine = freeze_bins(values, _FINE_BINS)
        tail = freeze_bins(values[values >= fine[-1]], _TAIL_BINS) if len(fine) else fine
        edges = np.unique(np.concatenate([coarse, fine, tail]))
        starts = [0, *(np.searchsorted(edges, coarse) + 1).tolist(), len(edges) + 1]
        names = [*range_names(coarse.tolist(), values), BLANK]
        return Bins(watched=watched, names=names, starts=starts, edges=edges.tolist())
    found = _level_counts(column)
    ranked = sorted(found, key=lambda level: (-found[level], level))
    levels = ranked[:_MOST_LEVELS]
    names = level_bin_names(levels, namer.names(as_levels(column).alias(watched.column), rows))
    return Bins(
        watched=watched,
        names=names,
        screened=True,
        starts=list(range(len(levels) + 3)),
        levels=levels,
        rare=ranked[_MOST_LEVELS:] if len(ranked) <= _MOST_KNOWN else None,
    )


def level_bin_names(levels: Sequence[str], named: Mapping[str, str]) -> list[str]:
    """Return the names of a category's bins. A level that is not in `named` gets a number."""
    own = [named.get(level, f"unnamed level {place}") for place, level in enumerate(levels, 1)]
    return [*own, OTHER, UNSEEN, BLANK]


def range_names(edges: Sequence[float], values: Floats) -> list[str]:
    """Name the bins between these edges, with few digits so that no identifier shows."""
    if not edges:
        return ["any value"]
    known = values[np.isfinite(values)]
    if (known == known.round()).all() and max(map(abs, edges)) < 1e5:
        firsts = [math.ceil(edge) for edge in edges]
        if len(set(firsts)) == len(edges):
            show = ("{}" if are_years(firsts[0], firsts[-1]) else "{:,}").format
            spans = (dict.fromkeys([show(a), show(b - 1)]) for a, b in pairwise(firsts))
            ends = f"below {show(firsts[0])}", f"{show(firsts[-1])} and up"
            return [ends[0], *map(" to ".join, spans), ends[1]]
    for digits in range(3, 7):
        rounded = [float(f"{edge:.{digits}g}") for edge in edges]
        if len(set(rounded)) == len(edges):
            break
    texts = [f"{edge:,.6g}" if abs(edge) < 1e6 else f"{edge:.6g}" for edge in rounded]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    return [f"below {texts[0]}", *between, f"{texts[-1]} and up"]


def _reference_counts(bins: Bins, frame: pl.DataFrame, counts: Counts) -> list[int]:
    """Return the reference's counts, with rare levels that occur once moved to "unseen".

    That estimates the share of new levels to expect in later rows.
    """
    own = list(counts.columns[bins.watched.name])
    if bins.rare:
        found = _level_counts(frame[bins.watched.name])
        once = sum(found[level] == 1 for level in bins.rare)
        own[-3:-1] = own[-3] - once, once
    return own


def _counts_by_time_of_week(bins: Sequence[Bins], frame: pl.DataFrame) -> list[Counts]:
    """Count the rows in each four-hour block of the week, if they span 1 to 10 weeks."""
    days = frame[TIME].dt.epoch("d").unique().sort().to_numpy()
    # Over months, or with dates like Dec-2011, a weekday would stand for a vintage.
    if len(days) < 5 or not 6 <= days[-1] - days[0] <= 70:
        return []
    slots = _slots(frame)
    week = []
    for slot in range(SLOTS):
        counts = _count(bins, frame.filter(slots == slot))
        joined = {
            b.watched.name: in_named_bins(b, counts.columns[b.watched.name]).tolist() for b in bins
        }
        week.append(counts.replace(columns=joined, slots=[], sums={}))
    return week


def _slots(frame: pl.DataFrame) -> Integers:
    return np.asarray(frame[TIME].dt.epoch("us").to_numpy() // _SLOT_MICROSECONDS % SLOTS)


def _numbers(column: pl.Series) -> Floats:
    return column.cast(pl.Float64, strict=False).to_numpy()


def as_levels(column: pl.Series) -> pl.Series:
    """Return any column as text, with 36.0 as "36"."""
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _level_counts(column: pl.Series) -> dict[str, int]:
    return dict(as_levels(column.drop_nulls()).alias("level").value_counts().iter_rows())


def count(
    reference: Reference,
    frame: pl.DataFrame,
    rows: pl.DataFrame | None = None,
    namer: LevelNamer = WITHOUT_ENTITIES,
) -> Counts:
    """Count the frame's rows in the reference's bins. A missing column counts as blank.

    `rows` has the same rows as they are stored, with their entities and the columns that were
    constant in training.
    """
    constant = {each.watched.name for each in reference.bins if each.watched.constant}
    if constant and rows is not None:
        frame = frame.with_columns(each for each in rows.get_columns() if each.name in constant)
    counts, unseen = _count(reference.bins, frame), {}
    for bins in reference.bins:
        if bins.edges is None and counts.columns[name := bins.watched.name][-2]:
            cells, known = as_levels(frame[name]), {*bins.levels, *(bins.rare or ())}
            found, names = _level_counts(cells), namer.names(cells.alias(bins.watched.column), rows)
            unseen[name] = _commonest({names[key]: found[key] for key in names.keys() - known})
    return counts.replace(unseen={name: new for name, new in unseen.items() if new})


def _count(bins: Sequence[Bins], frame: pl.DataFrame) -> Counts:
    columns = frame.to_dict()

    def one(each: Bins) -> tuple[list[int], list[float]]:
        if (column := columns.get(each.watched.name)) is None:
            column = pl.repeat(None, frame.height, eager=True)
        if each.edges is not None:
            return bin_totals(frozen(_numbers(column), float), frozen(each.edges, float))
        found = _level_counts(column)
        own = [found.pop(level, 0) for level in each.levels]
        rare = list(found) if each.rare is None else each.rare
        other = sum(found.pop(level, 0) for level in rare)
        return [*own, other, sum(found.values()), column.null_count()], []

    results = thread_map(one, bins) if frame.height >= _THREADED_ROWS else list(map(one, bins))
    named = {each.watched.name: result for each, result in zip(bins, results, strict=True)}
    return Counts(
        rows=frame.height,
        flagged=int(frame[FLAG].sum()) if FLAG in frame else None,
        score_sum=float(frame[SCORE].cast(pl.Float64).sum()) if SCORE in frame else 0.0,
        slots=np.bincount(_slots(frame), minlength=SLOTS).tolist() if TIME in frame else [],
        columns={name: counts for name, (counts, _) in named.items()},
        sums={name: sums for name, (_, sums) in named.items() if sums},
        start=frame[TIME].min() if TIME in frame else None,
    )


def _commonest(levels: dict[str, int]) -> dict[str, int]:
    return dict(Counter(dict(sorted(levels.items()))).most_common(_MOST_NEW))


def merge_counts(counts: Iterable[Counts]) -> Counts:
    """Add up counts that were made against the same reference."""
    parts = [part for part in counts if part.rows]
    if not parts:
        return Counts()
    flagged = [part.flagged for part in parts if part.flagged is not None]
    slots = [part.slots for part in parts if part.slots]
    return Counts(
        rows=sum(part.rows for part in parts),
        flagged=sum(flagged) if len(flagged) == len(parts) else None,
        score_sum=sum(part.score_sum for part in parts),
        slots=np.sum(slots, axis=0).tolist() if len(slots) == len(parts) else [],
        columns={
            name: np.sum([part.columns[name] for part in parts], axis=0).tolist()
            for name in parts[0].columns
        },
        sums={
            name: np.sum([part.sums[name] for part in parts], axis=0).tolist()
            for name in parts[0].sums
            if all(name in part.sums for part in parts)
        },
        start=min((part.start for part in parts if part.start), default=None),
        unseen={
            name: _commonest(sum_counts(part.unseen.get(name, {}) for part in parts))
            for name in dict.fromkeys(name for part in parts for name in part.unseen)
        },
    )


def matching_week_blocks(reference: Reference, counts: Counts) -> list[tuple[float, Counts]]:
    """Return the reference's blocks of the week, each with its share of the rows in `counts`.

    The list is empty if the reference has too few rows at those times of the week.
    """
    if not reference.week or not counts.slots or not counts.rows:
        return []
    pairs = zip(counts.slots, reference.week, strict=True)
    found = [(rows, block) for rows, block in pairs if rows and block.rows >= 20]
    covered = sum(rows for rows, _ in found)
    return [(rows / covered, block) for rows, block in found] if covered > counts.rows / 2 else []
