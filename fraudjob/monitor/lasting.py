"""Carry findings from run to run, so that a lasting problem asks for attention only once."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from fraudjob.findings import Finding
from fraudjob.store.records.monitoring import MonitorState
from fraudjob.summary.monitor import Drift
from fraudjob.wording import listed

LASTING_DAYS = 3
_DRIFT_KINDS = ("drift", "more_drift", "score_drift")
_SCORING_KINDS = (*_DRIFT_KINDS, "too_many_alerts")
_REPORTED_ONCE = (*_SCORING_KINDS, "decay", "adverse_impact")
_MOST_DAYS = 60
_RETRAIN_IMPORTANCE = 0.05


def _psi(finding: Finding, drift: Drift | None) -> float:
    if drift is None or finding.kind not in _DRIFT_KINDS:
        return 0.0
    if finding.kind == "score_drift" and drift.score:
        return drift.score.psi
    return max((each.psi for each in drift.columns if each.column == finding.column), default=0.0)


def update_state(
    before: MonitorState,
    run: int,
    clock: datetime | None,
    drift: Drift | None,
    findings: Sequence[Finding],
    judged_to: int | None,
) -> tuple[MonitorState, list[Finding]]:
    """Return the monitor's state after this run, and the run's findings.

    A finding that an earlier run reported becomes a note. `judged_to` marks the last matured row
    whose outcome has been checked.
    """
    # A reported finding stays on record if this run had no new rows to test it on.
    unjudged = _SCORING_KINDS * (drift is None) + ("decay",) * (judged_to == before.judged_to)
    told = {key: psi for key, psi in before.told.items() if key.partition(":")[0] in unjudged}
    # So does a column that is still drifted, though it matters too little today to be reported.
    still = {f"drift:{each.column}" for each in drift.columns if each.drifted} if drift else set()
    still |= {"score_drift:"} if drift and drift.score and drift.score.drifted else set()
    told |= {key: psi for key, psi in before.told.items() if key in still}
    news = []
    for finding in findings:
        if finding.kind in _REPORTED_ONCE and finding.level == "attention":
            key, psi = f"{finding.kind}:{finding.column or ''}", _psi(finding, drift)
            # Drift asks for attention again once its PSI has doubled.
            if key in before.told and psi <= 2 * before.told[key]:
                psi, message = before.told[key], f"Still so: {finding.message}"
                finding = finding.replace(level="info", message=message)
            told[key] = psi
        news.append(finding)
    changes: dict[str, object] = {"run": run, "judged_to": judged_to, "told": told}
    if drift is not None:
        day = clock.date() if clock else None
        step = int(day is None or day != before.day)
        changes["day"] = day
        changes["drifting"] = {
            name: max(before.drifting.get(name, 0) + step, 1)
            for name in _important_drift(drift, findings)
        }
        if day and drift.score and drift.score.size != "too few rows":
            by_day = before.psi | {day: drift.score.psi}
            changes["psi"] = dict(sorted(by_day.items())[-_MOST_DAYS:])
    return before.replace(**changes), news


def _important_drift(drift: Drift, findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the names whose drift counts toward retraining: the score, and important columns."""
    if drift.score and drift.score.size == "large":
        yield drift.score.name
    for finding in findings:
        if finding.kind == "drift" and finding.column:
            group = [each for each in drift.columns if each.column == finding.column]
            if sum(each.importance for each in group if each.drifted) >= _RETRAIN_IMPORTANCE:
                yield finding.column


def retrain_reason(memory: MonitorState, findings: Sequence[Finding]) -> str | None:
    """Return why the model should be retrained early, or None.

    Worse results count at once. Drift must last, since one odd day teaches a model nothing.
    """
    if any(finding.kind in ("decay", "missed") for finding in findings):
        return "worse results on matured rows"
    if any(finding.kind == "too_many_alerts" for finding in findings):
        return "far more alerts than the threshold promised"
    lasting = [name for name, days in memory.drifting.items() if days >= LASTING_DAYS]
    return f"lasting drift in {listed(lasting)}" if lasting else None
