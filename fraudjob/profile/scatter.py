"""Scatter plots and the two-dimensional projection, stored as shaded grids that reveal no row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.metrics.arrays import Floats
from fraudjob.profile.axes import quantile, scaled
from fraudjob.profile.by_class import POSITIVE, Classes
from fraudjob.profile.disclosure import rounded, safe_numbers, sample_of
from fraudjob.summary.profile import Axis, Density, Histogram, Projection

LEAST_ROWS = 50
_SHADES = 4
_SCATTER_ROWS, _SCATTER_CELLS = 40_000, 30
_PROJECTED_ROWS = {"pca": 20_000, "tsne": 2_000}
_PROJECTION_CELLS = 44
_FURTHEST = 6  # deviations; one wild cell should not get an axis to itself


@dataclass(frozen=True)
class Plottable:
    """The rows to plot, with a histogram for each numeric column that varies."""

    rows: pl.DataFrame
    histograms: dict[str, Histogram]
    classes: Classes
    seed: int

    def values(self, name: str, chosen: NDArray[np.int64]) -> Floats:
        """Return a column's values at the chosen rows, with NaN for those that may not be shown."""
        return safe_numbers(self.rows[name].gather(chosen)).to_numpy()


def _sample_by_class(classes: Classes, size: int, seed: int) -> NDArray[np.int64]:
    """Return a sample of row positions, with up to a quarter reserved for the positives."""
    positives, others = np.flatnonzero(classes == POSITIVE), np.flatnonzero(classes != POSITIVE)
    positives = positives[sample_of(len(positives), max(size // 4, size - len(others)), seed)]
    others = others[sample_of(len(others), size - len(positives), seed)]
    return np.sort(np.concatenate([positives, others]))


def plot_pairs(data: Plottable, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Density]:
    """Return a shaded grid of a sample of rows for each pair of columns."""
    chosen = _sample_by_class(data.classes, _SCATTER_ROWS, data.seed)

    def side(name: str) -> tuple[Axis, int, Floats]:
        histogram = data.histograms[name]
        # The histogram's own steps suit whole numbers, but two of them would make a crude plot.
        cells = len(histogram.rows) * max(1, _SCATTER_CELLS // len(histogram.rows))
        return histogram.axis, cells, data.values(name, chosen)

    return {(x, y): _density(side(x), side(y), data.classes[chosen]) for x, y in pairs}


def project(data: Plottable, method: Literal["pca", "tsne"]) -> Projection | None:
    """Project a sample of rows onto two dimensions; None with too few rows or columns."""
    chosen = _sample_by_class(data.classes, _PROJECTED_ROWS[method], data.seed)
    columns = {
        name: column
        for name, each in data.histograms.items()
        if (column := _standardised(scaled(each.axis, data.values(name, chosen)))) is not None
    }
    if len(columns) < 2 or len(chosen) < LEAST_ROWS:
        return None
    table = np.column_stack(list(columns.values()))
    variances, vectors = np.linalg.eigh(table.T @ table)
    variances, vectors = np.maximum(variances[::-1], 0), vectors[:, ::-1]
    # An eigenvector's sign is arbitrary; fixing it keeps the picture the same from run to run.
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(columns))])
    reduced = table @ vectors[:, : 2 if method == "pca" else 30]
    points = reduced if method == "pca" else _tsne(reduced, data.seed)
    x, y = ((_span(line), _PROJECTION_CELLS, line) for line in points.T)
    density = _density(x, y, data.classes[chosen])
    if method == "tsne":
        return Projection(method=method, columns=len(columns), density=density)
    names = list(columns)
    return Projection(
        method=method,
        columns=len(columns),
        explained=[round(float(share), 4) for share in variances[:2] / variances.sum()],
        leading=[[names[i] for i in np.argsort(-np.abs(axis))[:3]] for axis in vectors.T[:2]],
        density=density,
    )


def _standardised(values: Floats) -> Floats | None:
    """Scale to mean 0 and deviation about 1, with blanks at the mean; None for a constant."""
    filled = values[~np.isnan(values)]
    if not len(filled) or not (deviation := filled.std()) > 1e-12:
        return None
    scores = np.nan_to_num(np.clip((values - filled.mean()) / deviation, -_FURTHEST, _FURTHEST))
    centred: Floats = scores - scores.mean()
    return centred


def _tsne(table: Floats, seed: int) -> Floats:
    from sklearn.manifold import TSNE

    perplexity = min(30, len(table) // 4)
    points = TSNE(perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(table)
    return np.nan_to_num(np.asarray(points, np.float64))


def _span(values: Floats) -> Axis:
    ordered = np.sort(values)
    low, high = quantile(ordered, 0.001), quantile(ordered, 0.999)
    margin = max((high - low) * 0.03, 0.01)
    return Axis(low=rounded(low - margin, 4), high=rounded(high + margin, 4))


def _density(x: tuple[Axis, int, Floats], y: tuple[Axis, int, Floats], classes: Classes) -> Density:
    """Count points on a grid. `x` and `y` are each an axis, its number of cells and the values."""
    both = ~np.isnan(x[2]) & ~np.isnan(y[2])
    across, up = (
        np.clip(scaled(axis, values[both]) * cells, 0, cells - 1).astype(np.int64)
        for axis, cells, values in (x, y)
    )
    places, positive = up * x[1] + across, classes[both] == POSITIVE

    def shades(places: NDArray[np.int64]) -> list[str]:
        if not len(places):
            return []
        counts = np.bincount(places, minlength=x[1] * y[1]).reshape(y[1], x[1])[::-1]
        levels = np.ceil(_SHADES * np.log1p(counts) / np.log1p(max(counts.max(), 15)))
        return ["".join(map(str, line)) for line in np.minimum(levels, _SHADES).astype(int)]

    others, positives = shades(places[~positive]), shades(places[positive])
    return Density(x=x[0], y=y[0], others=others, positives=positives, rows=len(places))
