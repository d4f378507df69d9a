"""`fraudjob evaluate`: the figures of any model's scores, with no job."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fraudjob import intake
from fraudjob.disk import write_whole
from fraudjob.errors import FileRefused, UsageError
from fraudjob.findings import Finding
from fraudjob.labels.meanings import label_column
from fraudjob.model.evaluation import evaluate
from fraudjob.policy.incumbent import against_incumbent, order_findings
from fraudjob.policy.thresholds import Scored, Threshold, thresholds
from fraudjob.report.pages import render_evaluation
from fraudjob.settings import Decision, Source
from fraudjob.summary.evaluation import FileEvaluation


def evaluate_file(
    path: Path,
    *,
    label: str,
    score: str,
    positive: Sequence[str] = (),
    weight: str | None = None,
    amount: str | None = None,
    incumbent: str | None = None,
    incumbent_order: Sequence[str] = (),
    threshold: float | None = None,
    lower_is_riskier: bool = False,
    out: Path | None = None,
    source: Source = intake.AS_FOUND,
) -> FileEvaluation:
    """Measure a file's scores against its labels. With `out`, write the report there too."""
    numbers = [score, *([weight] if weight else [])]
    named = [label, *numbers, *filter(None, [amount, incumbent])]
    if twice := [name for at, name in enumerate(named) if intake.find_name(name, named[:at])]:
        raise UsageError(f'"{twice[0]}" is given for two roles, such as the label and the score.')
    schema = {n: intake.Field(type="number", legacy=False) for n in [*numbers, amount] if n}
    table = intake.read_table(path, source, columns=named, schema=schema)
    labels, *columns = table.get_columns()[: 1 + len(numbers)]
    rows = pl.DataFrame([label_column(labels, positive), *(c.cast(pl.Float64) for c in columns)])
    filled = rows.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    whole, others = rows.filter(filled), dict(zip(named, table.filter(filled), strict=True))
    y, scores, *weights = (column.to_numpy() for column in whole)
    if whole.is_empty():
        raise FileRefused(f'{path.name}: no row has both a "{label}" and a "{score}".')
    if weights and (weights[0].min() < 0 or not weights[0].any()):
        raise FileRefused(f'{path.name}, column "{weight}": weights must be 0 or more, not all 0.')

    findings = []
    if blank := rows.height - whole.height:
        message = (
            f"{blank:,} of {rows.height:,} rows have a blank or open cell, and played no part."
        )
        findings.append(Finding(level="attention", kind="blank_rows", message=message))
    if lower_is_riskier:
        scores, threshold = -scores, threshold and -threshold
        message = "Scores are shown negated: a threshold of -650 flags scores of 650 and below."
        findings.append(Finding(level="info", kind="negated", column=score, message=message))
    amounts = others[amount].cast(pl.Float64).to_numpy() if amount else None
    scored = Scored(y, scores, weights[0] if weights else None, amounts)
    found = {} if scored.ranked.undefined else thresholds(scored, Decision())
    found.pop("fixed", None)
    if threshold is not None:
        found["fixed"] = Threshold(threshold, f"{threshold:g}")
    if (scored.ranked.intervals.get("roc_auc") or (0, 1))[1] < 0.5:
        message = "The scores rank the wrong way round. Try with or without --lower-is-riskier."
        findings.append(Finding(level="attention", kind="reversed", column=score, message=message))
    rule = "ks" if threshold is None else "fixed"
    measured = evaluate(scored, found, rule)
    if incumbent and not scored.ranked.undefined:
        flagged = scores >= found[rule].value
        compared = against_incumbent(scored, others[incumbent], incumbent_order, flagged=flagged)
        if compared is None:
            raise FileRefused(f'{path.name}: the rows that have a "{incumbent}" lack a class.')
        measured = measured.replace(incumbent=compared)
        findings += order_findings(compared, "--incumbent-order")
    result = FileEvaluation(
        **dict(measured), file=path.name, label=label, score=score, findings=findings
    )
    if out:
        write_whole(out, render_evaluation(result))
    return result
