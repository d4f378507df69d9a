"""Put the day's queue, the analysts' verdicts and the latest misses into words."""

from fraudjob.privacy import mask
from fraudjob.record import Span
from fraudjob.report.headline import one_line
from fraudjob.summary.monitor import Misses, Reviews
from fraudjob.summary.run import Queue
from fraudjob.wording import count, percent, period, plural

_MOST_PATTERNS, _FEW_MISSES = 5, 5


def in_cases(queue: Queue) -> str:
    """Say how many cases the flagged rows form."""
    loss = f", with an expected loss of {count(queue.expected_loss)}" * bool(queue.expected_loss)
    return f"{plural(queue.flagged, 'flagged row')} in {plural(queue.cases or 0, 'case')}{loss}."


def patterns(queue: Queue) -> list[tuple[str, int]]:
    """Return the flagged rows counted by their first reason. The counts add up to the queue."""
    commonest = list(queue.reasons.items())[:_MOST_PATTERNS]
    found = [(one_line(mask(name)), rows) for name, rows in commonest]
    found += [("an attack", queue.by_attacks), ("a rule", queue.by_rules)]
    found.sort(key=lambda each: -each[1])
    found += [("other reasons", queue.flagged - sum(rows for _, rows in found))]
    return [(name, rows) for name, rows in found if rows > 0]


def reviewed(reviews: Reviews) -> str:
    """Say what analysts found among the flagged rows, and how many they have yet to decide."""
    when = f" of {period(reviews.start, reviews.end)}" if reviews.start else ""
    text = f"Analysts decided {count(reviews.reviewed)} of the {count(reviews.flagged)} flagged"
    text += f" rows{when}"
    if reviews.precision:
        text += f", and confirmed {count(reviews.confirmed)} as fraud"
        text += f" ({percent(reviews.precision.value)})"
    return f"{text}.{f' They are unsure of {count(reviews.unsure)}.' * bool(reviews.unsure)}"


def missed(misses: Misses, span: Span) -> str:
    """Say how many frauds were missed, on how many entities, and whether anything unites them."""
    when = f" from {period(span.start, span.end)}" if span.start else ""
    spread = " and ".join(
        f"{plural(values, 'value')} of {one_line(name)}"
        for name, values in misses.entities.items()
        if 0 < values <= misses.rows / 2
    )
    text = f"{plural(misses.rows, 'fraud')}{when} passed{f', on only {spread}' * bool(spread)}."
    if misses.traits:
        return f"{text} Of these:"
    if misses.rows < _FEW_MISSES:
        return f"{text} That is too few to show a pattern."
    return f"{text} Nothing{' else' * bool(spread)} sets them apart by more than chance would."
