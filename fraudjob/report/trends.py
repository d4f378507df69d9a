"""Charts over time. Each is None until there are two points to join."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from statistics import median_low

from fraudjob.record import Estimate
from fraudjob.report.curve_charts import chosen_cut
from fraudjob.report.plot import Axis, Band, Chart, Series, Tone, axis
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.runs import RunEntry
from fraudjob.summary.book import Vintage, Vintages
from fraudjob.summary.monitor import Results
from fraudjob.summary.run import Summary
from fraudjob.terms import Words
from fraudjob.wording import clip, compact, count, day, figure, month, number, percent, tick_percent

_HEIGHT = 180
_MOST_POINTS = 180
_MOST_CURVES = 24
_STEADY = Band(0, 0.1, "Steady: under 0.10")
# How the latest value is written, for each way of writing an axis.
_IN_FULL: dict[object, Callable[[float], str]] = {
    compact: count,
    tick_percent: percent,
    number: figure,
}
Points = Sequence[tuple[date, float | None]]


def history_charts(summary: Summary) -> dict[str, Chart | None]:
    """Chart a job's rows, alert rate and score PSI over time, with their usual ranges."""
    health, days = summary.health, summary.health.history
    # The usual volume is that of the whole run, so it fits the chart only if the run is one point.
    new = sum(file.accepted for file in summary.files if file.role == "events" and not file.earlier)
    usual = health.usual_rows if days and abs(new - days[-1].rows) <= 0.05 * new else None
    volume = Band(usual.low, usual.high, f"Usual {usual.name}") if usual else None
    rate = Band(usual.low, usual.high, "Usual") if (usual := health.usual_alert_rate) else None
    flagged = [(one.day, one.alert_rate) for one in days]
    return {
        "rows": _trend("Rows", [(one.day, one.rows) for one in days], compact, volume),
        "alerts": _trend("Share flagged", flagged, tick_percent, rate),
        "psi": _trend("PSI of the score", [(one.day, one.psi) for one in days], number, _STEADY),
    }


def run_charts(runs: Sequence[RunEntry]) -> dict[str, Chart | None]:
    """Chart the rows scored, the alert rate and the score's PSI of each run."""
    scoring = [(run.clock or run.started, run) for run in runs if run.scored]
    alerts = [(when, run.flagged / run.scored) for when, run in scoring]
    return {
        "rows": _trend("Rows scored", [(when, run.scored) for when, run in scoring], compact),
        "alerts": _trend("Share flagged", alerts, tick_percent),
        "psi": _trend("PSI of the score", [(w, run.psi) for w, run in scoring], number, _STEADY),
    }


def _trend(
    name: str, points: Points, show: Callable[[float], str], band: Band | None = None
) -> Chart | None:
    known = [(when, value) for when, value in points if value is not None]
    known = sorted(known, key=lambda point: point[0])[-_MOST_POINTS:]
    x, y = [when.toordinal() for when, _ in known], [value for _, value in known]
    if len(set(x)) < 2:
        return None
    latest = _IN_FULL[show](y[-1])
    series = [_broken_at_gaps(x, y), Series(x[-1:], y[-1:], f"Latest: {latest}", kind="dots")]
    alt = f"{name} from {day(known[0][0])} to {day(known[-1][0])}; latest {latest}"
    scale = axis(0, max(*y, 1.15 * band.high if band else 0), show=show)
    return Chart(alt, _dates(sorted(set(x))), scale, series, band, height=_HEIGHT)


def _broken_at_gaps(x: Sequence[int], y: Sequence[float]) -> Series:
    """Return a line through the points that stops wherever a day, or a month, is missing."""
    step = median_low(b - a for a, b in pairwise(sorted(set(x))))
    points: list[tuple[float, float | None]] = []
    for at, value in zip(x, y, strict=True):
        if points and at - points[-1][0] > 1.5 * step:
            points.append((at, None))
        points.append((at, value))
    return Series([at for at, _ in points], [value for _, value in points])


