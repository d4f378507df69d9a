"""`fraudjob rules`: replay the job's rules, or one on trial, on the mature history."""

from pathlib import Path

import polars as pl
from pydantic import ValidationError

from fraudjob.columns import ALERT, LABEL, ROW, RULE, SCORE, TIME, WEIGHT
from fraudjob.errors import UsageError
from fraudjob.features.registry import uses_history
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.in_force import card_in_force
from fraudjob.job.policy.rulebook import Rulebook, RuleNames, load_rulebook
from fraudjob.job.train.training_rows import training_set
from fraudjob.labels.thinning import row_count
from fraudjob.model.training_set import TrainingSet
from fraudjob.monitor.results import span_of
from fraudjob.monitor.rules import rule_outcome, rule_results
from fraudjob.policy.rules import first_match, matches
from fraudjob.report.curve_charts import chosen_cut
from fraudjob.settings import Rule
from fraudjob.settings.base import first_cause
from fraudjob.store import parts
from fraudjob.summary.policy import RuleTrial

_SCORED_WEIGHT = "__scored_weight"  # a test block may be a sample


def rule_names(job_dir: Path) -> dict[str, str]:
    """Return each name that a rule may use, with its meaning."""
    with open_job(job_dir, write=False) as job:
        names = RuleNames(Dataset(*job))
        columns = {name: names.types.get(name, "column") for name in names.columns}
        features = {name: each.title for name, each in names.features.items()}
        return columns | {"score": "the model's score, from 0 to 1"} | features


def try_rules(job_dir: Path, when: str | None = None, action: str = "review") -> RuleTrial:
    """Replay the rules in their order or, given `when`, that expression by itself."""
    try:
        tried = [Rule(name="on trial", when=when, action=action)] if when is not None else None
    except ValidationError as error:
        raise UsageError(f"--try: {first_cause(error)}.") from None
    with open_job(job_dir, write=False) as job:
        data = Dataset(*job)
        settings, rules = data.settings, tried or data.settings.rules
        if not rules:
            raise UsageError('The job has no [[rules]]. Try one with --try "amount > 500".')
        if not (settings.labelled and data.labelled().rows[LABEL].count()):
            raise UsageError("Rules are tried on mature, labelled rows, and the job has none yet.")
        book = load_rulebook(data, rules)
        rows = _with_scores(data, _history(data, book))
        matched = matches(book.rules, rows, settings.timezone)
        rows = rows.with_columns(first_match(matched).alias(RULE))
        scored = rows.filter(pl.col(SCORE).is_not_null()).with_columns(
            pl.coalesce(_SCORED_WEIGHT, WEIGHT).alias(WEIGHT)
        )
        results = []
        for rule, checked in zip(rules, book.rules, strict=True):
            own = pl.col(RULE) == rule.name
            hits = (scored if checked.reads_score else rows).filter(own)
            scored_hits = scored.filter(own) if len(scored) else None
            outcome = rule_outcome(rule, hits, scored_hits, settings)
            counts = {
                "matches": row_count(rows.filter(matched[rule.name])),
                "hits": row_count(hits),
            }
            results.append(
                rule_results(rule, settings, settings.local(data.clock)).replace(
                    **counts, mature=outcome, reads_score=checked.reads_score
                )
            )
        if not settings.columns.time:
            rows, scored = rows.drop(TIME), scored.drop(TIME)
        scored_span = span_of(scored, settings) if len(scored) else None
        return RuleTrial(history=span_of(rows, settings), scored=scored_span, rules=results)


def _history(data: Dataset, book: Rulebook) -> pl.DataFrame:
    """Return the mature rows with the columns and features that the rules read."""
    if uses_history(book.features):
        table = training_set(data)
    else:
        table = TrainingSet(data.labelled().rows, data.widen, None, data.settings, data.tables)
    rows = data.widen(table.rows, book.columns)
    return rows.with_columns(*table.values(rows, book.features)) if book.features else rows


def _with_scores(data: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the scores as issued or, failing that, from the champion's test block, and ALERT.

    Other rows get none, since a model flatters the rows that it has learnt from.
    """
    kinds = {ROW: pl.Int64, SCORE: pl.Float64, ALERT: pl.Boolean, _SCORED_WEIGHT: pl.Float64}
    found = [pl.DataFrame(schema=kinds)]
    if version := data.store.champion.get():
        issued = data.issued().select(ROW, SCORE, ALERT)
        test = parts.read_test_scores(data.store.folder, version)
        if test is not None and (cut := chosen_cut(card_in_force(data, version).test)):
            alert = (pl.col(SCORE) >= cut.threshold).alias(ALERT)
            test = test.select(ROW, SCORE, alert, pl.col(WEIGHT).alias(_SCORED_WEIGHT))
            found.append(test.join(issued, ROW, "anti"))
        found.append(issued)
    return rows.join(pl.concat(found, how="diagonal"), ROW, "left", maintain_order="left")
