"""Whether the model that will score next is fit for use, and is what the settings ask for."""

from collections.abc import Iterator

from fraudjob.findings import Finding
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.in_force import cutoffs
from fraudjob.job.train.due import settings_not_in_force
from fraudjob.monitor.fitness import check_fitness
from fraudjob.policy.cutoff import Cutoff, Cutoffs
from fraudjob.settings import FILE_NAME
from fraudjob.store.records.card import ModelCard
from fraudjob.summary.monitor import Health
from fraudjob.wording import percent

_MOST_DECLINED = 0.5


def review_champion(run: Run, data: Dataset, health: Health | None) -> None:
    """Add a finding for each reason why the champion is not fit for use. Runs after training."""
    card = data.store.cards.get(data.store.champion.get())
    if card is None or data.champion() is None:
        return
    performance = health.performance if health else None
    live = performance if performance and performance.model == card.version else None
    run.findings += check_fitness(card, _labelled_rows(data, card), live, data.settings)
    offered = cutoffs(data, card.version)
    run.findings += _check_declines(offered.in_force(data.settings.decision))
    run.findings += _check_settings(data, offered)


def _labelled_rows(data: Dataset, card: ModelCard) -> int:
    """Count the rows that had a label or a status when the model was trained."""
    known, lists = set(card.files), data.settings.source.labels
    learnt = (file for file in data.store.files.history("events") if file.sha256 in known)
    return sum(file.contents.accepted for file in learnt if file.contents.statuses or lists)


def _check_declines(cutoff: Cutoff) -> Iterator[Finding]:
    if cutoff.rule == "profit" and cutoff.alert_rate > _MOST_DECLINED:
        message = (
            f"The cut-off turns down {percent(cutoff.alert_rate)} of loans like those that were "
            "granted, since it expects them to lose money. Check margin, loss_given_default and "
            'lifetime_factor under [decision]. If they are right, set rule = "approval" '
            f"and approval = {max(1 - cutoff.alert_rate, 0.01):.2f}."
        )
        yield Finding(level="attention", kind="declines_most", message=message)


def _check_settings(data: Dataset, offered: Cutoffs) -> Iterator[Finding]:
    store, card = data.store, offered.card
    tables = settings_not_in_force(store, data.settings, card.version)
    if not offered.can_follow(data.settings.decision):
        tables = [*(name for name in tables if name != FILE_NAME), "[decision]"]
    if tables:
        waiting = data.waiting()
        ready = waiting and not settings_not_in_force(store, data.settings, waiting)
        way_out = f"Sign v{waiting} off" if ready else "Train a new model"
        message = (
            f"Changed settings are not in force: v{card.version} scores, and was trained before "
            f"the change to {', '.join(tables)}. {way_out}, or put the settings back."
        )
        yield Finding(
            level="attention",
            kind="settings_not_in_force",
            message=message,
            command=f"fraudjob promote {waiting}" if ready else "fraudjob train",
        )
