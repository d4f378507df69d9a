"""Where a row is scored: features, then the model, then the decision, then the reasons."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob.columns import ALERT, ATTACK, FLAG, ID, LINE, ROW, RULE, SCORE, TIME, kept
from fraudjob.features.encoding import Matrix
from fraudjob.features.family import Rows
from fraudjob.features.history import History, Recall
from fraudjob.features.registry import compute, row_columns
from fraudjob.features.related.table import Tables
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import scoring_history
from fraudjob.job.policy.in_force import cutoffs
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.model.credit.adverse_action import coded_reasons
from fraudjob.model.model import Model
from fraudjob.model.reasons import FACTOR, REASON_CODES, REASONS, reasons
from fraudjob.monitor.booked import UNLIKE, unlike_booked
from fraudjob.policy.decision import Policy, band, decide, decision_word, expected_loss
from fraudjob.policy.points import ratings, refer_below
from fraudjob.policy.rules import first_match, matches
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.records.spec import ModelSpec

_OURS = {"score", "flag", "band", "expected_loss", "model", "source_row", "source_file"}
_OURS |= {*REASONS}


def added_columns(settings: Settings) -> list[str]:
    """Return the columns that follow those which score files and queues first had."""
    added = ["decision", "rule", *["points", "rating"] * settings.traits.rated]
    added += REASON_CODES * settings.traits.adverse_action
    return [*added, *[UNLIKE] * settings.traits.by_vintage]


class Decided(NamedTuple):
    rows: pl.DataFrame  # with every column that was needed, blank where the file lacked it
    values: pl.DataFrame  # of the features
    x: Matrix
    score: pl.Series
    decided: pl.DataFrame  # ALERT, RULE, FLAG, REVIEWED and ATTACK
    matched: pl.DataFrame  # a column for each rule


class ScoredRows(NamedTuple):
    sheet: pl.DataFrame  # as the score file has it
    made: Decided
    factors: pl.Series  # of each row's first reason


@dataclass(frozen=True)
class Scorer:
    """All that scoring needs. It holds no ledger, so a cluster's workers can be handed one."""

    model: Model
    version: int
    settings: Settings
    policy: Policy
    rulebook: Rulebook
    history: History | Recall | None = None
    tables: Tables = field(default_factory=dict, kw_only=True)
    attacks: pl.DataFrame | None = field(default=None, kw_only=True)  # ROW, ATTACK and RULE

    @property
    def spec(self) -> ModelSpec:
        """The model's spec, with the features that only the rules read after its own."""
        return _with_rules(self.model.spec, self.rulebook)

    def decide(self, rows: pl.DataFrame, over_cap: pl.Series | None = None) -> Decided:
        """Score and decide typed rows, each of which has its ROW. Those in `over_cap` are cut."""
        spec, amount = self.spec, self.settings.columns.amount
        needed = [*row_columns(spec.features), *filter(None, [amount])]
        types = {**self.rulebook.types, amount or "": "number", **spec.types}
        absent = parts.dtypes({*needed, *self.rulebook.columns} - {*rows.columns}, types)
        rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())

        values = compute(
            Rows(rows, self.history, spec.settings.timezone, tables=self.tables), spec.features
        )
        x = self.model.matrix(values)
        score = pl.Series("score", self.model.probability(x))
        readable = rows.with_columns(
            *(values[each.name] for each in self.rulebook.features), score.alias(SCORE)
        )
        matched = matches(self.policy.rules, readable, self.settings.timezone)
        rule = first_match(matched) if self.policy.rules else None
        cut = None if over_cap is None else rows[ROW].is_in(over_cap.implode())
        attack, number = None, pl.repeat(None, rows.height, dtype=pl.Int64, eager=True)
        if self.attacks is not None and self.attacks.height:
            members = rows.select(ROW).join(self.attacks, ROW, "left", maintain_order="left")
            attack, number = members[RULE], members[ATTACK]
        decided = decide(self.policy, score, rule, cut, attack).with_columns(number.alias(ATTACK))
        return Decided(rows, values, x, score, decided, matched)

    def score(self, rows: pl.DataFrame, over_cap: pl.Series | None = None) -> ScoredRows:
        """Decide the rows, and write them up as the score file has them."""
        made, amount = self.decide(rows, over_cap), self.settings.columns.amount
        rows, score, decided = made.rows, made.score, made.decided
        # The model's reasons would mislead on a row that only a rule or an attack has flagged.
        explained = self._reasons(made.values, made.x, (decided[ALERT] & decided[FLAG]).to_numpy())
        decision, scale = self.settings.decision, self.settings.points
        loss = (
            [expected_loss(score, rows[amount], decision).alias("expected_loss")] if amount else []
        )
        sheet = rows.select(
            *copied_columns(rows, self.settings),
            score,
            decided[FLAG].cast(pl.Int8).alias("flag"),
            band(self.policy, score).alias("band"),
            *loss,
            *explained.select(REASONS),
            model=pl.lit(self.version, pl.Int32),
            source_row=LINE,
            decision=decision_word(self.policy.kind, decided),
            rule=decided[RULE],
        )
        if self.settings.traits.rated:
            points = pl.Series(self.model.points(made.x, scale))
            sheet = sheet.with_columns(points=points, rating=ratings(scale, score))
        if self.settings.traits.adverse_action:
            sheet = sheet.with_columns(explained.select(REASON_CODES))
        if self.settings.traits.by_vintage:
            spec = self.model.spec
            sheet = sheet.with_columns(unlike_booked(spec.booked, made.values, spec.features))
        return ScoredRows(sheet, made, explained[FACTOR])

    def _reasons(self, values: pl.DataFrame, x: Matrix, flagged: np.ndarray) -> pl.DataFrame:
        wanted = self.settings.scores.reasons
        at = np.flatnonzero((flagged | (wanted == "all")) & (wanted != "none"))
        if self.model.spec.reason_codes is None:
            found = reasons(self.model, values[at], x[at], self.settings.scores.wording)
            found = found.with_columns(**dict.fromkeys(REASON_CODES, pl.lit(None, pl.String)))
        else:
            found = coded_reasons(self.model, values[at], x[at], self.settings)
        places = pl.repeat(None, len(x), dtype=pl.Int64, eager=True).scatter(at, np.arange(len(at)))
        return found.select(pl.all().gather(places))


