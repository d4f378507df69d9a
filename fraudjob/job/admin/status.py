"""`fraudjob status` and `fraudjob models`, which never wait for a run's lock."""

from pathlib import Path

from fraudjob.job.context import open_job
from fraudjob.job.train.due import next_retrain
from fraudjob.settings import Decision, Settings
from fraudjob.store import lifecycle
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.server_home import ServerHome
from fraudjob.summary.run import FileAccount, ModelEntry, Status

_RUNS_SHOWN = 10
_SHOWN_AS = {"held": "held", "crashed": "held", "refused": "refused", "repeat": "repeat"}


def status(job_dir: Path) -> Status:
    """Return the last runs, held files, unsent mail, model, labels and next run."""
    with open_job(job_dir, write=False) as (store, settings):
        stuck, champion = store.files.in_state(*lifecycle.HELD, "refused"), store.champion.get()
        home = ServerHome(job_dir)
        return Status(
            name=settings.name,
            clock=settings.local(store.files.clock()),
            running=store.folder.is_being_written(),
            runs=[run.entry for run in store.runs.latest(_RUNS_SHOWN) if run.entry],
            held=[account_of(file, settings) for file in stuck],
            unsent_mail=len(store.outbox),
            model=_entry(store, settings, champion) if champion else None,
            waiting=_entry(store, settings, waiting) if (waiting := store.waiting.get()) else None,
            rolled_back=store.rolled_back.get(),
            labels=store.label_coverage.get(),
            next_retrain=next_retrain(store, settings),
            next_run=settings.local(home.next_run()) if home.is_served() else None,
        )


def models(job_dir: Path) -> list[ModelEntry]:
    """Return every stored model, oldest first."""
    with open_job(job_dir, write=False) as (store, settings):
        return [_entry(store, settings, n) for n in range(1, store.cards.last_number() + 1)]


def _entry(store: Store, settings: Settings, version: int) -> ModelEntry:
    card, trained = store.cards[version], store.policies.get(version)
    if trained and settings.decision != Decision.model_validate(trained.decision):
        from fraudjob.job.dataset import Dataset  # these are slow to import
        from fraudjob.job.policy.in_force import cutoffs

        offered = cutoffs(Dataset(store, settings), version)
        card = card.replace(threshold=offered.in_force(settings.decision).threshold)
    signed = store.folder.signed_card(version)
    page = signed if signed.exists() else store.folder.card(version)
    return ModelEntry(
        **card.model_dump(include={"version", "outcome", "outcome_reason", "threshold"}),
        **card.test.model_dump(include={"roc_auc", "average_precision", "ks"}),
        champion=version == store.champion.get(),
        waiting=version == store.waiting.get(),
        trained_to=card.fitted.end,
        card=page.relative_to(store.folder.job_dir).as_posix(),
    )


def account_of(file: FileRecord, settings: Settings) -> FileAccount:
    """Return what became of a file and its rows, as reports and `status` show it."""
    fresh = [scoring for scoring in file.outputs.scorings if not scoring.reported]
    return FileAccount(
        **file.model_dump(include={"name", "role", "sha256"}),
        **file.contents.model_dump(include={"rows", "accepted", "repeated", "rejected"}),
        **file.outputs.model_dump(include={"rejects", "anomalies"}),
        status=_SHOWN_AS.get(file.state, "scored" if fresh else "stored"),
        scored=sum(scoring.rows for scoring in fresh),
        start=settings.local(file.contents.start),
        end=settings.local(file.contents.end),
        scores=fresh[-1].path if fresh else None,
        earlier=file.reported,
    )
