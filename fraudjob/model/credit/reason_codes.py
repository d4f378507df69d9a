"""List the reasons for which a loan model may decline: each with its code, words and condition."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fraudjob.features import trends
from fraudjob.metrics.arrays import Floats
from fraudjob.model.credit.directions import LEAST_EVIDENCE
from fraudjob.model.credit.sensitive import sensitive_trait
from fraudjob.model.model import Model
from fraudjob.model.training_set import Sample
from fraudjob.privacy import mask
from fraudjob.store.records.schema import Schema
from fraudjob.store.records.spec import Feature, ModelSpec, ReasonCode, Side

Limits = dict[str, float]  # any of ReasonCode's "above", "below" and "safest"
_ADJECTIVES = {"high": "high", "low": "low", "middle": "in a risky range"}
_CORRELATED_ROWS, _LEAST_ROWS = 10_000, 30
_OF_A_DATE: dict[Side, tuple[str, str]] = {
    "high": ("old", "longer ago than usual"),
    "low": ("recent", "more recent than usual"),
}


def with_reason_codes(model: Model, sample: Sample, schema: Schema) -> ModelSpec:
    """Return the model's spec with its features' groups and its codes, from its training rows."""
    step = -(-len(sample.y) // _CORRELATED_ROWS)
    features = _with_groups(model.spec.features, model.unbinned(sample.values[::step]))
    codes = [
        _code(each, side, limits)
        for each, x in zip(features, model.unbinned(sample.values).T, strict=True)
        if not is_withheld(each)
        for side, limits in _adverse_sides(each, x, sample).items()
    ]
    named = [each.name for each in features if each.is_a_column and each.encoding]
    spellings = {name: schema[name].spellings for name in named}
    return model.spec.replace(features=features, reason_codes=codes, spellings=spellings)


def is_withheld(feature: Feature, protected: Collection[str] = ()) -> bool:
    """Return whether a feature reads a place, an age or a protected column."""
    return any(name in protected or sensitive_trait(name) for name in feature.columns)


def worded_codes(spec: ModelSpec, wording: Mapping[str, str]) -> list[ReasonCode]:
    """Return a model's codes in the user's words, where `scores.wording` has some.

    Words for a column describe its risky side. So they are not used for a blank, for a ratio that
    is made from the column, or where the column has no direction. Words for a code always are.
    """
    features = {each.name: each for each in spec.features}

    def words(code: ReasonCode) -> str:
        feature = features[code.feature]
        own = feature.is_a_column or feature.factor not in feature.columns
        fits = own and feature.direction and code.side != "blank"
        return wording.get(code.code) or (fits and wording.get(feature.factor)) or code.words

    return [each.replace(words=words(each)) for each in spec.reason_codes or ()]


def _adverse_sides(feature: Feature, x: Floats, sample: Sample) -> dict[Side, Limits]:
    """Return the ways in which a feature can count against an applicant, each with its limits."""
    if feature.encoding:
        return {"level": {}, "blank": {}} if feature.encoding == "label_rate" else {}

    def is_riskier(rows: np.ndarray) -> bool:
        return trends.association(rows.astype(np.float64), sample.y) > LEAST_EVIDENCE

    blank, sides = np.isnan(x), {}
    if not blank.all():
        sides = _ranges(feature, x[~blank], sample.weight[~blank])
    if not feature.direction:
        sides = {side: each for side, each in sides.items() if is_riskier(between(x, **each))}
    # A blank often means "never", which is no reason unless such loans did go bad more often.
    return sides | {"blank": {}} if blank.sum() < _LEAST_ROWS or is_riskier(blank) else sides


def _ranges(feature: Feature, x: Floats, weight: Floats) -> dict[Side, Limits]:
    """Return the risky side of the median or, with no direction, the ranges that quartiles cut."""
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75], weights=weight, method="inverted_cdf")
    if feature.direction:  # where most applicants have the worst value, that value still counts
        low = x[x > median].min() if x.min() == median < x.max() else median
        high = x[x < median].max() if x.min() < median == x.max() else median
    if feature.ordinary:
        low, high = min(low, feature.ordinary[0]), max(high, feature.ordinary[1])
    low, high = (float(str(np.float32(each))) for each in (low, high))  # the digits that files had
    ranges: dict[Side, Limits] = {"high": {"above": high}, "low": {"below": low}}
    if feature.direction:
        side: Side = "high" if feature.direction > 0 else "low"
        ranges = {side: ranges[side] | {"safest": float(x.min() if side == "high" else x.max())}}
    elif not feature.ordinary:
        ranges["middle"] = {"above": low, "below": high}
    return ranges


def between(x: np.ndarray, above: float | None = None, below: float | None = None) -> np.ndarray:
    """Return which values lie strictly between two limits, of which either may be missing."""
    return (x > (-np.inf if above is None else above)) & (x < (np.inf if below is None else below))


def _code(feature: Feature, side: Side, limits: Limits) -> ReasonCode:
    """Return a reason. Its code is made of names alone, so no retraining can change it."""
    dated = (feature.family == "age" or feature.unit == "duration") and side in _OF_A_DATE
    ending, adjective = _OF_A_DATE[side] if dated else (side, _ADJECTIVES.get(side))
    subject = feature.columns[0] if feature.is_a_column else feature.name.removeprefix("__")
    words = feature.phrase
    if side == "blank":
        unknown = f"{subject} is blank" if feature.is_a_column else f"{feature.title} is not known"
        words = feature.if_blank or unknown
    elif adjective and feature.unit != "yes_no":
        words += f", which is {adjective}"
    return ReasonCode(
        code=mask(re.sub(r"[^\w.:]+", "_", f"{subject}:{ending}")),
        feature=feature.name,
        group=feature.group,
        side=side,
        words=words,
        **limits,
    )


def _with_groups(features: Sequence[Feature], x: np.ndarray) -> list[Feature]:
    """Put features that move together, or are of one factor, in a group named after its first."""
    from scipy.sparse.csgraph import connected_components

    factors = np.array([_subject(each) for each in features])
    linked = trends.move_together(x) | (factors[:, None] == factors)
    withheld = np.array([is_withheld(each) for each in features])
    linked &= withheld[:, None] == withheld
    labels = connected_components(linked, directed=False)[1].tolist()
    names = [str(factors[labels.index(label)]) for label in labels]
    return [each.replace(group=name) for each, name in zip(features, names, strict=True)]


def _subject(feature: Feature) -> str:
    """Return a feature's factor. A ratio gets its title, as its factor names only one column."""
    compares = len(feature.columns) > 1 and feature.factor in feature.columns
    return feature.title if compares else feature.factor
