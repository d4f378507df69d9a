"""The families of features, and the one way in which features are proposed and computed.

To add features, write a `Family` in a module of its own and list it in FAMILIES. Stored models
know a family by its name here, so a name is never changed.
"""

from collections.abc import Sequence

import polars as pl

from fraudjob.features import own_columns
from fraudjob.features.families import (
    activity,
    calendar,
    categories,
    decades,
    ever,
    known_labels,
    links,
    recent_risk,
    text_parts,
    travel,
    velocity,
)
from fraudjob.features.family import Available, Family, Rows
from fraudjob.features.history import History
from fraudjob.features.keys import key_column
from fraudjob.features.related import comparisons, expressions, summaries
from fraudjob.store.records.spec import Feature

FAMILIES: dict[str, Family] = {
    "value": own_columns.VALUES,
    "age": own_columns.AGES,
    "derived": own_columns.DERIVED,
    "calendar": calendar.CYCLES,
    "history": activity.ACTIVITY,
    "labels": known_labels.KNOWN_LABELS,
    "pairs": activity.FIRST_MEETINGS,
    "decades": decades.DECADES,
    "table": summaries.SUMMARIES,
    "comparison": comparisons.COMPARISONS,
    "sql": expressions.EXPRESSIONS,
    "velocity": velocity.VELOCITY,
    "ever": ever.EVER,
    "links": links.LINKS,
    "usual_levels": links.USUAL_LEVELS,
    "distances": travel.DISTANCES,
    "journeys": travel.JOURNEYS,
    "text_parts": text_parts.TEXT_PARTS,
    "category_pairs": categories.PAIRS,
    "category_amounts": categories.AMOUNTS,
    "recent_risk": recent_risk.RECENT_RISK,
}
_TITLES = {
    "value": "The columns themselves",
    "age": "Ages of dates",
    "derived": "From features.derived",
    "calendar": "Hour and weekday",
    "history": "An entity's last days",
    "labels": "An entity's known labels",
    "pairs": "First meetings of two entities",
    "decades": "Ages in decades",
    "table": "From related tables",
    "comparison": "Differences of dates and ratios of amounts",
    "sql": "From SQL expressions",
    "velocity": "An entity's last minutes and amounts",
    "ever": "An entity's whole history",
    "links": "Links between entities",
    "usual_levels": "What is usual for an entity",
    "text_parts": "Networks, mail domains and BINs",
    "category_pairs": "Pairs and rarity of categories",
    "category_amounts": "The amount against its category",
}


def family_title(name: str) -> str:
    """Return what a model card calls a family."""
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def propose(available: Available, families: Sequence[str] = tuple(FAMILIES)) -> list[Feature]:
    """Return the candidate features: the row's own, then each entity's, then each pair's."""
    roles = available.settings.columns
    barred = roles.barred
    found = [each for name in families for each in FAMILIES[name].propose(available)]
    allowed = [each for each in found if not each.entities or barred.isdisjoint(each.columns)]
    return sorted(allowed, key=lambda each: (len(each.entities), each.entities))


def compute(rows: Rows, features: Sequence[Feature]) -> pl.DataFrame:
    """Return one column for each feature: Float32, or String where an encoding is still to come."""
    columns: dict[str, pl.Expr] = {}
    if rows.history and not isinstance(rows.history, History) and uses_history(features):
        recalled = rows.history.values(rows.frame, [each for each in features if each.entities])
        columns = {values.name: pl.lit(values) for values in recalled}
    for name in dict.fromkeys(each.family for each in features if each.name not in columns):
        members = [each for each in features if each.family == name]
        for feature, values in zip(members, FAMILIES[name].compute(rows, members), strict=True):
            column = pl.lit(values) if isinstance(values, pl.Series) else values
            # XGBoost refuses infinities, which larger numbers would become in single precision.
            number = column.cast(pl.Float32).clip(-3e38, 3e38)
            columns[feature.name] = column.cast(pl.String) if feature.encoding else number
    return rows.frame.select(columns[each.name].alias(each.name) for each in features)


def uses_history(features: Sequence[Feature]) -> bool:
    """Return whether any of the features reads earlier rows."""
    return any(each.entities for each in features)


def source_columns(features: Sequence[Feature]) -> list[str]:
    """Return the user's columns that the features are made of."""
    return list(dict.fromkeys(column for each in features for column in each.columns))


def history_columns(features: Sequence[Feature]) -> list[str]:
    """Return the user's columns that the features read from earlier rows."""
    keys = [key_column(key) for each in features for key in each.entities]
    # A feature of recent risk reads the first model's scores, in place of that model's columns.
    direct = source_columns([each for each in features if each.entities and not each.scores])
    return list(dict.fromkeys([*keys, *direct]))


def row_columns(features: Sequence[Feature]) -> list[str]:
    """Return the user's columns that `compute` reads from the rows themselves."""
    reading = [each for each in features if FAMILIES[each.family].reads_columns]
    return list(dict.fromkeys(column for each in reading for column in each.event_columns))
