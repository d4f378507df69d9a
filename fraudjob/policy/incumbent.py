"""Compare scores with the system that a team has today: a score, an ordered grade or a decision."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob.findings import Finding
from fraudjob.metrics.arrays import Flags
from fraudjob.policy.head_to_head import head_to_head
from fraudjob.policy.thresholds import Scored
from fraudjob.privacy import mask_cell
from fraudjob.settings import status_text
from fraudjob.store.records.card import HeadToHead

# From safest to riskiest.
_DECISIONS = (
    "allow allowed approve approved accept accepted pass passed clear ok no n false green",
    "review reviewed refer referred challenge hold manual amber yellow",
    "alert flag flagged yes y true block blocked decline declined deny denied reject rejected red",
)
_GRADES = ("very low", "low", "medium", "moderate", "high", "very high")
_KEPT_GINI = 0.7  # of what the best order of its levels would give
_ROWS_A_LEVEL = 20  # positives, below which the best order is mostly luck


class _Risks(NamedTuple):
    """An incumbent's values as risks, which are null where it has no value."""

    risk: pl.Series
    order: str  # in words
    is_decision: bool = False  # it flags the rows above its lowest risk, and ranks no further


def against_incumbent(
    rows: Scored,
    values: pl.Series,
    order: Sequence[str] = (),
    *,
    flagged: Flags,
    share: float | None = None,
    entities: Sequence[pl.Series] = (),
) -> HeadToHead | None:
    """Compare at the volume that we `flagged`, or at this `share` of the rows.

    A decision cannot flag more or fewer, so it is compared at its own volume. `order` lists a
    grade's levels, safest first. Return None if the rows that have a value lack a class.
    """
    risks = _as_risks(values, order, rows)
    known = risks.risk.is_not_null().to_numpy()
    if not known.any():
        return None
    rows, risk = _where(rows, known), risks.risk.drop_nulls().alias(values.name)
    if risks.is_decision:
        share = float(np.average(risk.to_numpy() > 0, weights=rows.weight))
    elif share is None:
        share = float(np.average(flagged[known], weights=rows.weight))
    entities = [each.filter(known) for each in entities]
    result = head_to_head(rows, risk, share, flagged=flagged[known], entities=entities)
    guessed = not order and not values.dtype.is_numeric()
    return result and result.replace(
        order=risks.order,
        blank=int((~known).sum()),
        doubtful_order=guessed and _ranks_badly(rows, risk),
    )


def _where(rows: Scored, kept: Flags) -> Scored:
    weight, amount = (None if each is None else each[kept] for each in (rows.weight, rows.amount))
    return Scored(rows.y[kept], rows.score[kept], weight, amount)


def _as_risks(values: pl.Series, order: Sequence[str], rows: Scored) -> _Risks:
    """Read numbers, decisions or grades as risks."""
    distinct = values.drop_nulls().unique()
    if values.dtype.is_numeric() and not order:
        if distinct.is_in([0.0, 1.0]).all():
            return _as_decision(_oriented(values, "0", "1", rows))
        return _oriented(values, "low values", "high values", rows)
    levels = {value: status_text(value) for value in distinct}

    def risks(places: dict[str, int]) -> pl.Series:
        table = {value: places.get(level) for value, level in levels.items()}
        return values.replace_strict(table, default=None, return_dtype=pl.Float64)

    names = {*levels.values()}
    decisions = {word: at for at, words in enumerate(_DECISIONS) for word in words.split()}
    if not order and names <= decisions.keys():
        stopped = ", ".join(sorted(name for name in names if decisions[name])) or "nothing"
        return _Risks(risks(decisions), f"it flags {stopped}", is_decision=True)
    stated = [*map(status_text, order)]
    if not stated and names <= {*_GRADES}:
        stated = [grade for grade in _GRADES if grade in names]
    ordered = stated or sorted(names, key=_natural)
    # Levels are stored in lower case, and grades are written in capitals.
    ends = [
        mask_cell(end.upper() if len(end) <= 4 and end not in _GRADES else end)
        for end in (ordered[0], ordered[-1])
    ]
    risk = risks({level: at for at, level in enumerate(ordered)})
    found = _Risks(risk, _in_words(*ends)) if stated else _oriented(risk, ends[0], ends[1], rows)
    return _as_decision(found) if len(ordered) == 2 else found


def _as_decision(risks: _Risks) -> _Risks:
    flagged = risks.risk > risks.risk.min()
    return _Risks(flagged.cast(pl.Float64), risks.order, is_decision=True)


def _natural(level: str) -> list[tuple[int, int | str]]:
    """Return a key by which "b2" sorts before "b10"."""
    parts = re.findall(r"[0-9]{1,18}|[^0-9]+", level)
    return [(0, int(part)) if part.isascii() and part.isdigit() else (1, part) for part in parts]


def _oriented(risk: pl.Series, low: str, high: str, rows: Scored) -> _Risks:
    """Negate the values if the low ones are the risky ones, as in a credit score."""
    known = risk.is_not_null().to_numpy()
    own = replace(_where(rows, known), score=risk.drop_nulls().cast(pl.Float64).to_numpy())
    if (own.ranked.gini or 0) < 0:
        return _Risks(-risk, _in_words(high, low))
    return _Risks(risk, _in_words(low, high))


def _in_words(safest: str, riskiest: str) -> str:
    return f"from {safest}, the safest, to {riskiest}"


def _ranks_badly(rows: Scored, risk: pl.Series) -> bool:
    """Return whether the levels would rank far better in the order of their rates of positives."""
    if rows.ranked.positives < _ROWS_A_LEVEL * risk.n_unique():
        return False
    rates = pl.DataFrame({"y": rows.y, "risk": risk}).select(pl.mean("y").over("risk"))["y"]
    own, best = (
        replace(rows, score=each.cast(pl.Float64).to_numpy()).ranked.gini or 0
        for each in (risk, rates)
    )
    return own < _KEPT_GINI * best and best - own > 0.1


def order_findings(result: HeadToHead | None, setting: str) -> list[Finding]:
    """Ask for the order of an incumbent's levels, if the one that was guessed looks wrong."""
    if not (result and result.doubtful_order):
        return []
    message = (
        f'The levels of "{result.rival}" were ranked {result.order}, but another order fits the '
        f"outcomes far better, so the comparison is unfair to it. List them, safest first, in "
        f"{setting}."
    )
    return [Finding(level="attention", kind="incumbent_order", message=message)]
