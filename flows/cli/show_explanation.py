"""The result of `fraudjob explain` as plain text."""

import math

from fraudjob.columns import ATTACK_RULE, CAP
from fraudjob.summary.explanation import EntityRows, Explanation, Reason
from fraudjob.wording import MISSING, count, figure, moment, number, plural, score

from .show import paragraphs, table

_MOST_REASONS = 5  # each way


def explanation(found: Explanation) -> str:
    """Return the decision, the reasons and the entities' rows. The first line stands alone."""
    place = f"{found.source_file}, row {found.source_row}"
    outcome = f"{found.decision}, with a score of {score(found.score)}"
    facts = {
        "Decided by": _decider(found) if found.status == "scored" else None,
        "Rating": found.rating and f"{found.rating}, with {found.points} points",
        "Scored by": found.model and f"v{found.model}, in run {found.run}",
        "Check": found.reproduced and "Recomputed from what was known then, the score is the same",
        "Label": found.label or "not known",
        "Verdict": _verdict(found),
        "Time": found.time and moment(found.time),
        "Amount": found.amount is not None and figure(found.amount, 2),
        "From": place,
    }
    opening = f"{found.id or place}: {outcome if found.status == 'scored' else 'no score'}."
    return paragraphs(
        [opening, *filter(None, [found.note])],
        table((name, fact) for name, fact in facts.items() if fact),
        *_reasons(found),
        *map(_entity, found.entities),
    )


def _decider(found: Explanation) -> str:
    level = f"the score {'reached' if found.alert else 'was under'} the threshold"
    if found.rule and found.rule.startswith(ATTACK_RULE):
        return f"An attack that it is part of ({found.rule.removeprefix(ATTACK_RULE)}); {level}"
    if found.rule == CAP:
        return f"The day's cap, which had no room for it; {level}"
    return f'The rule "{found.rule}"; {level}' if found.rule else f"The model: {level}"


def _verdict(found: Explanation) -> str | None:
    overruled = (found.verdict, found.label) in (("fraud", "negative"), ("genuine", "positive"))
    return found.verdict and found.verdict + ", which the label overrules" * overruled


def _reasons(found: Explanation) -> list[list[str]]:
    if not found.reproduced:
        texts = [f"  {_text(reason)}" for reason in found.reasons]
        return [["The reasons that were issued with it:", *texts]] if texts else []
    raising = [each for each in found.reasons if (each.effect or 0) > 0]
    lowering = [each for each in reversed(found.reasons) if (each.effect or 0) < 0]
    return [
        [f"The model starts from a score of {score(found.base_score)}."],
        _effects("What raised the odds:", "x", raising),
        _effects("What lowered the odds:", "/", lowering),
    ]


def _text(reason: Reason) -> str:
    return f"{reason.text} [{reason.code}]" if reason.code else reason.text


def _effects(heading: str, sign: str, reasons: list[Reason]) -> list[str]:
    rows = [(each.effect or 0, _text(each)) for each in reasons[:_MOST_REASONS]]
    if rest := reasons[_MOST_REASONS:]:
        rows.append((sum(each.effect or 0 for each in rest), plural(len(rest), "smaller reason")))
    lines = table(("", f"{sign} {number(math.exp(abs(effect)))}", text) for effect, text in rows)
    return [heading, *lines] if lines else []


def _entity(entity: EntityRows) -> list[str]:
    if entity.value is None:
        return [f"{entity.name} is blank."]
    when = f" in the {entity.days} days before" if entity.days else ""
    heading = f"{entity.name} {entity.value}: {plural(entity.rows, 'other row')}{when}"
    if not entity.recent:
        return [f"{heading}."]
    rows = [
        (
            "",
            row.id or MISSING,
            moment(row.time),
            figure(row.amount, 2),
            score(row.score),
            "yes" * row.flag,
            row.label or "",
            row.verdict or "",
        )
        for row in entity.recent
    ]
    reviewed = any(row.verdict for row in entity.recent)
    head = ("", "Id", "Time", "Amount", "Score", "Flagged", "Label", "Verdict" * reviewed)
    heading += f", {count(entity.positives)} known to be positive"
    heading += f", {count(entity.confirmed)} more confirmed by analysts" * bool(entity.confirmed)
    return [f"{heading}.", *table([head, *rows])]
