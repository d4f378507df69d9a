"""Train a challenger, judge it, and store it with its card and its drift reference."""

import logging
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fraudjob import monitor, profile, report
from fraudjob.columns import DECLINED, FLAG, LABEL, ORDER, ROW, SCORE, TIME
from fraudjob.errors import CannotTrain
from fraudjob.features.calendar import local_time
from fraudjob.findings import Finding, Level
from fraudjob.job.audit import libraries
from fraudjob.job.history import (
    card_of,
    champion_model,
    entity_history,
    labelled,
    schema_of,
    stored_types,
    widen,
)
from fraudjob.job.progress import track
from fraudjob.job.scoresheet import watched
from fraudjob.job.timetable import attempt_now, last_attempt
from fraudjob.job.workspace import OpenJob, wall_clock
from fraudjob.model import promotion
from fraudjob.model.table import Table
from fraudjob.model.training import Trained, train
from fraudjob.settings import Settings, format_duration
from fraudjob.store import models
from fraudjob.summary.model import Contest, ModelCard

_WAITING_ROWS, _REFERENCE_ROWS, _LEAST_REFERENCE_ROWS = 20_000, 100_000, 5_000
_REFERENCE_SPAN = timedelta(days=28)
_PROFILED_CELLS = 60_000_000
log = logging.getLogger("fraudjob")


def table_of(job: OpenJob, settings: Settings | None = None) -> Table:
    """With `settings`, the features are those of the model that froze them."""
    history = entity_history(job, None, settings or job.settings)
    own = job.settings.model_copy(update={"timezone": (settings or job.settings).timezone})
    return Table(labelled(job, None).rows, partial(widen, job), history, own)


def waiting_rows(job: OpenJob) -> pl.DataFrame:
    """The latest rows that wait to be scored or were, and so look as rows do when they are new."""
    scored = [file.order for file in job.ledger.history() if file.scorings and not file.history_to]
    new = pl.col(LABEL).is_null() | pl.col(ORDER).is_in(scored)
    rows = labelled(job, None).rows.lazy().filter(new, ~pl.col(DECLINED).fill_null(False))
    return rows.sort(ORDER, TIME, ROW).tail(_WAITING_ROWS).collect()


def train_first_model(job: OpenJob) -> None:
    """Unless the last try failed on the very same rows and settings."""
    last, now = last_attempt(job), attempt_now(job)
    if not job.settings.labelled:
        message = "There is no model: set columns.label or source.labels once you have labels."
        job.remember(Finding(level="info", kind="no_model", message=message))
    elif last and last.findings and (last.data, last.settings) == (now.data, now.settings):
        job.remember(*last.findings)
    elif job.ledger.history():
        retrain(job, "the settings changed" if job.champion else "there is no model")


