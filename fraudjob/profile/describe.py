"""Profile one column: its distribution, its outliers and how well it separates the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.metrics import bin_counts, freeze_bins, psi, psi_p_value, ranking
from fraudjob.metrics.arrays import Floats
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.profile.axes import choose_axis, inner_edges, quantile, sorted_counts
from fraudjob.profile.briefs import LEVELS_KEPT, basic_figures
from fraudjob.profile.by_class import NEGATIVE, POSITIVE, UNKNOWN, Classes, count_by, group_of
from fraudjob.profile.correlation import Ranks, ranks_of
from fraudjob.profile.disclosure import rounded, safe_numbers
from fraudjob.profile.hints import Pattern, pattern_of
from fraudjob.summary.profile import ColumnProfile, Histogram, Level, Outliers

_PERCENTS = (1, 5, 25, 50, 75, 95, 99)
_LEVELS_SHOWN = 8
_LEVELS_WEIGHED, _LEAST_SHARE_WEIGHED = 50, 0.005
_STRENGTHS = ((0.5, "very strong"), (0.3, "strong"), (0.1, "medium"), (0.02, "weak"))
_CHANCE = 0.01
_COUNTS = ("rows", "negatives", "positives")


@dataclass(frozen=True)
class Described:
    """A column's profile, with the ranks and pattern that correlations and hints need."""

    name: str  # unmasked
    record: ColumnProfile
    ranks: Ranks | None = None
    pattern: Pattern | None = None


def describe(
    cells: pl.Series, kind: ColumnType, classes: Classes, iqr_k: float, names: dict[str, str]
) -> Described:
    """Profile one column. With too few values, its range and mean are left out for privacy.

    `names` has the levels that may be named.
    """
    found = basic_figures(cells, kind)
    if found["blank"] and kind != "text":
        found["blanks"] = group_of(classes[is_blank(cells).to_numpy()])
    if kind == "number" and found["filled"] >= LEAST_ROWS_TO_NAME:
        return _number(cells, found, classes, iqr_k)
    if kind == "category" and found["filled"]:
        found |= _category(cells, classes, names)
    else:
        found["distinct"] = cells.filter(~is_blank(cells)).n_unique()
    if found["filled"] < LEAST_ROWS_TO_NAME:
        found |= dict.fromkeys(("minimum", "maximum", "mean", "first", "last"))
    elif kind == "date":
        seconds = cells.dt.epoch("s").cast(pl.Float64).to_numpy()
        found |= _by_class(seconds, np.sort(seconds)[: found["filled"]], classes)[2]
    return Described(cells.name, ColumnProfile(**found))


def is_blank(cells: pl.Series) -> pl.Series:
    """Return which cells are null or NaN."""
    return cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()


def _number(cells: pl.Series, found: dict[str, Any], classes: Classes, iqr_k: float) -> Described:
    odd = found.get("infinite") or found.get("withheld")
    values = (safe_numbers(cells) if odd else cells.cast(pl.Float64)).to_numpy()
    ordered = np.sort(values)[: found["filled"]]  # NaN sorts last
    found |= {
        "distinct": int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1,
        "zeros": int(np.searchsorted(ordered, 0, "right") - np.searchsorted(ordered, 0)),
        "deviation": rounded(float(ordered.std(ddof=1))),
        "quantiles": {str(p): rounded(quantile(ordered, p / 100), 13) for p in _PERCENTS},
    }
    negatives, positives, separation = _by_class(values, ordered, classes)
    found |= separation
    for field, side in (("negative_mean", negatives), ("positive_mean", positives)):
        if len(side) >= LEAST_ROWS_TO_NAME:
            found[field] = rounded(float(side.mean()))
    if found["distinct"] == 1:
        return Described(cells.name, ColumnProfile(**found))
    found["outliers"] = _outliers(values, ordered, classes, iqr_k)
    found["histogram"] = _histogram(ordered, negatives, positives)
    ranks, pattern = ranks_of(values, ordered), pattern_of(values, ordered)
    return Described(cells.name, ColumnProfile(**found), ranks, pattern)


