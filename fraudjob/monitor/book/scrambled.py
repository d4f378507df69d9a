"""Find a column whose values are on the wrong rows, as after a bad join or a sort of one column.

Its distribution is unchanged, so it shows no drift. But it no longer goes with the other columns.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import polars as pl

from fraudjob.findings import Finding
from fraudjob.metrics.arrays import Integers
from fraudjob.wording import listed, percent

_BINS = 8
_LEAST_EVIDENCE = 150.0  # the G statistic that an intact association would give on the new rows
_KEPT = 0.25  # of that: any less, and the association is lost
_LEAST_IMPORTANCE = 0.01


def find_scrambled(
    then: pl.DataFrame, now: pl.DataFrame, importance: Mapping[str, float]
) -> Iterator[Finding]:
    """Report each important column that has lost all its strong associations since `then`."""
    old, new = ({cells.name: _binned(cells) for cells in rows} for rows in (then, now))
    # A column that has become constant or blank loses them too, and other checks report that.
    names = [name for name in old if _entropy(new[name]) > _entropy(old[name]) / 2]
    lost: dict[str, list[str]] = {name: [] for name in names}
    intact = set[str]()
    for a, b in combinations(names, 2):
        if 2 * len(now) * (usual := _mutual_information(old[a], old[b])) < _LEAST_EVIDENCE:
            continue
        if _mutual_information(new[a], new[b]) < _KEPT * usual:
            lost[a].append(b)
            lost[b].append(a)
        else:
            intact |= {a, b}
    suspects = {name: others for name, others in lost.items() if others and name not in intact}
    for name, others in suspects.items():
        # If its only partner has lost other associations too, the partner is the scrambled one.
        blameless = len(others) == 1 and len(suspects.get(others[0], ())) > 1
        if importance.get(name, 0) >= _LEAST_IMPORTANCE and not blameless:
            message = (
                f'"{name}" seems to be on the wrong rows: it no longer goes with {listed(others)}, '
                f"as it did in training. It carries {percent(importance[name])} of the model's "
                "importance, so these scores may be wrong. Check the export's joins and sorting."
            )
            yield Finding(level="attention", kind="scrambled", message=message, column=name)


def _binned(cells: pl.Series) -> Integers:
    """Return each value's bin among its own rows: by rank, or by level. Blanks are bin 0."""
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        bins = (cells.rank() - 1) * _BINS // max(cells.count(), 1) + 1
    else:
        levels = cells.drop_nulls().alias("level").value_counts()
        common = levels.sort("count", "level", descending=True)["level"].head(_BINS)
        bins = cells.replace_strict(common, range(1, len(common) + 1), default=0)
    return bins.fill_null(0).cast(pl.Int64).to_numpy()


def _entropy(bins: Integers) -> float:
    shares = np.bincount(bins) / len(bins)
    return float(-(shares * np.log(np.where(shares > 0, shares, 1))).sum())


def _mutual_information(a: Integers, b: Integers) -> float:
    """Return the mutual information of two binned columns, less what chance alone gives."""
    freedom = (np.count_nonzero(np.bincount(a)) - 1) * (np.count_nonzero(np.bincount(b)) - 1)
    shared = _entropy(a) + _entropy(b) - _entropy(a * (_BINS + 1) + b)
    return shared - int(freedom) / (2 * len(a))
