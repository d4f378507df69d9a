import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from statistics import mean, median

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraudjob.columns import LABEL, ROW, SETTLED, SINCE, TIME, UNTIL, WEIGHT
from fraudjob.features.encoding import encode, fit_encode
from fraudjob.features.families.ever import keys_read_for_ever
from fraudjob.features.family import Available, Rows, feature_name, feature_settings
from fraudjob.features.history import History
from fraudjob.features.keys import key_values
from fraudjob.features.registry import FAMILIES, compute, propose
from fraudjob.model.first_model import first_scores, fit_first_model
from fraudjob.settings import Settings

START, DAY, DELAY = datetime(2026, 1, 1), timedelta(days=1), timedelta(days=3)
SETTINGS = Settings(
    columns={"time": "t", "label": "y", "amount": "amount", "entities": ["card", "shop"]},
    labels={"delay": "3d"},
    features={"lookback": "40d", "derived": [{"kind": "ratio", "columns": ["lat", "lon"]}]},
)


TYPES = {"amount": "number", "kind": "category", "way": "category", "ip": "text", "opened": "date"}
TYPES |= dict.fromkeys(["lat", "lon", "home_lat", "home_lon"], "number")


@cache
def candidates():
    """Every family's features, and the first model that some of them read."""
    events, positive_intervals = feed(99)
    bad = pl.col(ROW).is_in(positive_intervals[ROW].implode()).cast(pl.Int8)
    sample = events.with_columns(bad.alias(LABEL), pl.lit(1.0).alias(WEIGHT))
    available = Available(TYPES, SETTINGS, events.select(TIME), sample, frozenset(["opened"]))
    first = fit_first_model(sample, propose(available, ["value"]), "UTC", seed=0)
    return propose(replace(available, first_model=first)), first


def features_of(events, positive_intervals, asked, before=None):
    """`before` are older rows, of which only a summary is given."""
    features, first = candidates()
    older = {
        key: before.group_by(key=key_values(key)).agg(
            rows=pl.len().cast(int), first=pl.min(TIME), last=pl.max(TIME)
        )
        for key in keys_read_for_ever(features)
        if before is not None
    }
    scored = events.with_columns(first_scores(first, events, "UTC"))
    history = History(scored, positive_intervals, feature_settings(SETTINGS), older)
    rows = asked.to_frame().join(events, ROW, maintain_order="left")
    return compute(Rows(rows, history, "UTC"), features)


def test_these_tests_cover_every_family():
    related = {"table", "comparison", "sql"}  # these have tests of their own
    assert {each.family for each in candidates()[0]} | related == {*FAMILIES}
    assert any(each.entities == ["__network_3:ip"] for each in candidates()[0])


def test_every_candidate_has_a_title_and_a_reason_in_words():
    features = candidates()[0]
    assert len({each.title for each in features}) == len(features)
    for each in features:
        reason = each.phrase.replace("{value}", "").replace("{s}", "")
        said = " ".join([each.title, each.factor, reason, each.if_blank or ""])
        assert reason.strip() and not re.search(r"[{}]|__", said), said


def feed(seed, rows=700):
    """With tied times, blanks, labels that come early, late or never, and reversals."""
    random = np.random.default_rng(seed)
    times = [START + timedelta(hours=int(h)) for h in np.sort(random.integers(0, 2400, rows))]
    settled = [
        None if random.random() < 0.05 else t + DELAY + DAY * int(random.choice([-4, -2, 0, 0, 5]))
        for t in times
    ]
    events = pl.DataFrame(
        {
            ROW: range(rows),
            TIME: times,
            SETTLED: settled,
            "amount": [None if a < 2 else a for a in random.lognormal(3, 1.2, rows).round(2)],
            "card": [None if c == 0 else f"c{c}" for c in random.geometric(0.35, rows) % 6],
            "shop": [f"s{s}" for s in random.integers(0, 9, rows)],
            "kind": [k or None for k in random.choice(["", "a", "b", "c"], rows).tolist()],
            "way": random.choice(["web", "till"], rows),
            "ip": [f"10.{n % 3}.{n % 40}.{n // 40}" for n in random.integers(0, 200, rows)],
            "opened": [START - DAY * int(d) for d in random.integers(1, 900, rows)],
            **{n: random.uniform(40, 50, rows) for n in ("lat", "lon", "home_lat", "home_lon")},
        }
    )
    bad = events.drop_nulls(SETTLED).sample(fraction=0.3, seed=seed)
    ends = [at + 4 * DAY if random.random() < 0.2 else None for at in bad[SETTLED]]
    return events, bad.select(ROW, pl.col(SETTLED).alias(SINCE), pl.Series(UNTIL, ends))


