from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import ROW, TIME
from fraudjob.monitor.attacks.feed import Feed
from fraudjob.monitor.attacks.grouping import group_signals
from fraudjob.monitor.attacks.kernels import window_counts
from fraudjob.monitor.attacks.search import find_signals

START, TODAY, ADDED = datetime(2025, 3, 3), 36, 10**6
DAY_ZERO = (START.date() - date(1970, 1, 1)).days
ENTITIES = ["card", "device", "shop"]


def rows(size, hour=0, hours=24, day=TODAY, seed=1, **cells):
    """Ordinary payments in these hours, but for the given cells."""
    random = np.random.default_rng([seed, day, size])
    seconds = (day * 24 + hour + random.uniform(0, hours, size)) * 3600
    holder = random.integers(300, size=size)
    frame = pl.DataFrame(
        {
            TIME: np.datetime64(START, "us") + seconds.astype("m8[s]"),
            "card": [f"{411100 + n % 20}{n:010}" for n in holder],
            "device": [f"d{n}" for n in holder],
            "shop": [f"s{n}" for n in random.integers(100, size=size)],
            "channel": random.choice(["web", "till", "phone"], size, p=[0.5, 0.45, 0.05]),
            "amount": random.lognormal(3.5, 0.7, size),
        }
    )
    return frame.with_columns(
        **{name: pl.lit(v) if isinstance(v, str) else v for name, v in cells.items()}
    )


ORDINARY = pl.concat(rows(600, day=day, seed=0) for day in range(TODAY + 1))
NTH = pl.int_range(pl.len())
NEW_CARDS = pl.format("5{}", (NTH * 7919 % 90_000 + 10_000) * 10**10 + NTH)
ONE_BIN = pl.format("499999{}", NTH + 10**9)


def attacks(*added, usual=ORDINARY, days=(TODAY,), reads=None):
    numbered = [usual.with_columns(NTH.alias(ROW))]
    numbered += [pl.concat(added).with_columns((NTH + ADDED).alias(ROW))] if added else []
    both = pl.concat(numbered).sort(TIME)

    def read(first, last, names):
        if reads is not None:
            reads.extend(range(first - DAY_ZERO, last + 1 - DAY_ZERO))
        return both.filter(pl.col(TIME).dt.epoch("d").is_between(first, last)).select(names)

    feed = Feed(read, [*ENTITIES, "__bin:card"], ["channel"], ENTITIES, "amount", 600)
    return group_signals(find_signals(feed, [DAY_ZERO + day for day in days]), feed)


@pytest.mark.parametrize("distinct", [False, True])
def test_window_counts_follow_their_definition(distinct):
    random = np.random.default_rng(0)
    places, marks = np.sort(random.integers(300, size=200)), random.integers(6, size=200)
    inside = [marks[: at + 1][places[: at + 1] > places[at] - 9] for at in range(200)]
    expected = [np.count_nonzero(np.unique(each) if distinct else each) for each in inside]
    assert window_counts(places, marks, 9, distinct).tolist() == expected


