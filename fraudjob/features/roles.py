"""Tell from names and contents which columns are keys, categories and coordinates."""

import re
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from fraudjob.columns import LABEL
from fraudjob.features.family import Available
from fraudjob.features.keys import key_column, key_part, key_values, parts_of
from fraudjob.features.own_columns import offered_columns

_MOST_PART_KEYS, _LEAST_GROUPS = 3, 20
_MOST_DISTINCT = 0.8  # of its column's values; a part with more has the same history as they do
_LATITUDE = re.compile(r"(?i:(?<![a-z])lat(itude)?(?![a-z]))|(?<=[a-z])Lat(itude)?(?![a-z])")


class Place(NamedTuple):
    """Two columns that hold a position, in degrees."""

    latitude: str
    longitude: str

    @property
    def noun(self) -> str:
        """What a reason calls it, such as "shop position"."""
        return " ".join([*_LATITUDE.sub("", self.latitude).replace("_", " ").split(), "position"])


def places(names: Collection[str]) -> list[Place]:
    """Return the pairs of columns that are named as a latitude and its longitude.

    >>> places(["shop_lat", "shop_lng", "late", "long"])
    [Place(latitude='shop_lat', longitude='shop_lng')]
    """
    spelt = {name.lower(): name for name in names}
    return [
        Place(name, spelt[partner])
        for name in sorted(filter(_LATITUDE.search, names))
        for word in ("lon", "long", "lng", "longitude")
        if (partner := _LATITUDE.sub(word, name).lower()) in spelt
    ]


def coordinates(names: Collection[str]) -> set[str]:
    """Return the columns that are half of a position."""
    return {name for place in places(names) for name in place}


def offered_places(available: Available) -> list[Place]:
    """Return the positions that features may be made of."""
    offered = offered_columns(available.types, available.settings)
    return places([name for name in offered if available.types[name] == "number"])[:3]


def text_keys(available: Available) -> list[str]:
    """Return the keys inside the entities and the other text columns."""
    if (sample := available.sample) is None:
        return []
    roles, types = available.settings.columns, available.types
    others = [name for name in offered_columns(types, available.settings) if types[name] == "text"]
    return [
        key
        for name in [*roles.entities, *others]
        if name not in roles.barred
        for key in parts_of(sample[name])
        if _levels(sample, key) > 1
    ]


def history_keys(available: Available) -> list[str]:
    """Return the keys whose earlier rows are followed: entities, and the parts that group them."""
    roles, sample = available.settings.columns, available.sample

    def groups_values(key: str) -> bool:
        assert sample is not None
        most = _MOST_DISTINCT * sample[key_column(key)].n_unique()
        return _LEAST_GROUPS <= _levels(sample, key) <= most

    parts = [
        key
        for key in text_keys(available)
        if (part := key_part(key)) and part.groups and groups_values(key)
    ]
    return [*roles.entities, *parts[:_MOST_PART_KEYS]] if roles.time else []


def _levels(sample: pl.DataFrame, key: str) -> int:
    return int(sample.select(key_values(key).n_unique()).item())


def categories(available: Available, most: int) -> list[str]:
    """Return up to `most` category columns: those whose levels differ most in their label rate."""
    if (sample := available.sample) is None:
        return []
    offered = offered_columns(available.types, available.settings)
    names = [n for n in offered if available.types[n] == "category" and n not in available.left_out]
    label = pl.col(LABEL).cast(pl.Float64)

    def signal(name: str) -> float:
        """Return the chi-squared statistic, less what chance alone would give."""
        explained = ((label.mean().over(name) - label.mean()) ** 2).sum() / label.var()
        return round(float(sample.select(explained - pl.col(name).n_unique()).item()), 3)

    return sorted(sorted(names, key=signal, reverse=True)[:most])
