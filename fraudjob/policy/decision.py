"""The decision stage: what is done about a row, given its score, rules, attacks and the cap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fraudjob.columns import ALERT, ATTACK_RULE, CAP, FLAG, REVIEWED, RULE
from fraudjob.kinds import JobKind
from fraudjob.policy.rules import CheckedRule
from fraudjob.settings import Decision

PRIORITY, DAY = "__priority", "__day"
IN_ATTACK = pl.col(RULE).str.starts_with(ATTACK_RULE).fill_null(False)  # of decided rows


@dataclass(frozen=True)
class Policy:
    """Where scores are cut, and the rules that come before that."""

    threshold: float
    bands: Mapping[str, float]  # the lowest score of each band, highest band first
    kind: JobKind
    rules: Sequence[CheckedRule] = ()
    refer_below: float = 0.0  # a flagged row with a lower score is reviewed, and not blocked


def decide(
    policy: Policy,
    score: pl.Series,
    rule: pl.Series | None = None,
    cut: pl.Series | None = None,
    attack: pl.Series | None = None,
) -> pl.DataFrame:
    """Return ALERT, RULE, FLAG and REVIEWED of each row.

    `rule` names the rule that matched first. `attack` names the attack that a row is part of,
    which sends it for review unless a rule has decided or the model blocks it. `cut` marks the
    cases that the cap has no room for: they pass, unless they are loans that the model flags.

    >>> from fraudjob.kinds import KINDS
    >>> policy = Policy(0.5, {}, KINDS["cards"], [CheckedRule("staff", "allow")])
    >>> decide(policy, pl.Series([0.5, 0.9]), pl.Series([None, "staff"])).rows()
    [(True, None, True, True), (True, 'staff', False, False)]
    """
    alert, reviews = pl.lit(score >= policy.threshold), policy.kind.on_alert == "review"
    name, flag = pl.lit(None, pl.String), alert
    reviewed = alert & (reviews or pl.lit(score < policy.refer_below))
    if rule is not None:
        name = pl.lit(rule)
        flag = name.is_in([r.name for r in policy.rules if r.action != "allow"]).fill_null(flag)
        reviewing = [r.name for r in policy.rules if r.action == "review"]
        reviewed = name.is_in(reviewing).fill_null(reviewed)
    if attack is not None:
        sent = pl.lit(attack).is_not_null() & name.is_null() & (reviewed | ~flag)
        name = pl.when(sent).then(pl.lit(attack)).otherwise(name)
        flag, reviewed = flag | sent, reviewed | sent
    if cut is not None:
        name = pl.when(cut).then(pl.lit(CAP)).otherwise(name)
        flag = pl.when(cut).then(alert & (not reviews)).otherwise(flag)
        reviewed = reviewed & ~pl.lit(cut)
    return pl.select(
        alert.alias(ALERT), name.alias(RULE), flag.alias(FLAG), reviewed.alias(REVIEWED)
    )


def band(policy: Policy, score: pl.Series) -> pl.Expr:
    """Return the name of each score's band."""
    return pl.coalesce(pl.when(score >= low).then(pl.lit(n)) for n, low in policy.bands.items())


def decision_word(kind: JobKind, decided: pl.DataFrame) -> pl.Series:
    """Return the score file's word for each decision, such as "review" or "decline"."""
    words = pl.Series([kind.decisions[action] for action in ("allow", "block", "review")])
    return words.gather(decided[FLAG].cast(pl.UInt32) + decided[REVIEWED].cast(pl.UInt32))


def expected_loss(score: pl.Series, amount: pl.Series, decision: Decision) -> pl.Series:
    """Return each row's expected loss. A refund has none."""
    return (score * amount.clip(lower_bound=0) * decision.loss_given_default).round(4)


def over_cap(cases: pl.DataFrame, cap: int, taken: pl.DataFrame) -> pl.DataFrame:
    """Return the cases for which their day has no room. Rules' cases go first, then by priority.

    `cases` has DAY, RULE and PRIORITY, and `taken` the DAY of each case that was issued earlier.
    """
    order = [pl.col(RULE).is_not_null(), PRIORITY]
    ranked = cases.sort(order, descending=True, nulls_last=True, maintain_order=True)
    used = ranked.join(taken.group_by(DAY).len("__used"), DAY, "left", maintain_order="left")
    place = pl.int_range(pl.len()).over(DAY) + pl.col("__used").fill_null(0)
    return used.filter(place >= cap).select(cases.columns)
