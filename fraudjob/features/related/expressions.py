"""The user's own features, each an SQL expression over one row and its joined columns."""

from collections.abc import Iterator, Sequence

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.errors import UsageError, did_you_mean
from fraudjob.features.family import Available, Family, Rows, feature_name
from fraudjob.features.related.columns import barred_by_settings
from fraudjob.features.related.summaries import with_joined_columns
from fraudjob.intake import find_name
from fraudjob.settings import FILE_NAME
from fraudjob.sql import parse_sql
from fraudjob.store.parts import dtypes
from fraudjob.store.records.spec import Feature


def _evaluate(feature: Feature, frame: pl.DataFrame) -> pl.Series:
    return parse_sql(feature.statistic).evaluate(frame[name] for name in feature.columns)


def _propose(available: Available) -> Iterator[Feature]:
    """Yield the features of `features.sql`. Raise UsageError for one that cannot be computed."""
    settings, barred = available.settings, available.settings.barred_from_sql
    types = {name: kind for name, kind in available.types.items() if name not in barred}
    joins = {}
    for table in available.tables.values():
        for name, kind in table.types.items() if table.time or not table.stored.many else ():
            if not barred_by_settings(name, settings):
                types[name], joins[name] = kind, table.event_key
    for title, source in settings.features.sql.items():
        try:
            columns = [_column(name, types) for name in parse_sql(source).columns]
            feature = Feature(
                name=feature_name("sql", title),
                family="sql",
                columns=columns,
                joins={name: joins[name] for name in columns if name in joins},
                statistic=source,
                title=title,
                phrase=f"{title} is {{value}}",
                factor=title,
            )
            # A made-up row, so that the library's message can quote no customer's cell.
            zeros = pl.DataFrame(dict.fromkeys(columns, 0)).cast(pl.Schema(dtypes(columns, types)))
            result = _evaluate(feature, zeros).dtype
            if not (result.is_numeric() or result == pl.Boolean):
                raise ValueError("it must give a number, or true or false")
        except (ValueError, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0]
            end = "" if cause.endswith("?") else "."
            raise UsageError(f"{FILE_NAME}, features.sql.{title}: {cause}{end}") from None
        yield feature.replace(unit="yes_no") if result == pl.Boolean else feature


def _column(name: str, types: dict[str, ColumnType]) -> str:
    if found := find_name(name, types):
        return found
    hint = did_you_mean(name, types)
    raise ValueError(f'"{name}" is no column that a feature may read{hint and "."}{hint}')


def _compute(rows: Rows, features: Sequence[Feature]) -> list[pl.Series]:
    frame = with_joined_columns(rows, features)
    values = (_evaluate(each, frame).cast(pl.Float64) for each in features)
    return [each.set(~each.is_finite().fill_null(True), None) for each in values]


EXPRESSIONS = Family(_propose, _compute, optional=False)
