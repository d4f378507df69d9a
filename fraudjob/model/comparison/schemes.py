"""The table of ways to split rows into folds, mostly by scikit-learn's splitters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn import model_selection as splitters

from fraudjob.columns import TIME
from fraudjob.errors import CannotTrain
from fraudjob.model.training_set import Positions, Sample

Pairs = list[tuple[Positions, Positions]]
_FOLDS, _GROUPS = 4, 5
_MOST_FOR_LEAVE_ONE_OUT = 1_000


@dataclass(frozen=True)
class Rows:
    """The rows to split, with the job's own folds, its first entity and its seed."""

    block: Sample
    in_time: Pairs | None  # the job's own folds, if those are by time
    entity: str | None
    seed: int

    @property
    def groups(self) -> Positions:
        """Return a group for each row, with each entity assigned to one group at random."""
        if self.entity is None:
            raise CannotTrain("It needs columns.entities.")
        codes = self.block.rows[self.entity].rank("dense").fill_null(0).to_numpy()
        shuffled: Positions = np.random.default_rng(self.seed).permutation(codes.max() + 1)[codes]
        return shuffled % _GROUPS

    def by(self, splitter: splitters.BaseCrossValidator, *, grouped: bool = False) -> Pairs:
        """Return the training and validation positions of each of the splitter's folds."""
        y = self.block.y
        return list(splitter.split(y, y, self.groups if grouped else None))

    def seeded(self, splitter: type, folds: int, **options: float) -> Pairs:
        """Split by a scikit-learn splitter of this class, built with the job's seed."""
        return self.by(splitter(folds, random_state=self.seed, **options))


def time_pairs(block: Sample, spans: Iterable[tuple[pl.Series, pl.Series]]) -> Pairs:
    """Return the job's own folds as positions in `block`, from each fold's sorted times."""
    times = block.rows[TIME]

    def within(span: pl.Series) -> Positions:
        return np.flatnonzero(times.is_between(span[0], span[-1]))

    return [(within(train), within(held)) for train, held in spans]


def _in_time(rows: Rows) -> Pairs:
    if rows.in_time is None:
        raise CannotTrain("It needs columns.time.")
    return rows.in_time


def _time_and_entity(rows: Rows) -> Pairs:
    """Split by time, and validate only on entities that the training rows lack."""
    pairs, unseen = _in_time(rows), rows.groups < 2
    return [(train[~unseen[train]], held[unseen[held]]) for train, held in pairs]


def _leave_one_out(rows: Rows) -> Pairs:
    if len(rows.block.y) > _MOST_FOR_LEAVE_ONE_OUT:
        raise CannotTrain(f"It is for tiny data, of at most {_MOST_FOR_LEAVE_ONE_OUT:,} rows.")
    return rows.by(splitters.LeaveOneOut())


SCHEMES: dict[str, Callable[[Rows], Pairs]] = {
    "Time": _in_time,
    "Stratified k-fold": lambda rows: rows.seeded(splitters.StratifiedKFold, _FOLDS, shuffle=True),
    "Holdout": lambda rows: rows.seeded(splitters.ShuffleSplit, 1, test_size=0.3),
    "k-fold": lambda rows: rows.by(splitters.KFold(_FOLDS)),
    "Shuffled": lambda rows: rows.seeded(splitters.ShuffleSplit, _FOLDS, test_size=0.25),
    "Grouped by entity": lambda rows: rows.by(splitters.GroupKFold(_FOLDS), grouped=True),
    "Leave 2 groups out": lambda rows: rows.by(splitters.LeavePGroupsOut(2), grouped=True),
    "Time and entity": _time_and_entity,
    "Leave one out": _leave_one_out,
}
DEFAULT_SCHEMES = ("Time", "Stratified k-fold", "Grouped by entity")
