import re
import shutil

import polars as pl
import pytest

import jobs
from fraudjob.job import label_reader
from fraudjob.report import cases_page
from jobs import CARDS, LOANS, configure, new_day, run, send

ALL_LARGE = [{"name": "large", "when": "amount > 100", "action": "review"}]


def outputs(job):
    queue = run(job).queue
    rows = pl.read_csv(job / queue.path, infer_schema=False)
    return queue, rows, (job / queue.cases_path).read_text()


def test_the_queue_gains_what_an_analyst_needs(card_job, card_rows):
    day = new_day(card_rows, 45)
    send(configure(card_job, CARDS, rules=ALL_LARGE), "day.csv", day)
    queue, rows, page = outputs(card_job)
    gained = ["customer_id", "terminal_id", "amount", "case", "verdict"]
    assert rows.columns[-9:] == ["source_row", "source_file", "decision", "rule", *gained]
    assert rows["score"].cast(float).is_sorted(descending=True) and rows["verdict"].is_null().all()
    source = day[rows["source_row"].cast(int) - 2]
    for name in ("payment_id", "customer_id", "terminal_id", "amount"):
        assert rows[name].to_list() == source[name].cast(pl.String).to_list()
    assert rows.group_by("customer_id").agg(pl.col("case").n_unique())["case"].max() == 1
    losses = rows.group_by(pl.col("case").cast(int)).agg(pl.col("expected_loss").cast(float).sum())
    assert losses.sort("case")["expected_loss"].round(4).is_sorted(descending=True)
    assert queue.flagged > queue.cases == losses.height == page.count("<details")
    assert all(f"<b>{each}</b>" in page for each in rows["payment_id"])
    assert "Rule: large" in page and "<svg" in page and "<script" not in page


def test_users_text_stays_text_and_their_columns_keep_apart_from_ours(tmp_path, card_rows):
    rows = card_rows.with_columns(
        customer_id=pl.format("=<i>{}", "customer_id"), case=pl.lit("own")
    ).rename({"terminal_id": "verdict"})
    columns = {"entities": ["customer_id", "verdict"], "keep": ["case", "amount"]}
    send(configure(tmp_path, CARDS, columns=columns), "all.csv", jobs.days_of(rows, 0, 44))
    _, queue, page = outputs(tmp_path)
    assert queue.columns[2:4] == ["input_case", "amount"]
    assert queue.columns[-4:] == ["customer_id", "input_verdict", "case", "verdict"]
    assert queue["customer_id"].str.starts_with("'=").all()
    assert "=&lt;i&gt;" in page and "=<i>" not in page


@pytest.mark.parametrize("columns", [{"entities": ["lender_id"]}, {"id": None, "amount": None}])
def test_loans_have_a_case_a_row(tmp_path, columns):
    book = jobs.loan_book().with_columns(lender_id=pl.int_range(pl.len()) % 50)
    send(configure(tmp_path, LOANS, columns=columns), "book.csv", book.head(-200))
    run(tmp_path)
    send(tmp_path, "new.csv", book.tail(200).drop("status"))
    queue, rows, page = outputs(tmp_path)
    assert queue.cases == queue.flagged == rows["case"].n_unique() == page.count("<details") > 0
    by = "expected_loss" if "entities" in columns else "score"
    assert rows.sort(pl.col("case").cast(int))[by].cast(float).is_sorted(descending=True)


def test_a_day_with_nothing_flagged(card_job, card_rows):
    allowed = [{"name": "all", "when": "score >= 0", "action": "allow"}]
    send(configure(card_job, CARDS, rules=allowed), "day.csv", new_day(card_rows, 45))
    queue, rows, page = outputs(card_job)
    assert (queue.cases, rows.height, rows.columns[-1]) == (0, 0, "verdict") and "No cases" in page


def test_a_page_that_is_cut_says_so_and_links_only_to_its_own_cases(
    card_job, card_rows, monkeypatch
):
    monkeypatch.setattr(cases_page, "MOST_CASES", 60)
    send(configure(card_job, CARDS, rules=ALL_LARGE), "days.csv", jobs.days_of(card_rows, 45, 52))
    queue, _, page = outputs(card_job)
    assert queue.cases > 60 == page.count("<details") and "first 60 cases" in page
    targets = set(re.findall(r'href="#([\w-]+)"', page))
    assert targets and targets <= set(re.findall(r'id="([\w-]+)"', page))


def test_an_entity_typed_as_a_number_gives_the_same_cases_on_a_long_history(
    card_rows, tmp_path, monkeypatch
):
    rows = card_rows.with_columns(pl.col("terminal_id").rank("dense"))
    settings = {"columns": {"types": {"terminal_id": "number"}}, "training": {"max_rows": 3_000}}
    whole = configure(tmp_path / "whole", CARDS, rules=ALL_LARGE, **settings)
    send(whole, "history.csv", jobs.days_of(rows, 0, 44))
    jobs.run(whole)
    send(whole, "day.csv", new_day(rows, 45))
    thinned = shutil.copytree(whole, tmp_path / "thinned")
    _, expected, _ = outputs(whole)
    monkeypatch.setattr(label_reader, "MOST_ROWS", 6_000)
    assert outputs(thinned)[1].equals(expected)


def test_a_queue_that_is_mailed_gains_no_card_numbers(card_job, card_rows):
    card, first = "4111111111111111", pl.int_range(pl.len()) == 0
    day = new_day(card_rows, 45).sort("amount", descending=True)
    day = day.with_columns(customer_id=pl.when(first).then(pl.lit(card)).otherwise("customer_id"))
    send(configure(card_job, CARDS, rules=ALL_LARGE, email={"attach_queue": True}), "day.csv", day)
    _, rows, page = outputs(card_job)
    assert rows.filter(source_row="2")["customer_id"].item() == "[card number]" and card in page
