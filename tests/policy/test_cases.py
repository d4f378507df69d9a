from datetime import datetime

import polars as pl
import pytest

from fraudjob.columns import ATTACK, CASE, FLAG, ROW, TIME
from fraudjob.policy.cases import group_into_cases, one_case_a_row
from fraudjob.policy.decision import PRIORITY

KEYS = ["merchant", "card_id", "device"]
# Each card has its own device, and each of ten merchants has thirty cards.
ORDINARY = [(f"m{n % 10}", f"good{n}", f"own{n}") for n in range(300)]


def frame(rows, first=0, flag=False):
    return pl.DataFrame(rows, dict.fromkeys(KEYS, pl.String), orient="row").with_columns(
        (pl.int_range(pl.len()) + first).alias(ROW),
        pl.lit(datetime(2026, 3, 2)).alias(TIME),
        pl.lit(flag).alias(FLAG),
    )


def flagged_frame(rows, loss=None, attacks=None):
    return frame(rows, 10**6, flag=True).with_columns(
        pl.Series(PRIORITY, loss or [1] * len(rows), pl.Float64),
        pl.Series(ATTACK, attacks or [None] * len(rows), pl.Int64),
    )


def cases(rows, passed=(), keys=KEYS, **more):
    flagged = flagged_frame(rows, **more)
    recent = pl.concat([frame([*ORDINARY, *passed]), flagged.drop(PRIORITY, ATTACK)])
    return group_into_cases(flagged, recent, keys)[CASE].to_list()


def test_a_cards_rows_are_one_case_and_the_greatest_sum_comes_first():
    rows = [("m1", "a", "x"), ("m2", "b", "y"), ("m3", "b", "z")]
    assert cases(rows, loss=[5, 3, 3]) == [2, 1, 1]


@pytest.mark.parametrize("keys", [KEYS, ["merchant"]])
def test_a_busy_merchant_joins_nothing(keys):
    passed = [("m1", f"c{n}", None) for n in range(200)]
    assert cases([("m1", "a", "x"), ("m1", "b", "y")], passed, keys) == [1, 2]


def test_a_merchant_whose_customers_are_mostly_flagged_is_a_case():
    rows = [("shop", card, card) for card in "abc"]
    assert cases(rows, [("shop", "d", "d")]) == [1, 1, 1]


def test_a_shared_device_takes_its_cards_with_their_other_rows():
    rows = [("m1", "a", "x"), ("m2", "b", "x"), ("m3", "b", "y"), ("m4", "c", "z")]
    unflagged_cards = [("m1", f"c{n}", "x") for n in range(8)]
    assert cases(rows, unflagged_cards) == [1, 1, 1, 2]


def test_a_chain_of_shared_devices_is_not_one_case():
    rows = [("m1", f"c{n + step}", f"d{n}") for n in range(20) for step in (0, 1)]
    found = frame(rows).with_columns(case=pl.Series(cases(rows, [("m1", "z", "z")] * 9)))
    assert found.group_by("case").agg(pl.col("card_id").n_unique())["card_id"].max() == 2
    assert found.group_by("card_id").agg(pl.col("case").n_unique())["case"].max() == 1


def test_blanks_and_placeholders_join_nothing():
    passed = [("m1", "guest", None)] * 200 + [("m1", f"c{n}", "unknown") for n in range(40)]
    rows = [("m1", None, None)] * 2 + [("m2", "guest", None)] * 2
    rows += [("m3", "a", "unknown"), ("m4", "b", "unknown")]
    assert cases(rows, passed) == [1, 2, 3, 4, 5, 6]


def test_an_attack_is_one_case_whatever_its_keys():
    rows = [("m1", "a", "x"), ("m2", "b", "y"), ("m3", "b", "z"), ("m4", "a", "x")]
    attacks = [7, 7, None, 8]
    assert cases(rows, attacks=attacks) == [1, 1, 1, 2]
    assert one_case_a_row(flagged_frame(rows, attacks=attacks))[CASE].to_list() == [1, 1, 3, 2]
