"""Charts over time. Each is None until there are two points to join."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from fraudjob.report.formats import clip, compact, count, day, figure, month, number
from fraudjob.report.plot import Axis, Band, Chart, Series, Tone, axis
from fraudjob.summary.base import Estimate, Span
from fraudjob.summary.model import ModelCard
from fraudjob.summary.monitor import Health, Results, Usual
from fraudjob.summary.run import RunEntry

_HEIGHT = 180
_MOST_POINTS = 180
_STEADY = Band(0, 0.1, "Steady: under 0.10")
Points = Sequence[tuple[date, float | None]]


def history_charts(health: Health) -> dict[str, Chart | None]:
    def usual(found: Usual | None) -> Band | None:
        return Band(found.low, found.high, f"Usual {found.name}") if found else None

    days = health.history
    # The usual volume is that of a whole run's rows, which a chart by day may not be showing.
    volume = health.usual_rows if health.usual_rows and health.usual_rows.name != "file" else None
    alerts = [(one.day, one.alert_rate) for one in days]
    return {
        "rows": _trend("Rows", [(one.day, one.rows) for one in days], compact, usual(volume)),
        "alerts": _trend("Alert rate", alerts, _percent, usual(health.usual_alert_rate)),
        "psi": _trend("PSI of the score", [(one.day, one.psi) for one in days], number, _STEADY),
    }


def run_charts(runs: Sequence[RunEntry]) -> dict[str, Chart | None]:
    scoring = [(run.clock or run.started, run) for run in runs if run.scored]
    alerts = [(when, run.flagged / run.scored) for when, run in scoring]
    return {
        "rows": _trend("Rows scored", [(when, run.scored) for when, run in scoring], compact),
        "alerts": _trend("Alert rate", alerts, _percent),
        "psi": _trend("PSI of the score", [(w, run.psi) for w, run in scoring], number, _STEADY),
    }


def _percent(share: float) -> str:
    return f"{number(share * 100)}%"


def _trend(
    name: str, points: Points, show: Callable[[float], str], band: Band | None = None
) -> Chart | None:
    known = [(when, value) for when, value in points if value is not None]
    known = sorted(known, key=lambda point: point[0])[-_MOST_POINTS:]
    x, y = [when.toordinal() for when, _ in known], [value for _, value in known]
    if len(set(x)) < 2:
        return None
    latest = count(y[-1]) if show is compact else show(y[-1])
    series = [Series(x, y), Series(x[-1:], y[-1:], f"Latest: {latest}", kind="dots")]
    alt = f"{name} from {day(known[0][0])} to {day(known[-1][0])}; latest {latest}"
    scale = axis(0, max(*y, 1.15 * band.high if band else 0), show=show, most=5)
    return Chart(alt, _dates(x[0], x[-1]), scale, series, band, height=_HEIGHT)


def _dates(first: int, last: int) -> Axis:
    """From ordinals. Ticks are evenly spaced and counted back from the latest day."""
    step = (last - first) // 4 + 1
    ticks = []
    for ordinal in range(last, first - 1, -step):
        when = date.fromordinal(ordinal)
        ticks.append((float(ordinal), month(when) if last - first > 300 else day(when, False)))
    return Axis(first, last, ticks)


def results_charts(
    periods: Sequence[Results], at_training: float | None
) -> dict[str, Chart | None]:
    periods = periods[-_MOST_POINTS:]
    last = len(periods) - 1
    marked = sorted({0, last // 2, last} if last % 2 == 0 or last > 6 else {0, last})
    ticks = [(float(index), clip(periods[index].name, 14)) for index in marked if periods]
    scale = Axis(-0.5, last + 0.5, ticks)

    def chart(
        name: str, found: list[Estimate | None], reference: float | None = None
    ) -> Chart | None:
        known = [one for one in found if one]
        if len(known) < 2:
            return None
        x, y = range(len(found)), [one.value if one else None for one in found]
        spread = [(one.low, one.high) if one else None for one in found]
        series = [Series(x, y), Series(x, y, "With 95% interval", kind="dots", spread=spread)]
        side = axis(0, max(one.high for one in known), show=_percent, most=5)
        if name == "ROC AUC":
            side = axis(min(0.5, *(one.low for one in known)), 1)
        if reference is not None:
            label = f"At training, {figure(reference)}"
            series.append(Series([-0.5, last + 0.5], [reference] * 2, label, "grey", dashed=True))
        alt = f"{name} by period; latest {figure(known[-1].value)}"
        return Chart(alt, scale, side, series, height=_HEIGHT)

    return {
        "recall": chart("Recall", [one.recall for one in periods]),
        "precision": chart("Precision", [one.precision for one in periods]),
        "auc": chart("ROC AUC", [p.figures.intervals.get("roc_auc") for p in periods], at_training),
    }


class Block(NamedTuple):
    """A span's place on the timeline, in percent of its width."""

    left: float
    width: float
    tone: Tone


class Timeline(NamedTuple):
    start: datetime
    end: datetime
    lanes: list[tuple[str, list[Block]]]


def timeline(card: ModelCard) -> Timeline | None:
    lanes: dict[str, list[tuple[Span, Tone]]] = {
        f"Fold {index}": [(fold.train, "grey"), (fold.validation, "blue")]
        for index, fold in enumerate(card.folds, 1)
    }
    lanes["Test"] = [(card.train_span, "grey"), (card.test_span, "orange")]
    if card.refitted:
        lanes["Refit"] = [(card.fitted, "grey")]
    times = [t for lane in lanes.values() for span, _ in lane for t in (span.start, span.end) if t]
    if card.split != "time" or len(set(times)) < 2:
        return None
    start, whole = min(times), max(times) - min(times)

    def blocks(lane: list[tuple[Span, Tone]]) -> list[Block]:
        return [
            Block(100 * (span.start - start) / whole, 100 * (span.end - span.start) / whole, tone)
            for span, tone in lane
            if span.start and span.end
        ]

    return Timeline(start, max(times), [(name, blocks(lane)) for name, lane in lanes.items()])
