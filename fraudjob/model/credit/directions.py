"""Decide which way each feature of a loan model may move the score, from training rows alone."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import polars as pl

from fraudjob.columns import LABEL
from fraudjob.features import trends
from fraudjob.features.encoding import has_few_levels
from fraudjob.features.family import Rows
from fraudjob.features.registry import FAMILIES, compute, row_columns
from fraudjob.metrics.arrays import Floats
from fraudjob.model.training_set import TrainingSet
from fraudjob.store.records.spec import Feature

Sign = Literal[-1, 0, 1]
LEAST_EVIDENCE = 1.64  # standard errors, which chance exceeds one time in twenty each way
_LEAST_EVIDENCE_OF_ORDER, _LEAST_ORDERED_LEVELS, _LONGEST_CODE = 3.0, 4, 3
_PROBED_ROWS = 2_000
_OBSCURE_FAMILIES = ("category_pairs", "category_amounts")
# Of the features that read an entity's amounts, these also read the row's own, and rise with it.
_AGAINST_EARLIER_AMOUNTS = ("to_", "step_")


def with_directions(
    table: TrainingSet, rows: pl.DataFrame, candidates: Sequence[Feature]
) -> list[Feature]:
    """Return the candidates, each with the direction that these labelled rows show for it.

    A column's direction also binds the features that are made from it, so that the whole model is
    monotone in that column. An optional feature that cannot be bound in that way is dropped, and
    so is one that could not be given as a reason to an applicant.
    """
    candidates = list(filter(_could_be_a_reason, candidates))
    values, y = table.values(rows, candidates), rows[LABEL].to_numpy()
    found = {each.name: _on_its_own(each, values[each.name], y) for each in candidates}
    signs = _implied_by_ratios(list(found.values()), values, y) | table.settings.training.monotone
    for name, each in found.items():
        if each.is_a_column and each.columns[0] in signs:
            found[name] = each.replace(direction=signs[each.columns[0]])
    columns = {
        each.columns[0]: each.direction
        for each in found.values()
        if each.is_a_column and each.direction and (each.order or not each.encoding)
    }
    made = [each for each in found.values() if not each.is_a_column]
    for feature, needed in _needed_signs(table, rows.head(_PROBED_ROWS), made, columns):
        optional = FAMILIES[feature.family].optional
        if optional and (len(needed) > 1 or -feature.direction in needed):
            del found[feature.name]
        elif len(needed) == 1:
            found[feature.name] = feature.replace(direction=needed.pop())
    return list(found.values())


def _could_be_a_reason(feature: Feature) -> bool:
    obscure = feature.encoding == "frequency" or feature.family in _OBSCURE_FAMILIES
    return not (obscure and FAMILIES[feature.family].optional)


def _implied_by_ratios(
    features: Sequence[Feature], values: pl.DataFrame, y: trends.Labels
) -> dict[str, int]:
    """Return directions for the columns that show one only as part of a ratio.

    Higher earners borrow more, so income alone may show nothing where the loan over the income is
    clear. The ratio must be clearer than either of its columns, and the clearest one decides.
    """
    own = {each.name: each for each in features if each.family == "value" and not each.encoding}
    ratios = [
        each
        for each in features
        if each.statistic == "ratio" and each.direction and {*each.columns} <= {*own}
    ]
    evidence = {
        name: abs(trends.association(_numbers(values[name]), y))
        for name in [*own, *(each.name for each in ratios)]
    }
    implied: dict[str, int] = {}
    for ratio in sorted(ratios, key=lambda each: evidence[each.name]):
        signs = dict(zip(ratio.columns, (ratio.direction, -ratio.direction), strict=True))
        if all(
            evidence[name] < evidence[ratio.name] and own[name].direction in (0, sign)
            for name, sign in signs.items()
        ):
            implied |= signs
    return implied


def _on_its_own(feature: Feature, cells: pl.Series, y: trends.Labels) -> Feature:
    """Return a feature with the direction of its own values."""
    if feature.encoding == "label_rate":
        return feature.replace(direction=1, order=_order(feature, cells, y))
    if feature.encoding:
        return feature
    return feature.replace(direction=trends.direction(_numbers(cells), y, LEAST_EVIDENCE))


def _order(feature: Feature, cells: pl.Series, y: trends.Labels) -> Sign:
    """Return which way risk runs along levels that are grades, such as A1 to G5; else 0."""
    levels = trends.in_order(cells.drop_nulls().unique())
    if not (feature.is_a_column and len(levels) >= _LEAST_ORDERED_LEVELS and has_few_levels(cells)):
        return 0
    if not all(len(each) <= _LONGEST_CODE or any(map(str.isdigit, each)) for each in levels):
        return 0
    places = cells.replace_strict(levels, range(len(levels)), default=None)
    return trends.direction(_numbers(places), y, _LEAST_EVIDENCE_OF_ORDER)


def _numbers(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64).to_numpy()


def _needed_signs(
    table: TrainingSet, rows: pl.DataFrame, features: Sequence[Feature], columns: Mapping[str, int]
) -> list[tuple[Feature, set[int]]]:
    """Return the signs that each feature would need, to keep to the directions of its columns.

    Each column is moved its riskier way, and the features are computed again. That holds for any
    formula, the user's SQL included. A feature that then goes both ways gets both signs.
    """
    needed: dict[str, set[int]] = {each.name: set() for each in features}
    for column, sign in columns.items():
        readers = [each for each in features if column in each.columns]
        for each in readers:
            if each.encoding:
                needed[each.name] |= {-1, 1}
            elif each.entities and each.statistic.startswith(_AGAINST_EARLIER_AMOUNTS):
                needed[each.name].add(sign)
        if not (readers := [each for each in readers if not (each.entities or each.encoding)]):
            continue
        frame = table.fetch(rows, row_columns(readers))
        if frame[column].dtype == pl.String:
            for each in readers:
                needed[each.name] |= {-1, 1}
            continue
        cells, zone = pl.col(column), table.settings.timezone
        # Each row takes the next row's value. A date's direction is that of its age.
        other = cells.shift().fill_null(cells)
        riskier = sign * (-1 if frame[column].dtype.is_temporal() else 1)
        moved = (pl.max_horizontal if riskier > 0 else pl.min_horizontal)(cells, other)
        before, after = (
            compute(Rows(each, None, zone, tables=table.tables), readers)
            for each in (frame, frame.with_columns(moved))
        )
        for name in before.columns:
            change = np.sign(_numbers(after[name]) - _numbers(before[name]))
            needed[name] |= {each for each in (-1, 1) if (change == each).any()}
    return [(each, needed[each.name]) for each in features]
