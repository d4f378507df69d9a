"""Read a scorecard's table of bins and points from its trees."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
import polars as pl

from fraudjob.features.trends import in_order
from fraudjob.model.credit.scorecard import probes
from fraudjob.model.model import Model
from fraudjob.model.training_set import Sample
from fraudjob.privacy import LEAST_ROWS_TO_NAME, mask_cell
from fraudjob.settings import Points
from fraudjob.store.records.scorecard import PointsBin, Scorecard
from fraudjob.store.records.spec import BLANK_LEVEL, Encoding, Feature


def points_table(model: Model, sample: Sample) -> Scorecard | None:
    """Return the table of a model that is a scorecard, with its training rows' counts."""
    spec = model.spec
    if not spec.scale:
        return None
    scale, (worst, varied) = Points.model_validate(spec.scale), probes(model)
    base, found = int(model.points(worst, scale)[0]), {}
    for at, (feature, rows) in enumerate(zip(spec.features, varied, strict=True)):
        earned = dict(zip(rows[:, at], (model.points(rows, scale) - base).tolist(), strict=True))
        if not any(earned.values()):
            continue
        bins = _bins(feature, spec.encodings[feature.name], earned)
        cells, spelt = sample.values[feature.name], spec.spellings.get(feature.name, {})
        listed = [level for each in bins for level in each.levels]
        found[feature.title] = [
            _counted(each, _rows_in(each, cells, listed), sample).replace(
                levels=[mask_cell(spelt.get(level, level)) for level in each.levels]
            )
            for each in bins
        ]
    ranked = sorted(found.items(), key=lambda pair: -max(each.points for each in pair[1]))
    return Scorecard(base=base, scale=spec.scale, characteristics=dict(ranked))


def _bins(
    feature: Feature, encoding: Encoding, earned: Mapping[np.float32, int]
) -> list[PointsBin]:
    """Return a characteristic's bins. Neighbours that earn the same points are one."""

    def points(number: float) -> int:
        return earned[np.float32(number)]

    blank = PointsBin(kind="blank", points=points(encoding.levels[BLANK_LEVEL]))
    if not feature.encoding:
        return [*_ranges(encoding.edges, list(map(points, encoding.bins))), blank]
    levels = {each: points(encoding.levels[each]) for each in in_order(encoding.levels) if each}
    groups = [
        PointsBin(kind="level", levels=[each for each in levels if levels[each] == n], points=n)
        for n in sorted({*levels.values()}, reverse=True)
    ]
    return [*groups, PointsBin(kind="other", points=points(encoding.unseen)), blank]


def _ranges(edges: list[float], earned: list[int]) -> Iterator[PointsBin]:
    limits = [None, *edges, None]
    for points, run in groupby(range(len(earned)), earned.__getitem__):
        slots = list(run)
        yield PointsBin(
            kind="range", low=limits[slots[0]], high=limits[slots[-1] + 1], points=points
        )


def _rows_in(one: PointsBin, cells: pl.Series, listed: list[str]) -> np.ndarray:
    if cells.dtype != pl.String:
        x = cells.to_numpy()
        low = -np.inf if one.low is None else one.low
        high = np.inf if one.high is None else one.high
        return np.asarray(np.isnan(x) if one.kind == "blank" else (x >= low) & (x < high))
    if one.kind == "blank":
        return cells.is_null().to_numpy()
    inside = cells.is_in(one.levels) if one.levels else ~cells.is_in(listed)
    return inside.fill_null(False).to_numpy()


def _counted(one: PointsBin, rows: np.ndarray, sample: Sample) -> PointsBin:
    weight = sample.weight[rows]
    enough = len(weight) >= LEAST_ROWS_TO_NAME
    return one.replace(
        share=float(weight.sum() / sample.weight.sum()),
        bad_rate=float(np.average(sample.y[rows], weights=weight)) if enough else None,
    )
