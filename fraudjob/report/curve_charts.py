"""The charts of one set of labelled scores. Each is None where there is nothing to draw."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

from fraudjob.report.plot import Axis, Chart, Series, Tone, axis
from fraudjob.store.records.card import Curves, Cut, Evaluation
from fraudjob.store.records.lending import Approvals, Strategy
from fraudjob.terms import Words
from fraudjob.wording import compact, figure, number, percent, scores_apart, tick_percent

_MOST_DECADES = 4
_FEW_POINTS = 60
_LIVE = "Latest matured"

_SAME_VOLUME = {"budget": "Test rows at the budget", "approval": "Test rows at the approval rate"}


def chosen_cut(result: Evaluation) -> Cut | None:
    """Return the threshold in use with its figures, or None if no rule was chosen."""
    return next((cut for cut in result.cuts if cut.chosen), None)


def score_format(result: Evaluation) -> Callable[[float | None], str]:
    """Return a format for this result's scores, under which different thresholds look different."""
    ks = [] if result.ks_threshold is None else [result.ks_threshold]
    return scores_apart([*ks, *(cut.threshold for cut in result.cuts)])


def decision_charts(
    result: Evaluation, words: Words, live: Curves | None = None
) -> dict[str, Chart | None]:
    """Return the score, calibration, KS, precision-recall, ROC and trade-off charts, by name.

    `live` has the curves of the latest matured rows, to be drawn beside the test block's.
    """
    charts = {"scores": _scores(result, words), "calibration": _calibration(result, words)}
    curves = result.curves
    for name, draw in {"ks": _ks, "pr": _precision_recall, "roc": _roc}.items():
        charts[name] = draw(result, curves, words, live) if curves and curves.threshold else None
    charts |= _approval_charts(result.strategy) if result.strategy else {}
    return charts | {"trade_off": _trade_off(result.trade_off, words)}


def _twice(values: Sequence[float]) -> list[float]:
    return [value for value in values for _ in range(2)]


def _shares(title: str = "", high: float = 1) -> Axis:
    return axis(0, high, title, tick_percent)


def _scale(
    values: Sequence[float], typical: float, title: str, show: Callable[[float], str]
) -> tuple[Axis, Callable[[float], float]]:
    """Return an axis, and the function that places a value on it.

    The axis is logarithmic where most values are near zero, as the scores of a rare event are.
    """
    low, high = min(values), max(values)
    if low < 0 or not 0 < typical < high / 20:
        return axis(low, high, title, show), float
    last = math.ceil(math.log10(high))
    first = math.floor(math.log10(min(value for value in values if value > 0)))
    first = max(first, min(last - _MOST_DECADES, math.floor(math.log10(typical)) - 1))
    powers = range(last, first - 1, -math.ceil((last - first) / 5))
    ticks = [(float(power), show(10.0**power)) for power in powers]
    scale = Axis(first, last, ticks, f"{title} (log scale)")
    return scale, lambda value: math.log10(value) if value > 0 else first


