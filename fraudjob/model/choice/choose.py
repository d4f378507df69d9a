"""From a job's columns to a model's features: guard against leaks, propose, and select."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fraudjob.columns import LABEL, TIME, ColumnType
from fraudjob.errors import CannotTrain
from fraudjob.features.family import Available
from fraudjob.features.own_columns import offered_columns
from fraudjob.features.registry import FAMILIES, family_title, propose, row_columns
from fraudjob.features.related.columns import usable_types
from fraudjob.features.roles import coordinates
from fraudjob.intake import types_of
from fraudjob.model.choice import leaks
from fraudjob.model.choice.identifying import entity_attributes, identifying_columns
from fraudjob.model.choice.related_leaks import screen_related
from fraudjob.model.choice.selection import select
from fraudjob.model.credit.directions import with_directions
from fraudjob.model.credit.scorecard import choose_characteristics
from fraudjob.model.credit.sensitive import sensitive_columns
from fraudjob.model.first_model import fit_first_model
from fraudjob.model.split import Split
from fraudjob.model.training_set import TrainingSet
from fraudjob.settings import Settings
from fraudjob.store.records.card import FamilyTried, LeftOut
from fraudjob.store.records.schema import Schema
from fraudjob.store.records.spec import Feature, FirstModel

_SCREENED_ROWS, _FIRST_MODEL_ROWS = 60_000, 50_000
# With fewer validation positives, a choice among an entity's many features would follow the noise,
# so it gets the standard ones.
_LEAST_TO_CHOOSE, _STANDARD_FAMILIES = 100, ("history", "labels", "pairs")
_FIRST_MODEL_FAMILIES = ("value", "age", "calendar", "distances", "category_amounts", "decades")


@dataclass(frozen=True)
class Choice:
    """The features to train on, and what was tried or left out."""

    features: list[Feature]
    first_model: FirstModel | None  # if a feature reads its scores
    left_out: list[LeftOut]
    tried: list[FamilyTried]


def choose_features(
    table: TrainingSet, split: Split, waiting: pl.DataFrame, schema: Schema
) -> Choice:
    """Choose the features, from the rows before the test block and the `waiting` rows alone."""
    settings, types, roles = table.settings, types_of(schema), table.settings.columns
    offered = offered_columns(types, settings)
    known = table.fetch(table.sample(split.before_test, _SCREENED_ROWS), offered)
    waiting = table.fetch(waiting, offered).drop(LABEL)
    screened = pl.concat([known, waiting], how="diagonal")
    left_out = leaks.find_leaks(screened, schema, settings, rewritten=table.rewritten)
    # What identifies is no feature by itself, but features can be made of it.
    barred = {each.column for each in left_out if each.kind != "identifier"}
    exempt = {*(each.column for each in left_out), *roles.trust, roles.amount}
    attributes = entity_attributes(
        known,
        [name for name in offered if name not in exempt],
        roles.entities if roles.time else [],
    )
    left_out += identifying_columns(known, attributes, types)
    hidden = frozenset(each.column for each in left_out)
    left_out += [
        LeftOut(column=name, kind="setting", reason=f"it is listed in columns.{role}")
        for role in ("ignore", "protected")
        for name in getattr(roles, role)
    ]
    for name in roles.barred - {*roles.ignore, *roles.protected}:
        left_out.append(LeftOut(column=name, kind="setting", reason="it is columns.incumbent"))
    barred |= roles.barred
    related = [name for each in table.tables.values() for name in usable_types(each, settings)]
    sensitive = sensitive_columns([*offered, *roles.entities, *related], settings)
    listed = {each.column for each in left_out}
    left_out += [each for name, each in sensitive.items() if name not in listed]

    def allowed(feature: Feature) -> bool:
        if not sensitive.keys().isdisjoint(feature.columns):
            return False
        if feature.family in ("value", "age", "comparison"):
            return hidden.isdisjoint(feature.columns)
        return barred.isdisjoint({*feature.columns} - {roles.amount if feature.entities else None})

    available = Available(
        types, settings, table.rows.select(TIME), known, hidden, tables=table.tables
    )
    own = filter(allowed, propose(available, _FIRST_MODEL_FAMILIES))
    # Where a customer lives or shops says who they are, which trees would learn by heart.
    personal = {*attributes, *coordinates(offered)}
    changing = [
        f for f in own if f.family in ("distances", "decades") or personal.isdisjoint(f.columns)
    ]
    first = _first_model(table, split, changing)
    candidates = list(filter(allowed, propose(replace(available, first_model=first))))
    candidates, more = screen_related(table, [known, waiting], candidates)
    left_out += more
    _check(candidates, left_out, types, settings)
    table.add_first_scores(first)
    if settings.traits.adverse_action:
        rows = table.sample(split.before_test, _SCREENED_ROWS)
        candidates = with_directions(table, rows, candidates)
        if settings.training.model == "scorecard":
            features, weak = choose_characteristics(table, rows, candidates)
            return Choice(features, None, left_out + weak, _tried(candidates, features))

    few = sum(table.rarer_count(held) for _, held in split.folds) < _LEAST_TO_CHOOSE
    if few:
        candidates = [f for f in candidates if not f.entities or f.family in _STANDARD_FAMILIES]

    def is_required(feature: Feature) -> bool:
        if few and feature.entities:
            return True
        if feature.family in ("value", "age") and feature.columns[0] in personal:
            return feature.columns[0] in {*settings.training.monotone, *roles.trust}
        family = FAMILIES[feature.family]
        return not family.optional or feature.statistic in family.always_kept

    required = list(filter(is_required, candidates))
    optional = [each for each in candidates if not is_required(each)]
    kept = {each.name for each in [*required, *select(table, split, required, optional)]}
    features = [each for each in candidates if each.name in kept]
    first = first if any(each.scores for each in features) else None
    return Choice(features, first, left_out, _tried(candidates, features))


def _first_model(
    table: TrainingSet, split: Split, features: Sequence[Feature]
) -> FirstModel | None:
    """Fit the first model on the first fold's training rows, which precede all validation rows."""
    settings = table.settings
    if not (features and settings.columns.entities and split.kind == "time"):
        return None
    rows = table.fetch(table.sample(split.folds[0][0], _FIRST_MODEL_ROWS), row_columns(features))
    return fit_first_model(rows, features, settings.timezone, settings.training.seed)


def _check(
    features: Sequence[Feature],
    left_out: Sequence[LeftOut],
    types: Mapping[str, ColumnType],
    settings: Settings,
) -> None:
    """Raise CannotTrain if there are no features, or the settings ask for impossible ones."""
    if not features:
        why = "; ".join(f'"{each.column}": {each.reason}' for each in left_out[:5])
        raise CannotTrain(f"No column is left to learn from{why and ': '}{why}.")
    for feature in features:
        numeric = feature.family == "derived" and not feature.encoding
        if wrong := [name for name in feature.columns if numeric and types.get(name) != "number"]:
            raise CannotTrain(f'features.derived needs "{wrong[0]}" to be a column of numbers.')
    for name in settings.training.monotone:
        if types.get(name) not in ("number", "date"):
            raise CannotTrain(f'training.monotone needs "{name}" to be a number or a date column.')


def _tried(candidates: Sequence[Feature], features: Sequence[Feature]) -> list[FamilyTried]:
    tried, kept = (Counter(each.family for each in some) for some in (candidates, features))
    return [
        FamilyTried(name=name, title=family_title(name), tried=tried[name], kept=kept[name])
        for name in FAMILIES
        if tried[name]
    ]
