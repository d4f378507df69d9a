import numpy as np
import polars as pl
import pytest

from fraudjob.features.encoding import fit_encode
from fraudjob.store.records.spec import Feature


@pytest.mark.parametrize(("spread", "least", "most"), [(0.19, 0.25, 0.35), (0.0, 0.0, 0.1)])
def test_a_level_is_believed_as_far_as_levels_truly_differ(spread, least, most):
    random, level = np.random.default_rng(0), np.arange(6_000) % 600
    y = (random.random(len(level)) < 0.2 + spread * (-1) ** level).astype(np.int8)
    words = dict.fromkeys(["name", "title", "phrase", "factor"], "shop")
    feature = Feature(family="value", columns=["shop"], encoding="label_rate", **words)
    _, encodings = fit_encode(pl.DataFrame({"shop": level.astype(str)}), [feature], y, seed=0)
    own = np.bincount(level, y) / np.bincount(level)
    believed = np.std(list(encodings["shop"].levels.values())) / own.std()
    assert least < believed < most
