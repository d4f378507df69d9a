"""Compare the model that waits for sign-off with the champion."""

from datetime import datetime

import polars as pl

from fraudjob import columns as c
from fraudjob.findings import Finding, Level
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.monitor.matured import results_start
from fraudjob.job.policy.ratings import migration
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.job.score.scorer import Decided, scorer_for
from fraudjob.labels.thinning import row_count
from fraudjob.model.training import Trained
from fraudjob.model.training_set import TrainingSet
from fraudjob.monitor.results import LEAST_POSITIVES, matured, versus_scores
from fraudjob.store import parts
from fraudjob.store.records.card import HeadToHead
from fraudjob.store.records.lending import Migration
from fraudjob.summary.policy import Shadow
from fraudjob.wording import percent, plural

_PREVIEW_ROWS, _PREVIEW_FILES = 20_000, 7


def review_waiting_model(run: Run, data: Dataset, rules: Rulebook) -> Shadow | None:
    """Say that a model waits, with the decisions that it would change and its results so far."""
    champion, version = data.store.champion.get(), data.waiting()
    if not (champion and version):
        return None
    command = f"fraudjob promote {version}"

    def report(level: Level, message: str) -> None:
        run.findings.append(
            Finding(level=level, kind="awaits_sign_off", message=message, command=command)
        )

    if data.champion() is None:
        message = (
            f"Nothing is scored until v{version} is signed off, since v{champion} no longer fits "
            "the settings or is retired. Read the new model's card, then promote it."
        )
        report("attention", message)
        return None
    issued = data.issued(results_start(data))
    shadowed = (
        issued.filter(pl.col(c.SHADOW_MODEL) > champion) if c.SHADOW_MODEL in issued else None
    )
    own = issued.clear() if shadowed is None else shadowed.filter(pl.col(c.SHADOW_MODEL) == version)
    if own.height:
        # The cap would cut both models' cases, so they are compared before it.
        flagged = own[c.FLAG] | own[c.RULE].eq_missing(c.CAP) if c.RULE in own else own[c.FLAG]
        flagged_by_new, scores = own[c.SHADOW_FLAG], [own[c.SCORE], own[c.SHADOW_SCORE]]
    else:
        rows = _latest_rows(data, data.store.cards[version].trained_to)
        made = [_decide(data, rules, each, rows) for each in (champion, version)]
        flagged, flagged_by_new = (each.decided[c.FLAG] for each in made)
        scores = [each.score for each in made]
    by_version = {champion: scores[0].to_numpy(), version: scores[1].to_numpy()}
    results, versions = (None, []) if shadowed is None else _results(matured(shadowed), data)
    rated = data.settings.traits.rated
    shadow = Shadow(
        version=version,
        champion=champion,
        command=command,
        rows=row_count(own) or len(flagged),
        newly_flagged=int((flagged_by_new & ~flagged).sum()),
        no_longer_flagged=int((flagged & ~flagged_by_new).sum()),
        migration=migration(data.settings.points, by_version) if rated else None,
        matured=results,
        matured_versions=versions,
    )
    changed = percent((shadow.newly_flagged + shadow.no_longer_flagged) / max(shadow.rows, 1))
    message = (
        f"Model v{version} awaits sign-off, and would change {changed} of the decisions on "
        f"{plural(shadow.rows, 'recent row')}. v{champion} decides until a person promotes it."
    )
    report("info", message)
    return shadow


def migration_from_champion(data: Dataset, table: TrainingSet, new: Trained) -> Migration | None:
    """Return how a new model's ratings of the latest loans differ from the champion's."""
    champion = data.store.champion.get()
    if not (data.settings.traits.rated and champion and data.champion()):
        return None
    rows = _latest_rows(data, new.card.trained_to)
    before = _decide(data, Rulebook(), champion, rows).score.to_numpy()
    after = new.model.score(table.values(rows, new.model.spec.features))
    return migration(data.settings.points, {champion: before, new.card.version: after})


def _latest_rows(data: Dataset, trained_to: datetime | None) -> pl.DataFrame:
    """Return the rows on which to preview a model that has scored none in the shadow."""
    files = [file for file in data.store.files.history("events") if file.contents.accepted]
    latest = parts.scan(data.store.folder, files[-_PREVIEW_FILES:], [c.ROW, c.TIME])
    latest = latest.top_k(_PREVIEW_ROWS, by=[c.TIME, c.ROW]).sort(c.ROW)
    rows = latest.collect()
    # Rows that the new model has learnt from would flatter it, so they serve only if all are such.
    later = rows.filter(pl.col(c.TIME) > trained_to) if trained_to else rows
    return data.widen(later if later.height else rows, [c.ID, *data.types])


def _decide(data: Dataset, rules: Rulebook, version: int, rows: pl.DataFrame) -> Decided:
    return scorer_for(data, version, rules, rows.select(pl.min(c.TIME)).item()).decide(rows)


def _results(rows: pl.DataFrame, data: Dataset) -> tuple[HeadToHead | None, list[int]]:
    """Compare the waiting models' scores with the champion's, at the champion's own volume."""
    if rows[c.LABEL].sum() < LEAST_POSITIVES:
        return None, []
    challenger = rows.with_columns(rows[c.SHADOW_SCORE].alias(c.SCORE), rows[c.ALERT].alias(c.FLAG))
    result = versus_scores(challenger, rows[c.SCORE].alias("champion"), data.settings)
    return result, rows[c.SHADOW_MODEL].unique().sort().to_list()
