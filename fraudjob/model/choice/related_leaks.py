"""Run the leak guard on the features that come from tables, pairs of columns and SQL."""

from collections.abc import Sequence

import polars as pl

from fraudjob.columns import LABEL, TIME, WEIGHT
from fraudjob.features.related.columns import withheld
from fraudjob.features.related.table import table_of
from fraudjob.intake import find_name
from fraudjob.model.choice.leaks import LATER_SHARE, find_leaks
from fraudjob.model.training_set import TrainingSet
from fraudjob.settings import Columns
from fraudjob.store.records.card import LeftOut
from fraudjob.store.records.schema import Field
from fraudjob.store.records.spec import Feature

_FAMILIES = ("table", "comparison", "sql")


def screen_related(
    table: TrainingSet, rows: Sequence[pl.DataFrame], features: Sequence[Feature]
) -> tuple[list[Feature], list[LeftOut]]:
    """Return the features that pass, and what was left out. `rows` are labelled or waiting.

    A leak in a feature bars the table column that it is made of, and a leak in the mere number of
    a table's rows bars the whole table.
    """
    left_out = [
        LeftOut(column=column, kind="identifier", reason=reason)
        for related in table.tables.values()
        for column, reason in withheld(related, table.settings).items()
    ]
    screened = [each for each in features if each.family in _FAMILIES]
    faults = _faults(table, pl.concat(rows, how="diagonal"), screened) if screened else {}
    leaks: dict[str, str] = {}
    for each in screened:
        if (fault := faults.get(each.name)) and fault.kind == "leak":
            leaks.setdefault(_blamed(table, each), fault.reason)
        elif fault and each.family == "sql":
            left_out.append(fault.replace(column=each.title, kind="setting"))
    left_out += [LeftOut(column=name, kind="leak", reason=why) for name, why in leaks.items()]

    def passes(feature: Feature) -> bool:
        keys = {table_of(table.tables, name).key for name in feature.joins}
        return feature.name not in faults and leaks.keys().isdisjoint({*feature.joins, *keys})

    return [each for each in features if passes(each)], left_out


def _blamed(table: TrainingSet, feature: Feature) -> str:
    """Return the table column that a feature stands for, or else the feature's own title."""
    if feature.family != "table" or feature.statistic.endswith(("/ratio", "/days")):
        return feature.title
    related = table_of(table.tables, column := feature.columns[0])
    return related.key if column == related.time else column


def _faults(
    table: TrainingSet, rows: pl.DataFrame, features: Sequence[Feature]
) -> dict[str, LeftOut]:
    """Screen each feature as if it were a column of the events, and return those that fail."""
    values, settings = table.values(rows, features), table.settings
    # Plain names, since a report masks what looks like a card number in a column's name.
    named = {f"f{at}": each for at, each in enumerate(features)}
    trust = settings.columns.trust
    trusted = [name for name, each in named.items() if find_name(_blamed(table, each), trust)]
    frame = rows.select(
        *(name for name in (LABEL, WEIGHT, TIME) if name in rows.columns),
        **{name: values[each.name] for name, each in named.items()},
    )
    schema = {n: Field(type="category" if each.encoding else "number") for n, each in named.items()}
    own = settings.replace(columns=Columns(time=settings.columns.time, trust=trusted))
    found = {}
    for name, each in named.items():
        if each.statistic.endswith("/age") and name not in trusted:
            share = frame.select((pl.col(name) < -1).mean()).item() or 0
            if share > LATER_SHARE:
                reason = f"{share:.0%} of its dates are later than the event"
                found[name] = LeftOut(column=name, kind="leak", reason=reason)
    dated = [
        name
        for name, each in named.items()
        if each.family == "table" and table_of(table.tables, each.columns[0]).time
    ]
    faults = find_leaks(frame.drop(*found), schema, own, dated=dated)
    found |= {each.column: each for each in faults}
    return {named[name].name: fault for name, fault in found.items()}
