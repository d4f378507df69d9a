"""Bin each feature of a loan model, and give its weights of evidence and its stability."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob import metrics
from fraudjob.features.encoding import encode, fit_encode
from fraudjob.features.registry import FAMILIES
from fraudjob.levels import LevelNamer
from fraudjob.metrics.arrays import Floats, Integers
from fraudjob.model.training import Trained
from fraudjob.model.training_set import Sample
from fraudjob.monitor.reference import BLANK, as_levels, range_names
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.profile.describe import information
from fraudjob.store.records.pack import Bin, Characteristic
from fraudjob.store.records.spec import Feature

_MOST_BINS, _POSITIVES_A_BIN, _MOST_LEVELS = 8, 30, 15
_REST = "all other levels"
_SHIFTED_PSI, _BY_CHANCE = 0.25, 0.01


class Binned(NamedTuple):
    """A feature's bins, and the bin of each row of the training block and of the test block."""

    title: str
    names: list[str]
    slots: list[Integers]


def bin_features(trained: Trained, namer: LevelNamer) -> list[Binned]:
    """Bin every feature on the training block: a number by quantiles, a category by level."""
    blocks = trained.train_block, trained.test_block
    bins = int(np.clip(blocks[0].y.sum() // _POSITIVES_A_BIN, 4, _MOST_BINS))
    found = []
    for feature in trained.tested.spec.features:
        cells = [block.values[feature.name] for block in blocks]
        if feature.encoding and (levels := _named_levels(feature, blocks[0], namer)):
            places = {level: at for at, level in enumerate(levels)}
            slots = [
                as_levels(each)
                .replace_strict(places | {None: len(places) + 1}, default=len(places))
                .to_numpy()
                for each in cells
            ]
            found.append(Binned(feature.title, [*levels.values(), _REST, BLANK], slots))
            continue
        title = feature.title
        if feature.encoding:  # its levels are too many or too personal to list
            # A training row's rate comes from other rows, or a zip code would leak its label.
            own, tables = fit_encode(blocks[0].values, [feature], blocks[0].y, 0)
            cells = [pl.Series(x[:, 0]) for x in (own, encode(blocks[1].values, [feature], tables))]
            measure = "rates" if feature.encoding == "label_rate" else "sizes"
            title += f", by its levels' {measure}"
        values = [each.cast(pl.Float64).to_numpy() for each in cells]
        edges = _edges(values[0], bins)
        slots = [
            np.where(np.isnan(each), len(edges) + 1, np.searchsorted(edges, each, "right"))
            for each in values
        ]
        found.append(Binned(title, [*range_names(edges.tolist(), values[0]), BLANK], slots))
    return found


def _named_levels(feature: Feature, block: Sample, namer: LevelNamer) -> dict[str, str]:
    """Return the commonest levels with their names, if they may be named and hold most rows."""
    if not FAMILIES[feature.family].watched:
        return {}
    cells = as_levels(block.values[feature.name]).alias(feature.columns[0])
    named = dict(sorted(list(namer.names(cells, block.rows).items())[:_MOST_LEVELS]))
    return named if cells.is_in([*named]).sum() > 0.8 * cells.count() else {}


def _edges(values: Floats, bins: int) -> Floats:
    """Return quantile edges, less those that would leave a bin with too few rows to show."""
    ordered, kept, start = np.sort(values[~np.isnan(values)]), [], 0
    edges = metrics.freeze_bins(ordered, bins)
    for edge, end in zip(edges, np.searchsorted(ordered, edges), strict=True):
        if min(end - start, len(ordered) - end) >= LEAST_ROWS_TO_NAME:
            kept.append(edge)
            start = end
    return np.array(kept)


def characteristic(binned: Binned, trained: Trained) -> Characteristic:
    """Count a feature's bins. As in any PSI, half a row is added to each class of each bin."""

    def count(slots: Integers, block: Sample, label: int) -> Floats:
        weight = block.weight * (block.y == label)
        return np.asarray(np.bincount(slots, weight, len(binned.names)), float)

    good, bad = (count(binned.slots[0], trained.train_block, label) for label in (0, 1))
    test_good, test_bad = (count(binned.slots[1], trained.test_block, label) for label in (0, 1))
    rows, test_rows = good + bad, test_good + test_bad
    shares = [(each + 0.5) / (each + 0.5)[rows > 0].sum() for each in (good, bad)]
    woe, psi = np.log(shares[0] / shares[1]) * (rows > 0), metrics.psi(rows, test_rows)
    bins = [
        Bin(
            name=binned.names[at],
            rows=rows[at],
            positives=bad[at],
            woe=woe[at],
            test_rows=test_rows[at],
            test_positives=test_bad[at],
        )
        for at in np.flatnonzero(rows + test_rows)
    ]
    shifted = psi >= _SHIFTED_PSI and metrics.psi_p_value(rows, test_rows) < _BY_CHANCE
    return Characteristic(
        name=binned.title,
        bins=bins,
        psi=psi,
        shifted=shifted,
        test_information_value=metrics.psi(test_good, test_bad),
        **information(good, bad),
    )
