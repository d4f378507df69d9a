"""Decide which of a category's levels may be named. Every page, mail and finding asks here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from fraudjob.personal import names_people, stands_for_people
from fraudjob.privacy import LEAST_ROWS_TO_NAME, mask_cell
from fraudjob.store.records.schema import Schema
from fraudjob.wording import plural, quoted

_LEAST_ENTITIES = 10
_FEW_LEVELS, _MANY_LEVELS = 12, 60
_JUDGED_ROWS = 50_000  # a sample can only understate how widely a level is shared


def could_be_people(levels: Collection[str]) -> bool:
    """Return whether a column's levels could be people, going by their number and form alone.

    >>> could_be_people(["web", "point of sale"]), could_be_people([f"c{n}" for n in range(200)])
    (False, True)
    """
    if len(levels) <= _FEW_LEVELS:
        return False
    if len(levels) <= _MANY_LEVELS:
        return sum(" " in level or "," in level for level in levels) > len(levels) / 2
    # The codes of countries and currencies are many, and too short to be anyone's name.
    return sum(level.isalpha() and level.isascii() and len(level) <= 3 for level in levels) < (
        0.9 * len(levels)
    )


def quote_values(values: Collection[str]) -> str:
    """List a supposed label column's values for an error, or count them if they could be people."""
    return plural(len(values), "different value") if could_be_people(values) else quoted(values)


@dataclass(frozen=True)
class LevelNamer:
    """Names the levels that cannot be a person, as their files spell them."""

    entities: Sequence[str] = ()
    spellings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column

    @classmethod
    def of(cls, schema: Schema, entities: Sequence[str] = ()) -> Self:
        """Return the namer for rows that were read with this schema."""
        return cls(entities, {name: each.spellings for name, each in schema.items()})

    def names(self, cells: pl.Series, rows: pl.DataFrame | None = None) -> dict[str, str]:
        """Map each level that may be named to its name, commonest first.

        `rows` has the entities of the same rows. A level must be shared by ten values of each
        entity. A customer visits many terminals, so only an entity that stands for people shows
        that a level is not one person. Without one, the column is judged by `could_be_people`.
        """
        if cells.name in self.entities or names_people(cells.name):
            return {}
        entities = [] if rows is None else [rows[name] for name in self.entities if name in rows]
        table = pl.DataFrame([cells, *entities])
        if table.height > _JUDGED_ROWS:
            table = table.sample(_JUDGED_ROWS, seed=0)
        people = [each.name for each in entities if stands_for_people(each.name)]
        # An entity as coarse as a channel would hide every level.
        judges = [
            each.name
            for each in entities
            if each.name in people or table[each.name].n_unique() >= _LEAST_ENTITIES
        ]
        counts = (
            table.lazy()
            .drop_nulls(cells.name)
            .group_by(pl.col(cells.name).cast(pl.String).alias("__level"))
            .agg(pl.col(judges).drop_nulls().n_unique(), __rows=pl.len())
            .collect()
        )
        plain = not could_be_people(counts["__level"].to_list())
        safe = (
            counts.lazy()
            .filter(
                pl.col("__rows") >= LEAST_ROWS_TO_NAME,
                *(~pl.col(name).is_between(1, _LEAST_ENTITIES - 1) for name in judges),
                pl.any_horizontal(pl.lit(plain), *(pl.col(name) > 0 for name in people)),
            )
            .sort("__rows", "__level", descending=[True, False])
        )
        spelt = self.spellings.get(cells.name, {})
        return {level: mask_cell(spelt.get(level, level)) for level in safe.collect()["__level"]}


WITHOUT_ENTITIES = LevelNamer()
