"""Compare two systems on the same labelled rows, when each flags equally many of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.metrics.arrays import Flags, Floats
from fraudjob.metrics.proportions import Z95
from fraudjob.policy.thresholds import Scored
from fraudjob.record import Estimate
from fraudjob.store.records.card import HeadToHead, RowSet, Side


def _top_share(risk: Floats, weight: Floats, volume: float) -> Floats:
    """Return how much of each row lies in the riskiest `volume`. Ties share the last places.

    >>> _top_share(np.array([3.0, 2, 2, 1]), np.ones(4), 2).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    _, tie = np.unique(-risk, return_inverse=True)
    sizes = np.bincount(tie, weight)
    room = volume - (sizes.cumsum() - sizes)
    shares: Floats = np.divide(room, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    return shares.round(12).clip(0, 1)[tie]


def row_set(rows: Scored, inside: Floats) -> RowSet:
    """Count the rows, positives and their amounts, each by the share of it that is `inside`."""
    weight, losses = inside * rows.weight_or_ones, _losses(rows)
    value = None if losses is None else float(weight @ losses)
    return RowSet(rows=float(weight.sum()), positives=float(weight @ rows.y), value=value)


def _losses(rows: Scored) -> Floats | None:
    return None if rows.amount is None else np.abs(np.nan_to_num(rows.amount)) * rows.y


def head_to_head(
    rows: Scored,
    rival: pl.Series,
    share: float,
    *,
    flagged: Flags | None = None,
    entities: Sequence[pl.Series] = (),
) -> HeadToHead | None:
    """Compare the rows' scores with the `rival` risks, when each flags this share of the rows.

    Rows that were `flagged` rank first on our side, whatever their score. The intervals allow for
    positives that come in runs on one of the `entities`. Return None if a class is missing.
    """
    if rows.ranked.undefined:
        return None
    weight, losses = rows.weight_or_ones, _losses(rows)
    risk, volume = rival.cast(pl.Float64).to_numpy(), share * rows.total
    rank = pl.Series(rows.score).rank("dense").cast(pl.Float64).to_numpy()
    ours = _top_share(rank if flagged is None else rank + len(rank) * flagged, weight, volume)
    theirs = _top_share(risk, weight, volume)

    def side(own: Floats, other: Floats, scored: Scored) -> Side:
        parts = {"flagged": own, "passed": 1 - own, "only": own * (1 - other)}
        sets = {name: row_set(rows, inside) for name, inside in parts.items()}
        return Side(**sets, roc_auc=scored.ranked.roc_auc)

    area = metrics.paired_difference(
        rows.y, rows.score, risk, metric="roc_auc", sample_weight=rows.weight
    )
    value_gain = None
    if losses is not None and weight @ losses:
        value_gain = _gain(ours - theirs, weight * losses, entities)
    return HeadToHead(
        rival=rival.name,
        rows=len(rows.y),
        share=share,
        ours=side(ours, theirs, rows),
        theirs=side(theirs, ours, replace(rows, score=risk)),
        gain=_gain(ours - theirs, weight * rows.y, entities),
        value_gain=value_gain,
        auc_gain=Estimate(**area._asdict()),
    )


def _gain(difference: Floats, weight: Floats, entities: Sequence[pl.Series]) -> Estimate:
    """Return the weighted mean of paired differences, with a cluster-robust 95% interval."""
    counted = weight > 0
    shares = weight[counted] / weight.sum()
    mean = float(shares @ difference[counted])
    residuals = shares * (difference[counted] - mean)
    variance = float(residuals @ residuals)
    for keys in entities:
        frame = pl.DataFrame({"key": keys.filter(counted), "residual": residuals}).drop_nulls()
        sums = frame.group_by("key").agg(pl.sum("residual"))["residual"]
        variance = max(variance, float((sums**2).sum()))
    # With a few positives that all agree the variance is 0, and the rule of three says more.
    half_width = max(Z95 * math.sqrt(variance), 3 * float(shares @ shares))
    return Estimate(value=mean, low=max(mean - half_width, -1), high=min(mean + half_width, 1))
