from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudjob.columns import FLAG, LABEL, TIME
from fraudjob.levels import LevelNamer
from fraudjob.monitor.misses import describe_misses, passed_rows
from fraudjob.settings import Settings

SETTINGS = Settings.model_validate({"columns": {"entities": ["card"]}})
COLUMNS, ROWS = ["amount", "channel", "holder_name"], 6_000
MISSED = (pl.col(LABEL) == 1) & ~pl.col(FLAG)


def matured(seed):
    """Sixty frauds that were caught and sixty that were not, all like any other row."""
    random, at = np.random.default_rng(seed), np.arange(ROWS)
    return pl.DataFrame(
        {
            TIME: [datetime(2026, 3, 2) + timedelta(days=each) for each in random.random(ROWS)],
            LABEL: (at < 120).astype(np.int8),
            FLAG: at < 60,
            "card": random.integers(0, 3_000, ROWS).astype(str),
            "amount": random.lognormal(3, 1, ROWS),
            "channel": random.choice(["shop", "web", "phone"], ROWS, p=[0.7, 0.2, 0.1]),
            "holder_name": random.choice(["a b", "c d"], ROWS, p=[0.9, 0.1]),
        }
    )


def described(rows):
    return describe_misses(passed_rows(rows, ["card"]), COLUMNS, SETTINGS, LevelNamer(["card"]))


def planted(rows, **values):
    return rows.with_columns(
        pl.when(MISSED).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


def test_misses_like_any_other_row_have_nothing_in_common():
    assert sum(bool(described(matured(seed)).traits) for seed in range(30)) <= 1


def test_planted_traits_are_found_with_their_shares_and_no_person_is_named():
    rows = planted(matured(0), channel="phone", amount=0.5, holder_name="c d")
    amount, channel = described(rows).traits
    assert amount.text.startswith("amount is under ") and amount.usual < 0.02
    usual = (rows.filter(pl.col(LABEL) == 0)["channel"] == "phone").mean()
    assert (channel.text, channel.share, channel.usual) == ("channel is phone", 1, usual)


def test_misses_on_a_card_that_was_caught_are_named_without_the_card():
    rows = matured(0)
    misses = described(planted(rows, card=rows["card"][0]))
    assert (misses.rows, misses.entities) == (60, {"card": 1})
    assert [each.text for each in misses.traits] == ["the same card as a fraud that was caught"]


def test_no_misses():
    assert described(matured(0).with_columns((pl.col(LABEL) == 1).alias(FLAG))) is None
