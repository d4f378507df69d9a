"""The page of `fraudjob backtest`, and its conclusion."""

from fraudjob.report.rendering import render
from fraudjob.report.sentences import versus
from fraudjob.report.trends import results_charts, run_charts
from fraudjob.summary.run import Backtest
from fraudjob.terms import WORDS
from fraudjob.wording import count, figure, percent, period, plural


def conclusion(backtest: Backtest) -> str:
    """Say how the job would have done, against the incumbent if it has one."""
    overall, words = backtest.overall, WORDS[backtest.kind]
    if overall is None:
        return "No scored rows have matured, so there are no results."
    if backtest.incumbent:
        return versus(backtest.incumbent, words, "the job")
    when = period(overall.span.start, overall.span.end)
    if overall.recall is None:
        return f"The rows of {when} hold no {words.positives}, so they cannot test the job."
    positives = plural(overall.span.positives, words.positive)
    text = f"The job would have caught {percent(overall.recall.value)} of the {positives} of {when}"
    if overall.precision:
        alerts = plural(overall.alerts, words.alert)
        text += f", and {percent(overall.precision.value)} of its {alerts} would have been right"
    text += ", going by the rows' weights." if overall.weighted else "."
    if (area := overall.figures.intervals.get("roc_auc")) and area.low <= 0.5:
        text += f" Its ROC AUC of {figure(area.value)} is no better than chance."
    return text


def verdicts_worth(backtest: Backtest) -> list[str]:
    """Say what the played analysts' verdicts changed, if there were any."""
    worth, own, words = backtest.verdicts, backtest.overall, WORDS[backtest.kind]
    if worth is None:
        return []
    said = [f"Analysts gave {plural(worth.given, 'verdict')}, up to {count(worth.per_day)} a day."]
    if own and (other := worth.without):
        said.append(
            f"With them the job raised {plural(own.alerts, words.alert)}, and without them "
            f"{count(other.alerts)}; its average precision was "
            f"{figure(own.figures.average_precision)} against "
            f"{figure(other.figures.average_precision)}."
        )
    if worth.versus:
        said.append(versus(worth.versus, words, "the job with verdicts", "the job without"))
    return said


def render_backtest(backtest: Backtest) -> str:
    """Return the page of `fraudjob backtest`."""
    return render(
        "report/backtest.html",
        backtest=backtest,
        conclusion=conclusion(backtest),
        verdicts_worth=" ".join(verdicts_worth(backtest)),
        words=WORDS[backtest.kind],
        runs=[(run, run.report) for run in backtest.runs],
        cards={},
        charts=run_charts(backtest.runs),
        trends=results_charts(backtest.periods, WORDS[backtest.kind]),
    )