def _with_rules(spec: ModelSpec, rulebook: Rulebook) -> ModelSpec:
    own = {each.name for each in spec.features}
    more = [each for each in rulebook.features if each.name not in own]
    return spec.replace(features=[*spec.features, *more])


def scorer_without_history(data: Dataset, version: int, rulebook: Rulebook) -> Scorer:
    """Return a stored model under today's policy. Raise UsageError if it cannot score."""
    model, settings = data.usable_model(version), data.settings
    cutoff = cutoffs(data, version).in_force(settings.decision)
    limit = refer_below(settings.points, cutoff.threshold, settings.decision.refer_points)
    policy = Policy(cutoff.threshold, cutoff.bands, settings.traits, rulebook.rules, limit)
    return Scorer(model, version, settings, policy, rulebook, tables=data.tables)


def scorer_for(data: Dataset, version: int, rulebook: Rulebook, since: datetime | None) -> Scorer:
    """Return a scorer with the history that stored rows from `since` on need."""
    scorer = scorer_without_history(data, version, rulebook)
    return replace(scorer, history=scoring_history(data, scorer.spec, since))


def monitored(
    spec: ModelSpec, rows: pl.DataFrame, values: pl.DataFrame, score: pl.Series
) -> pl.DataFrame:
    """Return the frame that drift is counted on, at training and at scoring alike.

    Its FLAG goes by the model's own threshold, so that no change of policy passes for a surge.
    """
    times = [rows[TIME]] if TIME in rows.columns and not rows[TIME].has_nulls() else []
    return values.with_columns(*times, score.alias(SCORE), (score >= spec.threshold).alias(FLAG))


def copied_columns(rows: pl.DataFrame, settings: Settings) -> list[pl.Expr]:
    """Select the id, the time and the `keep` columns, as the file had them."""
    roles = settings.columns
    sources = {name: kept(name) for name in (roles.time, *roles.keep) if name}
    if roles.id:
        sources = {roles.id: ID} | sources | {roles.id: ID}
    return [
        (pl.col(source) if source in rows.columns else pl.lit(None, pl.String)).alias(
            f"input_{name}" if name in {*_OURS, *added_columns(settings)} else name
        )
        for name, source in sources.items()
    ]
