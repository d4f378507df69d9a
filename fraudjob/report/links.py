"""Link each finding to the chart or table that shows it."""

from collections.abc import Mapping, Sequence

from fraudjob.findings import Finding, FindingKind
from fraudjob.summary.monitor import ColumnDrift, Drift
from fraudjob.summary.run import Summary

_LEAST_CHARTS, _MOST_CHARTS = 3, 9
_KINDS: dict[str, Sequence[FindingKind]] = {
    "drift": ("drift", "more_drift", "score_drift", "unseen", "after_gap"),
    "alerts": ("alert_surge", "alert_drop", "too_many_alerts"),
    "rows": ("few_rows", "many_rows", "cut_short", "gap", "no_file"),
    "results": ("decay", "missed", "more_positives"),
    "vintages": ("early_warning", "few_defaults"),
    "protected": ("adverse_impact",),
    "attacks": ("attack",),
    "rules": ("rule_surge", "rule_ended"),
    "waiting": ("challenger", "awaits_sign_off"),
    "model": ("promoted", "not_promoted", "alert_rate", "leak", "short_history"),
}


def drift_charts(drift: Drift | None) -> list[ColumnDrift]:
    """Return what gets a chart of its bins: the score, then one feature of each moved column."""
    if drift is None:
        return []
    moved: dict[str, ColumnDrift] = {}
    for each in sorted(drift.columns, key=lambda each: each.name != each.column):
        if each.drifted or each.new_levels:
            moved.setdefault(each.column, each)
    first = [drift.score] if drift.score else []
    first += [each for each in drift.columns if moved.get(each.column) is each]
    rest = [each for each in drift.columns if moved.get(each.column) is not each]
    shown = [*first[:_MOST_CHARTS], *rest[: max(_LEAST_CHARTS - len(first), 0)]]
    return [each for each in shown if each.bins]


def drift_anchors(findings: Sequence[Finding], drift: Drift | None) -> dict[Finding, str]:
    """Map each finding on drift to the id of its column's chart, where that is drawn."""
    columns = [each.column for each in drift_charts(drift)]
    return {
        finding: f"drift-{columns.index(column)}"
        for finding in findings
        if finding.kind in _KINDS["drift"]
        and (column := "score" if finding.kind == "score_drift" else finding.column) in columns
    }


def run_anchors(summary: Summary, history: Mapping[str, object]) -> dict[Finding, str]:
    """Map a run's findings to ids in its report. `history` has the charts over time."""
    performance = summary.health.performance
    drawn = {
        **history,
        "drift": summary.health.drift,
        "results": performance and (performance.periods or performance.latest),
        "vintages": summary.health.vintages,
        "protected": performance and performance.protected,
        "attacks": summary.health.attacks,
        "rules": summary.health.rules,
        "waiting": summary.shadow,
        "model": summary.model or summary.challenger,
    }
    places = {kind: name for name, kinds in _KINDS.items() if drawn.get(name) for kind in kinds}
    anchors = {each: "data" for each in summary.findings if each.file and summary.files}
    anchors |= {each: places[each.kind] for each in summary.findings if each.kind in places}
    return anchors | drift_anchors(summary.findings, summary.health.drift)