ATTACKS = {
    "ring": ("ring", "device", rows(20, 3, 2, card=NEW_CARDS, device="new")),
    "slow ring of known cards": ("ring", "device", rows(20, 3, 16, device="d7")),
    "ring at a busy shop": ("burst", "shop", rows(20, 3, 2, card=NEW_CARDS, shop="s1")),
    "over midnight": ("ring", "device", rows(20, -1, 2, card=NEW_CARDS, device="new")),
    "testing at a shop": ("card_testing", "shop", rows(20, 3, 1, shop="s1", amount=1.0)),
    "testing for nothing": ("card_testing", "shop", rows(20, 3, 9, shop="s1", amount=0.0)),
    "testing a BIN": ("card_testing", "__bin:card", rows(20, 3, 2, card=ONE_BIN, amount=0.5)),
    "testing a channel": ("card_testing", "channel", rows(20, 3, 1, channel="phone", amount=0.5)),
    "burst": ("burst", "shop", rows(25, 3, 0.2, shop="s1")),
    "flood on few cards": (
        "card_testing",
        "shop",
        rows(3000, 3, 1, shop="s1", amount=0.5, card=pl.format("c{}", NTH % 30)),
    ),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_group_of_its_own_rows(name):
    kind, key, added = ATTACKS[name]
    (found,) = attacks(added)
    assert (found.lead.pattern.kind, found.lead.key) == (kind, key)
    assert (found.rows >= ADDED).sum() == added.height and (found.rows < ADDED).sum() <= 3


def test_a_ring_on_the_device_of_one_busy_customer():
    own = [rows(9, day=day, card="own", device="busy") for day in range(TODAY)]
    (found,) = attacks(*own, rows(20, 3, 16, device="busy"))
    assert found.lead.value == "busy"


def test_two_attacks_stay_apart():
    found = attacks(ATTACKS["ring"][2], ATTACKS["testing at a shop"][2])
    assert sorted(each.lead.key for each in found) == ["device", "shop"]


def test_an_attack_that_lasts_for_two_days_is_one():
    (found,) = attacks(rows(200, -24, 48, card=NEW_CARDS, device="new"), days=(TODAY - 1, TODAY))
    assert len(found.rows) == 200


def test_one_earlier_attack_hides_no_later_one():
    earlier = rows(40, 3, 2, day=TODAY - 9, card=NEW_CARDS, device="new")
    assert len(attacks(earlier, ATTACKS["ring"][2])) == 1


LOOK_ALIKES = {
    "nothing": [],
    "the feed doubles": [rows(600)],
    "a flash sale": [rows(1500, 12, 1)],
    "a giveaway in every shop": [rows(1500, 12, 2, amount=1.0)],
    "an opening day": [rows(150, 8, 12, shop="new")],
    "a kiosk": [rows(25, 8, 9, day=day, device="kiosk") for day in range(TODAY + 1)],
    "monthly payroll": [rows(99, 6, 0.1, day=day, card="firm") for day in (TODAY - 31, TODAY)],
    "weekly payroll": [rows(99, 6, 0.1, day=TODAY - ago, card="firm") for ago in (14, 7, 0)],
    "placeholders": [rows(30, 3, 2, device=text) for text in ("Unknown", "0.0.0.0", "0000")],
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_honest_crowds_are_no_attack(name):
    assert attacks(*LOOK_ALIKES[name]) == []


def test_a_default_that_an_outage_fills_in_is_no_attack():
    down = pl.col(TIME).is_between(*(START + timedelta(TODAY, hours=h) for h in (9, 15)))
    device = pl.when(down).then(pl.lit("X9")).otherwise("device")
    assert attacks(usual=ORDINARY.with_columns(device=device)) == []


def test_a_standing_placeholder_hides_no_ring():
    usual = ORDINARY.with_columns(
        device=pl.when(NTH % 3 > 0).then(pl.lit("X9")).otherwise("device")
    )
    (found,) = attacks(ATTACKS["slow ring of known cards"][2], usual=usual)
    assert found.lead.value == "d7"


def test_nothing_is_an_attack_until_a_week_is_known():
    assert attacks(ATTACKS["ring"][2], usual=ORDINARY.tail(600 * 6)) == []
    assert len(attacks(ATTACKS["ring"][2], usual=ORDINARY.tail(600 * 8))) == 1


def test_a_feed_of_dates_without_times():
    usual, ring = (
        each.with_columns(pl.col(TIME).dt.truncate("1d")) for each in (ORDINARY, ATTACKS["ring"][2])
    )
    assert attacks(usual=usual) == []
    assert [len(each.rows) for each in attacks(ring, usual=usual)] == [20]


def test_a_key_that_is_always_blank():
    usual = ORDINARY.with_columns(device=pl.lit(None, pl.String))
    (found,) = attacks(ATTACKS["testing at a shop"][2].head(16), usual=usual)
    assert found.lead.key == "shop"


def test_the_past_that_is_read_is_bounded():
    attacks(ATTACKS["ring"][2], reads=(reads := []))
    assert min(reads) == TODAY - 35
