"""Whether a trained model is promoted, and what its reader should know of it."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from fraudjob.columns import ORDER, TIME
from fraudjob.features.family import feature_settings
from fraudjob.findings import Finding
from fraudjob.job.dataset import Dataset
from fraudjob.job.report.audit import libraries
from fraudjob.job.train.training_rows import training_set
from fraudjob.model import promotion
from fraudjob.model.choice.leaks import trust_line
from fraudjob.model.training import Trained
from fraudjob.model.training_set import TrainingSet
from fraudjob.privacy import mask
from fraudjob.settings import format_duration
from fraudjob.settings.policy import ABSOLUTE_RULES
from fraudjob.store.records.card import Contest, ModelCard
from fraudjob.wording import plural


def judge(
    data: Dataset, table: TrainingSet, trained: Trained, rate_objection: str | None
) -> ModelCard:
    """Return the model's card, with whether it is promoted and why."""
    card, contest = trained.card, _contest(data, table, trained)
    rival, champion = data.champion() is not None, data.store.champion.get()
    objection = promotion.leak_objection(card, table) or promotion.contest_objection(contest)
    if rival and champion:
        objection = objection or promotion.chance_objection(card, data.store.cards[champion])
    outcome, reason = "promoted", "it is not worse than the champion on the rows since"
    if objection or (rival and rate_objection):
        outcome, reason = "rejected", objection or rate_objection or ""
    elif not champion:
        outcome, reason = "first", "it is the first model"
    elif contest is None:
        outcome, reason = "untested", "there was no fair way to compare it with the champion"
    if outcome in ("promoted", "untested") and _needs_a_person(data):
        outcome = "waiting"
    findings = list(_card_findings(data, card))
    if rate_objection and not rival:
        message = f"Watch v{card.version}'s queue: {rate_objection}."
        if card.rule not in ABSOLUTE_RULES:
            message += (
                " The threshold was moved to keep that promise; the test figures are from before."
            )
        findings.append(Finding(level="attention", kind="alert_rate", message=message))
    return card.replace(
        created=data.settings.local(data.clock),
        contest=contest,
        outcome=outcome,
        outcome_reason=mask(reason),
        findings=findings,
        files=[f.sha256 for role in (None, "verdicts") for f in data.store.files.history(role)],
        libraries=libraries(),
    )


def _needs_a_person(data: Dataset) -> bool:
    return data.settings.needs_sign_off or data.store.rolled_back.get() is not None


def _contest(data: Dataset, table: TrainingSet, trained: Trained) -> Contest | None:
    champion, held = data.champion(), data.store.cards.get(data.store.champion.get())
    if champion is None or held is None:
        return None
    # A champion that reads a leak would win every time.
    if any(each.kind == "leak" and each.column in held.inputs for each in trained.card.left_out):
        return None
    if held.trained_to:
        later = pl.col(TIME) > held.trained_to
    else:
        known = [
            file.place.order for file in data.store.files.history() if file.sha256 in held.files
        ]
        later = ~pl.col(ORDER).is_in(known)
    unseen = np.flatnonzero(table.rows.select(later).to_series())
    frozen = champion.spec.settings
    old = table if frozen == feature_settings(data.settings) else training_set(data, frozen)
    return promotion.contest(table, trained, champion, old, held.version, unseen)


def _card_findings(data: Dataset, card: ModelCard) -> Iterator[Finding]:
    last = data.store.cards.get(data.store.cards.last_number())
    told = {each.column for each in last.left_out} if last else set()
    if leaks := [each for each in card.left_out if each.kind == "leak"]:
        named = " ".join(f'"{each.column}": {each.reason}.' for each in leaks[:3])
        rest = ", ".join(f'"{each.column}"' for each in leaks[3:40])
        trusted = data.settings.columns.trust
        yield Finding(
            level="info" if told.issuperset(each.column for each in leaks) else "attention",
            kind="leak",
            column=leaks[0].column if len(leaks) == 1 else None,
            message=f"The leak guard left out {plural(len(leaks), 'column')}. "
            f"{named}{rest and ' Also: '}{rest}{rest and '.'} Only if a column is known when a "
            f"row is scored, keep it under [columns] with: {trust_line(leaks[0].column, trusted)}",
        )
    if data.settings.labels.horizon and not data.settings.labels.reported:
        message = (
            "Without labels.reported, a loan that went bad after the horizon may count as bad. "
            "The scores then overstate the rate at the horizon; name the column of default dates."
        )
        yield Finding(level="info", kind="undated_horizon", message=message)
    if data.settings.columns.time and card.split == "stratified":
        message = "The rows have too few distinct times for a time split, so it is stratified."
        yield Finding(level="info", kind="short_history", message=message)
    elif data.settings.columns.time and timedelta(days=card.gap_days) < data.settings.maturity:
        gap = format_duration(data.settings.maturity)
        yield Finding(
            level="info",
            kind="short_history",
            message=f"The history is too short to keep {gap} between training and test rows, so "
            f"the gap is {card.gap_days:g} days. The test figures may flatter the model.",
        )


def announcement(card: ModelCard, why: str) -> Finding:
    """Return the finding that tells of a new model, which was trained because `why`."""
    if card.outcome == "rejected":
        return Finding(
            level="attention",
            kind="not_promoted",
            message=f"Model v{card.version} was not promoted: {card.outcome_reason}. "
            "If you have checked it and want it all the same, promote it.",
            command=f"fraudjob promote {card.version}",
        )
    did = "may be signed off" if card.outcome == "waiting" else "was promoted"
    message = f"Model v{card.version} {did}: {card.outcome_reason}. It was trained because {why}."
    if card.outcome == "first":
        message = f"Model v{card.version}, the first, was trained on {card.fitted.rows:,} rows."
    return Finding(
        level="info",
        kind="challenger" if card.outcome == "waiting" else "promoted",
        message=message,
        command=f"fraudjob promote {card.version}" if card.outcome == "waiting" else None,
    )
