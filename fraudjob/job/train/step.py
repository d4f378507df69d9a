"""The training steps: train a challenger, judge it, and store it with its card."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fraudjob.errors import CannotTrain
from fraudjob.findings import Finding
from fraudjob.job.admin.actions import make_champion
from fraudjob.job.admin.log import THE_JOB, record
from fraudjob.job.context import Run, wall_clock
from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.step import assemble, with_booked_loans
from fraudjob.job.policy.in_force import with_test_figures
from fraudjob.job.policy.shadow import migration_from_champion
from fraudjob.job.train.card_facts import with_job_facts
from fraudjob.job.train.drift_reference import drift_reference, recent_rows
from fraudjob.job.train.due import attempt_now, keep_champions_settings, trained_with, why_due
from fraudjob.job.train.judging import announcement, judge
from fraudjob.job.train.training_rows import training_set, waiting_rows
from fraudjob.job.train.volumes import with_latest_scores
from fraudjob.job.verify.step import verify
from fraudjob.model import promotion
from fraudjob.model.training import train
from fraudjob.model.training_set import TrainingSet
from fraudjob.parallel import ParallelMap
from fraudjob.policy.cutoff import Cutoffs
from fraudjob.progress import track
from fraudjob.report.pages import render_card
from fraudjob.settings.policy import ABSOLUTE_RULES
from fraudjob.store import models, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.runs import TrainingAttempt
from fraudjob.summary.monitor import Health

log = logging.getLogger("fraudjob")


def needs_first_model(run: Run, data: Dataset) -> bool:
    """Return whether there is no model to score with, and this run has not tried to train one."""
    awaited = data.waiting() and run.command != "train"
    return data.champion() is None and not (run.record.trained or awaited)


def reason_to_retrain(run: Run, data: Dataset, health: Health | None) -> str | None:
    """Return why this run should train a successor to the champion, if it should."""
    if run.record.trained or data.champion() is None:
        return None
    if run.command == "train":
        return "you asked"
    return why_due(data.store, data.settings, _now(data), health.retrain_reason if health else None)


def train_first_model(run: Run, data: Dataset, parallel_map: ParallelMap) -> None:
    """Train the first model. Skip if the last attempt failed with the same data and settings."""
    last, now = data.store.last_attempt.get(), _now(data)
    if run.command == "train":
        retrain(run, data, "you asked", parallel_map)
    elif not data.settings.labelled:
        message = "There is no model: set columns.label or source.labels once you have labels."
        run.remember(Finding(level="info", kind="no_model", message=message))
    elif last and last.findings and (last.data, last.settings) == (now.data, now.settings):
        run.remember(*last.findings)
    elif data.store.files.history(last=1):
        retired = data.store.retired_models.get().get(champion := data.store.champion.get() or 0)
        why = "the settings changed" if champion else "there is no model"
        why = f"v{champion} was retired: {retired}" if retired else why
        retrain(run, data, why, parallel_map)


def retrain(run: Run, data: Dataset, why: str, parallel_map: ParallelMap) -> None:
    """Train a model and store it. One transaction records it, so a kill costs only the time."""
    log.info("Training, because %s.", why)
    store, settings, version = data.store, data.settings, data.store.cards.last_number() + 1

    def tracked(
        function: Callable[[Any], Any], items: Iterable[Any], threads: int = 0
    ) -> Iterator[Any]:
        return track(
            parallel_map(function, trials := list(items), threads), "Searching", len(trials)
        )

    try:
        if not settings.labelled:
            raise CannotTrain("Training needs columns.label or source.labels.")
        verify(run, thorough=True)  # training reads every stored row anyway
        rows = training_set(data)
        if run.command != "train" and data.champion() and not _has_news(data, rows):
            message = "Retraining is due, and waits until new labels have matured."
            run.remember(Finding(level="info", kind="no_new_labels", message=message))
            return
        trained = train(rows, waiting_rows(data), store.schema.get(), version, tracked)
    except CannotTrain as error:
        _record_failure(run, data, str(error))
        return

    trained = with_latest_scores(data, rows, trained)
    recent = recent_rows(rows, trained.model)
    values = rows.values(recent, trained.model.spec.features)
    exact = Cutoffs(trained.card, trained.policy).on_latest_rows(settings.decision)
    rate_objection = None if exact else promotion.rate_objection(trained, recent, values)
    # With no champion to fall back on, the threshold gives way rather than the model.
    if rate_objection and not data.champion() and trained.card.rule not in ABSOLUTE_RULES:
        trained = promotion.with_promised_alert_rate(trained, recent, values)
    card = with_job_facts(judge(data, rows, trained, rate_objection), trained.model.spec, data)
    card = with_test_figures(Cutoffs(card, trained.policy), trained.test_scores, data)
    card, trained = assemble(card, trained, rows, data), with_booked_loans(data, rows, trained)
    card = card.replace(migration=migration_from_champion(data, rows, trained))
    outcome = announcement(card, why)
    reference = drift_reference(trained, rows, recent, values, data.namer)
    page = render_card(card, settings.name, settings.kind)
    models.save(store.folder, version, trained.model.spec, trained.model.trees, page)
    parts.write_test_scores(store.folder, version, trained.test_scores)
    with store.transaction():
        keep_champions_settings(store, settings)
        store.cards[version], store.drift_references[version] = card, reference
        store.policies[version] = trained.policy
        store.last_attempt.set(
            _now(data).replace(findings=[outcome] * (card.outcome == "rejected"))
        )
        store.trained_with[version] = trained_with(settings)
        store.seals.add(store.folder.model(version))
        run.save(trained=version)
        run.remember(outcome, *card.findings)
        for file in () if store.champion.get() else store.files.history():
            history_to = data.labelled().mature_to or wall_clock()
            store.files.save(file.replace(place={"history_to": history_to}))
        _put_in_place(store, card, why)
    log.info("%s", outcome.message)


def _put_in_place(store: Store, card: ModelCard, why: str) -> None:
    """Make a new model the champion or the one that waits, as its card says, and log that."""
    version, reason = card.version, f"{card.outcome_reason}; trained because {why}"
    if card.outcome == "first":
        reason = card.outcome_reason
    if card.outcome == "rejected":
        record(store, "model", f"v{version} was not promoted", THE_JOB, reason)
    elif card.outcome == "waiting":
        store.waiting.set(version)
        record(store, "model", f"v{version} awaits sign-off", THE_JOB, reason)
    else:
        make_champion(store, version, THE_JOB, reason)


def _now(data: Dataset) -> TrainingAttempt:
    return attempt_now(data.store, data.settings, data.clock)


def _record_failure(run: Run, data: Dataset, message: str) -> None:
    if data.champion():
        message += f" v{data.store.champion.get()} stays in use."
    if data.settings.labelled and data.labelled().open_vintages:
        message += ' To learn from loans that are still open, set labels.horizon, such as "1y".'
    finding = Finding(level="attention", kind="cannot_train", message=message)
    with data.store.transaction():
        run.remember(finding.replace(level="failed") if run.command == "train" else finding)
        data.store.last_attempt.set(_now(data).replace(findings=[finding]))


def _has_news(data: Dataset, rows: TrainingSet) -> bool:
    last, now, cards = data.store.last_attempt.get(), _now(data), data.store.cards
    if not last or (last.settings, last.withdrawals) != (now.settings, now.withdrawals):
        return True
    return cards[cards.last_number()].mature != rows.span(rows.everything)
