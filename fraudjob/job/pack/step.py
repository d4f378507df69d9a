"""Make a new model's card into a validator's pack."""

from dataclasses import replace

import polars as pl

from fraudjob.columns import DECLINED, LABEL, STATUS
from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.characteristics import bin_features, characteristic
from fraudjob.job.pack.fairness import assess, with_impact
from fraudjob.job.pack.fates import column_fates
from fraudjob.job.pack.files import write_files
from fraudjob.job.pack.limits import limits
from fraudjob.job.train.training_rows import sample_evenly
from fraudjob.labels.thinning import row_count
from fraudjob.model.training import Trained
from fraudjob.model.training_set import TrainingSet
from fraudjob.monitor.booked import describe_booked
from fraudjob.monitor.performance import check_impact
from fraudjob.store import parts
from fraudjob.store.records.card import ModelCard

_MOST_BOOKED = 200_000


def with_booked_loans(data: Dataset, table: TrainingSet, trained: Trained) -> Trained:
    """Store the booked loans' distributions, young loans included, in a loan model's spec."""
    if not data.settings.traits.by_vintage:
        return trained
    # A row that no file has given a status is an application, which may never be booked.
    followed = pl.col(LABEL).is_not_null() | pl.col(STATUS).is_not_null()
    books = [file for file in data.store.files.history("events") if file.contents.statuses]
    if books and (repeated := data.store.confirmed_rows.get(books[-1].number)):
        followed |= parts.within(repeated)
    rows = data.widen(data.labelled().rows, [STATUS])
    rows = rows.filter(followed, ~pl.col(DECLINED).fill_null(False))
    spec = trained.model.spec
    values = table.values(sample_evenly(rows, _MOST_BOOKED), spec.features)
    spec = spec.replace(booked=describe_booked(values, spec.features))
    return replace(trained, model=replace(trained.model, spec=spec))


def assemble(card: ModelCard, trained: Trained, table: TrainingSet, data: Dataset) -> ModelCard:
    """Add the columns' fates, the limits and a loan model's own parts, and write the files."""
    binned, applicants = [], None
    if data.settings.traits.by_vintage:
        binned = bin_features(trained, data.namer)
        found = [characteristic(each, trained) for each in binned]
        card = card.replace(characteristics=sorted(found, key=lambda c: -c.information_value))
        if assessed := assess(data, table, trained.model):
            fairness, applicants = assessed
            parts.write_applicant_scores(data.store.folder, card.version, applicants)
            card = with_impact(card.replace(fairness=fairness), data, applicants)
    adverse = check_impact(card.fairness.groups, card.version) if card.fairness else ()
    return card.replace(
        findings=[*card.findings, *adverse],
        stored_rows=row_count(data.labelled().rows),
        columns=list(column_fates(card, trained.model.spec, data)),
        limits=limits(card, data),
        pack=write_files(data, trained, binned, applicants),
    )
