from datetime import datetime

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import FLAG, TIME
from fraudjob.levels import WITHOUT_ENTITIES
from fraudjob.metrics import wilson
from fraudjob.monitor.booked import describe_booked, unlike_booked
from fraudjob.monitor.performance import check_impact
from fraudjob.monitor.protected import age_groups, impact_ratio
from fraudjob.monitor.results import group_rates
from fraudjob.record import Estimate
from fraudjob.store.records.spec import Feature

OLD_AND_NOT = ["62 and over", "under 62", None]


@pytest.mark.parametrize(
    ("name", "values", "groups"),
    [
        ("age", [62, 61.9, None], OLD_AND_NOT),
        ("dob", [datetime(1963, 6, 15), datetime(1963, 6, 16), None], OLD_AND_NOT),
        ("birth_year", [1960, 1990, None], OLD_AND_NOT),
        ("DAYS_BIRTH", [-23000, -12000, None], OLD_AND_NOT),
        ("YOB", [63, 41, None], None),
        ("account_age", [62, 30, None], None),
        ("age", [1, 2, 3], None),
    ],
)
def test_age_is_read_in_any_form_that_is_beyond_doubt(name, values, groups):
    rows = pl.DataFrame({name: pl.Series(values, strict=False), TIME: datetime(2025, 6, 15)})
    found = age_groups(rows, name)
    assert (found if found is None else found.to_list()) == groups


def test_favouring_the_old_is_no_adverse_impact():
    for flagged_age, findings in ((30, 0), (70, 1)):
        rows = pl.DataFrame({"age": [30, 30, 70, 70] * 200, "n": [0, 1] * 400})
        rows = rows.with_columns(((pl.col("age") == flagged_age) & (pl.col("n") == 1)).alias(FLAG))
        rates = {"age": group_rates(rows, "age", WITHOUT_ENTITIES)}
        assert len(list(check_impact(rates))) == findings


def test_the_impact_ratios_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(2000):
        rates = (wilson(random.binomial(n, p), n) for n, p in ((40, 0.4), (300, 0.2)))
        found = impact_ratio(*(Estimate(**each._asdict()) for each in rates))
        covered += found.low <= 0.6 / 0.8 <= found.high
    assert 0.93 < covered / 2000 < 0.97


def applicants(rows, seed):
    random = np.random.default_rng(seed)
    income = random.lognormal(10, 0.6, rows)
    return pl.DataFrame(
        {
            "income": income,
            "amount": income * random.lognormal(-1.5, 0.2, rows),
            "score": random.normal(700, 40, rows).clip(620),
            "purpose": random.choice(["car", "home"], rows),
            "employer": random.integers(0, 10**6, rows).astype(str),
        }
    )


def test_each_way_of_being_unlike_is_marked_and_ordinary_applicants_seldom():
    booked, new = applicants(5000, 0), applicants(20_000, 1)
    features = [
        Feature(
            **dict.fromkeys(("name", "title", "phrase", "factor"), cells.name),
            family="value",
            columns=[cells.name],
            encoding="label_rate" if cells.dtype == pl.String else None,
        )
        for cells in booked
    ]
    new[0, "score"], new[1, "purpose"], new[2, "income"] = 540.0, "boat", None
    new[3, "income"], new[3, "amount"] = 7000.0, 16_000.0  # each is ordinary alone
    marks = unlike_booked(describe_booked(booked, features), new, features)
    assert marks[:3].to_list() == ["score is lower", "purpose is new", "income is blank"]
    assert sorted(marks[3].split(" does not fit ")) == ["amount", "income"]
    assert marks[4:].count() < 20
