"""The sentences that pages, mails and the terminal share: on rivals, money, queue and misses."""

from fraudjob.privacy import mask
from fraudjob.record import Estimate, Span
from fraudjob.store.records.card import HeadToHead, RowSet
from fraudjob.summary.monitor import Misses, Reviews
from fraudjob.summary.policy import Money, Shadow
from fraudjob.summary.run import Queue
from fraudjob.terms import Words
from fraudjob.wording import count, listed, one_line, percent, period, plural

_MOST_PATTERNS, _FEW_MISSES = 5, 5


def points(share: float) -> str:
    """Format a difference of two shares.

    >>> points(0.0314), points(-0.2)
    ('+3.1', '-20.0')
    """
    return f"{100 * share:+z.1f}"


def points_range(gain: Estimate) -> str:
    """Format the interval of a difference of two shares."""
    return f"{points(gain.low)} to {points(gain.high)}"


def rate(rows: RowSet) -> str:
    """Format the share of some rows that is positive."""
    return percent(rows.positives / rows.rows if rows.rows else None, 1)


def versus(result: HeadToHead, words: Words, ours: str = "the model", theirs: str = "") -> str:
    """Say which of two systems catches more at equal volume, and whether that could be chance."""
    own, other, gain = result.ours.flagged, result.theirs.flagged, result.gain
    volume = f"With {percent(result.share)} of {words.rows} flagged by each"
    if words.approves:
        volume = f"At {percent(1 - result.share)} approval"
    text = (
        f"{volume}, {ours} catches {plural(own.positives, words.positive)} "
        f"and {theirs or listed([result.rival])} {count(other.positives)}"
    )
    if own.value is not None and other.value is not None:
        text += f", worth {count(own.value)} against {count(other.value)}"
    verdict = "better" if gain.low > 0 else "worse" if gain.high < 0 else "within chance"
    return (
        f"{text}. That is {verdict}: {points(gain.value)} points of recall "
        f"(95% interval {points_range(gain)})."
    )


def money(found: Money, words: Words) -> str:
    """Say what was caught and missed, and what the reviews cost."""
    text = f"{count(found.caught)} caught and {count(found.missed)} missed"
    if words.approves:  # a loan that has an outcome was granted, so nothing was caught
        text = (
            f"of the amount lent on bad loans, the job would have approved {count(found.missed)} "
            f"and stopped {count(found.caught)}"
        )
    if found.reviews:
        cost = f"{plural(found.reviews, 'review')} cost {count(found.review_cost)}"
        text += f"; {cost}, which leaves {count(found.net)}"
    return text


def would_change(shadow: Shadow, words: Words) -> str:
    """Say which decisions a waiting model would change."""
    flag, passes, allow, flags = (
        ("decline or refer", "approves", "approve", "does not")
        if words.approves
        else ("flag", "passes", "pass", "flags")
    )
    return (
        f"Of {count(shadow.rows)} recent {words.rows}, v{shadow.version} would {flag} "
        f"{count(shadow.newly_flagged)} that v{shadow.champion} {passes}, and {allow} "
        f"{count(shadow.no_longer_flagged)} that it {flags}."
    )


def shadow_results(shadow: Shadow, words: Words) -> str:
    """Say how the rows that were scored in the shadow have turned out."""
    if shadow.matured is None:
        return "Too few of the rows that were scored in the shadow have matured to compare results."
    first, last = shadow.matured_versions[0], shadow.matured_versions[-1]
    name = f"v{first}" if first == last else f"the challenger (v{first} to v{last} in turn)"
    return versus(shadow.matured, words, name, f"v{shadow.champion}")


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
