"""The profile's pictures on a grid: shaded scatter plots and the correlation map."""

import re
from collections import defaultdict
from typing import NamedTuple

from fraudjob.report.plot import WIDTH, Chart, Frame, Series, frame
from fraudjob.report.profile.charts import value_axis
from fraudjob.summary.profile import Correlations, Density
from fraudjob.terms import Words
from fraudjob.wording import clip

_FAINTEST = 0.05


class Scatter(NamedTuple):
    """A scatter plot: empty axes, and an SVG path for each shade, in units of one cell."""

    at: Frame
    across: int
    down: int
    cells: dict[str, str]
    dots: dict[str, str]


class Map(NamedTuple):
    """The correlation map: its labels, its margin and cell size in pixels, and its SVG paths."""

    names: list[str]
    left: int
    cell: float
    marks: dict[float, str]  # by correlation, rounded to a tenth; a cell is one unit


def scatter(density: Density, x: str, y: str, words: Words, labelled: bool) -> Scatter | None:
    """Lay out a density grid as a scatter plot; None if it has no rows."""
    grid = density.others or density.positives
    if not grid:
        return None
    legend = [
        Series([], [], words.good if labelled else "Other rows", "blue", "bars"),
        Series([], [], words.positives.capitalize(), "orange", "dots"),
    ]
    axes = value_axis(density.x, clip(x, 32)), value_axis(density.y, clip(y, 22))
    alt = f"Where the rows lie, by {clip(x, 40)} and {clip(y, 40)}"
    chart = Chart(alt, *axes, legend if density.positives else [], height=290)
    cells: dict[str, str] = defaultdict(str)
    dots: dict[str, str] = defaultdict(str)
    for down, line in enumerate(density.others):
        for run in re.finditer(r"([1-9])\1*", line):
            cells[run[1]] += f"M{run.start()} {down}h{len(run[0])}"
    for down, line in enumerate(density.positives):
        for cell in re.finditer(r"[1-9]", line):
            dots[cell[0]] += f"M{cell.start()} {down}h0"
    return Scatter(frame(chart), len(grid[0]), len(grid), cells, dots)


def correlation_map(correlations: Correlations) -> Map:
    """Lay out the correlation matrix, leaving out the diagonal and the faintest entries."""
    names = [clip(name, 18) for name in correlations.columns]
    left = 10 + 6 * max(map(len, names))
    marks: dict[float, str] = defaultdict(str)
    for down, line in enumerate(correlations.matrix):
        for across, size in enumerate(line):
            if size is not None and abs(size) >= _FAINTEST and across != down:
                marks[round(size, 1)] += f"M{across} {down}h0"
    return Map(names, left, round(min(36, (WIDTH - left - 2) / len(names)), 2), marks)
