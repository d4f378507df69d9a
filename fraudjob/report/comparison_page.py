"""The page of `fraudjob compare`."""

from collections.abc import Sequence

from fraudjob.report.plot import Chart, Series, Tone, axis
from fraudjob.report.rendering import grouped, render
from fraudjob.summary.compare import Candidate, Comparison
from fraudjob.wording import percent

_TONES: tuple[Tone, ...] = ("blue", "orange", "green", "grey")


def render_comparison(comparison: Comparison) -> str:
    """Return the HTML page of a comparison."""
    own, *others = comparison.candidates
    groups = grouped(others, "group")
    return render(
        "report/comparison.html",
        comparison=comparison,
        own=own,
        groups=groups,
        curves={name: _curves(own, group) for name, group in groups.items()},
        thinning=_thinning(groups.get("thinning", [])),
    )


def _curves(own: Candidate, group: Sequence[Candidate]) -> list[Chart]:
    """Chart precision against recall, a few candidates at a time, each beside the job's own."""
    if not own.curves:
        return []
    baseline = Series(own.curves.recall, own.curves.precision, "The job's own", "ink")
    drawn = [(each.name, each.curves) for each in group if each.curves]
    charts = []
    for start in range(0, len(drawn), len(_TONES)):
        some = drawn[start : start + len(_TONES)]
        series = [
            Series(curve.recall, curve.precision, name, tone, dashed=bool(at % 2))
            for at, ((name, curve), tone) in enumerate(zip(some, _TONES, strict=False))
        ]
        alt = f"Precision against recall for {', '.join(dict(some))} and the job's own"
        x, y = axis(0, 1, "Recall", percent), axis(0, 1, "Precision", percent)
        charts.append(Chart(alt, x, y, [*series, baseline], height=290))
    return charts


def _thinning(group: Sequence[Candidate]) -> dict[str, Chart]:
    """Chart average precision and fitting time against the share of negatives kept."""
    ran = [each for each in group if each.figures]
    shares = [each.negatives_kept or 0 for each in ran]
    measures = {
        "Average precision": [each.figures["average_precision"].mean for each in ran],
        "Seconds a fit": [each.fit_seconds or 0 for each in ran],
    }
    return {
        title: Chart(
            f"{title} against the share of negatives kept",
            axis(0, max(shares), "Negatives kept", percent),
            axis(0, max(values), title),
            [Series(shares, values), Series(shares, values, kind="dots")],
        )
        for title, values in measures.items()
        if len(ran) > 1
    }
