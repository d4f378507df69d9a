from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudjob.commands.init.label_delay import delay_from_rate, delay_from_reports

NOW = datetime(2024, 1, 1)


def days_ago(age):
    return NOW - pl.Series(age * 86400e6).cast(pl.Int64).cast(pl.Duration("us"))


def delay(rate_by_age):
    random = np.random.default_rng(0)
    age = random.uniform(0, 90, 100_000)
    bursts = random.gamma(20, 1 / 20, 90)[age.astype(int)]
    positive = random.random(len(age)) < 0.02 * bursts * rate_by_age(age)
    return delay_from_rate(days_ago(age), pl.Series(positive), NOW).length


@pytest.mark.parametrize(
    ("rate_by_age", "least", "most"),
    [
        pytest.param(lambda age: 1, 0, 0, id="steady"),
        pytest.param(lambda age: age >= 7, 7, 7, id="at once"),
        pytest.param(lambda age: np.minimum(age / 20, 1), 15, 26, id="by degrees"),
        pytest.param(lambda age: 1 + 20 * (age > 82), 0, 0, id="an early attack"),
        pytest.param(lambda age: 1 + 20 * (age < 5), 0, 0, id="a late attack"),
        pytest.param(lambda age: (age >= 7) + 20 * (age > 82), 7, 7, id="an attack and a delay"),
    ],
)
def test_the_delay_is_where_positives_thin_out(rate_by_age, least, most):
    assert least <= delay(rate_by_age).days <= most


@pytest.mark.parametrize("change", [30, 60])
def test_a_lower_steady_rate_is_no_evidence_of_a_delay(change):
    assert delay(lambda age: 1 + 3 * (age > change)) is None


def test_young_rows_with_only_their_quick_reports_do_not_shorten_the_delay():
    random = np.random.default_rng(0)
    age, lag = random.uniform(0, 90, 20_000), random.uniform(0, 40, 20_000)
    come = lag < age
    found = delay_from_reports(days_ago(age[come]), days_ago((age - lag)[come]))
    assert found.length in (timedelta(38), timedelta(39))