def known_by(events, positive_intervals, moment):
    def past(name):
        return pl.when(pl.col(name) <= moment).then(name)

    events = events.filter(pl.col(TIME) <= moment).with_columns(past(SETTLED))
    positive_intervals = positive_intervals.filter(
        pl.col(SINCE) <= moment, pl.col(ROW).is_in(events[ROW].implode())
    )
    return events, positive_intervals.with_columns(past(UNTIL))


@pytest.mark.parametrize("seed", range(4))
def test_cutting_off_the_future_changes_no_feature(seed):
    events, positive_intervals = feed(seed)
    whole = features_of(events, positive_intervals, events[ROW])
    for moment in events[TIME].sample(6, seed=seed):
        past, known = known_by(events, positive_intervals, moment)
        cut = features_of(past, known, past[ROW])
        assert_frame_equal(cut, whole.head(past.height), check_exact=True)


@pytest.mark.parametrize("seed", range(2))
def test_day_by_day_with_only_the_look_back_equals_one_go(seed):
    events, positive_intervals = feed(seed)
    whole = features_of(events, positive_intervals, events[ROW])
    days = []
    for day in range(0, 100, 2):
        first = START + day * DAY
        past, known = known_by(events, positive_intervals, first + 2 * DAY - timedelta(seconds=1))
        before = past.filter(pl.col(TIME) < first - 40 * DAY)
        past = past.filter(pl.col(TIME) >= first - 40 * DAY).sample(
            fraction=1, shuffle=True, seed=day
        )
        known = known.filter(pl.col(ROW).is_in(past[ROW].implode()))
        today = past.filter(pl.col(TIME) >= first)[ROW].sort()
        days.append(features_of(past, known, today, before))
    assert_frame_equal(pl.concat(days), whole, check_exact=True)


def by_definition(row, rows, positive_intervals):
    now = row[TIME]
    own = [r for r in rows if r["card"] == row["card"] and now - 40 * DAY <= r[TIME] < now]

    def bad(r):
        return any(
            at == r[ROW] and since <= now < (until or datetime.max)
            for at, since, until in positive_intervals
        )

    week = [r for r in own if r[TIME] >= now - 7 * DAY]
    priced = [r["amount"] for r in week if r["amount"] is not None]
    usual = [r["amount"] for r in own[-64:] if r["amount"] is not None]
    window = [r for r in own if r[TIME] > now - DELAY - 7 * DAY]
    known, mature = sum(map(bad, window)), sum(r[TIME] <= now - DELAY for r in window)
    month = [r for r in own if r[TIME] >= now - DELAY - 30 * DAY]
    run = []
    for r in reversed(month):
        if bad(r):
            run.append(r)
        elif r[TIME] <= now - DELAY and (r[SETTLED] or datetime.max) <= now:
            break
    met = any(r["shop"] == row["shop"] and r[TIME] >= now - 30 * DAY for r in own)
    ever = [r for r in rows if r["card"] == row["card"] and r[TIME] < now]

    def within(hours):
        return [r for r in own if r[TIME] >= now - timedelta(hours=hours)]

    def amounts(hours):
        return [r["amount"] for r in within(hours) if r["amount"] is not None]

    risks, kinds = [r["risk"] for r in within(72)], [r["kind"] for r in within(720)]
    return {
        "count_6h": len(within(6)),
        "sum_1d": sum(amounts(24)),
        "max_2d": max(amounts(48), default=None),
        "previous_30d": own[-1]["amount"] if within(720) else None,
        "count_ever": min(len(ever), 10),
        "first_seen": min((now - ever[0][TIME]) / DAY, 30) if ever else None,
        "last_seen": (now - ever[-1][TIME]) / DAY if ever else None,
        "others_1d:shop": len({r["shop"] for r in within(24)} - {row["shop"]}),
        "share_30d:kind": kinds.count(row["kind"]) / len(kinds) if kinds else None,
        "risk_mean_3d": mean(risks) if risks else None,
        "risk_max_3d": max(risks, default=None),
        "risk_last_3d": risks[-1] if risks else None,
        "count_7": len(week),
        "mean_7": mean(priced) if priced else None,
        "idle": (now - own[-1][TIME]) / DAY if own else None,
        "to_median": row["amount"] / median(usual) if usual and row["amount"] else None,
        "known_7": known,
        "rate_7": known / max(known, mature) if known or mature else None,
        "run": len(run),
        "run_began": (now - run[-1][TIME]) / DAY if run else None,
        "last_known": next(((now - r[TIME]) / DAY for r in reversed(month) if bad(r)), None),
        "first_meeting:shop": int(not met),
    }