def _ks(result: Evaluation, curves: Curves, words: Words, live: Curves | None) -> Chart:
    gaps = [abs(a - b) for a, b in zip(curves.recall, curves.false_positive_rate, strict=True)]
    best = gaps.index(max(gaps))
    if result.ks_threshold in curves.threshold:
        best = curves.threshold.index(result.ks_threshold)
    middle = next((i for i, rate in enumerate(curves.false_positive_rate) if rate >= 0.5), -1)
    # Half of the negatives may share a score of exactly 0, which has no logarithm.
    typical = curves.threshold[middle] or min(filter(None, curves.threshold), default=0)
    cut, score = chosen_cut(result), score_format(result)
    shown = [*curves.threshold, *([cut.threshold] if cut else [])]
    scale, place = _scale(shown, typical, "Score threshold", compact)
    x = [place(threshold) for threshold in curves.threshold]

    def line(of: Curves, shares: list[float]) -> tuple[list[float], list[float]]:
        # Between two scores nothing changes, and with few scores a slope would be a visible lie.
        xs, ys = [place(threshold) for threshold in of.threshold], shares
        if len(xs) <= _FEW_POINTS:
            xs, ys = _twice(xs)[1:], _twice(shares)[:-1]
        return [*xs, scale.low], [*ys, ys[-1]]

    text = f"KS {figure(result.ks)} at {score(curves.threshold[best])}"
    gap = [curves.false_positive_rate[best], curves.recall[best]]
    series = [
        Series(*line(curves, curves.recall), words.positives.capitalize(), "orange"),
        Series(*line(curves, curves.false_positive_rate), words.good, dashed=True),
        Series([x[best]] * 2, gap, text, "ink"),
        Series([x[best]] * 2, gap, tone="ink", kind="dots"),
    ]
    if cut and score(cut.threshold) != score(curves.threshold[best]):
        # The test block is cut at the same volume, and so not at the very threshold in use.
        name = _SAME_VOLUME.get(cut.rule, "Threshold in use")
        label = f"{name}, {score(cut.threshold)}"
        series.insert(2, Series([place(cut.threshold)] * 2, [0, 1], label, "grey", dashed=True))
    if live:
        series.append(Series(*line(live, live.recall), _LIVE, "green"))
        series.append(Series(*line(live, live.false_positive_rate), "", "green", dashed=True))
    alt = f"KS chart: {text}" + (f", band: {result.ks_band}" if result.ks_band else "")
    return Chart(alt, scale, _shares("Flagged"), series)


def _precision_recall(
    result: Evaluation, curves: Curves, words: Words, live: Curves | None
) -> Chart:
    # Average precision is the area under these steps; a slope between points would overstate it.
    base = f"Base rate, {percent(result.base_rate)}"
    series = [
        Series(
            [0, *_twice(curves.recall)[:-1]],
            _twice(curves.precision),
            "Test block" if live else "Scores",
        ),
        Series([0, 1], [result.base_rate] * 2, base, "grey", dashed=True),
    ]
    if live:
        steps = [0, *_twice(live.recall)[:-1]], _twice(live.precision)
        series.insert(1, Series(*steps, _LIVE, "green"))
    if (cut := chosen_cut(result)) and cut.recall is not None:
        series.append(Series([cut.recall], [cut.precision], "Threshold", "ink", "dots"))
    alt = f"Precision against recall: average precision {figure(result.average_precision)}. {base}"
    return Chart(alt, _shares(f"Recall: {words.positives} caught"), _shares("Precision"), series)


def _roc(result: Evaluation, curves: Curves, words: Words, live: Curves | None) -> Chart:
    series = [
        Series(
            [0, *curves.false_positive_rate],
            [0, *curves.recall],
            "Test block" if live else "Scores",
        ),
        Series([0, 1], [0, 1], "Chance", "grey", dashed=True),
    ]
    if live:
        series.insert(1, Series([0, *live.false_positive_rate], [0, *live.recall], _LIVE, "green"))
    if (cut := chosen_cut(result)) and (negatives := cut.false_positives + cut.true_negatives):
        rate = cut.false_positives / negatives
        series.append(Series([rate], [cut.recall], "Threshold", "ink", "dots"))
    x = _shares(f"{words.negatives.capitalize()} flagged")
    return Chart(f"ROC curve: AUC {figure(result.roc_auc)}", x, _shares("Recall"), series)


def _trade_off(points: Sequence[Cut], words: Words) -> Chart | None:
    if len(points) < 2:
        return None
    if points[0].rule == "budget":
        volumes = [each.alerts_per_day or 0 for each in points]
        scale, place = _scale(
            volumes, min(filter(None, volumes), default=0), "Reviews a day", compact
        )
    else:
        volumes = [1 - each.alert_rate for each in points]
        scale, place = axis(min(volumes), 1, "Approved", tick_percent), float
    x = [place(volume) for volume in volumes]
    series = [Series(x, [each.recall for each in points], words.positives.capitalize(), "orange")]
    if points[0].value_caught is not None:
        series.append(Series(x, [each.value_caught for each in points], "Money", dashed=True))
    series += [
        Series([at], [each.recall], "In force", "ink", "dots")
        for at, each in zip(x, points, strict=True)
        if each.chosen
    ]
    caught = f"{percent(points[0].recall)} to {percent(points[-1].recall)}"
    alt = f"Share of {words.positives} caught, from {caught}, against {scale.title.lower()}"
    return Chart(alt, scale, _shares("Caught"), series)


