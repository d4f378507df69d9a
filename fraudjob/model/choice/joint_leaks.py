"""Find columns that reveal the label together, though none does alone."""

from collections.abc import Sequence

from fraudjob.kinds import JobKind
from fraudjob.model.choice.quick_fit import QuickFits, auc_alone, is_sparse

_LARGE_AUC_LOSS = 0.02  # of the AUC, carried by one column that no other stands in for
_SUSPECTS_A_ROUND = 4
_STANDS_ALONE = 0.7  # an AUC


def drop_joint_leaks(
    fits: QuickFits, columns: Sequence[int], removable: Sequence[int], kind: JobKind
) -> list[tuple[int, str]]:
    """Return the positions of the columns that leak together, each with its reason.

    Columns in `removable` are dropped one by one, until a quick model on the rest of `columns`
    looks ordinary.
    """
    used = list(columns)
    now = first = fits.on(used if removable else [])
    # With few positives a perfect KS can be luck.
    if first.ks <= kind.leak_ks_together or fits.y[fits.held].sum() < 30:
        return []
    found = []
    while suspects := [at for at in now.by_gain if at in removable][:_SUSPECTS_A_ROUND]:
        without = {at: fits.on(used, without=at) for at in suspects}
        loss = {at: now.auc - without[at].auc for at in suspects}
        outsized = [at for at in suspects if loss[at] >= _LARGE_AUC_LOSS]
        if now.ks <= kind.honest_ks:
            outsized = [at for at in outsized if _looks_like_a_leak(fits, at, loss[at])]
        if outsized:
            worst = max(outsized, key=loss.__getitem__)
        elif now.ks > kind.honest_ks and (kind.abnormal_ks or now.by_gain[0] in removable):
            worst = suspects[0]  # leaks cover for each other, so take the highest gain
        else:
            break
        reason = (
            f"with other columns it gives the label away (KS {first.ks:.2f} with all suspects, "
            f"{without[worst].ks:.2f} once this one is gone too)"
        )
        found.append((worst, reason))
        used.remove(worst)
        now = without[worst]
    return found


def stands_alone(fits: QuickFits, columns: Sequence[int], at: int, kind: JobKind) -> bool:
    """Return whether a dropped column is strong by itself, and leaves `columns` looking normal."""
    if not kind.abnormal_ks or is_sparse(fits.x[:, at]):
        return False
    strong = auc_alone(fits.x[:, at], fits.y) > _STANDS_ALONE
    return strong and fits.on([*columns, at]).ks <= kind.abnormal_ks


def _looks_like_a_leak(fits: QuickFits, at: int, loss: float) -> bool:
    """Return whether a strong column marks only a few rows, or matters only beside another.

    An honest strong column, such as a bureau score, ranks every row and does so by itself.
    """
    return is_sparse(fits.x[:, at]) or loss > auc_alone(fits.x[:, at], fits.y) - 0.5