def retrain(job: OpenJob, why: str, *, asked: bool = False) -> None:
    """Nothing counts until one transaction records the model, so a kill only costs the time."""
    log.info("Training, because %s.", why)
    ledger, version = job.ledger, job.ledger.last_number("card") + 1

    def spread(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        trials = list(items)
        return track(job.spread(function, trials), "Searching", len(trials))

    try:
        if not job.settings.labelled:
            raise CannotTrain("Training needs columns.label or source.labels.")
        table = table_of(job)
        if not asked and champion_model(job) and not _has_news(job, table):
            message = "Retraining is due, and waits until new labels have matured."
            job.remember(Finding(level="info", kind="no_new_labels", message=message))
            return
        trained = train(table, waiting_rows(job), schema_of(job), version, spread)
    except CannotTrain as error:
        stays = f" v{job.champion} stays in use." if champion_model(job) else ""
        level: Level = "failed" if asked else "attention"
        finding = Finding(level=level, kind="cannot_train", message=f"{error}{stays}")
        with ledger.transaction():
            job.remember(finding)
            _note_attempt(job, finding.model_copy(update={"level": "attention"}))
        return

    recent = _recent(table)
    values = table.values(recent, trained.model.spec.inputs)
    broken_promise = promotion.rate_objection(trained, recent, values)
    # With no champion to fall back on, the threshold gives way rather than the model.
    if broken_promise and not champion_model(job) and trained.card.rule != "fixed":
        trained = promotion.keeping_its_promise(trained, values)
    card = _judged(job, table, trained, broken_promise)
    outcome = _outcome(card, why)
    reference = _reference(trained, recent, values)
    page = report.render_card(card, job.settings.name, job.settings.kind)
    models.save(job.state, version, trained.model, page)
    deep_profile = _profile(job, table)
    with ledger.transaction():
        ledger.set_note("card", version, card)
        ledger.set_note("reference", version, reference)
        _note_attempt(job, *([outcome] if card.outcome == "rejected" else []))
        ledger.save_run(job.run, trained=version, deep_profile=deep_profile)
        job.remember(outcome, *card.findings)
        if not job.champion:
            history_to = labelled(job, None).mature_to or wall_clock()
            for file in ledger.history():
                ledger.save_file(file, history_to=history_to)
        if card.outcome != "rejected":
            ledger.set_fact("champion", version)
    log.info("%s", outcome.message)


def _note_attempt(job: OpenJob, *setbacks: Finding) -> None:
    job.ledger.set_note("attempt", 0, attempt_now(job).model_copy(update={"findings": [*setbacks]}))


def _has_news(job: OpenJob, table: Table) -> bool:
    last, card = last_attempt(job), card_of(job, job.ledger.last_number("card"))
    now = attempt_now(job)
    if not last or (last.settings, last.withdrawals) != (now.settings, now.withdrawals):
        return True
    return card.mature != table.span(table.everything)


def _judged(job: OpenJob, table: Table, trained: Trained, rate_objection: str | None) -> ModelCard:
    card, contest = trained.card, _contest(job, table, trained)
    rival = champion_model(job) is not None
    objection = promotion.leak_objection(card, table) or promotion.contest_objection(contest)
    outcome, reason = "promoted", "it is not worse than the champion on the rows since"
    if objection or (rival and rate_objection):
        outcome, reason = "rejected", objection or rate_objection or ""
    elif not job.champion:
        outcome, reason = "first", "it is the first model"
    elif contest is None:
        outcome, reason = "untested", "there was no fair way to compare it with the champion"
    findings = list(_card_findings(job, card))
    if rate_objection and not rival:
        message = f"Watch v{card.version}'s queue: {rate_objection}."
        if card.rule != "fixed":
            message += " The threshold was moved to flag the promised share."
        findings.append(Finding(level="attention", kind="alert_rate", message=message))
    return ModelCard.model_validate(
        dict(card)
        | {
            "created": job.settings.local(job.clock),
            "contest": contest,
            "outcome": outcome,
            "outcome_reason": reason,
            "findings": findings,
            "files": [file.sha256 for file in job.ledger.history()],
            "libraries": libraries(),
        }
    )


def _contest(job: OpenJob, table: Table, trained: Trained) -> Contest | None:
    champion = champion_model(job)
    if champion is None or job.champion is None:
        return None
    held = card_of(job, job.champion)
    # A champion that reads a leak would win every time.
    if any(each.kind == "leak" and each.column in held.inputs for each in trained.card.left_out):
        return None
    if held.trained_to:
        later = pl.col(TIME) > held.trained_to
    else:
        known = [file.order for file in job.ledger.history() if file.sha256 in held.files]
        later = ~pl.col(ORDER).is_in(known)
    unseen = np.flatnonzero(table.rows.select(later).to_series())
    frozen = champion.spec.settings
    old = table if frozen == job.settings.for_features() else table_of(job, frozen)
    return promotion.contest(table, trained, champion, old, job.champion, unseen)


def _card_findings(job: OpenJob, card: ModelCard) -> Iterator[Finding]:
    last = job.ledger.last_number("card")
    told = {each.column for each in card_of(job, last).left_out} if last else set()
    if leaks := [each for each in card.left_out if each.kind == "leak"]:
        named = " ".join(f'"{each.column}": {each.reason}.' for each in leaks[:3])
        rest = ", ".join(f'"{each.column}"' for each in leaks[3:40])
        yield Finding(
            level="info" if told.issuperset(each.column for each in leaks) else "attention",
            kind="leak",
            column=leaks[0].column if len(leaks) == 1 else None,
            message=f"The leak guard left out {len(leaks)} column{'s' * (len(leaks) > 1)}. "
            f"{named}{rest and ' Also: '}{rest}{rest and '.'} List one in columns.trust only if it "
            "is known when a row is scored.",
        )
    if job.settings.columns.time and card.split == "stratified":
        message = "The rows have too few distinct times for a time split, so it is stratified."
        yield Finding(level="info", kind="short_history", message=message)
    elif job.settings.columns.time and timedelta(days=card.gap_days) < job.settings.maturity:
        gap = format_duration(job.settings.maturity)
        yield Finding(
            level="info",
            kind="short_history",
            message=f"The history is too short to keep {gap} between training and test rows, so "
            f"the gap is {card.gap_days:g} days. The test figures may flatter the model.",
        )


def _outcome(card: ModelCard, why: str) -> Finding:
    if card.outcome == "rejected":
        return Finding(
            level="attention",
            kind="not_promoted",
            message=f"Model v{card.version} was not promoted: {card.outcome_reason}. "
            "If you have checked it and want it all the same, promote it.",
            command=f"fraudjob promote {card.version}",
        )
    message = (
        f"Model v{card.version} was promoted: {card.outcome_reason}. It was trained because {why}."
    )
    if card.outcome == "first":
        message = f"Model v{card.version}, the first, was trained on {card.fitted.rows:,} rows."
    return Finding(level="info", kind="promoted", message=message)


def _recent(table: Table) -> pl.DataFrame:
    """An even sample of the last four weeks, or of enough rows."""
    rows = table.rows
    if table.settings.columns.time:
        last = rows.select((pl.col(TIME) > pl.max(TIME) - _REFERENCE_SPAN).sum()).item()
        rows = rows.filter(pl.col(TIME) >= rows[TIME].tail(max(last, _LEAST_REFERENCE_ROWS))[0])
    return _evenly(rows, _REFERENCE_ROWS)


def _evenly(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    if rows.height <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(rows.height, most, replace=False))]