def test_features_match_their_definitions():
    events, positive_intervals = feed(7, rows=500)
    found = features_of(events, positive_intervals, events[ROW]).fill_nan(None).to_dicts()
    rows = events.with_columns(risk=first_scores(candidates()[1], events, "UTC")).to_dicts()
    for row, features in zip(rows, found, strict=True):
        for key, expected in by_definition(row, rows, positive_intervals.rows()).items():
            statistic, *others = key.split(":")
            value = features[feature_name(statistic, "card", *others)]
            blank = expected is None or row["card"] is None
            assert value is None if blank else value == pytest.approx(expected, rel=1e-5), key


def test_there_is_no_label_history_without_a_delay():
    instant = SETTINGS.model_copy(update={"labels": Settings(labels={"delay": "0d"}).labels})
    late, now = ({f.family for f in propose(Available({}, each))} for each in (SETTINGS, instant))
    assert late - now == {"labels"}


def test_a_level_of_its_own_cannot_read_its_label():
    y = np.random.default_rng(0).integers(0, 2, 2000).astype(np.int8)
    values = pl.DataFrame({"name": [f"n{at}" for at in range(2000)]})
    features = propose(Available({"name": "category"}, Settings()))
    x, tables = fit_encode(values, features, y, seed=0)
    assert np.ptp(x) == 0
    assert encode(pl.DataFrame({"name": ["new"]}), features, tables)[0, 0] == pytest.approx(
        y.mean()
    )


def test_a_burst_cannot_teach_its_own_level():
    values = pl.DataFrame({"name": [f"n{at // 10}" for at in range(2000)]})
    y = (np.arange(2000) // 10 % 7 == 0).astype(np.int8)
    features = propose(Available({"name": "category"}, Settings()))
    at_random, _ = fit_encode(values, features, y, seed=0)
    in_time, _ = fit_encode(values, features, y, 0, known=(np.arange(2000) - 10).clip(0))
    assert at_random[y == 1].min() > at_random[y == 0].max()
    assert np.ptp(in_time) == 0


def test_a_level_learns_from_its_earlier_rows():
    random = np.random.default_rng(0)
    names = random.integers(0, 90, 600)
    y = (random.random(600) < 0.2 + 0.6 * (names % 2)).astype(np.int8)  # so levels shrink least
    features, known = propose(Available({"n": "category"}, Settings())), np.arange(600) // 50 * 50
    x, _ = fit_encode(pl.DataFrame({"n": names.astype(str)}), features, y, 0, known)
    earlier = [y[:end][names[:end] == name] for name, end in zip(names, known, strict=True)]
    assert x[:, 0] == pytest.approx([(e.sum() + 20 * y.mean()) / (len(e) + 20) for e in earlier])


def test_derived_inputs():
    kinds = [("difference", "ab"), ("ratio", "ab"), ("remainder", "a")]
    derived = [{"kind": kind, "columns": list(names), "divisor": 10} for kind, names in kinds]
    features = propose(Available({}, Settings(features={"derived": derived})))
    values = compute(Rows(pl.DataFrame({"a": [25.0, 4.0], "b": [5.0, 0.0]}), None, "UTC"), features)
    assert values.rows() == [(20, 5, 5), (4, None, 4)]
