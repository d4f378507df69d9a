"""Measure what the team's rules do, apart from the model's alerts."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
import polars as pl

from fraudjob.columns import ALERT, RULE, SCORE
from fraudjob.findings import Finding
from fraudjob.model.training_set import scored_rows
from fraudjob.monitor.ranges import count_range, scatter
from fraudjob.monitor.results import matured, share_of_positives
from fraudjob.policy.head_to_head import row_set
from fraudjob.settings import Rule, Settings
from fraudjob.store.records.card import RowSet
from fraudjob.store.records.files import Scoring
from fraudjob.summary.policy import RuleOutcome, RuleResults
from fraudjob.wording import percent, plural

_SURGE_FACTOR, _LEAST_SURGE = 3.0, 20  # times the usual hits; rows
_WIDE_SHARE = 0.2  # of the rows, for a rule with no past
_VERBS = {"allow": "let through", "review": "sent for review", "block": "blocked"}


def rule_results(rule: Rule, settings: Settings, now: datetime | None) -> RuleResults:
    """Return a rule's record, with no figures yet. `now` is in the job's zone."""
    return RuleResults(
        name=rule.name,
        action=settings.traits.decisions[rule.action],
        flags=rule.action != "allow",
        until=rule.until,
        ended=rule.has_ended(now),
    )


def rule_outcome(
    rule: Rule, hits: pl.DataFrame, scored_hits: pl.DataFrame | None, settings: Settings
) -> RuleOutcome:
    """Return how a rule's mature `hits` turned out, and where it overruled the model's ALERT."""

    def counted(rows: pl.DataFrame) -> RowSet:
        scored = scored_rows(rows.with_columns(pl.lit(0.0).alias(SCORE)), settings.columns.amount)
        return row_set(scored, np.ones(rows.height))

    overruled = pl.col(ALERT) == (rule.action == "allow")
    return RuleOutcome(
        decided=counted(hits),
        precision=share_of_positives(hits),
        changed=None if scored_hits is None else counted(scored_hits.filter(overruled)),
    )


def measure_rules(
    scorings: Sequence[Scoring],
    issued: pl.DataFrame | None,
    settings: Settings,
    now: datetime | None,
) -> list[RuleResults]:
    """Return each rule's hits in these scorings, and its outcome on the mature `issued` rows."""
    decided = None
    if issued is not None and RULE in issued:
        decided = matured(issued.filter(pl.col(RULE).is_not_null()))
    found = []
    for rule in settings.rules:
        counts = [each.rules[rule.name] for each in scorings if rule.name in each.rules]
        outcome = None
        if decided is not None and len(hits := decided.filter(pl.col(RULE) == rule.name)):
            outcome = rule_outcome(rule, hits, hits, settings)
        found.append(
            rule_results(rule, settings, now).replace(
                matches=sum(each.matches for each in counts),
                hits=sum(each.hits for each in counts),
                mature=outcome,
            )
        )
    return found


def check_rule_hits(
    rules: Sequence[Rule], new: Sequence[Scoring], earlier: Sequence[Scoring]
) -> Iterator[Finding]:
    """Report a rule that hits far more rows than it has, or a new one that flags a wide share."""
    for rule in rules:
        now, before = (
            [(each.rules[rule.name].hits, each.rows) for each in some if rule.name in each.rules]
            for some in (new, earlier)
        )
        hits, rows = sum(hit for hit, _ in now), sum(size for _, size in now)
        if hits < _LEAST_SURGE:
            continue
        if before:
            past_hits, past_rows = (sum(each) for each in zip(*before, strict=True))
            usual = count_range(
                # The last file's share counts too, so that a lasting rise asks once.
                max((past_hits + 1) / past_rows, before[-1][0] / before[-1][1]) * rows,
                least_factor=_SURGE_FACTOR,
                log_scatter=scatter([math.log((hit + 1) / size) for hit, size in before]),
                basis=past_rows / rows,
            )
            against = f", against a usual {usual}" if usual.side(hits) > 0 else None
        else:
            wide = rule.action != "allow" and hits > _WIDE_SHARE * rows
            against = " on its first run" if wide else None
        if against:
            message = (
                f'The rule "{rule.name}" {_VERBS[rule.action]} {plural(hits, "row")} '
                f"({percent(hits / rows)}){against}. Check the rule and the columns that it reads."
            )
            yield Finding(level="attention", kind="rule_surge", message=message)
