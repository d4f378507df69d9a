"""Features from a row's own cells: values, the ages of dates, and the user's derived features."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from fraudjob.columns import TIME, ColumnType
from fraudjob.features.family import Available, Family, Rows, feature_name
from fraudjob.settings import Settings
from fraudjob.store.records.spec import Feature
from fraudjob.times import DAY


def offered_columns(types: Mapping[str, ColumnType], settings: Settings) -> list[str]:
    """Return the user's columns that may be features, sorted, whatever their order in a file."""
    roles = settings.columns
    barred = {roles.weight, *roles.entities, *roles.barred}
    barred |= {roles.id, roles.time, roles.label, roles.declined, settings.labels.reported}
    wanted = types if roles.features is None else {*roles.features, roles.amount}
    return sorted(name for name in types if name in wanted and name not in barred)


def _propose_values(available: Available) -> Iterator[Feature]:
    for name in offered_columns(available.types, available.settings):
        if available.types[name] in ("number", "category"):
            yield Feature(
                name=name,
                family="value",
                columns=[name],
                encoding="label_rate" if available.types[name] == "category" else None,
                title=name,
                phrase=f"{name} is {{value}}",
                factor=name,
                unit="value",
            )


def _propose_ages(available: Available) -> Iterator[Feature]:
    for name in offered_columns(available.types, available.settings):
        if available.types[name] == "date" and available.settings.columns.time:
            yield Feature(
                name=feature_name("age", name),
                family="age",
                columns=[name],
                title=f"{name}: age in days",
                phrase=f"{name} was {{value}} days earlier",
                factor=name,
            )


def _ages(_: Rows, features: Sequence[Feature]) -> Iterator[pl.Expr]:
    for feature in features:
        yield (pl.col(TIME) - pl.col(feature.columns[0])).dt.total_microseconds() / DAY


def _propose_derived(available: Available) -> Iterator[Feature]:
    for recipe in available.settings.features.derived:
        first, last = recipe.columns[0], recipe.columns[-1]
        title = {
            "difference": f"{first} less {last}",
            "ratio": f"{first} over {last}",
            "remainder": f"{first} modulo {recipe.divisor:g}",
            "equal_count": f"{first}: rows in a million with this value",
        }[recipe.kind]
        counted = recipe.kind == "equal_count"
        yield Feature(
            name=feature_name("derived", title),
            family="derived",
            columns=recipe.columns,
            statistic=recipe.kind,
            parameter=recipe.divisor,
            encoding="frequency" if counted else None,
            title=title,
            phrase=f"how common this {first} is" if counted else f"{title} is {{value}}",
            factor=first,
        )


def _derived(_: Rows, features: Sequence[Feature]) -> Iterator[pl.Expr]:
    for feature in features:
        first, last = pl.col(feature.columns[0]), pl.col(feature.columns[-1])
        yield {
            "difference": first - last,
            "ratio": pl.when(last != 0).then(first / last),
            # Rounded, so that 19.99 and 5.99 leave the very same remainder.
            "remainder": (first % feature.parameter).round(6),
            "equal_count": first,  # its encoding does the counting
        }[feature.statistic]


VALUES = Family(
    _propose_values, lambda _, features: [pl.col(each.name) for each in features], optional=False
)
AGES = Family(_propose_ages, _ages, drifts="if sudden", optional=False)
DERIVED = Family(_propose_derived, _derived, optional=False)
