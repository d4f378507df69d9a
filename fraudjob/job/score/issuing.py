"""Issue scores for stored parts of files: score them, store the scores, and count what happened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from fraudjob import columns as c
from fraudjob.job.score.attacks import Attacks
from fraudjob.job.score.scorer import ScoredRows, Scorer, monitored
from fraudjob.levels import LevelNamer
from fraudjob.metrics.jit import thread_map
from fraudjob.model.reasons import FACTOR
from fraudjob.monitor.booked import UNLIKE
from fraudjob.monitor.reference import count, merge_counts
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord, Scoring
from fraudjob.store.records.monitoring import Counts, Reference
from fraudjob.store.records.policy import RuleCount

_AMOUNT = "__amount"
_BY_MODEL = pl.col(c.FLAG) & pl.col(c.ALERT) & (pl.col(c.RULE) == c.CAP).fill_null(True)


class Issued(NamedTuple):
    """The scores of one part of a file, or of all its parts."""

    rows: int
    sheet: pl.DataFrame  # as the score file has it
    flagged: pl.DataFrame  # the sheet's flagged rows, with ATTACK
    decided: pl.DataFrame  # ROW, decision, FACTOR and amount of rows that did not simply pass
    matches: Counter[str]  # rows by each rule that matched them
    unlike_booked: int
    counts: Counts  # for drift, of the rows outside attacks


def summed(issued: Sequence[Issued]) -> Issued:
    """Add up a file's parts. The sheet is only that of the first."""
    if len(issued) == 1:
        return issued[0]
    return Issued(
        rows=sum(part.rows for part in issued),
        sheet=issued[0].sheet,
        flagged=pl.concat(part.flagged for part in issued),
        decided=pl.concat(part.decided for part in issued),
        matches=sum((part.matches for part in issued), Counter[str]()),
        unlike_booked=sum(part.unlike_booked for part in issued),
        counts=merge_counts(part.counts for part in issued),
    )


@dataclass(frozen=True)
class Issuer:
    """What the scoring of any part needs. It holds no ledger, so it can go to a cluster."""

    scorer: Scorer
    shadow: Scorer | None  # of the model that waits for sign-off
    over_cap: pl.Series | None
    attacks: Attacks
    reference: Reference
    namer: LevelNamer
    folder: StateFolder

    def issue(
        self, skipped: Mapping[int, pl.Series], batch: Sequence[tuple[FileRecord, int]]
    ) -> list[Issued | None]:
        """Score these parts, but for their `skipped` rows. A part with no other row gives None."""
        read = thread_map(
            lambda at: parts.read_rows(self.folder, *at, skipped[at[0].number]), batch
        )
        found: list[Issued | None] = [None] * len(batch)
        filled = (at for at, rows in enumerate(read) if rows.height)
        for _, same in groupby(filled, lambda at: read[at].schema):
            places = list(same)
            results = self._issue_together([read[at] for at in places])
            for at, (stored, issued) in zip(places, results, strict=True):
                parts.write_scores(self.folder, *batch[at], stored)
                found[at] = issued
        return found

    def _issue_together(
        self, frames: Sequence[pl.DataFrame]
    ) -> Iterator[tuple[pl.DataFrame, Issued]]:
        """Score frames with the same columns as one. Yield each one's scores to store, and rest."""
        rows, scorer = pl.concat(frames, rechunk=True), self.scorer
        sheet, made, factors = scored = scorer.score(rows, self.over_cap)
        amount = scorer.settings.columns.amount or ""
        decided = made.decided.with_columns(
            rows[c.ROW],
            pl.when(_BY_MODEL).then(factors).alias(FACTOR),
            (rows[amount] if amount in rows else pl.lit(None, pl.Float64)).alias(_AMOUNT),
        )
        flag, attacked = decided[c.FLAG], decided[c.ATTACK].is_not_null()
        noted = flag | attacked | decided[c.RULE].is_not_null()
        stored, queue = self._stored(scored), sheet.with_columns(decided[c.ATTACK])
        seen, start = monitored(scorer.model.spec, rows, made.values, made.score), 0
        for frame in frames:
            own, start = slice(start, start + frame.height), start + frame.height
            # An attack has a finding of its own, and would pass for drift or for a surge of alerts.
            calm = [seen[own], frame]
            if attacked[own].any():
                calm = [each.filter(~attacked[own]) for each in calm]
            issued = Issued(
                rows=frame.height,
                sheet=sheet[own],
                flagged=queue[own][flag[own].arg_true()],
                decided=decided[own][noted[own].arg_true()],
                matches=Counter({each.name: int(each[own].sum()) for each in made.matched}),
                unlike_booked=sheet[UNLIKE][own].count() if UNLIKE in sheet else 0,
                counts=count(self.reference, calm[0], calm[1], self.namer),
            )
            yield stored[own], issued

    def _stored(self, scored: ScoredRows) -> pl.DataFrame:
        """Return what `parts.scan_scores` reads of these rows."""
        sheet, made, _ = scored
        decided, rated = made.decided, self.scorer.settings.traits.rated
        kept = [made.score.alias(c.SCORE), decided[c.FLAG], sheet["model"].alias(c.MODEL)]
        kept.append(made.rows[c.ROW])
        if rated:
            kept += [sheet["points"].alias(c.POINTS), sheet["rating"].alias(c.RATING)]
        referred = rated and decided[c.REVIEWED].any()
        if (
            self.scorer.policy.rules
            or self.over_cap is not None
            or self.attacks.records
            or referred
        ):
            kept += decided.drop(c.FLAG, c.ATTACK).get_columns()
        if self.shadow:
            other = self.shadow.decide(made.rows)
            kept += [other.score.alias(c.SHADOW_SCORE), other.decided[c.FLAG].alias(c.SHADOW_FLAG)]
            kept.append(
                pl.repeat(self.shadow.version, len(sheet), eager=True).alias(c.SHADOW_MODEL)
            )
        return pl.DataFrame(kept)

    def record(self, issued: Issued, path: str) -> Scoring:
        """Return the record of a file whose scores were written to `path`."""
        scorer, settings, decided = self.scorer, self.scorer.settings, issued.decided
        flag, reviewed, rule = decided[c.FLAG], decided[c.REVIEWED], decided[c.RULE]
        hits, priced = Counter(rule.drop_nulls()), bool(settings.columns.amount)
        by_rule = (rule != c.CAP).fill_null(False) if hits else None
        return Scoring(
            path=path,
            model=scorer.version,
            rows=issued.rows,
            flagged=issued.flagged.height,
            value=decided[_AMOUNT].filter(flag).sum() if priced else None,
            expected_loss=issued.flagged["expected_loss"].sum() if priced else None,
            reasons=Counter(decided[FACTOR].drop_nulls()),
            rules={
                each.name: RuleCount(matches=issued.matches[each.name], hits=hits[each.name])
                for each in scorer.policy.rules
            },
            blocked=0 if by_rule is None else (by_rule & flag & ~reviewed).sum(),
            unlike_booked=issued.unlike_booked,
            referred=(reviewed & rule.is_null()).sum() if settings.traits.rated else 0,
            rated=settings.traits.rated,
            capped=hits[c.CAP],
            attacks=self.attacks.among(decided.select(c.ROW, c.FLAG))
            if self.attacks.records
            else [],
            shadow=self.shadow and self.shadow.version,
        )
