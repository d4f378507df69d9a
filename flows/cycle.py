"""One run of a job. The command, the schedule, a backtest and `Job.run` all come here."""

from contextlib import closing
from datetime import date
from pathlib import Path

from fraudjob.job.admin.retention import apply_retention
from fraudjob.job.context import Command, open_job, start_run
from fraudjob.job.dataset import Dataset
from fraudjob.job.notify.alarm import alarm_if_crashing
from fraudjob.job.policy.changes import log_settings
from fraudjob.job.policy.rulebook import Rulebook
from fraudjob.job.report.step import report_failure, write_index
from fraudjob.job.train.step import needs_first_model, reason_to_retrain
from fraudjob.parallel import ParallelMap, local_map
from fraudjob.profile import DeepWorker
from fraudjob.settings import Settings
from fraudjob.summary.run import Summary

from . import steps


def cycle(
    job: Path, command: Command = "run", as_of: date | None = None, workers: ParallelMap = local_map
) -> Summary:
    """Take in what is new, score it, retrain if that is due, and report.

    A step that fails returns None and becomes a finding, and the others still do what they can.
    """
    with open_job(job) as (store, settings), closing(DeepWorker()) as deep:
        data = Dataset(store, settings, as_of)
        run = start_run(store, settings, command, data.as_of)
        alarm_if_crashing(run)
        log_settings(run, settings)
        health = training_profile = shadow = None

        steps.pull(run, settings)
        if settings.tables:
            steps.pull_tables(run, settings)
        history_is_safe = steps.verify(run) and steps.ingest(run, data, workers)
        ready = history_is_safe and (not settings.features.sql or steps.check_sql(run, data))
        has_sql = settings.rules or settings.decision.margin_columns
        rules = steps.check_rules(run, data) if ready and has_sql else Rulebook()
        if ready and rules:
            steps.profile(run, data, workers)
            if needs_first_model(run, data):
                _load_ahead(deep, settings)
                steps.train_first_model(run, data, workers)
            if any(file.place.history_to for file in store.files.pending()):
                steps.recheck(run, data)  # the first model tells which of their faults matter
            steps.score(run, data, rules, workers)
            if settings.tables:
                steps.check_matches(run, data)
            steps.publish(run, settings)
            health = steps.monitor(run, data)
            if reason := reason_to_retrain(run, data, health):
                _load_ahead(deep, settings)
                steps.retrain(run, data, reason, workers)
            if run.record.trained:
                training_profile = steps.profile_training_rows(run, data, deep)
            steps.review_champion(run, data, health)
            if store.waiting.get():
                shadow = steps.review_waiting_model(run, data, rules)
        summary = steps.report(run, data, health, training_profile, shadow)
        summary = steps.notify(run, summary or report_failure(run, data), settings)

        apply_retention(store, settings)
        write_index(store, settings)
        return summary


def _load_ahead(deep: DeepWorker, settings: Settings) -> None:
    """Have the deep profile's library load during the training that it follows."""
    if settings.profile.deep and settings.labelled:
        deep.start()
