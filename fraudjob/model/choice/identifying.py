"""Find the columns that only say which entity a row belongs to.

A model that reads one learns which customers were defrauded in the past, and nothing about fraud.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from fraudjob.columns import TIME, ColumnType
from fraudjob.features.keys import noun
from fraudjob.features.roles import coordinates
from fraudjob.personal import is_personal
from fraudjob.store.records.card import LeftOut

_LEAST_ENTITIES, _LEAST_REPEATS = 30, 0.2  # the second is a share of the rows
_RARELY = 0.05  # of how often a column changes from one entity to the next
_MANY_VALUES = 24
_FEW_TO_A_VALUE = 3  # entities
_ADULT_DAYS = 18 * 365


def entity_attributes(
    rows: pl.DataFrame, columns: Sequence[str], entities: Sequence[str]
) -> dict[str, str]:
    """Return the columns of many values that are fixed for an entity, each with that entity."""
    found: dict[str, str] = {}
    for entity in entities:
        known = rows.drop_nulls(entity).sort(entity, maintain_order=True)
        same = known[entity] == known[entity].shift()
        if known[entity].n_unique() < _LEAST_ENTITIES or same.sum() < _LEAST_REPEATS * len(same):
            continue
        for name in columns:
            changes = known[name].ne_missing(known[name].shift())
            within, between = (changes.filter(at).to_numpy().mean() for at in (same, ~same))
            if within < _RARELY * between and known[name].n_unique() > _MANY_VALUES:
                found.setdefault(name, entity)
    return found


def identifying_columns(
    rows: pl.DataFrame, attributes: Mapping[str, str], types: Mapping[str, ColumnType]
) -> list[LeftOut]:
    """Return the attributes that are personal details, going by their name or their values.

    Others, such as a credit limit, an opening date or a merchant's trade, may mean something.
    """
    positions = coordinates(attributes)

    def is_nearly_unique(name: str) -> bool:
        return _FEW_TO_A_VALUE * rows[name].n_unique() > rows[attributes[name]].n_unique()

    def is_birth_date(name: str) -> bool:
        days = (rows[TIME] - rows[name]).dt.total_days().quantile(0.25)
        return (days or 0) > _ADULT_DAYS

    return [
        LeftOut(column=name, kind="identifier", reason=f"it only tells which {noun(entity)} it is")
        for name, entity in attributes.items()
        if (types[name] == "category" and is_nearly_unique(name))
        or name in positions
        or is_personal(name)
        or (types[name] == "date" and is_birth_date(name))
    ]
