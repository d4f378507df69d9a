"""Describe a chart as data, lay it out for SVG, and convert the SVG to PNG for a mail.

Every chart is as wide as a phone's screen, so that its text is as large as the page's own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from fraudjob.wording import compact, scores_apart

WIDTH = 340
Tone = Literal["ink", "blue", "orange", "grey", "green"]
# Blue is for negatives and for "now", orange for positives, grey for references. Blue and orange
# stay apart for colour-blind readers; dashes keep them apart in print.
TONES: dict[Tone, str] = {
    "ink": "#1b2430",
    "blue": "#2563a8",
    "orange": "#c8501e",
    "grey": "#8a94a2",
    "green": "#1d7a4c",
}


class Axis(NamedTuple):
    """An axis's range, its labelled ticks and its title."""

    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""

    def share(self, value: float) -> float:
        """Return a value's place along the axis, clipped to the range from 0 to 1."""
        return min(1.0, max(0.0, (value - self.low) / ((self.high - self.low) or 1)))


class Series(NamedTuple):
    """One line, set of dots or histogram in a chart.

    `steps` and `bars` take bin edges, so one more x than y. None in y leaves a gap.
    """

    x: Sequence[float]
    y: Sequence[float | None]
    label: str = ""  # named in the legend unless empty
    tone: Tone = "blue"
    kind: Literal["line", "dots", "steps", "bars"] = "line"
    dashed: bool = False
    spread: Sequence[tuple[float, float] | None] = ()  # whiskers, for dots


class Band(NamedTuple):
    """A shaded range of y."""

    low: float
    high: float
    label: str = ""


@dataclass(frozen=True)
class Chart:
    """All that is needed to draw one chart."""

    alt: str  # what the chart shows, with its figures, for those who cannot see it
    x: Axis
    y: Axis
    series: Sequence[Series]
    band: Band | None = None
    height: int = 240


def axis(
    low: float, high: float, title: str = "", show: Callable[[float], str] = compact, most: int = 5
) -> Axis:
    """Return an axis from low to high that ends on round numbers, in at most about `most` steps."""
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        high = low + (abs(low) if abs(low) > 1e-200 else 1)
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(n * power for n in (1, 2, 5, 10) if n * power * most >= (high - low) * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    values = [n * step for n in range(first, last + 1)]
    show = show if len(set(map(show, values))) == len(values) else scores_apart(values)
    ticks = [(value, show(value)) for value in values]
    return Axis(first * step, last * step, ticks, title)


class Frame(NamedTuple):
    """A chart's layout in pixels: the plotting area and the legend's entries."""

    chart: Chart
    left: float
    right: float
    top: float
    bottom: float
    legend: list[tuple[float, float, Series | Band]]

    def x(self, value: float) -> float:
        """Convert a value on the x axis to pixels."""
        return round(self.left + self.chart.x.share(value) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        """Convert a value on the y axis to pixels."""
        return round(self.bottom - self.chart.y.share(value) * (self.bottom - self.top), 1)

    def path(self, series: Series) -> str:
        """Return the SVG path data that draws a series."""
        if series.kind in ("steps", "bars"):
            return self._bins(series)
        dots = series.kind != "line"
        moves, joined = [], False
        for x, y in zip(series.x, series.y, strict=True):
            if y is not None:
                point = f"{self.x(x):g} {self.y(y):g}"
                # A round cap turns a stroke of no length into a dot, so a lone point shows too.
                moves.append(f"L{point}" if joined and not dots else f"M{point}h0")
            joined = y is not None
        return "".join(dict.fromkeys(moves) if dots else moves)

    def _bins(self, series: Series) -> str:
        moves = [f"M{self.x(series.x[0]):g} {self.bottom:g}"]
        for start, end, y in zip(series.x, series.x[1:], series.y, strict=False):
            top, left, right = self.y(y or 0), self.x(start), self.x(end)
            if series.kind == "steps":
                moves.append(f"V{top:g}H{right:g}")
            else:
                gap = min(1.0, (right - left) / 8)
                moves.append(f"M{left + gap:g} {self.bottom:g}V{top:g}H{right - gap:g}")
                moves.append(f"V{self.bottom:g}")
        return "".join(moves) + f"V{self.bottom:g}"


def text_width(text: str) -> float:
    """Estimate a label's width in pixels, allowing for the widest font that may draw it."""
    return sum(3.5 if sign in " .,:fijlrt" else 10.5 if sign in "%MWmw" else 7 for sign in text)


def frame(chart: Chart) -> Frame:
    """Lay out a chart: wrap its legend, and leave room for the axes' labels."""
    legend: list[tuple[float, float, Series | Band]] = []
    x, y = 0.0, 8.0
    entries: list[Series | Band | None] = [*chart.series, chart.band]
    for entry in entries:
        if entry and entry.label:
            width = 22 + text_width(entry.label)
            if x and x + width > WIDTH:
                x, y = 0, y + 16
            legend.append((x, y, entry))
            x += width + 10
    widest = max((text_width(label) for _, label in chart.y.ticks), default=0)
    left = round(widest + 12 + (16 if chart.y.title else 0))
    bottom = chart.height - (38 if chart.x.title else 22)
    return Frame(chart, left, WIDTH - 16, y + 18 if legend else 10, bottom, legend)


@lru_cache(maxsize=16)  # a backtest draws the same charts of the model for every day
def png(svg: str) -> bytes:
    """Convert SVG to PNG, at twice the size so that it is sharp on a phone."""
    from resvg_py import svg_to_bytes

    # A server may have no fonts at all. Matplotlib ships one, and is slow to import.
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    font = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return svg_to_bytes(
        svg,
        background="#fff",
        zoom=2,
        skip_system_fonts=True,
        font_files=[str(font)],
        font_family="DejaVu Sans",
    )
