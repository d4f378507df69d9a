"""Cut a feature into the few bins of a scorecard, and give each bin its weight of evidence."""

import numpy as np
import polars as pl

from fraudjob.features.trends import Labels, in_order
from fraudjob.levels import WITHOUT_ENTITIES
from fraudjob.metrics import freeze_bins
from fraudjob.metrics.arrays import Floats
from fraudjob.store.records.spec import BLANK_LEVEL, Encoding, Feature

_FINE_BINS, _MOST_BINS, _MOST_LEVELS = 20, 6, 40
_LEAST_ROWS, _LEAST_SHARE = 30, 0.03
# In standard errors between two neighbours. Where no order is known beforehand, chance has more
# ways to set bins apart.
_LEAST_STEP, _LEAST_STEP_IF_UNORDERED, _LEAST_STEP_IF_FREE = 0.7, 1.5, 3.0
_PRIOR_ROWS = 2  # of the rarer class, by which each bin's rate is drawn to the overall rate


def fit_bins(feature: Feature, cells: pl.Series, y: Labels) -> Encoding:
    """Return a feature's bins. Each stands for its log odds of going bad, less those of all rows.

    Blanks have a bin of their own. Where they are rare they get 0, as rare and new levels do.
    """
    blank = cells.is_null().to_numpy() if feature.encoding else np.isnan(cells.to_numpy())
    prior = float(y.mean())
    enough = blank.sum() >= _LEAST_ROWS
    levels = {BLANK_LEVEL: float(_evidence(y[blank].sum(), blank.sum(), prior)) if enough else 0.0}
    cells, y = cells.filter(~blank), y[~blank]
    if feature.encoding:
        return Encoding(levels=levels | _level_bins(feature, cells, y, prior), unseen=0.0)
    x = cells.to_numpy()
    edges = _round_edges(x)
    slots = np.searchsorted(edges.astype(np.float32), x, "right")
    bad, rows = (np.bincount(slots, each, len(edges) + 1).astype(float) for each in (y, None))
    step = _LEAST_STEP if feature.direction else _LEAST_STEP_IF_FREE
    starts = _merged(bad, rows, feature.direction, step)
    evidence = _evidence(np.add.reduceat(bad, starts), np.add.reduceat(rows, starts), prior)
    if feature.direction:  # drawing rates to the mean must not reorder them
        evidence = feature.direction * np.maximum.accumulate(feature.direction * evidence)
    return Encoding(
        levels=levels, unseen=0.0, edges=edges[starts[1:] - 1].tolist(), bins=evidence.tolist()
    )


def _level_bins(feature: Feature, cells: pl.Series, y: Labels, prior: float) -> dict[str, float]:
    """Group the levels that a card may name: grades in their order, and others by their rate."""
    counts = pl.DataFrame({"level": cells, "y": y}).group_by("level")
    totals = {level: (bad, rows) for level, bad, rows in counts.agg(pl.sum("y"), pl.len()).rows()}
    if feature.order:
        levels, step = in_order(totals)[:: feature.order], _LEAST_STEP
    else:
        named = list(WITHOUT_ENTITIES.names(cells.alias(feature.columns[0])))[:_MOST_LEVELS]
        levels = sorted(named, key=lambda level: (_evidence(*totals[level], prior), level))
        step = _LEAST_STEP_IF_UNORDERED
    if not levels:
        return {}
    bad, rows = np.array([totals[level] for level in levels], np.float64).T
    starts = _merged(bad, rows, 1, step)
    evidence = _evidence(np.add.reduceat(bad, starts), np.add.reduceat(rows, starts), prior)
    each = np.repeat(np.maximum.accumulate(evidence), np.diff(starts, append=len(levels)))
    return dict(zip(levels, each.tolist(), strict=True))


def _evidence(bad: Floats | float, rows: Floats | float, prior: float) -> Floats:
    weight = _PRIOR_ROWS / min(prior, 1 - prior)
    odds = (bad + weight * prior) / (rows - bad + weight * (1 - prior))
    return np.asarray(np.log(odds * (1 - prior) / prior))


def _round_edges(x: np.ndarray) -> Floats:
    """Return the values at which fine bins begin, as round as the gaps between them allow.

    >>> _round_edges(np.array([36, 60, 36.0])).tolist(), _round_edges(np.arange(1e4))[:3].tolist()
    ([60.0], [500.0, 1000.0, 1500.0])
    """
    if len(distinct := np.unique(x)) <= _FINE_BINS:
        return np.array([float(str(each)) for each in distinct[1:]])
    edges = freeze_bins(x, _FINE_BINS)
    gaps = np.diff([distinct[0], *edges, distinct[-1]])
    gaps = np.where(gaps > 0, gaps, np.inf)
    units = 10 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]).clip(max=3e38)))
    if (distinct == distinct.round()).all():
        units = units.clip(min=1)
    return np.unique([float(f"{each:.7g}") for each in np.ceil(edges / units) * units])


def _merged(bad: Floats, rows: Floats, direction: int, least_step: float) -> np.ndarray:
    """Merge neighbouring bins until they are few, large, distinct and in order. Return the starts.

    The pair that is furthest out of order goes first, then a small bin, then the most alike.
    """
    starts, least = np.arange(len(rows)), max(_LEAST_ROWS, _LEAST_SHARE * rows.sum())
    while len(starts) > 1:
        positives, sizes = np.add.reduceat(bad, starts), np.add.reduceat(rows, starts).clip(1e-9)
        pooled = (positives[1:] + positives[:-1]) / (sizes[1:] + sizes[:-1])
        error = np.sqrt(pooled * (1 - pooled) * (1 / sizes[1:] + 1 / sizes[:-1])).clip(1e-9)
        steps = np.diff(positives / sizes) / error
        steps = direction * steps if direction else np.abs(steps)
        small = np.minimum(sizes[1:], sizes[:-1]) < least
        if steps.min() > 0 and small.any():
            steps = np.where(small, steps, np.inf)
        elif steps.min() >= least_step and len(starts) <= _MOST_BINS:
            break
        starts = np.delete(starts, steps.argmin() + 1)
    return starts
