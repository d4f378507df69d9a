"""Ratios of an event's amounts and differences of its dates, and its amount against a table's."""

from collections.abc import Iterator, Sequence

import polars as pl

from fraudjob.features.family import Available, Family, Rows, feature_name
from fraudjob.features.own_columns import offered_columns
from fraudjob.features.related.columns import Pair, amounts, pairs, usable_types
from fraudjob.features.related.summaries import with_joined_columns
from fraudjob.personal import is_personal
from fraudjob.store.records.spec import Feature


def _feature(pair: Pair, joins: dict[str, str]) -> Feature:
    return Feature(
        name=feature_name(pair.kind, pair.first, pair.second),
        family="comparison",
        columns=[pair.first, pair.second],
        joins=joins,
        statistic=pair.kind,
        title=pair.title,
        phrase=f"{pair.title} is {{value}}",
        factor=pair.second,
    )


def _propose(available: Available) -> Iterator[Feature]:
    settings = available.settings
    types = {name: available.types[name] for name in offered_columns(available.types, settings)}
    amount = [name for name in types if name == settings.columns.amount]
    dates = [name for name, kind in types.items() if kind == "date" and not is_personal(name)]
    asked_for = [{*each.columns} for each in settings.features.derived if each.kind == "ratio"]
    for pair in pairs([*amount, *amounts(types)], dates):
        if {pair.first, pair.second} not in asked_for:
            yield _feature(pair, {})
    for table in available.tables.values() if amount else ():
        if table.time or not table.stored.many:
            for name in amounts(usable_types(table, settings)):
                yield _feature(Pair("ratio", amount[0], name), {name: table.event_key})


def _compute(rows: Rows, features: Sequence[Feature]) -> list[pl.Series]:
    values = (Pair(each.statistic, *each.columns).value.alias(each.name) for each in features)
    return with_joined_columns(rows, features).select(values).get_columns()


COMPARISONS = Family(_propose, _compute, drifts="if sudden")
