"""Test a loan model's fairness before it goes live: impact ratios, and proxies for each group."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.columns import FLAG, LABEL, LINE, ORDER, ROW, SCORE, TIME, WEIGHT
from fraudjob.features.encoding import Matrix
from fraudjob.job.dataset import Dataset
from fraudjob.job.train.training_rows import sample_evenly
from fraudjob.labels.thinning import row_weight
from fraudjob.model.credit.sensitive import sensitive_trait
from fraudjob.model.evaluation import figures
from fraudjob.model.model import Model
from fraudjob.model.training_set import TrainingSet
from fraudjob.model.xgboost_fit import boost, margins
from fraudjob.monitor.protected import NOT_ELDERLY, age_groups
from fraudjob.monitor.reference import BLANK, OTHER
from fraudjob.monitor.results import group_rates, protected_groups
from fraudjob.privacy import mask
from fraudjob.record import Span
from fraudjob.store import parts
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.pack import Fairness, Proxy

_LEAST_ROWS, _MOST_ROWS, _PROXY_ROWS = 5_000, 50_000, 8_000
_FOLDS, _MOST_GROUPS, _NAMED_FEATURES = 3, 4, 3
_QUICK = {"max_depth": 3, "learning_rate": 0.15, "max_bin": 64, "min_child_weight": 2}


def age_columns(data: Dataset) -> list[str]:
    """Return the stored columns that are named as an applicant's age or birth."""
    return [name for name in data.types if sensitive_trait(name) == "age"]


def with_groups(data: Dataset, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows with their protected and age columns added, and the names of those."""
    roles, ages = data.settings.columns, age_columns(data)
    protected = [name for name in roles.protected if name in data.types]
    rows = data.widen(rows, [*dict.fromkeys([TIME, *roles.entities, *protected, *ages])])
    ages = [name for name in ages if age_groups(rows, name) is not None]
    return rows, [*dict.fromkeys([*protected, *ages])]


def assess(data: Dataset, table: TrainingSet, model: Model) -> tuple[Fairness, pl.DataFrame] | None:
    """Score the latest applicants, booked or not, and look for proxies. Return their scores too."""
    settings, rows = data.settings, data.labelled().rows.sort(TIME, ORDER, ROW)
    if not (settings.columns.protected or age_columns(data)):
        return None
    if settings.columns.time:
        recent = rows.select((pl.col(TIME) > pl.max(TIME) - settings.traits.latest_window).sum())
        rows = rows.tail(max(recent.item(), _LEAST_ROWS))
    rows = sample_evenly(rows, _MOST_ROWS).with_columns(row_weight(rows, settings.columns.weight))
    x = model.matrix(table.values(rows, model.spec.features))
    scores = rows.select(ROW, WEIGHT, pl.Series(SCORE, model.probability(x)))
    rows, columns = with_groups(data, rows.with_row_index(LINE))
    proxies = {}
    for column in columns:
        groups = protected_groups(rows, column, data.namer)
        members = {name: part[LINE].to_numpy() for name, part in groups.items() if name != BLANK}
        # A column that is itself a feature would only predict itself.
        titles = {
            at: f.title for at, f in enumerate(model.spec.features) if column not in f.columns
        }
        if titles and (proxy := _find_proxy(x[:, [*titles]], [*titles.values()], members)):
            proxies[mask(column)] = proxy
    start, end = (settings.local(rows[TIME][at]) for at in (0, -1))
    span = Span(start=start, end=end, rows=rows.height, positives=int(rows[LABEL].sum()))
    return Fairness(rows=span, proxies=proxies), scores


def _find_proxy(
    x: Matrix, titles: Sequence[str], members: Mapping[str, NDArray[np.integer]]
) -> Proxy | None:
    """Return the group that the features predict best, by cross-validation.

    `members` has each group's rows of `x`, largest group first.
    """
    if len(members) < 2:
        return None
    names = [name for name in members if name not in (OTHER, NOT_ELDERLY)]
    everyone, found = np.concatenate([*members.values()]), []
    for name in names[-1:] if len(members) == 2 else names[:_MOST_GROUPS]:
        random = np.random.default_rng(0)
        sides = [np.setdiff1d(everyone, members[name]), members[name]]
        sides = [random.permutation(each)[: _PROXY_ROWS // 2] for each in sides]
        own = x[np.concatenate(sides)]
        y = np.repeat(np.arange(2, dtype=np.int8), [*map(len, sides)])
        margin, gain = np.zeros(len(y)), np.zeros(len(titles))
        for fold in range(_FOLDS):
            held = np.arange(len(y)) % _FOLDS == fold
            booster = boost((own[~held], y[~held], np.ones((~held).sum())), _QUICK, 0, trees=40)
            margin[held] = margins(booster, own[held])
            for feature, each in booster.get_score(importance_type="total_gain").items():
                gain[int(feature[1:])] += each
        auc = figures(y, margin).intervals["roc_auc"]
        # Where the group cannot be told at all, the gains are noise.
        top = [at for at in np.argsort(-gain)[:_NAMED_FEATURES] if gain[at] and auc.low > 0.5]
        shares = {mask(titles[at]): gain[at] / gain.sum() for at in top}
        found.append(Proxy(group=name, roc_auc=auc, features=shares))
    return max(found, key=lambda each: each.roc_auc.low, default=None)


def with_impact(card: ModelCard, data: Dataset, scores: pl.DataFrame | None = None) -> ModelCard:
    """Return the card with each group's impact ratio at the card's threshold."""
    if card.fairness and scores is None:
        scores = parts.read_applicant_scores(data.store.folder, card.version)
    if scores is None:
        return card
    rows, columns = with_groups(data, scores)
    rows = rows.with_columns((pl.col(SCORE) >= card.threshold).alias(FLAG))
    groups = {mask(name): group_rates(rows, name, data.namer) for name in columns}
    return card.replace(fairness={"groups": groups})
