"""Describe attacks in an analyst's words, and report them as findings."""

from collections.abc import Iterable, Iterator, Sequence

from fraudjob.features.keys import noun
from fraudjob.findings import Finding
from fraudjob.monitor.attacks.activity import Pattern
from fraudjob.store.records.attacks import Attack
from fraudjob.wording import count, moment, number, plural

_MOST_FINDINGS = 3


def title(key: str, pattern: Pattern) -> str:
    """Return what an attack is, without the key's value.

    >>> title("device_id", Pattern("ring", 3600, "card_id"))
    'Many cards on one device'
    """
    if pattern.partner:
        return f"Many {_several(pattern.partner)} on one {noun(key)}"
    what = "run of tiny payments" if pattern.kind == "card_testing" else "burst of activity"
    return f"A {what} on one {noun(key)}"


def counted(pattern: Pattern) -> str:
    """Return what a pattern counts.

    >>> counted(Pattern("card_testing", 900, tiny=2.5))
    'payments of up to 2.5 in 15 minutes'
    """
    what = _several(pattern.partner) if pattern.partner else "rows"
    if pattern.tiny is not None:
        what = f"payments of up to {number(pattern.tiny, 2)}"
    hours, minutes = divmod(pattern.span // 60, 60)
    return f"{what} in {plural(hours, 'hour') if hours else plural(minutes, 'minute')}"


def _several(entity: str) -> str:
    word = noun(entity)
    return word + ("es" if word.endswith("ss") else "" if word.endswith("s") else "s")


def merge_attacks(of_files: Iterable[Attack]) -> list[Attack]:
    """Add up the records that a run's files have of each attack. The largest comes first."""
    found: dict[int, Attack] = {}
    for each in of_files:
        before = found.get(each.number)
        found[each.number] = (
            each
            if before is None
            else each.replace(
                rows=before.rows + each.rows,
                flagged=before.flagged + each.flagged,
                allowed=before.allowed + each.allowed,
                value=before.value if each.value is None else each.value + (before.value or 0),
            )
        )
    return sorted(found.values(), key=lambda each: (-each.rows, each.number))


def attack_findings(attacks: Sequence[Attack]) -> Iterator[Finding]:
    """Yield a finding for each of the first attacks, and one for the rest.

    One whose rows the team's own rules have all let through is only a note.
    """
    for level, allowed in (("attention", False), ("info", True)):
        found = [each for each in attacks if (each.allowed == each.rows) == allowed]
        shown = found if len(found) <= _MOST_FINDINGS + 1 else found[:_MOST_FINDINGS]
        for each in shown:
            yield Finding(level=level, kind="attack", message=_message(each), column=each.column)
        if rest := found[len(shown) :]:
            rows = plural(sum(each.rows for each in rest), "row")
            message = f"{len(rest):,} smaller attacks have {rows} together. The report lists them."
            yield Finding(level=level, kind="attack", message=message)


def _message(attack: Attack) -> str:
    worth = "" if attack.value is None else f", worth {count(attack.value)}"
    fates = [
        (attack.flagged, "in the queue as one case"),
        (attack.allowed, "let through by a rule"),
        (attack.rows - attack.flagged - attack.allowed, "marked in the file of anomalies"),
    ]
    told = ", ".join(f"{n:,} " * (n < attack.rows) + fate for n, fate in fates if n)
    earlier = f" {attack.earlier_rows:,} more came in earlier runs." * bool(attack.earlier_rows)
    level = f" ({attack.level})" if attack.level else ""
    advice = " If they are honest, a rule can allow them." * bool(attack.flagged)
    return (
        f"{attack.title}{level} may be an attack. It had {attack.peak:,} {attack.counted}, "
        f"against a usual {attack.usual:,} at most, from {moment(attack.start)} on. This run has "
        f"{plural(attack.rows, 'row')} of it{worth}, {told}.{earlier}{advice}"
    )
