"""Match column names between files, settings and schemas, whatever their case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from fraudjob.columns import OWN_PREFIX, ColumnType
from fraudjob.settings import Settings
from fraudjob.sql import parse_sql
from fraudjob.store.records.schema import Field

JOINT = " + "  # between the names of the columns that make up one time
Spellings = Mapping[str, str]  # the job's spelling of each column name, by its `name_key`


def types_of(schema: Mapping[str, Field]) -> dict[str, ColumnType]:
    """Return each column's type, by name."""
    return {name: field.type for name, field in schema.items()}


def reads_alike(found: Mapping[str, Field], known: Mapping[str, Field]) -> bool:
    """Return whether `known` has each found column, with the same type, signs and blank codes."""
    keys = {"type", "signs", "missing"}
    return all(
        name in known and field.model_dump(include=keys) == known[name].model_dump(include=keys)
        for name, field in found.items()
    )


def is_legacy(schema: Mapping[str, Field]) -> bool:
    """Return whether release 0.1.0 began this job, which then keeps that release's readings."""
    return any(field.legacy for field in schema.values())


@lru_cache(maxsize=2**14)
def clean_name(header: str) -> str:
    """Return a header without stray spaces and control characters.

    A name that would pass for one of our own columns, or for a polars pattern, gets a prefix.
    """
    name = " ".join(re.sub("[\x00-\x1f\u200b\ufeff]", " ", header).split())
    name = unicodedata.normalize("NFC", name)
    special = name.startswith(OWN_PREFIX) or re.fullmatch(r"\^.*\$|\*", name)
    return f"column {name}" if special else name


@lru_cache(maxsize=2**14)
def name_key(name: str) -> str:
    """Return a key that is equal for names differing only in case, spaces and underscores."""
    return unicodedata.normalize("NFKC", clean_name(name)).casefold().replace(" ", "_")


@lru_cache(maxsize=2**14)
def words(name: str) -> frozenset[str]:
    """Split a column's name into lower-case words."""
    return frozenset(word_list(name))


def word_list(name: str) -> list[str]:
    """Return the lower-case words of a column's name, in their order."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    return re.findall(r"[^\W_]+", re.sub(r"\bis(?=fraud|default|bad)", "is ", spaced))


def find_name(name: str, names: Iterable[str]) -> str | None:
    """Return the first of `names` with the same `name_key` as `name`, if any."""
    key = name_key(name)
    return next((each for each in names if name_key(each) == key), None)


def always_read(settings: Settings) -> list[str]:
    """Return the columns that are read whatever `ignore` and `features` say."""
    columns = settings.columns
    derived = [name for each in settings.features.derived for name in each.columns]
    names = [columns.amount, columns.weight, *columns.entities, *columns.segments]
    names += [columns.incumbent, *read_for_tables_and_sql(settings), *columns.protected, *derived]
    return [name for name in names if name]


def read_for_tables_and_sql(settings: Settings) -> list[str]:
    """Return the columns for tables, SQL and rules that `ignore` or `features` would skip."""
    columns, tables = settings.columns, tuple(f"{table.name}." for table in settings.tables)
    names = [table.on for table in settings.tables]
    in_rules = [name for rule in settings.rules for name in rule.names]
    in_rules += settings.decision.margin_columns
    if columns.features is None:
        return [name for name in [*names, *in_rules] if find_name(name, columns.ignore)]
    read = ["score", columns.amount or "", *columns.entities, *columns.features]
    names += [name for name in in_rules if not find_name(name, read)]
    for expression in settings.features.sql.values():
        names += [name for name in parse_sql(expression).columns if not name.startswith(tables)]
    return names


def known_names(names: Iterable[str], settings: Settings) -> Spellings:
    """Return the spellings of `names` and of every column in the settings. `names` win."""
    columns = settings.columns
    named = [columns.id, columns.time, columns.label, settings.labels.reported, columns.declined]
    named += [
        settings.labels.days_past_due,
        *always_read(settings),
        *(columns.features or ()),
        *columns.keep,
    ]
    named += [*columns.ignore, *columns.trust, *columns.types, *columns.formats]
    named += [*columns.missing, columns.currency, *(columns.time or "").split(JOINT)]
    return spellings([*names, *filter(None, named)])


def spellings(names: Iterable[str]) -> Spellings:
    """Return the first spelling of each name, by its `name_key`."""
    return {name_key(name): clean_name(name) for name in reversed(list(names))}


def respell(settings: Settings, names: Iterable[str]) -> Settings:
    """Return the settings with each column name spelt as in `names`, if it is there."""
    known = known_names(names, settings)

    def respelt(value: Any) -> Any:
        if isinstance(value, list):
            return [respelt(name) for name in value]
        if isinstance(value, dict):
            return {respelt(name): entry for name, entry in value.items()}
        return known.get(name_key(value), value) if value and isinstance(value, str) else value

    def section(part: Any, *keys: str) -> Any:
        return part.replace(**{key: respelt(getattr(part, key)) for key in keys})

    derived = [section(each, "columns") for each in settings.features.derived]
    return settings.replace(
        columns=section(settings.columns, *type(settings.columns).model_fields),
        labels=section(settings.labels, "reported", "days_past_due"),
        features={"derived": derived},
        training=section(settings.training, "monotone"),
        scores=section(settings.scores, "wording"),
    )
