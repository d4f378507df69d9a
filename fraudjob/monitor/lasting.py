"""Carry findings from run to run, so that a lasting problem asks for attention only once."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from fraudjob.findings import Finding
from fraudjob.store.records.monitoring import MonitorState
from fraudjob.summary.monitor import Drift
from fraudjob.wording import listed

_LASTING_DAYS = 3
_DRIFT_KINDS = ("drift", "more_drift", "score_drift")
_SCORING_KINDS = (*_DRIFT_KINDS, "too_many_alerts")
_REPORTED_ONCE = (*_SCORING_KINDS, "decay", "adverse_impact")
_AS_A_NOTE = "note "  # starts the key of drift that was reported, but did not ask for attention
_MOST_DAYS = 60
_SETTLED_PSI = 0.1  # reported drift is forgotten only under this
_RETRAIN_IMPORTANCE = 0.05


def update_state(
    before: MonitorState,
    run: int,
    clock: datetime | None,
    drift: Drift | None,
    findings: Sequence[Finding],
    judged_to: int | None,
) -> tuple[MonitorState, list[Finding]]:
    """Return the monitor's state after this run, and the run's findings.

    A finding that an earlier run reported becomes a note, and all such drift shares one note.
    `judged_to` marks the last matured row whose outcome has been checked.
    """
    told, news, repeated = _still_told(before, drift, judged_to), [], []
    for finding in findings:
        on_drift = finding.kind in ("drift", "score_drift")
        if on_drift or (finding.kind in _REPORTED_ONCE and finding.level == "attention"):
            key, psi = f"{finding.kind}:{finding.column or ''}", _psi(finding, drift)
            keys = [key] if finding.level == "attention" else [key, _AS_A_NOTE + key]
            # Drift is news again once its PSI has doubled.
            if any(each in before.told and psi <= 2 * before.told[each] for each in keys):
                told |= {each: before.told[each] for each in keys if each in before.told}
                finding = finding.replace(level="info", message=f"Still so: {finding.message}")
                repeated += [finding] if on_drift else []
            else:
                told[keys[-1]] = psi
        news.append(finding)
    if len(repeated) > 1:
        news[news.index(repeated[0])] = _in_one_note(repeated, drift)
        news = [each for each in news if each not in repeated]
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


def _still_told(
    before: MonitorState, drift: Drift | None, judged_to: int | None
) -> dict[str, float]:
    """Return the reported findings that stay on record even if this run does not find them.

    It may have had no new rows to test one on, or a drifted column may matter too little today.
    A small file may also fail to prove drift that its PSI still shows.
    """
    untested = _SCORING_KINDS * (drift is None) + ("decay",) * (judged_to == before.judged_to)
    columns = drift.columns if drift else ()
    drifted = {f"drift:{c.column}" for c in columns if c.drifted or c.psi >= _SETTLED_PSI}
    drifted |= {"score_drift:"} if drift and drift.score and drift.score.drifted else set()
    return {
        key: psi
        for key, psi in before.told.items()
        if (cause := key.removeprefix(_AS_A_NOTE)) in drifted or cause.partition(":")[0] in untested
    }


def _psi(finding: Finding, drift: Drift | None) -> float:
    if drift is None or finding.kind not in _DRIFT_KINDS:
        return 0.0
    if finding.kind == "score_drift" and drift.score:
        return drift.score.psi
    return max((each.psi for each in drift.columns if each.column == finding.column), default=0.0)


def _in_one_note(repeated: Sequence[Finding], drift: Drift | None) -> Finding:
    drifted = []
    for each in repeated:
        name = f'"{each.column}"' if each.column else "the scores"
        drifted.append(f"{name} (PSI {_psi(each, drift):.2f})")
    message = f"Still drifted, as reported before: {', '.join(drifted)}."
    return Finding(level="info", kind="drift", message=message)


def _important_drift(drift: Drift, findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the names whose drift counts toward retraining: the score, and important columns."""
    if drift.score and drift.score.size == "large":
        yield drift.score.name
    for finding in findings:
        if finding.kind == "drift" and finding.column:
            group = [each for each in drift.columns if each.column == finding.column]
            if sum(each.importance for each in group if each.drifted) >= _RETRAIN_IMPORTANCE:
                yield finding.column


def retrain_reason(state: MonitorState, findings: Sequence[Finding]) -> str | None:
    """Return why the model should be retrained early, or None.

    Worse results count at once. Drift must last, since one odd day teaches a model nothing.
    """
    if any(finding.kind in ("decay", "missed") for finding in findings):
        return "worse results on matured rows"
    if any(finding.kind == "too_many_alerts" for finding in findings):
        return "far more alerts than the threshold promised"
    lasting = [name for name, days in state.drifting.items() if days >= _LASTING_DAYS]
    return f"lasting drift in {listed(lasting)}" if lasting else None
