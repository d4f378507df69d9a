"""When retraining is due. This reads only the ledger, so `status` can afford it."""

import hashlib
import json
from datetime import date, datetime, timedelta
from typing import Any

from fraudjob.settings import FILE_NAME, Settings
from fraudjob.store.ledger import Store
from fraudjob.store.records.runs import TrainedWith, TrainingAttempt

_PAUSE = timedelta(days=3)  # between tries that drift or decay bring forward


def _fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _recipe(settings: Settings) -> dict[str, Any]:
    """Return the settings that go into a model."""
    tables = [
        each.model_dump(exclude={"source", "query", "cursor"}, exclude_defaults=True)
        for each in settings.tables
    ]
    more: dict[str, Any] = {"tables": tables} if tables else {}
    if settings.training.model == "scorecard":  # whose trees are rounded to the scale
        more["points"] = settings.points.model_dump(include={"base", "odds", "double"})
    return more | settings.model_dump(
        mode="json",
        include={"kind", "timezone", "columns", "labels", "features", "training"},
        exclude={
            "training": {"retrain", "promote"},
            "columns": {"keep", "segments", "incumbent_order"},
            "labels": {"ended"},
        },
        exclude_defaults=True,
    )


def _latest_recipe(store: Store, settings: Settings) -> dict[str, Any]:
    """Return the recipe in the form that the latest model's fingerprint was taken of.

    In format 1 that held [decision]. A change to it that such a model can follow counts as none.
    """
    version, recipe = store.cards.last_number(), _recipe(settings)
    trained = store.policies.get(version)
    if not trained or trained.validation:
        return recipe
    from fraudjob.policy.cutoff import Cutoffs  # `status` need not load NumPy

    offered, decision = Cutoffs(store.cards[version], trained), settings.decision
    decision = offered.trained_decision if offered.can_follow(decision) else decision
    return recipe | settings.replace(decision=decision).model_dump(
        mode="json", include={"decision"}, exclude_defaults=True
    )


def trained_with(settings: Settings) -> TrainedWith:
    """Return the fingerprints to keep with a model that is trained under these settings."""
    return TrainedWith(
        tables={name: _fingerprint(each) for name, each in _recipe(settings).items()}
    )


def settings_not_in_force(store: Store, settings: Settings, version: int) -> list[str]:
    """Return the tables of fraudjob.toml that have changed since this model was trained."""
    if then := store.trained_with.get(version):
        differing = then.tables.items() ^ trained_with(settings).tables.items()
        # A table with only keys that go into no model, such as `retrain`, is as good as none.
        changed = sorted({name for name, mark in differing if mark != _fingerprint({})})
        return [
            name if name in ("kind", "timezone", FILE_NAME) else f"[{name}]" for name in changed
        ]
    last = store.last_attempt.get()  # all that format 1 kept
    now = _fingerprint(_latest_recipe(store, settings))
    return [FILE_NAME] * bool(last and last.settings != now)


def keep_champions_settings(store: Store, settings: Settings) -> None:
    """Record what a champion of format 1 was trained with, before a new attempt hides that."""
    if (version := store.champion.get()) and not store.trained_with.get(version):
        unknown = dict.fromkeys(settings_not_in_force(store, settings, version), "")
        store.trained_with[version] = TrainedWith(tables=trained_with(settings).tables | unknown)


def attempt_now(store: Store, settings: Settings, clock: datetime | None) -> TrainingAttempt:
    """Return the fingerprints of the data and settings that a training would have now."""
    files = store.files.history()
    bringing = [f.place.order for f in files if f.contents.statuses or settings.source.labels]
    recipe, stored = _latest_recipe(store, settings), store.related.get()
    # A model is due once a table that was empty has rows.
    if empty := [
        t.name for t in settings.tables if not (t.name in stored and stored[t.name].accepted)
    ]:
        recipe["empty tables"] = empty
    return TrainingAttempt(
        clock=clock,
        data=_fingerprint([bringing, str(clock)]),
        settings=_fingerprint(recipe),
        withdrawals=store.withdrawals.get(),
    )


def next_retrain(store: Store, settings: Settings) -> date | None:
    """Return the day, by the job's clock, on which retraining falls due."""
    last, every = store.last_attempt.get(), settings.retrain_every
    if (
        not (store.champion.get() and last and last.clock and settings.columns.time)
        or every is None
    ):
        return None
    return (settings.local(last.clock) + every).date()


def why_due(
    store: Store, settings: Settings, now: TrainingAttempt, trouble: str | None
) -> str | None:
    """Return why the champion needs a successor, if it does. `trouble` is drift or decay."""
    last, due = store.last_attempt.get(), next_retrain(store, settings)
    if last is None or settings.retrain_every is None or not settings.labelled:
        return None
    if now.settings != last.settings:
        return "the settings changed"
    if now.withdrawals != last.withdrawals:
        return "a file that the model learnt from was discarded"
    if last.clock and (clock := store.files.clock()) and last.clock - clock > timedelta(days=31):
        return "the clock was ahead of the data at the last training"
    if now.data == last.data:
        return None
    if any(finding.kind == "cannot_train" for finding in last.findings):
        return "the last try failed"
    if due is None or now.clock is None or last.clock is None:
        return "new labels arrived"
    today, then = (settings.local(each).date() for each in (now.clock, last.clock))
    if today >= due:
        return "it was due"
    return f"of {trouble}" if trouble and today - then >= _PAUSE else None
