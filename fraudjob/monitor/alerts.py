"""Compare the number of alerts on new rows with the usual and the promised number."""

import math
from collections.abc import Callable, Sequence
from statistics import median

from fraudjob.findings import Finding
from fraudjob.monitor.ranges import Range, count_range, scatter
from fraudjob.monitor.reference import matching_week_blocks
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import Counts, Reference
from fraudjob.summary.monitor import Usual
from fraudjob.terms import WORDS
from fraudjob.wording import percent

_LEAST_FACTOR = 1.5
_TOO_MANY_FACTOR = 3.0
_Total = Callable[[Counts], float]


def check_alerts(
    reference: Reference, counts: Counts, earlier: Sequence[Counts], settings: Settings
) -> tuple[Usual | None, list[Finding]]:
    """Return the usual range of the alert rate, and a finding if these rows are far outside it.

    `earlier` holds the counts of earlier files that the same model scored.
    """
    if not counts.rows or counts.flagged is None or reference.counts.flagged is None:
        return None, []
    lasting = settings.traits.by_vintage
    alerts = _range_of(_flagged, reference, counts, earlier, lasting=lasting)
    usual = Usual(name="file", low=alerts.low / counts.rows, high=min(alerts.high / counts.rows, 1))
    share = percent(counts.flagged / counts.rows)
    # Before the model has scored other files, only its training rows say what to expect.
    against = "against a usual {}" if earlier else "against {} predicted by the training rows"
    seen = f"{counts.flagged:,} ({share} of rows), {against.format(alerts)}"
    # Under a low threshold false alarms swamp a surge, which the sum of the scores still shows.
    risk = _range_of(lambda each: each.score_sum, reference, counts, earlier, lasting=lasting)
    advice = "Unless another finding explains it, treat it as real and staff the queue."
    shift = abs(counts.flagged - (alerts.low + alerts.high) / 2) / counts.rows
    side = alerts.side(counts.flagged) if shift >= settings.traits.least_alert_shift else 0
    flags = "Alerts"
    if WORDS[settings.kind].approves:
        flags, advice = "Declines and referrals", "Find out whether the applicants have changed."
    if side > 0:
        kind, message = "alert_surge", f"{flags} have surged to {seen}. {advice}"
    elif risk.side(counts.score_sum) > 0:
        kind = "alert_surge"
        message = (
            f"Risk has surged: the scores point to about {counts.score_sum:,.0f} "
            f"{WORDS[settings.kind].positives}, {against.format(risk)}. {advice}"
        )
    elif side < 0:
        kind = "alert_drop"
        advice = "Look for risky rows or features that went missing."
        message = f"{flags} have dropped to {seen}. {advice}"
    else:
        return usual, []
    return usual, [Finding(level="attention", kind=kind, message=message)]


def check_promised_alert_rate(
    reference: Reference, counts: Counts, promised_rate: float
) -> list[Finding]:
    """Report a model that flags far more rows than its threshold promised at training.

    Such a model may do so from its first day, so no surge would show it.
    """
    if not counts.flagged or not reference.counts.flagged:
        return []
    on_an_average_day = counts.rows * reference.counts.flagged / reference.counts.rows
    season = max(_expected_total(_flagged, reference, counts) / on_an_average_day, 1)
    promised = count_range(promised_rate * counts.rows * season, least_factor=_TOO_MANY_FACTOR)
    if promised.side(counts.flagged) <= 0:
        return []
    message = (
        f"The model flags {percent(counts.flagged / counts.rows)} of rows, where its threshold "
        f"promised {percent(promised_rate)}. Work the queue from the top, and retrain."
    )
    return [Finding(level="attention", kind="too_many_alerts", message=message)]


def _flagged(counts: Counts) -> float:
    return counts.flagged or 0


def _expected_total(total: _Total, reference: Reference, counts: Counts) -> float:
    """Return the total that the reference predicts for rows at these weekdays and hours."""
    blocks = matching_week_blocks(reference, counts) or [(1.0, reference.counts)]
    return counts.rows * sum(share * total(block) / block.rows for share, block in blocks)


def _range_of(
    total: _Total, reference: Reference, counts: Counts, earlier: Sequence[Counts], *, lasting: bool
) -> Range:
    """Return a range that covers both the rate at training and the rate of recent files.

    With `lasting` it covers the last file's rate too, so that a lasting change in the
    applicants is reported once.
    """
    centre = _expected_total(total, reference, counts)
    in_reference = sum(total(block) for _, block in matching_week_blocks(reference, counts))
    basis = (in_reference or total(reference.counts)) / max(centre, 1) or 1
    # A model's rate on new rows is a little off its rate on the rows that it was fitted to.
    logs = [
        math.log((total(each) + 1) / (_expected_total(total, reference, each) + 1))
        for each in earlier
        if each.rows
    ]
    recent = math.exp(median(logs[-5:])) if len(logs) >= 3 else 1.0
    last = math.exp(logs[-1]) if lasting and logs else recent
    at_training, lately, latest = (
        count_range(middle, least_factor=_LEAST_FACTOR, log_scatter=scatter(logs), basis=basis)
        for middle in (centre, centre * recent, centre * last)
    )
    return at_training.joined(lately.joined(latest))
