"""A chart as data, and its drawing: SVG for a page, and the same SVG as PNG for a mail.

Every chart has one size, that of a phone's column, so its text is as large as the page's own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from fraudjob.wording import compact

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
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""

    def share(self, value: float) -> float:
        """How far along the axis a value lies; one that is off the scale stays at its end."""
        return min(1.0, max(0.0, (value - self.low) / ((self.high - self.low) or 1)))


class Series(NamedTuple):
    """`steps` and `bars` take bin edges, so one more x than y. None in y leaves a gap."""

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
    alt: str  # what the chart shows, with its figures, for those who cannot see it
    x: Axis
    y: Axis
    series: Sequence[Series]
    band: Band | None = None
    height: int = 240


def axis(
    low: float, high: float, title: str = "", show: Callable[[float], str] = compact, most: int = 5
) -> Axis:
    """An axis that covers low to high and ends on round numbers, in at most about `most` steps."""
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        high = low + (abs(low) if abs(low) > 1e-200 else 1)
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(n * power for n in (1, 2, 5, 10) if n * power * most >= (high - low) * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [(n * step, show(n * step)) for n in range(first, last + 1)]
    return Axis(first * step, last * step, ticks, title)


class Frame(NamedTuple):
    """Where a chart's plotting area lies, in pixels."""

    chart: Chart
    left: float
    right: float
    top: float
    bottom: float
    legend: list[tuple[float, float, Series | Band]]

    def x(self, value: float) -> float:
        return round(self.left + self.chart.x.share(value) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - self.chart.y.share(value) * (self.bottom - self.top), 1)

    def path(self, series: Series) -> str:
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
    """Enough for the widest of the fonts that may draw it."""
    return sum(3.5 if sign in " .,:fijlrt" else 10.5 if sign in "%MWmw" else 7 for sign in text)


def frame(chart: Chart) -> Frame:
    legend: list[tuple[float, float, Series | Band]] = []
    x, y = 0.0, 8.0
    entries: list[Series | Band] = [*chart.series, *([chart.band] if chart.band else [])]
    for entry in entries:
        if entry.label:
            width = 22 + text_width(entry.label)
            if x and x + width > WIDTH:
                x, y = 0, y + 16
            legend.append((x, y, entry))
            x += width + 10
    widest = max((text_width(label) for _, label in chart.y.ticks), default=0)
    left = round(widest + 12 + (16 if chart.y.title else 0))
    bottom = chart.height - (38 if chart.x.title else 22)
    return Frame(chart, left, WIDTH - 16, y + 18 if legend else 10, bottom, legend)


def png(svg: str) -> bytes:
    """At twice the size, for a phone's screen."""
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
