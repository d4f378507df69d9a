"""Why a row scored as it did: the factors that raised it most, in plain words."""

import calendar
from collections.abc import Mapping

import numpy as np
import polars as pl

from fraudjob.features.encoding import Matrix
from fraudjob.features.history import feature_name
from fraudjob.features.inputs import Input
from fraudjob.model.scorer import Model

REASONS = [f"reason_{place}" for place in range(1, 5)]
FACTOR = "__factor"  # of the first reason
_LEAST = 0.01  # in log odds; less is noise


def reasons(
    model: Model, values: pl.DataFrame, x: Matrix, wording: Mapping[str, str]
) -> pl.DataFrame:
    """Factors are ranked by their inputs' summed SHAP values; the strongest input is quoted."""
    inputs, effects = model.spec.inputs, model.contributions(x)
    factors = list(dict.fromkeys(each.factor for each in inputs))
    totals = np.empty((len(x), len(factors)), np.float32)
    strongest = np.empty(totals.shape, np.int32)
    for at, factor in enumerate(factors):
        members = np.flatnonzero([each.factor == factor for each in inputs])
        totals[:, at] = effects[:, members].sum(axis=1)
        strongest[:, at] = members[effects[:, members].argmax(axis=1)]
    ranked = np.argsort(-totals, axis=1, kind="stable")[:, : len(REASONS)]
    quoted = np.full((len(REASONS), len(x)), -1)
    raising = np.take_along_axis(totals, ranked, axis=1) > _LEAST
    quoted[: ranked.shape[1]] = np.where(raising, np.take_along_axis(strongest, ranked, 1), -1).T

    # Words are made only for the cells that are quoted, input by input.
    cells = quoted.ravel()
    order = np.argsort(cells, kind="stable")
    positions, starts = np.unique(cells[order], return_index=True)
    pieces = [
        pl.repeat(None, len(slots), dtype=pl.String)
        if position < 0
        else _words(inputs[position], pl.col(inputs[position].name).gather(slots % len(x)), wording)
        for position, slots in zip(positions, np.split(order, starts[1:]), strict=False)
    ]
    words = values.select(pl.concat(pieces)).to_series() if pieces else pl.Series(dtype=pl.String)
    source = np.argsort(order)
    names = pl.Series([*(each.factor for each in inputs), None], dtype=pl.String)
    columns = dict(zip(REASONS, map(words.gather, source.reshape(quoted.shape)), strict=True))
    return pl.DataFrame(columns | {FACTOR: names.gather(quoted[0])})


def _words(feature: Input, cells: pl.Expr, wording: Mapping[str, str]) -> pl.Expr:
    own = wording.get(feature.factor) or wording.get(feature.columns[0])
    value = _shown(feature, cells)
    pieces = [pl.lit(piece) for piece in (own or feature.phrase).split("{value}")]
    filled = value.fill_null("blank") if own or feature.family == "value" else value
    parts = [part for piece in pieces for part in (filled, piece)]
    # The value's own place at the front stays, emptied, so that even fixed words fill every row.
    phrase = pl.concat_str(filled.str.slice(0, 0), *parts[1:])
    return phrase.fill_null(f"{feature.title}: none")


def _shown(feature: Input, value: pl.Expr) -> pl.Expr:
    if feature.encoding:
        return value
    number = value.cast(pl.Float64).fill_nan(None)
    if feature.name == feature_name("weekday"):
        return number.replace_strict(dict(enumerate(calendar.day_name, 1)), default=None)
    if feature.name.startswith(feature_name("first_meeting")):
        return number.replace_strict({1.0: "yes", 0.0: "no"}, default=None)
    if feature.name.startswith(feature_name("rate")):
        return (number * 100).round().cast(pl.Int64).cast(pl.String) + "%"
    fine = number.round(2 if feature.family == "value" else 1)
    # Inputs are single precision, so more than seven digits would be made up.
    rounded = pl.when(number.abs() < 1).then(number.round_sig_figs(2)).otherwise(fine)
    return rounded.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