def _dates(ordinals: list[int]) -> Axis:
    """Return a date axis, with ticks counted back from the latest point; months if monthly."""
    first, last = ordinals[0], ordinals[-1]
    marked: Sequence[int] = range(last, first - 1, -((last - first) // 4 + 1))
    if monthly := all(date.fromordinal(ordinal).day == 1 for ordinal in ordinals):
        marked = ordinals[:: -((len(ordinals) - 1) // 4 + 1)]
    show = month if monthly or last - first > 300 else partial(day, year=False)
    return Axis(first, last, [(ordinal, show(date.fromordinal(ordinal))) for ordinal in marked])


def results_charts(
    periods: Sequence[Results], words: Words, tested: ModelCard | None = None
) -> dict[str, Chart | None]:
    """Chart recall, precision and ROC AUC by period, against the test figures of `tested`."""
    periods = periods[-_MOST_POINTS:]
    ticks = []
    for index in range(len(periods) - 1, -1, -((len(periods) - 1) // 4 + 1) or -1):
        one = periods[index]
        dated = one.span.start and words.period != "vintage"
        ticks.append((index, day(one.span.start, year=False) if dated else clip(one.name, 10)))
    scale = Axis(-0.5, len(periods) - 0.5, ticks)
    cut = chosen_cut(tested.test) if tested else None

    def chart(name: str, found: list[Estimate | None], on_test: float | None) -> Chart | None:
        known = [one for one in found if one]
        if len(known) < 2:
            return None
        x, y = range(len(found)), [one.value if one else None for one in found]
        spread = [(one.low, one.high) if one else None for one in found]
        series = [Series(x, y), Series(x, y, "With 95% interval", kind="dots", spread=spread)]
        if tested and on_test is not None:
            label = f"v{tested.version} on its test block"
            ends = [scale.low, scale.high]
            series.append(Series(ends, [on_test] * 2, label, "grey", dashed=True))
        side = axis(0, max(on_test or 0, *(one.high for one in known)), show=tick_percent)
        if name == "ROC AUC":
            side = axis(min(0.5, *(one.low for one in known)), 1)
        alt = f"{name} by {words.period}; latest {figure(known[-1].value)}"
        return Chart(alt, scale, side, series, height=_HEIGHT)

    areas = [one.figures.intervals.get("roc_auc") for one in periods]
    precisions = [one.precision for one in periods]
    return {
        "recall": chart("Recall", [one.recall for one in periods], cut.recall if cut else None),
        "precision": chart("Precision", precisions, cut.precision if cut else None),
        "auc": chart("ROC AUC", areas, tested.test.roc_auc if tested else None),
    }


def vintage_charts(curves: Vintages | None) -> dict[str, Chart | None]:
    """Chart the share gone bad by months on book: of each vintage, and against its prediction."""
    if curves is None:
        return {}
    shown = [each for each in curves.vintages[-_MOST_CURVES:] if each.months]
    young = [each for each in curves.young if each.months]
    groups: dict[tuple[str, Tone], list[Vintage]] = {
        ("Mature", "grey"): [v for v in shown if v.months == curves.horizon],
        ("Young", "blue"): [v for v in shown if v.months < curves.horizon and not v.warned],
        ("Early warning", "orange"): [v for v in shown if v.warned],
    }
    lines = [
        Series(range(each.months + 1), each.observed, label * (each is group[0]), tone)
        for (label, tone), group in groups.items()
        for each in group
    ]
    step = next(n for n in (1, 3, 6, 12, 24) if curves.horizon <= 6 * n)
    ticks = [(at, str(at)) for at in range(0, curves.horizon + 1, step)]
    on_book = Axis(0, curves.horizon, ticks, "Months on book")

    def chart(alt: str, x: Axis, series: list[Series]) -> Chart | None:
        top = max((y or 0 for each in series for y in each.y), default=0)
        return Chart(alt, x, axis(0, top, show=tick_percent), series) if top else None

    found = {"curves": chart(f"Share gone bad of {len(shown)} vintages", on_book, lines)}
    if len(young) > 1:
        x = [each.month.toordinal() for each in young]
        seen = [each.observed[-1] for each in young]
        against = [
            Series(x, [each.predicted[-1] for each in young], "Predicted", "ink", dashed=True),
            Series(x, seen, "Observed", kind="dots"),
        ]
        if any(each.warned for each in young):
            warned = [y if each.warned else None for each, y in zip(young, seen, strict=True)]
            against.append(Series(x, warned, "Early warning", "orange", "dots"))
        alt = "Share gone bad so far in each young vintage, observed and predicted"
        found["vintages"] = chart(alt, _dates(x), against)
    if young:
        one = max(young, key=lambda v: (v.warned and v.bad - (v.expected or 0), v.months))
        x, name = list(range(one.months + 1)), month(one.month)
        pair = [
            Series(x, one.predicted, "Predicted", "ink", dashed=True),
            Series(x, one.observed, f"Observed, {name}", "orange" if one.warned else "blue"),
        ]
        found["one"] = chart(f"The {name} vintage, observed and predicted", on_book, pair)
    return found
