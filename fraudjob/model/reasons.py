"""Explain each score by the factors that raised it most, in plain words."""

import calendar
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.features.encoding import Matrix
from fraudjob.model.model import Model
from fraudjob.model.training_set import Positions
from fraudjob.store.records.spec import Feature

REASONS = [f"reason_{place}" for place in range(1, 5)]
REASON_CODES = [f"reason_code_{place}" for place in range(1, 5)]
FACTOR = "__factor"  # of the first reason
LEAST_EFFECT = 0.01  # in log odds; less is noise
_NUMBER = pl.col("number")
_DURATION = pl.coalesce(
    pl.when((_NUMBER * per_day >= 1.5) | (unit == "seconds")).then(
        (_NUMBER * per_day).round().cast(pl.Int64, strict=False).cast(pl.String) + f" {unit}"
    )
    for unit, per_day in {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86400}.items()
)
_STYLES = {
    "duration": _DURATION,
    "weekday": _NUMBER.replace_strict(dict(enumerate(calendar.day_name, 1)), default=None),
    "yes_no": _NUMBER.replace_strict({1.0: "yes", 0.0: "no"}, default=None),
    "rate": (_NUMBER * 100).round().cast(pl.Int64, strict=False).cast(pl.String) + "%",
}


def reasons(
    model: Model, values: pl.DataFrame, x: Matrix, wording: Mapping[str, str]
) -> pl.DataFrame:
    """Return up to four reasons for each row, and the factor of the first.

    Factors are ranked by their features' summed SHAP values, and worded by their strongest feature.
    A feature whose value is ordinary is passed over, since it would not read as a reason.
    """
    features, effects = model.spec.features, model.contributions(x)
    factors = list(dict.fromkeys(each.factor for each in features))
    citable = np.where(_ordinary(features, x), -np.inf, effects)
    totals = np.empty((len(x), len(factors)), np.float32)
    strongest = np.empty(totals.shape, np.int32)
    for at, factor in enumerate(factors):
        members = np.flatnonzero([each.factor == factor for each in features])
        own = citable[:, members]
        totals[:, at] = np.where(own.max(axis=1) > 0, effects[:, members].sum(axis=1), 0)
        strongest[:, at] = members[own.argmax(axis=1)]
    ranked = np.argsort(-totals, axis=1, kind="stable")[:, : len(REASONS)]
    quoted = np.full((len(REASONS), len(x)), -1)
    raising = np.take_along_axis(totals, ranked, axis=1) > LEAST_EFFECT
    quoted[: ranked.shape[1]] = np.where(raising, np.take_along_axis(strongest, ranked, 1), -1).T

    row = np.tile(np.arange(len(x)), len(REASONS))
    cells = in_words(features, values, x, quoted.ravel(), row, wording)
    columns = {name: cells["words"].slice(at * len(x), len(x)) for at, name in enumerate(REASONS)}
    return pl.DataFrame(columns | {FACTOR: cells["factor"].head(len(x))})


def factor_effects(
    model: Model, values: pl.DataFrame, x: Matrix, wording: Mapping[str, str]
) -> pl.DataFrame:
    """Return "factor", "words" and "effect" of each factor that moved one row's score.

    The effect is in calibrated log odds, highest first. A factor is worded by the feature that
    pulled hardest its way, and by one whose value is not ordinary if there is such a feature.
    """
    features, effects = model.spec.features, model.contributions(x)[0].astype(np.float64)
    effect, total = pl.col("effect"), pl.col("effect").sum()
    pull = effect * total.sign()
    factors = (
        pl.DataFrame({"factor": [each.factor for each in features], "effect": effects})
        .with_columns(unusual=~_ordinary(features, x)[0], position=pl.int_range(pl.len()))
        .group_by("factor", maintain_order=True)
        .agg(total, pl.col("position").sort_by(pl.col("unusual") & (pull > 0), pull).last())
        .filter(effect.abs() > LEAST_EFFECT)
        .sort(effect, descending=True, maintain_order=True)
    )
    position = factors["position"].to_numpy()
    cells = in_words(features, values, x, position, np.zeros_like(position), wording)
    return cells.with_columns(factors["effect"] * model.spec.calibration.slope)


def _ordinary(features: Sequence[Feature], x: Matrix) -> NDArray[np.bool_]:
    low, high = np.array([each.ordinary or (np.inf, np.inf) for each in features]).T
    return np.asarray((low <= x) & (x <= high))


def in_words(
    features: Sequence[Feature],
    values: pl.DataFrame,
    x: Matrix,
    position: Positions,
    row: Positions,
    wording: Mapping[str, str],
) -> pl.DataFrame:
    """Return "factor" and "words" for these cells of the matrix, all in one query."""
    phrases = pl.DataFrame([_phrase(each, wording) for each in features])
    phrases = pl.concat([phrases, phrases.clear(1)])  # position -1: no reason
    cells = phrases.select(pl.all().gather(position % phrases.height)).with_columns(
        number=pl.Series(x[row, position], dtype=pl.Float64).fill_nan(None),
        level=_levels(features, values, position, row),
    )
    return cells.select("factor", words=_words())


def _phrase(feature: Feature, wording: Mapping[str, str]) -> dict[str, str]:
    own = wording.get(feature.factor) or wording.get(feature.columns[0])
    phrase = own or feature.phrase
    # Words with no place for the value, such as "Recent arrears", would be false of a blank.
    plain = "{value}" in phrase and (own or feature.family == "value")
    blank = (
        feature.if_blank
        or f"{feature.title}{' is blank' if feature.family == 'value' else ': not known'}"
    )
    return {
        "factor": feature.factor,
        "phrase": phrase,
        "if_blank": phrase.replace("{value}", "blank") if plain else blank,
        "style": "level" if feature.encoding else feature.unit,
    }


def _levels(
    features: Sequence[Feature], values: pl.DataFrame, position: Positions, row: Positions
) -> pl.Series:
    """Return the level of each quoted category, whose encoded number would mean nothing."""
    coded = np.array([*(bool(each.encoding) for each in features), False])
    stacked = [values[each.name].rename("") for each in features if each.encoding]
    at = np.where(coded[position], (np.cumsum(coded) - 1)[position] * values.height + row, -1)
    return pl.concat([*stacked, pl.Series([None], dtype=pl.String)]).gather(at)


def _words() -> pl.Expr:
    number, style = _NUMBER, pl.col("style")
    fine = pl.when(style == "value").then(number.round(2)).otherwise(number.round(1))
    rounded = pl.when(number.abs() < 1).then(number.round_sig_figs(2)).otherwise(fine)
    # Features are single precision, so more than seven digits would be made up.
    shown = rounded.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    for key, special in _STYLES.items():
        shown = pl.when(style == key).then(special).otherwise(shown)
    value = pl.when(style == "level").then("level").otherwise(shown)
    ending = pl.when(value == "1").then(pl.lit("")).otherwise(pl.lit("s"))
    phrase = pl.col("phrase").str.replace_all("{s}", ending, literal=True)
    filled = phrase.str.replace_all("{value}", value.fill_null(""), literal=True)
    return pl.when(value.is_null()).then("if_blank").otherwise(filled)
