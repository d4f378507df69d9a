"""Find a single column that records how a loan was repaid, by the shape of what it predicts.

Strength cannot tell it from a bureau score. But such a score shifts one class against the other, is
as telling alone as in company, and is sure of nobody. A record of payments fails one of these.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from fraudjob import metrics
from fraudjob.features.encoding import Matrix
from fraudjob.model.choice.quick_fit import QuickFits, auc_alone, is_sparse

_NORMAL = NormalDist()
_MANY_VALUES = 20  # an amount has more; a flag or a count has fewer
_TAIL, _LEAST_TAIL = 0.07, 0.25  # expected of the other class, and held of a tail's own
_TOO_FEW, _BY_CHANCE = 0.2, 1e-4  # of the expected rows; a Poisson probability
_SUSPECTS, _LEAST_AUC, _LEAST_HELD_POSITIVES = 4, 0.68, 30
_HONEST_RATIO_AUC = 0.8  # the most that a ratio such as loan to value is taken to explain
_SURPLUS, _SPARSE_SURPLUS = 0.3, 0.15  # in squared separation


def _separation(auc: float) -> float:
    """Return the distance between two unit normal classes that gives this AUC.

    The squares of the separations of independent predictors add up.
    """
    return float(2**0.5 * _NORMAL.inv_cdf(min(max(auc, 0.5), 0.9999)))


def too_certain(values: Matrix, y: NDArray[np.int8]) -> str | None:
    """Return a reason if one end of a number is far purer than a score of its AUC would be.

    A large last payment is an example: only a loan that was paid off early has one.
    """
    from scipy.special import pdtr

    values, y = values[np.isfinite(values)], y[np.isfinite(values)]
    if (auc := metrics.ranking(y, values).roc_auc if len(y) else None) is None:
        return None
    risk, apart = values if auc >= 0.5 else -values, _separation(max(auc, 1 - auc))
    share = max(_NORMAL.cdf(apart + _NORMAL.inv_cdf(_TAIL)), _LEAST_TAIL)
    for label, inward, own, other in ((0, risk, "good", "bad"), (1, -risk, "bad", "good")):
        tail = inward < np.quantile(inward[y == label], share)
        if len(np.unique(inward[tail])) < _MANY_VALUES or not (held := tail[y == label].mean()):
            continue
        expected = _NORMAL.cdf(_NORMAL.inv_cdf(held) - apart) * (y != label).sum()
        found = int(tail[y != label].sum())
        if found < _TOO_FEW * expected and pdtr(found, expected) < _BY_CHANCE:
            return (
                f"it is surer than a forecast can be: one end of it holds {held:.0%} of the {own} "
                f"loans and only {found:,} {other}, where a score as strong would have "
                f"{expected:,.0f}"
            )
    return None


def drop_payment_records(
    fits: QuickFits, columns: Sequence[int], suspects: Sequence[int]
) -> Iterator[tuple[int, str]]:
    """Yield the `suspects` that add more to a quick model on `columns` than an honest one could."""
    used = list(columns)
    while suspects and fits.y[fits.held].sum() >= _LEAST_HELD_POSITIVES:
        now = fits.on(used)
        leading = [at for at in now.by_gain if at in suspects][:_SUSPECTS] * (now.auc > _LEAST_AUC)
        ranked = sorted(leading, key=lambda at: fits.on(used, without=at).auc)
        found = ((at, why) for at in ranked if (why := _adds_too_much(fits, used, at)))
        if not (worst := next(found, None)):
            return
        yield worst
        used.remove(worst[0])


def _adds_too_much(fits: QuickFits, used: Sequence[int], at: int) -> str | None:
    values, y, whole, rest = fits.x[:, at], fits.y, fits.on(used), fits.on(used, without=at)
    gain = metrics.paired_difference(y[fits.held], whole.margin, rest.margin, metric="roc_auc")
    if gain.low <= 0 or len(np.unique(values)) < _MANY_VALUES:
        return None
    lifts = f"lifts the AUC from {rest.auc:.2f} to {whole.auc:.2f}"
    added = _separation(whole.auc) ** 2 - _separation(rest.auc) ** 2
    if is_sparse(values):
        # Where a blank is the usual value, it is an attribute that few applicants have.
        if np.mean(values == 0) > 0.75 and added > _SPARSE_SURPLUS:
            return f"it is an amount that few loans have, as a late fee is, yet it {lifts}"
        return None
    with np.errstate(all="ignore"):
        ratios = [auc_alone(values / fits.x[:, other], y) for other in used if other != at]
    alone = auc_alone(values, y)
    # A fit on the column alone also sees a risk that is high at both of its ends.
    explained = max(alone, fits.on([at]).auc, min(max(ratios, default=0), _HONEST_RATIO_AUC))
    surplus = added - _separation(explained) ** 2
    expected = _NORMAL.cdf(np.hypot(_separation(rest.auc), _separation(explained)) / 2**0.5)
    if surplus > _SURPLUS and whole.auc - expected > gain.value - gain.low:
        return (
            f"it {lifts}, far more than its own AUC of {alone:.2f} explains, as what was paid does "
            "beside what was due"
        )
    return None
