"""Whether new rows raised about as many alerts as such rows usually do."""

import math
from collections.abc import Callable, Sequence
from statistics import median

from fraudjob.findings import Finding
from fraudjob.monitor.ranges import count_range, scatter
from fraudjob.monitor.reference import Counts, Reference, like_times
from fraudjob.monitor.wording import POSITIVES, counted, number, percent
from fraudjob.settings import Settings
from fraudjob.summary.monitor import Usual

_LEAST_FACTOR = 1.5


def check_alerts(
    reference: Reference, counts: Counts, earlier: Sequence[Counts], settings: Settings
) -> tuple[Usual | None, list[Finding]]:
    """The usual alert rate, and a finding if it was left; `earlier` files had the same model."""
    if not counts.rows or counts.flagged is None or reference.counts.flagged is None:
        return None, []
    low, high = _usual(lambda each: each.flagged or 0, reference, counts, earlier)
    usual = Usual(name="file", low=low / counts.rows, high=min(high / counts.rows, 1))
    seen = (
        f"{counted(counts.flagged, 'row')} ({percent(counts.flagged / counts.rows)}) were flagged, "
        f"against a usual {math.floor(low):,} to {math.ceil(high):,}"
    )
    # Under a low threshold false alarms swamp a surge, which the sum of the scores still shows.
    _, most = _usual(lambda each: each.score_sum, reference, counts, earlier)
    positives = POSITIVES[settings.kind]
    advice = "Unless another finding explains it, treat it as real and staff the queue."
    if counts.flagged > math.ceil(high):
        kind, message = "alert_surge", f"Alerts have surged: {seen}. {advice}"
    elif counts.score_sum > most:
        kind = "alert_surge"
        message = (
            f"Risk has surged: the scores point to about {number(counts.score_sum)} {positives}, "
            f"against a usual {number(most)} at most. {advice}"
        )
    elif counts.flagged < math.floor(low):
        kind = "alert_drop"
        message = f"Alerts have dropped: {seen}. Look for risky rows or inputs that went missing."
    else:
        return usual, []
    return usual, [Finding(level="attention", kind=kind, message=message)]


def _usual(
    total: Callable[[Counts], float],
    reference: Reference,
    counts: Counts,
    earlier: Sequence[Counts],
) -> tuple[float, float]:
    def promised(each: Counts) -> float:
        blocks = like_times(reference, each) or [(1.0, reference.counts)]
        return each.rows * sum(share * total(block) / block.rows for share, block in blocks)

    centre = promised(counts)
    behind = sum(total(block) for _, block in like_times(reference, counts))
    basis = (behind or total(reference.counts)) / max(centre, 1) or 1
    # A model's rate on new rows is a little off its rate on the rows that it was fitted to.
    logs = [math.log((total(each) + 1) / (promised(each) + 1)) for each in earlier if each.rows]
    recent = math.exp(median(logs[-5:])) if len(logs) >= 3 else 1.0
    ranges = [
        count_range(middle, least_factor=_LEAST_FACTOR, log_scatter=scatter(logs), basis=basis)
        for middle in (centre, centre * recent)
    ]
    return min(low for low, _ in ranges), max(high for _, high in ranges)
