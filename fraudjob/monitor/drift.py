"""Test the score and the features for drift from their reference, and word the findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from numpy.typing import ArrayLike

from fraudjob import metrics
from fraudjob.columns import SCORE
from fraudjob.features.registry import FAMILIES
from fraudjob.findings import Finding, Level
from fraudjob.metrics.arrays import Integers
from fraudjob.monitor.reference import (
    BLANK,
    UNSEEN,
    in_named_bins,
    level_bin_names,
    matching_week_blocks,
)
from fraudjob.store.records.monitoring import Bins, Counts, MonitoredFeature, Reference
from fraudjob.summary.monitor import ColumnDrift, Drift
from fraudjob.wording import listed, percent, plural

_MODERATE, _LARGE = 0.10, 0.25
_SUDDEN = 0.5  # from one file to the next; a young history can move a large step in a week
_FALSE_ALARMS = 0.001  # the chance that any column of an unchanged population is called drifted
LEAST_ROWS = 50
# The share of the model's importance from which drift of each size asks for attention.
_URGENT_FROM = {"moderate": 0.05, "large": 0.01}
# Where labels take this long, even a new model's reference is old, and every column creeps away
# from it. A column then asks for attention only if it has jumped, or has crept very far.
_SLOW_LABELS = timedelta(days=180)
_GROWTH_NOTE = "It moves by itself as the history grows."
_FILLING_NOTE = "Expected, since the history is still too short to fill its window."
_GAP_NOTE = "Expected, since rows are missing from the recent history."
_CREEP_NOTE = "The change is not sudden, and newer models will follow it."
_MOST_FINDINGS = 8


@dataclass(frozen=True)
class _FeatureDrift:
    """One feature's drift, with what is needed to decide whether it matters."""

    watched: MonitoredFeature
    drift: ColumnDrift
    sudden: bool  # it also differs widely from the rows just before
    jumped: bool = False  # its PSI against the rows just before is large
    filling: bool = False  # its window was not yet full in the rows that it is compared with
    from_gap: bool = False  # it moved only because the job's history lacks rows


def check_drift(
    reference: Reference,
    counts: Counts,
    *,
    before: Counts | None = None,
    gap: str | None = None,
    maturity: timedelta = timedelta(0),
) -> tuple[Drift, list[Finding]]:
    """Return the drift of the score and of each feature, and the findings on it.

    `before` counts the rows that came just before these, against the same reference. `gap` says why
    the job's recent history lacks rows, if it does. `maturity` is the least age of a training row.
    """
    judged = []
    alpha = _FALSE_ALARMS / max(len(reference.bins), 1)
    before = before if before and before.rows else reference.latest
    for bins in reference.bins if counts.rows and reference.counts.rows else ():
        name = bins.watched.name
        drift = _column_drift(bins, reference, counts, alpha)
        sudden = jumped = drift.drifted
        if sudden and before:
            earlier, now = (in_named_bins(bins, each.columns[name]) for each in (before, counts))
            sudden, jumped = (_differs(earlier, now, size, alpha) for size in (_SUDDEN, _LARGE))
        full, since = bins.watched.filling_until, (before or counts).start
        filling = bool(full and since and since < full)
        judged.append(_FeatureDrift(bins.watched, drift, sudden, jumped, filling))
    score = next((each for each in judged if each.watched.name == SCORE), None)
    others = [each for each in judged if each is not score]
    features = sorted(_clear_expected(others, after_gap=bool(gap)), key=_urgency)
    result = Drift(
        reference_rows=reference.counts.rows,
        current_rows=counts.rows,
        score=score.drift if score else None,
        columns=[each.drift for each in features],
    )
    findings = _findings(features, score, slow=maturity >= _SLOW_LABELS)
    return result, [*findings, *_gap_note(features, gap)]


def _clear_expected(features: Sequence[_FeatureDrift], after_gap: bool) -> Iterator[_FeatureDrift]:
    """Yield the features, with expected movement no longer marked as drift.

    Counts and ages grow with the history, and jump after a gap in it. Those moves count as drift
    only if another feature of the same source column has drifted too. A window that is still
    filling never counts.
    """

    def from_gap(each: _FeatureDrift) -> bool:
        return after_gap and each.sudden and FAMILIES[each.watched.family].reads_history

    def unexplained(each: _FeatureDrift) -> bool:
        grows = FAMILIES[each.watched.family].drifts == "if sudden" and not each.sudden
        return each.drift.drifted and not (grows or each.filling or from_gap(each))

    causes = {each.watched.column for each in features if unexplained(each)}
    cleared = {"drifted": False, "size": "none", "alerts": False, "new_levels": False}
    for each in features:
        if each.drift.drifted and (each.filling or each.watched.column not in causes):
            note = _FILLING_NOTE if each.filling else _GROWTH_NOTE
            note = _GAP_NOTE if from_gap(each) else note
            drift = each.drift.replace(**cleared | {"note": note})
            each = replace(each, drift=drift, from_gap=from_gap(each))
        yield each


