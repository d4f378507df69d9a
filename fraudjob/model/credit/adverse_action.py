"""Give an applicant's principal reasons: those of the model's codes that hold for their row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.features.encoding import Matrix
from fraudjob.metrics.arrays import Floats
from fraudjob.model.credit.reason_codes import between, is_withheld, worded_codes
from fraudjob.model.model import Model
from fraudjob.model.reasons import FACTOR, LEAST_EFFECT, REASON_CODES, REASONS, in_words
from fraudjob.model.training_set import Positions
from fraudjob.settings import Settings
from fraudjob.store.records.spec import Feature, ReasonCode

_WITHHELD, _NONE = "withheld", "none"  # two codes that every model has
_FIXED_WORDS = {
    _WITHHELD: "a column that may not be cited moved the score: review this decision by hand",
    _NONE: "no single characteristic is worse than usual",
}


class _Cited(NamedTuple):
    cells: pl.DataFrame  # "code", "factor" and "words": every row's first reason, then its second
    effects: Floats  # of each row and feature, in calibrated log odds
    groups: list[str]  # of each feature


def coded_reasons(
    model: Model, values: pl.DataFrame, x: Matrix, settings: Settings
) -> pl.DataFrame:
    """Return up to four reasons for each row with their codes, and the group of the first."""
    cells, rows = _cite(model, values, x, settings).cells, len(x)
    columns = {
        name: cells[part].slice(at * rows, rows)
        for part, names in {"words": REASONS, "code": REASON_CODES}.items()
        for at, name in enumerate(names)
    }
    return pl.DataFrame(columns | {FACTOR: cells["factor"].head(rows)})


def coded_effects(
    model: Model, values: pl.DataFrame, x: Matrix, settings: Settings
) -> pl.DataFrame:
    """Return "factor", "words", "code" and "effect" of each group that moved one row's score.

    The row's reasons come first. The other groups have no code, and only state a value.
    """
    cited, effects, groups = _cite(model, values, x, settings)
    effect, total = pl.col("effect"), pl.col("effect").sum()
    totals = (
        pl.DataFrame({"factor": groups, "effect": effects[0]})
        .with_row_index("position")
        .group_by("factor", maintain_order=True)
        .agg(total, pl.col("position").sort_by(effect * total.sign()).last())
        .sort(effect, descending=True, maintain_order=True)
    )
    position = totals["position"].to_numpy().astype(np.intp)
    spelt, numbers = _as_spelt(model, values), model.unbinned(values)
    stated = in_words(model.spec.features, spelt, numbers, position, np.zeros_like(position), {})
    hidden = pl.when(factor=_WITHHELD).then(pl.lit(_FIXED_WORDS[_WITHHELD]))
    totals = totals.select("factor", effect, words=hidden.otherwise(stated["words"]))
    cited = cited.drop_nulls("code").join(
        totals.drop("words"), "factor", "left", maintain_order="left"
    )
    others = totals.filter(
        effect.abs() > LEAST_EFFECT, ~pl.col("factor").is_in(cited["factor"].implode())
    )
    return pl.concat([cited, others], how="diagonal")


def _cite(model: Model, values: pl.DataFrame, x: Matrix, settings: Settings) -> _Cited:
    """Choose and word each row's reasons.

    Groups are ranked by their features' summed SHAP values. Each is worded by its strongest feature
    that raised the score and whose value meets a code's condition, and passed over if it has none.
    """
    spec, wording = model.spec, settings.scores.wording
    features, places = spec.features, {each.name: at for at, each in enumerate(spec.features)}
    withheld = [is_withheld(each, settings.columns.protected) for each in features]
    groups = [_WITHHELD if out else f.group for f, out in zip(features, withheld, strict=True)]
    codes = [each for each in worded_codes(spec, wording) if not withheld[places[each.feature]]]
    owners = [places[each.feature] for each in codes]
    numbers = model.unbinned(values)
    holds = [
        _holds(code, model, values, numbers[:, at], x[:, at])
        for code, at in zip(codes, owners, strict=True)
    ]
    names, words = [each.code for each in codes], [each.words for each in codes]
    for code, at in [*((_WITHHELD, at) for at, out in enumerate(withheld) if out), (_NONE, 0)]:
        names.append(code)
        words.append(wording.get(code) or _FIXED_WORDS[code])
        owners.append(at)
        holds.append(np.full(len(x), code == _WITHHELD))

    effects = model.contributions(x) * np.float64(spec.calibration.slope)
    together = np.array(groups)[:, None] == np.array(groups)
    own, totals = effects[:, owners], (effects @ together)[:, owners]
    candidates = np.column_stack(holds) & (own > 0) & (totals > LEAST_EFFECT)
    for column, (cited, at) in enumerate(zip(codes, owners, strict=False)):
        # A SHAP value can be positive through an interaction alone. A scorecard has none.
        if cited.safest is not None and not spec.scale:
            rows = np.flatnonzero(candidates[:, column])
            candidates[rows, column] = _can_improve(model, x[rows], at, cited.safest)
    clashes = (together | _share_a_column(features))[np.ix_(owners, owners)]
    chosen = _best(candidates, totals, own, clashes)
    chosen[0, chosen[0] < 0] = len(names) - 1  # _NONE

    phrased = [
        features[at].replace(
            phrase=text, if_blank=text, factor=_NONE if code == _NONE else groups[at]
        )
        for code, text, at in zip(names, words, owners, strict=True)
    ]
    position, row = chosen.ravel(), np.tile(np.arange(len(x)), len(REASONS))
    cells = in_words(phrased, _as_spelt(model, values), numbers[:, owners], position, row, {})
    return _Cited(
        cells.with_columns(code=pl.Series([*names, None]).gather(position)), effects, groups
    )


def _holds(
    code: ReasonCode, model: Model, values: pl.DataFrame, number: Matrix, encoded: Matrix
) -> NDArray[np.bool_]:
    """Return the rows of which a reason is true."""
    if code.side not in ("level", "blank"):
        return between(number, code.above, code.below)
    cells = values[code.feature]
    if cells.dtype != pl.String:
        return np.asarray(np.isnan(number))
    # A level that was never seen stands at the average.
    riskier = encoded > np.float32(model.spec.encodings[code.feature].unseen)
    return np.asarray(riskier & (cells.is_null().to_numpy() == (code.side == "blank")))


def _can_improve(model: Model, x: Matrix, at: int, safest: float) -> NDArray[np.bool_]:
    """Return the rows whose score would fall if this monotone feature alone were at its safest."""
    better = x.copy()
    better[:, at] = safest
    return np.asarray(model.forest.margin(better) < model.forest.margin(x))


def _as_spelt(model: Model, values: pl.DataFrame) -> pl.DataFrame:
    spellings = model.spec.spellings.items()
    return values.with_columns(values[name].replace(each) for name, each in spellings if each)


def _share_a_column(features: Sequence[Feature]) -> NDArray[np.bool_]:
    read = [{*each.columns} - {*each.entities} for each in features]
    return np.array([[not one.isdisjoint(other) for other in read] for one in read])


def _best(
    candidates: NDArray[np.bool_], totals: Floats, own: Floats, clashes: NDArray[np.bool_]
) -> Positions:
    """Return the code for each place and row, or -1. A code rules out those that clash with it."""
    chosen = np.full((len(REASONS), len(candidates)), -1)
    for place in chosen:
        open_totals = np.where(candidates, totals, 0)
        leading = candidates & (open_totals == open_totals.max(axis=1, keepdims=True))
        best = np.where(leading, own, 0).argmax(axis=1)
        place[:] = np.where(leading.any(axis=1), best, -1)
        candidates = candidates & ~clashes[best]
    return chosen
