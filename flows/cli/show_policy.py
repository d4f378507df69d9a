"""The results of `fraudjob rules` and `fraudjob log` as plain text."""

from fraudjob.record import Span
from fraudjob.store.records.policy import LogEntry
from fraudjob.summary.policy import RuleResults, RuleTrial
from fraudjob.wording import MISSING, count, interval, moment, percent, period, plural

from .show import paragraphs, table


def log(entries: list[LogEntry]) -> str:
    """Return the log, oldest entry first, with each reason under its change."""
    rows = [("When", "Kind", "By", "Change")]
    for entry in entries:
        rows.append((moment(entry.at), entry.kind, entry.by, entry.change))
        rows += [("", "", "", f"  Why: {entry.reason}")] * bool(entry.reason)
    return "\n".join(table(rows)) if entries else "Nothing has been logged yet."


def trial(result: RuleTrial) -> str:
    """Return each rule's figures on the mature history."""
    head = ("Rule", "Action", "Matches", "Hits", "Positives", "Precision", "95% interval", "Value")
    rows = [_figures(rule) for rule in result.rules]
    history = [f"On {_described(result.history)}:", *table([head, *rows])]
    if result.scored is None:
        return paragraphs(history, ["No mature row has a score from a model that had not seen it."])
    if partly := [f'"{rule.name}"' for rule in result.rules if rule.reads_score]:
        history.append(f"Only the rows below have a score, for {', '.join(partly)} to read.")
    added = [("Rule", "Flagged", "Positives caught", "Value caught")]
    for rule in result.rules:
        changed, sign = rule.mature and rule.mature.changed, "+" if rule.flags else "-"
        if changed:
            value = MISSING if changed.value is None else sign + count(changed.value)
            added.append(
                (rule.name, sign + count(changed.rows), sign + count(changed.positives), value)
            )
    heading = f"Added to the model, on {_described(result.scored)}, that it had not seen:"
    return paragraphs(history, [heading, *table(added)])


def _described(span: Span) -> str:
    when = f" of {period(span.start, span.end)}" if span.start else ""
    return f"{plural(span.rows, 'mature row')}{when}, with {plural(span.positives, 'positive')}"


def _figures(rule: RuleResults) -> tuple[str, ...]:
    assert rule.mature
    decided, precision = rule.mature.decided, rule.mature.precision
    return (
        rule.name,
        rule.action + " (ended)" * rule.ended,
        *map(count, (rule.matches, rule.hits, decided.positives)),
        percent(precision.value if precision else None),
        interval(precision, "percent"),
        count(decided.value),
    )