def _reference(trained: Trained, rows: pl.DataFrame, values: pl.DataFrame) -> monitor.Reference:
    spec = trained.model.spec
    score = pl.Series(SCORE, trained.model.score(values))
    inputs = [
        monitor.Watched(
            name=each.name,
            title=each.title,
            column=each.columns[0],
            family=each.family,
            importance=share,
        )
        for each, share in zip(spec.inputs, spec.importance, strict=True)
    ]
    return monitor.freeze(
        watched(rows, values, score, (score >= spec.threshold).alias(FLAG)), inputs
    )


def _profile(job: OpenJob, table: Table) -> str | None:
    """Stores the profile of the training rows; returns the deep profile's path."""
    settings = job.settings
    types = stored_types(schema_of(job), settings)
    rows = _evenly(table.rows, _PROFILED_CELLS // max(len(types), 10))
    rows = widen(job, rows, list(types)).select(LABEL, TIME, *types)
    rows = (
        rows.with_columns(local_time(settings.timezone))
        if settings.columns.time
        else rows.drop(TIME)
    )
    full = profile.profile(rows, types, amount=settings.columns.amount, options=settings.profile)
    job.ledger.set_note("profile", job.run.number, full)
    if not settings.profile.deep:
        return None
    log.info("Writing the deep profile.")
    path = job.out("profile.html")
    (job.dir / path).parent.mkdir(parents=True, exist_ok=True)
    failure = profile.write_deep_profile(rows, types, job.dir / path, title=settings.name)
    if failure:
        message = f"The deep profile was not written: {failure}."
        job.remember(Finding(level="info", kind="deep_profile", message=message))
    return None if failure else path
