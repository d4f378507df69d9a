from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob import Job
from fraudjob.commands import guess
from fraudjob.model.boosting import hard_rows


def trained(folder, rows, base, **changes):
    jobs.send(jobs.configure(folder, base, **changes), "rows.csv", rows)
    return cycle(folder).model


def test_the_one_pair_of_categories_that_matters_is_found(tmp_path):
    random = np.random.default_rng(0)
    a, b, c, d = random.integers(0, 12, (4, 12_000))
    bad = random.random(12_000) < np.where((a + b) % 12 == 0, 0.6, 0.03)
    columns = {
        name: [f"v{v}" for v in values] for name, values in zip("abcd", (a, b, c, d), strict=True)
    }
    card = trained(
        tmp_path, pl.DataFrame(columns | {"bad": bad.astype(int)}), {"columns": {"label": "bad"}}
    )
    pairs = next(each for each in card.features_tried if each.name == "category_pairs")
    assert card.drivers[0].name == "a and b together" and pairs.kept < pairs.tried == 6
    assert card.test.roc_auc > 0.75


def test_what_only_tells_the_customer_is_no_feature(tmp_path):
    number = pl.col("customer_id").rank("dense")
    rows = jobs.payments(45, 300).with_columns(
        road=pl.format("road {}", number),
        lat=40 + number / 100,
        lon=number / 100,
        born=pl.lit(datetime(1970, 1, 1)) + number * timedelta(days=50),
        birth_year=1940 + number % 60,
        segment=pl.format("s{}", number % 4),
    )
    card = trained(tmp_path, rows, jobs.CARDS)
    left = {each.column for each in card.left_out if each.kind == "identifier"}
    assert left == {"road", "lat", "lon", "born", "birth_year"}
    assert not {"road", "lat", "lon", "born: age in days"} & {each.name for each in card.drivers}
    assert "segment" in card.inputs


def test_reasons_read_as_reasons(tmp_path):
    rows = jobs.payments(50, 400)
    trained(tmp_path, jobs.days_of(rows, 0, 44), jobs.CARDS, scores={"reasons": "all"})
    sheet = Job(tmp_path).score(jobs.days_of(rows, 45, 49))
    said = sheet.select(pl.concat_list("^reason_.*$").alias("all"))["all"].explode().drop_nulls()
    ratios = said.str.extract(r"^amount ([\d.]+) times").drop_nulls().cast(float)
    assert len(ratios) and not ratios.is_between(0.5, 1.5, closed="none").any()
    assert not said.str.contains(r"^1 (earlier rows|frauds|large amounts)|: none|\{").any()


def test_hard_negatives_are_kept_and_the_rest_are_made_up_for():
    random = np.random.default_rng(0)
    y, margin = (random.random(50_000) < 0.01).astype(np.int8), random.normal(-9, 3, 50_000)
    rows, weight = hard_rows(y, np.ones(len(y)), margin, 5_000, seed=0)
    assert set(np.flatnonzero((y == 1) | (margin > 0))) <= set(rows) and len(rows) < 7_000
    assert weight.sum() == pytest.approx(len(y), rel=0.05)


def test_the_kind_of_job_follows_words_and_then_times():
    assert guess.guess_kind(["when", "label"], ["fraud", "legit"], timed=False) == "cards"
    assert guess.guess_kind(["when", "class"], ["0", "1"], timed=True) == "cards"
    assert guess.guess_kind(["income", "class"], ["0", "1"], timed=True) == "loans"


def test_the_value_of_a_purchase_is_an_amount_and_that_of_a_house_is_not():
    assert (
        guess.guess_amount(pl.DataFrame({"house_value": [1.0], "order_total": [1.0]}))
        == "order_total"
    )
    assert guess.guess_amount(pl.DataFrame({"house_value": [1.0]})) is None