def _by_class(
    values: Floats, ordered: Floats, classes: Classes
) -> tuple[Floats, Floats, dict[str, Any]]:
    """Return the negatives' and positives' filled values, and their information value and AUC."""
    negatives, positives = values[classes == NEGATIVE], values[classes == POSITIVE]
    if not len(negatives) and not len(positives):
        return negatives, positives, {}
    edges = freeze_bins(ordered)
    found = information(bin_counts(negatives, edges), bin_counts(positives, edges))
    if len(ordered) < len(values):
        negatives, positives = negatives[~np.isnan(negatives)], positives[~np.isnan(positives)]
    labels = np.repeat(np.array([0, 1], np.int8), [len(negatives), len(positives)])
    area = ranking(labels, np.concatenate([negatives, positives])).roc_auc
    return negatives, positives, found | {"roc_auc": None if area is None else round(area, 4)}


def information(negatives: Floats, positives: Floats) -> dict[str, Any]:
    """Return the information value, which is the PSI between the classes, and its strength."""
    if not negatives.sum() or not positives.sum():
        return {}
    value = psi(negatives, positives)
    # With few positives, noise alone reaches the usual bands.
    real = psi_p_value(negatives, positives) < _CHANCE
    strength = next((word for least, word in _STRENGTHS if real and value >= least), "none")
    return {"information_value": round(value, 4), "strength": strength}


def _outliers(values: Floats, ordered: Floats, classes: Classes, k: float) -> Outliers | None:
    first, third = quantile(ordered, 0.25), quantile(ordered, 0.75)
    low, high = first - k * (third - first), third + k * (third - first)
    # With equal quartiles, as in a flag, every other value would count as an outlier.
    if first == third or not np.isfinite([low, high]).all():
        return None
    return Outliers(
        low=rounded(low),
        high=rounded(high),
        below=int(np.searchsorted(ordered, low)),
        above=len(ordered) - int(np.searchsorted(ordered, high, "right")),
        group=group_of(classes[(values < low) | (values > high)]),
    )


def _histogram(ordered: Floats, negatives: Floats, positives: Floats) -> Histogram | None:
    axis, steps = choose_axis(ordered, positives)
    edges = inner_edges(axis, steps)
    if (np.diff(edges) <= 0).any():  # the values differ by rounding errors alone
        return None

    def counts(values: Floats) -> list[int]:
        return [int(count) for count in bin_counts(values, edges)[:-1]] if len(values) else []

    rows = sorted_counts(ordered, edges).tolist()
    return Histogram(axis=axis, rows=rows, negatives=counts(negatives), positives=counts(positives))


def _category(cells: pl.Series, classes: Classes, names: dict[str, str]) -> dict[str, Any]:
    table = count_by(cells.cast(pl.String), classes)
    filled = table.drop_nulls("key")
    ranked = filled.sort("rows", "key", descending=[True, False])
    shown = ranked.filter(pl.col("key").is_in(list(names))).head(_LEVELS_SHOWN)
    breakdown = [Level(name=names[row["key"]], **row) for row in shown.iter_rows(named=True)]
    levels = {level.name: level.rows for level in breakdown[:LEVELS_KEPT]}
    if shown.height == filled.height:  # grades and bands read best in their own order
        breakdown.sort(key=lambda level: level.name or "")
    rest = _rest(filled, shown)
    if rest["rows"]:
        breakdown.append(Level(name=None, **rest))
    found = {"distinct": filled.height, "levels": levels, "breakdown": breakdown}
    if (classes == UNKNOWN).all():
        return found
    # Rare levels are pooled, or each would add its noise to the information value.
    least = max(LEAST_ROWS_TO_NAME, _LEAST_SHARE_WEIGHED * len(cells))
    weighed = ranked.filter(pl.col("rows") >= least).head(_LEVELS_WEIGHED)
    pools = [_rest(filled, weighed), _rest(table, filled)]
    negatives, positives = (
        np.array([*weighed[side], *(pool[side] for pool in pools)], np.float64)
        for side in ("negatives", "positives")
    )
    return found | information(negatives, positives)


def _rest(whole: pl.DataFrame, part: pl.DataFrame) -> dict[str, int]:
    """Return the counts of `whole` less those of `part`."""
    return {count: int(whole[count].sum()) - int(part[count].sum()) for count in _COUNTS}