def _gap_note(features: Sequence[_FeatureDrift], gap: str | None) -> Iterator[Finding]:
    if columns := dict.fromkeys(each.watched.column for each in features if each.from_gap):
        message = (
            f"The features that count earlier rows of {listed(columns)} have moved, as {gap}. "
            "That passes by itself, and is no reason to retrain."
        )
        yield Finding(level="info", kind="after_gap", message=message)


def _urgency(each: _FeatureDrift) -> tuple[bool, bool, float, float]:
    """Return the sort key that puts drifted, important features first."""
    drift = each.drift
    return not drift.drifted, not drift.alerts, -drift.importance * drift.psi, -drift.psi


def _differs(then: ArrayLike, now: ArrayLike, size: float, alpha: float) -> bool:
    """Return whether the PSI between two sets of counts reaches `size`, and is significant."""
    return metrics.psi(then, now) >= size and metrics.psi_p_value(then, now) < alpha


def _column_drift(bins: Bins, reference: Reference, counts: Counts, alpha: float) -> ColumnDrift:
    """Measure one column's drift. `alpha` is the significance level of its test."""
    watched = bins.watched
    fine = reference.counts.columns[watched.name], counts.columns[watched.name]
    then, now = in_named_bins(bins, fine[0]), in_named_bins(bins, fine[1])
    index, p_value = metrics.psi(then, now), metrics.psi_p_value(then, now)
    enough = min(reference.counts.rows, counts.rows) >= LEAST_ROWS
    alerts = FAMILIES[watched.family].drifts != "never"
    drifted = enough and alerts and index >= _MODERATE and p_value < alpha
    # A long tail always brings new levels, so they count only at twice the reference's share.
    new_levels = bins.edges is None and bool(now[-2] / now.sum() > 2 * (then[-2] / then.sum()))
    if bins.edges is None and not bins.screened:
        bins = bins.replace(names=level_bin_names(bins.levels, {}))
    new = list(counts.unseen.get(watched.name, ())) if new_levels else None
    note = _note(bins, then, now, new, drifted)
    if drifted and (blocks := matching_week_blocks(reference, counts)):
        shares = sum(w * np.divide(b.columns[watched.name], b.rows) for w, b in blocks)
        effective_rows = 1 / sum(w**2 / b.rows for w, b in blocks)
        if not _differs(shares * effective_rows, now, _MODERATE, alpha):
            drifted, new_levels, note = False, False, "Usual for these weekdays and hours."
    size = "none" if not drifted else "large" if index >= _LARGE else "moderate"
    used = np.flatnonzero(then + now)
    return ColumnDrift(
        name=watched.title,
        column=watched.column,
        psi=index,
        drifted=drifted,
        size=size if enough else "too few rows",
        alerts=alerts,
        p_value=p_value,
        ks=None if bins.edges is None else metrics.binned_ks(*fine),
        jensen_shannon=metrics.jensen_shannon(then, now),
        wasserstein=_wasserstein(bins, reference.counts, counts),
        importance=watched.importance,
        bins=[bins.names[slot] for slot in used],
        reference=(then[used] / then.sum()).round(6).tolist(),
        current=(now[used] / now.sum()).round(6).tolist(),
        note=note,
        new_levels=new_levels,
    )


def _wasserstein(bins: Bins, then: Counts, now: Counts) -> float | None:
    """Return the Wasserstein distance, from the count and the sum of the values in each slot.

    It is exact but for slots inside which the two distribution functions cross.
    """
    name, capped = bins.watched.name, []
    for side in (then, now):
        rows = np.array(side.columns[name][:-1])
        if bins.edges is None or name not in side.sums or not rows.any():
            return None
        # The mean of the values, capped at each edge in turn, grows by the area above the
        # distribution function in each slot.
        above = (1 - rows.cumsum() / rows.sum()) * np.append(bins.edges, 0)
        capped.append(np.cumsum(np.divide(side.sums[name], rows.sum())) + above)
    with np.errstate(over="ignore"):
        return finite(float(np.abs(np.diff(capped[0] - capped[1], prepend=0)).sum()))


def finite(value: float | None) -> float | None:
    """Return the value, or None if it is missing, infinite or NaN."""
    return value if value is not None and np.isfinite(value) else None


