"""Each command's result as plain text. No markup is read, so users' text shows as typed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len

from fraudjob.findings import Finding, worst_first
from fraudjob.record import Record
from fraudjob.store.records.runs import RunEntry
from fraudjob.summary.compare import Comparison
from fraudjob.summary.evaluation import FileEvaluation
from fraudjob.summary.monitor import ColumnDrift, FileDrift
from fraudjob.summary.profile import FileProfile
from fraudjob.summary.run import Backtest, FileAccount, ModelEntry, Status, Summary
from fraudjob.terms import WORDS
from fraudjob.wording import (
    count,
    day,
    figure,
    interval,
    moment,
    percent,
    period,
    plural,
    score,
    scores_apart,
)

_MOST_ROWS = 20
_GROUPS = {
    "own": "Current",
    "learner": "Learner",
    "unsupervised": "No labels",
    "imbalance": "Imbalance",
    "thinning": "Thinning",
    "split": "Split",
}
_BY_HAND = {"rejected": "promoted by hand", "waiting": "signed off"}
_OUTCOMES = {"waiting": "held for sign-off"}
_FIGURES = {
    "roc_auc": "ROC AUC",
    "gini": "Gini",
    "average_precision": "Average precision",
    "ks": "KS",
    "log_loss": "Log loss",
    "brier": "Brier score",
}


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Return the rows as lines, with their columns aligned."""
    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def paragraphs(*blocks: list[str]) -> str:
    """Join blocks of lines, with a blank line between them."""
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _listing(head: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    rest = [f"and {count(len(rows) - _MOST_ROWS)} more"] if len(rows) > _MOST_ROWS else []
    return table([head, *rows[:_MOST_ROWS]]) + rest if rows else []


def _findings(findings: Sequence[Finding]) -> list[str]:
    from fraudjob.report.headline import findings_text

    return findings_text(worst_first(findings), _MOST_ROWS).splitlines()


def _paths(**paths: Path | str | None) -> list[str]:
    return table((f"{name.title()}:", path) for name, path in paths.items() if path)


def describe(result: Record, job: Path) -> str:
    """Return the result of any flow as text. Its first line stands alone."""
    if isinstance(result, Summary):
        return _summary(result, job)
    if isinstance(result, Backtest):
        return _backtest(result, job)
    assert isinstance(result, Comparison)
    return _comparison(result, job)


def _summary(summary: Summary, job: Path) -> str:
    from fraudjob.report.headline import findings_text, first_screen

    report = job / summary.report if summary.report else None
    queue = job / summary.queue.path if summary.queue else None
    cases = summary.queue.cases_path if summary.queue else None
    return paragraphs(
        first_screen(summary).splitlines(),
        findings_text([found for found in summary.findings if found.level == "info"]).splitlines(),
        _paths(report=report, queue=queue, cases=cases and job / cases),
    )


def _backtest(backtest: Backtest, job: Path) -> str:
    from fraudjob.report.backtest_page import conclusion, verdicts_worth
    from fraudjob.report.sentences import money

    words, opening = WORDS[backtest.kind], [conclusion(backtest)]
    worth = backtest.overall and backtest.overall.money
    quiet = sum(run.verdict == "ok" for run in backtest.runs)
    results = [*backtest.periods[-_MOST_ROWS + 1 :], *filter(None, [backtest.overall])]
    rows = [
        (
            result.name,
            count(result.span.rows),
            count(result.span.positives),
            count(result.alerts),
            percent(result.precision.value if result.precision else None),
            percent(result.recall.value if result.recall else None),
            figure(result.figures.roc_auc),
            figure(result.figures.average_precision),
        )
        for result in results
    ]
    head = (words.period.capitalize(), "Rows", words.positives.capitalize(), words.alerts)
    return paragraphs(
        opening if backtest.incumbent else [],
        [f"Replayed {plural(len(backtest.runs), 'run')}; {count(quiet)} needed no attention."],
        [] if backtest.incumbent else opening,
        _listing((*head, "Precision", "Recall", "ROC AUC", "Avg prec"), rows),
        [f"In money: {money(worth, words)}."] if worth else [],
        verdicts_worth(backtest),
        _paths(report=job / backtest.report),
    )


def _comparison(comparison: Comparison, job: Path) -> str:
    keys = ("average_precision", "roc_auc", "ks")
    rows = [
        (
            _GROUPS[each.group],
            each.name,
            *(figure(each.figures[key].mean) for key in keys),
            interval(each.difference),
        )
        for each in comparison.candidates
        if each.figures.keys() >= set(keys)
    ]
    return paragraphs(
        [comparison.conclusion],
        table([("Kind", "Candidate", "Avg prec", "ROC AUC", "KS", "Gain, 95% interval"), *rows]),
        [
            f"{each.name} did not run. {each.skipped}"
            for each in comparison.candidates
            if each.skipped
        ],
        ["One of many rivals looks better by chance, so the conclusion asks for more than 95%."],
        _paths(report=job / comparison.report),
    )


def _run_row(run: RunEntry) -> tuple[str, ...]:
    counts = count(run.scored), count(run.flagged)
    return run.run, moment(run.started), run.verdict, *counts, run.headline


def status(status: Status) -> str:
    """Return the job's status as text."""
    model, labels = status.model, status.labels
    facts = [("Job", status.name + (" (a run is in progress)" if status.running else ""))]
    facts += [("Data to", moment(status.clock))] if status.clock else []
    if model:
        trained = f", trained to {day(model.trained_to)}" if model.trained_to else ""
        due = f"; next retrain {day(status.next_retrain)}" if status.next_retrain else ""
        facts += [("Model", f"v{model.version}{trained}, threshold {score(model.threshold)}{due}")]
    else:
        facts += [("Model", "none yet")]
    if status.rolled_back:
        facts += [("Rolled back", f"from v{status.rolled_back}, so new models wait for sign-off")]
    if waiting := status.waiting:
        facts += [
            ("Waiting", f"v{waiting.version}: `fraudjob promote {waiting.version}` signs it off")
        ]
    if labels:
        mature = f"{count(labels.mature)} of {plural(labels.span.rows, 'row')} mature"
        upto = f", to {day(labels.mature_to)}" if labels.mature_to else ""
        gaps = f"{count(labels.unknown)} unknown, {count(labels.unmatched)} without a row"
        facts += [("Labels", f"{mature}{upto}; {gaps}")]
    facts += [("Unsent messages", count(status.unsent_mail))]
    held = [(file.name, file.status, count(file.rows)) for file in status.held]
    facts += [("Held files", count(len(held)))]
    idle = "none: `serve` is not running, or its schedule is paused"
    facts += [("Next run", moment(status.next_run) if status.next_run else idle)]
    advice = ["Settle each with `fraudjob release FILE` or `fraudjob discard FILE`."]
    head = ("Run", "Started", "Verdict", "Scored", "Flagged", "")
    return paragraphs(
        table(facts),
        _listing(("File", "Status", "Rows"), held) + advice if held else [],
        _listing(head, [_run_row(run) for run in status.runs]) or ["No run yet."],
    )


def models(entries: list[ModelEntry]) -> str:
    """Return the list of models as text."""
    rows = [
        (
            f"v{entry.version}",
            "champion" if entry.champion else "waiting" if entry.waiting else "",
            (_BY_HAND if entry.champion else _OUTCOMES).get(entry.outcome, entry.outcome),
            day(entry.trained_to),
            score(entry.threshold),
            *map(figure, (entry.roc_auc, entry.average_precision, entry.ks)),
            entry.card,
        )
        for entry in entries
    ]
    head = ("Model", "", "Outcome", "Trained to", "Threshold", "ROC AUC", "Avg prec", "KS", "Card")
    return "\n".join(table([head, *rows])) if rows else "No model yet."


def scored(account: FileAccount, out: Path) -> str:
    """Return the result of `fraudjob score` as text."""
    line = f"Scored {count(account.scored)} of {plural(account.rows, 'row')} of {account.name}"
    others = {"repeated": account.repeated, "rejected": account.rejected}
    line += "".join(f"; {count(rows)} {fate}" for fate, rows in others.items() if rows)
    return paragraphs([f"{line}."], _paths(scores=out, rejects=account.rejects))


def evaluation(result: FileEvaluation, out: Path | None) -> str:
    """Return the result of `fraudjob evaluate` as text."""
    from fraudjob.report.sentences import versus

    figures = [
        (name, figure(getattr(result, key)), interval(result.intervals.get(key)))
        for key, name in _FIGURES.items()
        if getattr(result, key) is not None
    ]
    show_score = scores_apart(cut.threshold for cut in result.cuts)
    cuts = [
        (
            f"{cut.rule} {cut.target}",
            show_score(cut.threshold),
            *map(percent, (cut.alert_rate, cut.precision, cut.recall)),
            figure(cut.f1),
        )
        for cut in result.cuts
    ]
    counts = f"{plural(result.rows, 'row')}, {count(result.positives)} positive"
    return paragraphs(
        [f"{result.file}: {counts}.", *filter(None, [result.undefined])],
        _listing(("Figure", "Value", "95% interval"), figures),
        [versus(result.incumbent, WORDS[None])] if result.incumbent else [],
        _listing(("Rule", "Threshold", "Flagged", "Precision", "Recall", "F1"), cuts),
        _findings(result.findings),
        _paths(report=out),
    )


def _shift(column: ColumnDrift) -> str:
    return "within chance" if column.size == "none" and column.psi >= 0.1 else column.size


def drift(result: FileDrift, out: Path | None) -> str:
    """Return the result of `fraudjob drift` as text."""
    drifted = sum(column.drifted for column in result.columns)
    rows = [
        (column.name, figure(column.psi), _shift(column), "yes" * column.drifted, column.note)
        for column in result.columns
    ]
    gone = [each for each in result.findings if each.kind == "missing_column"]
    return paragraphs(
        [
            f"{count(drifted)} of {plural(len(rows), 'column')} drifted from "
            f"{result.reference_file} ({plural(result.reference_rows, 'row')}) to "
            f"{result.current_file} ({plural(result.current_rows, 'row')})."
            + "".join(f" {each.message}" for each in gone)
        ],
        _listing(("Column", "PSI", "Shift", "Drifted", ""), rows),
        _findings(result.findings),
        _paths(report=out),
    )


def profile(result: FileProfile) -> str:
    """Return the result of `fraudjob profile` as text."""
    shape = f"{result.file}: {plural(result.rows, 'row')}, {plural(len(result.columns), 'column')}"
    shape += f", {percent(result.rate)} positive" if result.labelled else ""
    shape += f", {period(result.start, result.end)}" if result.start else ""
    rows = [
        (column.name, column.type, count(column.blank), count(column.distinct))
        for column in result.columns
    ]
    return paragraphs(
        [f"{shape}."],
        _listing(("Column", "Type", "Blank", "Distinct"), rows),
        _findings(result.findings),
        _paths(report=result.report, deep=result.deep_profile),
    )