def _approval_charts(plan: Strategy) -> dict[str, Chart | None]:
    """Return the approved loans' bad rate and, if there is a margin, their profit."""
    x, scale = [each.approved for each in plan.curve], _shares("Approved")

    def marks(field: str) -> list[Series]:
        named: list[tuple[Approvals, str, Tone]] = [(plan.rules[0], "In use", "ink")]
        named += [(each, "KS cut", "orange") for each in plan.rules[1:] if each.rule == "ks"]
        return [
            Series([at.approved], [getattr(at, field)], n, tone, "dots") for at, n, tone in named
        ]

    rates, own = [each.bad_rate for each in plan.curve], plan.rules[0]
    bad_rate = Chart(
        f"Bad rate against approval rate: {percent(own.bad_rate)} at {percent(own.approved)}",
        scale,
        _shares("Bad rate", max(filter(None, rates))),
        [Series(x, rates), *marks("bad_rate")],
    )
    if own.profit is None:
        return {"approved_bad_rate": bad_rate, "profit": None}
    observed = [each.profit or 0 for each in plan.curve]
    expected = [each.expected_profit or 0 for each in plan.curve]
    lines = [Series(x, observed, "Observed"), Series(x, expected, "Expected", "grey", dashed=True)]
    profit = Chart(
        f"Profit against approval rate: {number(own.profit)} at {percent(own.approved)}",
        scale,
        axis(min(observed + expected), max(observed + expected), "Profit"),
        [*lines, *marks("profit")],
    )
    return {"approved_bad_rate": bad_rate, "profit": profit}


def _scores(result: Evaluation, words: Words) -> Chart | None:
    histogram = result.histogram
    if histogram is None or len(histogram.edges) < 2:
        return None
    edges = histogram.edges
    widths = [high - low for low, high in pairwise(edges)]
    scale = axis(edges[0], edges[-1], "Score")
    if max(widths) > 1.01 * min(widths):
        # Uneven bins are drawn equally wide, or the narrow ones would vanish.
        marked = sorted({round(step * len(widths) / 4) for step in range(5)})
        ticks = [(float(index), number(edges[index], 2)) for index in marked]
        geometric = len(edges) > 3 and math.isclose(edges[-1] * edges[1], edges[-2] * edges[2])
        title = "Score (log scale)" if geometric else "Score (uneven bins)"
        scale, edges = Axis(0, len(widths), ticks, title), [*range(len(edges))]
    series = [
        Series(edges, histogram.positives, words.positives.capitalize(), "orange", "steps"),
        Series(edges, histogram.negatives, words.good, "blue", "steps", True),
    ]
    return Chart(
        f"Distribution of scores for {words.positives} and for {words.negatives}",
        scale,
        _shares("Share of the class", max(histogram.positives + histogram.negatives)),
        [one for one in series if any(one.y)],
    )


def _calibration(result: Evaluation, words: Words) -> Chart | None:
    if not (rows := result.calibration):
        return None
    means = [row.mean_score for row in rows]
    values = [0, *means, *(end for row in rows for end in (row.rate.value, row.rate.high))]
    scale, place = _scale(values, median(means), "Mean score", tick_percent)
    diagonal = [scale.low, scale.high]
    series = [
        Series(diagonal, diagonal, "Perfect", "grey", dashed=True),
        Series(
            [place(mean) for mean in means],
            [place(row.rate.value) for row in rows],
            "Observed, with 95% interval",
            kind="dots",
            spread=[(place(row.rate.low), place(row.rate.high)) for row in rows],
        ),
    ]
    alt = f"Mean score {percent(result.mean_score)}, {words.rate} {percent(result.base_rate)}"
    return Chart(
        f"Calibration. {alt}", scale, scale._replace(title=words.rate.capitalize()), series
    )