def _note(bins: Bins, then: Integers, now: Integers, new: list[str] | None, drifted: bool) -> str:
    """Describe what moved: blanks, new levels, and the bin that adds most to the PSI.

    `new` has the new levels that may be named, and is None if none is worth a note.
    """
    was, share = then / then.sum(), now / now.sum()
    notes = []
    if share[-1] == 1 == was[-1]:
        return "Blank in every row, before and now."
    if abs(share[-1] - was[-1]) >= 0.05:
        notes.append(f"Blank in {percent(share[-1])} of rows, against {percent(was[-1])} before.")
    if new is not None:
        rows = f"{plural(now[-2], 'row')} ({percent(share[-2])})"
        notes.append(f"New levels in {rows}{': ' * bool(new)}{listed(new)}.")
    if not drifted:
        return " ".join(notes)
    slot = int(np.argmax(metrics.psi_terms(then, now)))
    if (name := bins.names[slot]) not in (BLANK, UNSEEN) or not notes:
        holds = f"has {percent(share[slot])} of rows" if now[slot] else "is empty"
        notes.append(f'The bin "{name}" {holds}, against {percent(was[slot])} before.')
    return " ".join(notes)


def _findings(
    features: Sequence[_FeatureDrift], score: _FeatureDrift | None, *, slow: bool
) -> Iterator[Finding]:
    """Yield a finding for each source column, the most important first, and then the score's.

    `slow` says that labels take many months.
    """
    moved = score is not None and score.drift.drifted
    groups: dict[str, list[_FeatureDrift]] = {}
    for each in features:
        if each.drift.drifted:
            groups.setdefault(each.watched.column, []).append(each)
    ranked = sorted(groups.values(), key=lambda group: -_importance(group))
    found = [_column_finding(group, moved, slow=slow) for group in ranked]
    found.sort(key=lambda finding: finding.level == "info")
    yield from found[:_MOST_FINDINGS]
    if rest := found[_MOST_FINDINGS:]:
        message = f"Also drifted: {listed([finding.column or '' for finding in rest], most=8)}."
        yield Finding(level=rest[0].level, kind="more_drift", message=message)
    for each in features:
        if each.watched.column not in groups and each.drift.new_levels:
            message = f'"{each.watched.column}": {each.drift.note} Such rows are scored as usual.'
            yield Finding(level="info", kind="unseen", message=message, column=each.watched.column)
    if score and moved:
        yield _score_finding(score, features, found, slow=slow)


def _score_finding(
    score: _FeatureDrift, features: Sequence[_FeatureDrift], found: Sequence[Finding], *, slow: bool
) -> Finding:
    """Word the score's drift. `found` has the findings on the columns, most important first."""
    # Low scores can reshuffle without touching a decision; the alert rate is judged apart.
    filling = any(each.filling and each.drift.psi >= _MODERATE for each in features)
    # With slow labels, many columns may creep too little to ask, and together move the scores far.
    striking = score.sudden or (slow and score.drift.size == "large")
    urgent = any(each.level == "attention" for each in found) or (striking and not filling)
    causes = [finding.column or "" for finding in found]
    advice = f"Start with {listed(causes[:2])}." if causes else "No feature drifted with them."
    if filling and not urgent:
        advice = "That is expected while the history is shorter than the features' windows."
    message = (
        f"The scores have drifted (PSI {score.drift.psi:.2f}; under {_MODERATE:.2f} is usual). "
        f"{score.drift.note} {advice}"
    )
    return Finding(level="attention" if urgent else "info", kind="score_drift", message=message)


def _importance(group: Sequence[_FeatureDrift]) -> float:
    return sum(each.watched.importance for each in group)


def _column_finding(group: Sequence[_FeatureDrift], score_moved: bool, *, slow: bool) -> Finding:
    lead = min(group, key=lambda each: (each.watched.family != "value", -each.drift.psi))
    column, drift = lead.watched.column, lead.drift
    if lead.watched.constant:
        message = (
            f'"{column}" had one value in training, and now has others. {drift.note} The model '
            "cannot tell those rows apart, and has never seen how they turn out. Check their "
            "scores, and retrain once some have matured."
        )
        return Finding(level="attention", kind="drift", message=message, column=column)
    most = max(each.drift.psi for each in group)
    size = "large" if most >= _LARGE else "moderate"
    importance = _importance(group)
    urgent = importance >= _URGENT_FROM["large" if score_moved else size]
    why_not_urgent = "That is too little to act on."
    if slow and urgent and not (size == "large" and any(each.jumped for each in group)):
        far = [each for each in group if each.drift.psi >= _SUDDEN]
        urgent, why_not_urgent = _importance(far) >= _URGENT_FROM["moderate"], _CREEP_NOTE
    subject = f'"{column}"' if lead.watched.family == "value" else f'"{drift.name}"'
    followers = f", and {plural(len(group) - 1, 'related feature')} with it" * (len(group) > 1)
    carriers = "That feature carries" if len(group) == 1 else f"Those {len(group)} features carry"
    advice = "Find out whether the data or the customers changed." if urgent else why_not_urgent
    message = (
        f"{subject} has drifted (PSI {drift.psi:.2f}; under {_MODERATE:.2f} is usual){followers}. "
        f"{drift.note} {carriers} {percent(importance)} of the model's importance. {advice}"
    )
    level: Level = "attention" if urgent else "info"
    return Finding(level=level, kind="drift", message=message, column=column)
