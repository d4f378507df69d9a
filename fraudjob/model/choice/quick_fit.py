"""Fit quick models on subsets of a matrix's columns, to see what each column adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudjob import metrics
from fraudjob.features.encoding import Matrix
from fraudjob.metrics.arrays import Floats
from fraudjob.model.xgboost_fit import boost, by_gain, margins

_ROWS = 24_000
_QUICK = {"max_depth": 5, "learning_rate": 0.25, "max_bin": 64, "min_child_weight": 5}


@dataclass(frozen=True)
class QuickFit:
    """A quick model's held-out AUC, KS and margins, and its columns by falling gain."""

    auc: float
    ks: float
    by_gain: list[int]
    margin: Floats


class QuickFits:
    """A sample of the rows, with a third held out. Each set of columns is fitted once."""

    def __init__(self, x: Matrix, y: NDArray[np.int8]) -> None:
        random = np.random.default_rng(0)
        classes = (random.permutation(np.flatnonzero(y == label)) for label in (0, 1))
        rows = np.concatenate([each[: _ROWS // 2] for each in classes])
        self.x, self.y, self.held = x[rows], y[rows], np.arange(len(rows)) % 3 == 0
        self._fits = {tuple[int, ...](): QuickFit(0.5, 0.0, [], np.zeros(self.held.sum()))}

    def on(self, columns: Sequence[int], without: int | None = None) -> QuickFit:
        """Return the fit on these columns, leaving one of them out if asked."""
        used, held = tuple(at for at in columns if at != without), self.held
        if used not in self._fits:
            x, y = self.x[:, list(used)], self.y
            booster = boost((x[~held], y[~held], np.ones(int((~held).sum()))), _QUICK, 0, trees=40)
            ranked = metrics.ranking(y[held], margin := margins(booster, x[held]))
            order = [used[at] for at in by_gain(booster)]
            self._fits[used] = QuickFit(ranked.roc_auc or 0.5, ranked.ks or 0.0, order, margin)
        return self._fits[used]


def auc_alone(values: Matrix, y: NDArray[np.int8]) -> float:
    """Return one column's AUC, in whichever direction gives more, with blanks at the low end."""
    return 0.5 + abs((metrics.ranking(y, np.nan_to_num(values, nan=-3.4e38)).roc_auc or 0.5) - 0.5)


def is_sparse(values: Matrix) -> bool:
    """Return whether over three quarters of the rows have one value, or none."""
    return bool(np.unique(values, return_counts=True)[1].max() > 0.75 * len(values))
