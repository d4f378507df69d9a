"""What a loan earns or loses, and the score at which the two cancel out.

The cut-off reads no label. The peak of an observed profit curve is flat, so a few defaults can move
it far; the break-even of calibrated scores moves only when the scores or the prices do.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob.columns import ROW, SCORE, WEIGHT
from fraudjob.intake import find_name
from fraudjob.metrics.arrays import Floats
from fraudjob.settings import Decision, Settings
from fraudjob.settings.policy import LARGEST_MARGIN
from fraudjob.sql import parse_sql
from fraudjob.store.records.policy import ScoreSample

_SAMPLED, _NEAR_SHARE = 3_000, 0.1
# The share of the defaults after the horizon that is in proportion to the score. The rest are
# spread evenly over the loans, since what an application said grows stale.
_FOLLOW_THE_SCORE = 0.5


class Loans(NamedTuple):
    """Scored loans with their prices."""

    score: Floats
    weight: Floats
    amount: Floats  # each loan is of 1 in a job with no amount
    margin: Floats

    def profit(self, bad: Floats, decision: Decision) -> Floats:
        """Return each row's profit over its life, given its label or its chance of going bad."""
        slope, intercept = _lifetime_risk(decision, float(np.average(bad, weights=self.weight)))
        lost = (slope * bad + intercept) * (self.margin + decision.loss_given_default)
        return self.weight * self.amount * (self.margin - lost)


def _lifetime_risk(decision: Decision, bad_rate: float) -> tuple[float, float]:
    """Return the slope and intercept that turn risk within the horizon into risk over a life."""
    later = decision.lifetime_factor - 1
    return 1 + later * _FOLLOW_THE_SCORE, later * (1 - _FOLLOW_THE_SCORE) * bad_rate


def priced(
    rows: pl.DataFrame,
    settings: Settings,
    fetch: Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame],
    stored: Iterable[str],
) -> Loans:
    """Price rows that have ROW, SCORE and WEIGHT. `fetch` adds those of the `stored` columns.

    A blank amount or margin counts as the median. Raise ValueError if the margins make no sense.
    """
    margin, amount, known = settings.decision.margin, settings.columns.amount, list(stored)
    names = [find_name(name, known) or name for name in settings.decision.margin_columns]
    rows = fetch(rows, [*dict.fromkeys([*names, *filter(None, [amount])])])
    margins = pl.repeat(margin, len(rows), eager=True)
    if isinstance(margin, str):
        margins = parse_sql(margin).evaluate(rows[name] for name in names)
    amounts = _filled(rows[amount]) if amount else None
    if (each := _filled(margins)) is None:
        raise ValueError("it gives no loan a number")
    if (usual := float(np.median(each))) > LARGEST_MARGIN:
        raise ValueError(f"it gives most loans {usual:.3g} or more, where 0.2 is a margin of 20%")
    amounts = np.ones(len(rows)) if amounts is None else amounts.clip(0)
    return Loans(rows[SCORE].to_numpy(), rows[WEIGHT].to_numpy(), amounts, each)


def _filled(values: pl.Series) -> Floats | None:
    """Return the numbers with their median for each blank, or None if there are none."""
    if not values.dtype.is_numeric():
        return None
    numbers = values.cast(pl.Float64).to_numpy()
    known = np.isfinite(numbers)
    return np.where(known, numbers, np.median(numbers[known])) if known.any() else None


def break_even(decision: Decision, margin: float, bad_rate: float) -> float:
    """Return the score at which a loan with this margin is expected to earn nothing.

    >>> break_even(Decision(loss_given_default=0.75), margin=0.25, bad_rate=0.1)
    0.25
    """
    slope, intercept = _lifetime_risk(decision, bad_rate)
    margin = max(margin, 0)
    return max(margin / (margin + decision.loss_given_default) - intercept, 0) / slope


def margin_at_cutoff(loans: Loans, decision: Decision) -> float:
    """Return the mean margin of the tenth of the loans nearest to the peak of expected profit.

    Risky loans pay more, so the whole book's margin would turn down loans that are worth making.
    """
    order = np.argsort(loans.score, kind="stable")
    peak = int(np.cumsum(loans.profit(loans.score, decision)[order]).argmax())
    count = max(round(_NEAR_SHARE * len(order)), 1)
    near = order[np.clip(peak - count // 2, 0, len(order) - count) :][:count]
    return float(
        np.average(loans.margin[near], weights=(loans.weight * loans.amount)[near] + 1e-12)
    )


def to_sample(rows: pl.DataFrame, score: Floats) -> ScoreSample:
    """Keep an even sample of scored rows, which can be priced again under any later margin."""
    rows = rows.select(ROW, WEIGHT, pl.Series(SCORE, score)).sort(SCORE, ROW)
    kept = rows.gather_every(1 + len(rows) // _SAMPLED)
    return ScoreSample(
        row=kept[ROW].to_list(), weight=kept[WEIGHT].to_list(), score=kept[SCORE].to_list()
    )


def from_sample(sample: ScoreSample) -> pl.DataFrame:
    """Return the sample's ROW, WEIGHT and SCORE."""
    return pl.DataFrame({ROW: sample.row, WEIGHT: sample.weight, SCORE: sample.score})
