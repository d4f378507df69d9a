"""List the reasons for which a loan model may decline: each with its code, words and condition."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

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

_CORRELATED_ROWS, _LEAST_ROWS = 10_000, 30
_OF_A_DATE: dict[Side, tuple[str, str]] = {"high": ("old", "long ago"), "low": ("recent", "recent")}


def with_reason_codes(model: Model, sample: Sample, schema: Schema) -> ModelSpec:
    """Return the model's spec with its features' groups and its codes, from its training rows."""
    step = -(-len(sample.y) // _CORRELATED_ROWS)
    features = _with_groups(model.spec.features, model.unbinned(sample.values[::step]))
    codes = [
        _code(each, side, limit)
        for each, x in zip(features, model.unbinned(sample.values).T, strict=True)
        if not is_withheld(each)
        for side, limit in _adverse_sides(each, x, sample)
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


def _adverse_sides(
    feature: Feature, x: Floats, sample: Sample
) -> Iterator[tuple[Side, float | None]]:
    """Yield the ways in which a feature can count against an applicant, each with its limit."""
    if feature.encoding:
        if feature.encoding == "label_rate":
            yield from (("level", None), ("blank", None))
        return

    def is_riskier(rows: np.ndarray) -> bool:
        return trends.association(rows.astype(np.float64), sample.y) > LEAST_EVIDENCE

    blank = np.isnan(x)
    sides: dict[Side, int] = {"high": 1, "low": -1}
    for side, sign in sides.items() if not blank.all() else ():
        if feature.direction == -sign:
            continue
        worse = sign * x[~blank]
        share = 0.5 if feature.direction else 0.75
        weight = sample.weight[~blank]
        limit = float(np.quantile(worse, share, weights=weight, method="inverted_cdf"))
        if feature.direction and worse.min() < limit == worse.max():
            limit = worse[worse < limit].max()  # most applicants have the worst value
        if feature.ordinary:
            limit = max(limit, *(sign * each for each in feature.ordinary))
        if feature.direction or is_riskier(sign * x > limit):
            yield side, float(str(np.float32(sign * limit))) + 0.0  # the digits that a file had
    # A blank often means "never", which is no reason unless such loans did go bad more often.
    if blank.sum() < _LEAST_ROWS or is_riskier(blank):
        yield "blank", None


def _code(feature: Feature, side: Side, limit: float | None) -> ReasonCode:
    """Return a reason. Its code is made of names alone, so no retraining can change it."""
    dated = feature.family == "age" and side in _OF_A_DATE
    ending, adjective = _OF_A_DATE[side] if dated else (side, side)
    subject = feature.columns[0] if feature.is_a_column else feature.name.removeprefix("__")
    words = feature.phrase
    if side == "blank":
        unknown = f"{subject} is blank" if feature.is_a_column else f"{feature.title} is not known"
        words = feature.if_blank or unknown
    elif side != "level" and feature.unit != "yes_no":
        words += f", which is {adjective}"
    return ReasonCode(
        code=mask(re.sub(r"[^\w.:]+", "_", f"{subject}:{ending}")),
        feature=feature.name,
        group=feature.group,
        side=side,
        limit=limit,
        words=words,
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
    """Return a feature's factor. A ratio is filed under one of its columns, but says more."""
    compares = len(feature.columns) > 1 and feature.factor in feature.columns
    return feature.title if compares else feature.factor
