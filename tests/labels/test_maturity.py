from datetime import date, timedelta

import polars as pl
import pytest

import jobs
from fraudjob.columns import ID, LABEL, ROW, SINCE, TIME, UNTIL
from fraudjob.commands import simulate
from fraudjob.job.admin.actions import release
from fraudjob.labels.meanings import meanings
from fraudjob.settings import Labels
from jobs import resolved

BASE = {
    "source": {"labels": "labels"},
    "columns": {"id": "id", "time": "at", "label": "status"},
    "labels": {"delay": "2d", "reported": "reported"},
}
END = date(2024, 12, 31)
ROWS = "id,at,x\n" + "".join(f"r{day},2026-01-{day:02d} 12:00,1\n" for day in range(1, 11))


def labels_after(tmp_path, files, **changes):
    job = jobs.configure(tmp_path, BASE, **changes)
    for name, text in files.items():
        (job / name).write_text(text)
    rows, known, findings = resolved(job)
    return dict(rows.select(ID, LABEL).iter_rows()), known, findings


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"1": "positive", "no": "negative", "current": "open", "sold": "unknown"}),
        ({"positive": [1]}, {"true": "positive", "0": "negative", "2": "unknown"}),
        ({"positive": [0]}, {"0": "positive", "1": "negative"}),
        ({"positive": ["Ruim"]}, {"ruim": "positive", "bom": "negative"}),
        ({"positive": ["Charged Off"]}, {"old: fully paid": "negative", "default": "unknown"}),
        ({"positive": ["a"], "negative": ["b"]}, {"b": "negative", "paid": "unknown"}),
        ({}, {"not paid": "unknown", "late (31-120 days)": "open"}),
    ],
)
def test_meanings(given, expected):
    assert meanings(dict.fromkeys(expected, 1), Labels(**given)) == expected


def test_a_dated_list_clears_rows_only_to_its_last_date_less_the_delay(tmp_path):
    files = {"inbox/a.csv": ROWS, "labels/a.csv": "id,reported\nr2,2026-01-04\nr6,2026-01-07\n"}
    labels, _, _ = labels_after(tmp_path, files)
    assert list(labels.values()) == [0, 1, 0, 0, *[None] * 6]


def test_an_undated_list_reaches_its_latest_listed_event(tmp_path):
    labels, _, _ = labels_after(tmp_path, {"inbox/a.csv": ROWS, "labels/a.csv": "id\nr2\nr5\n"})
    assert list(labels.values()) == [0, 1, 0, 0, 1, *[None] * 5]


def test_without_any_list_nothing_is_good(tmp_path):
    labels, _, _ = labels_after(tmp_path, {"inbox/a.csv": ROWS})
    assert set(labels.values()) == {None}


def test_young_positives_wait(tmp_path):
    text = "id,at,status\nold,2026-01-01,1\nyoung,2026-01-02,1\nlast,2026-01-03,0\n"
    labels, _, _ = labels_after(tmp_path, {"inbox/a.csv": text})
    assert labels == {"old": 1, "young": None, "last": None}


def test_the_latest_dated_label_wins_whatever_the_order_and_a_blank_erases_none(tmp_path):
    files = {
        "inbox/a.csv": ROWS,
        "labels/1.csv": "id,status,reported\nr1,reversed,2026-01-08\nr2,fraud,2026-01-08\n",
        "labels/2.csv": "id,status,reported\nr1,fraud,2026-01-03\nr2,,2026-01-09\n"
        "r3,fraud,2026-01-09\n",
    }
    labels, known, _ = labels_after(tmp_path, files)
    assert (labels["r1"], labels["r2"]) == (0, 1)
    first = known.positive_intervals.sort(ROW).row(0, named=True)
    assert (first[SINCE].day, first[UNTIL].day) == (3, 8)


def test_a_chargeback_beats_the_zero_that_its_row_came_with(tmp_path):
    rows = ROWS.replace(",x", ",status").replace(",1\n", ",0\n")
    files = {"inbox/a.csv": rows, "labels/a.csv": "id,reported\nr3,2026-01-08\n"}
    labels, _, _ = labels_after(tmp_path, files)
    # Such zeros are only a default, so they count no further than the list has reached.
    assert (labels["r3"], labels["r5"], labels["r7"]) == (1, 0, None)


def test_a_label_ahead_of_its_row_is_counted_and_then_applied(tmp_path):
    early = {"inbox/a.csv": ROWS, "labels/a.csv": "id\nr1\nsoon\nnever\n"}
    _, _, findings = labels_after(tmp_path, early)
    assert any(each.message.startswith("2 labels match no row") for each in findings)
    later = {"inbox/b.csv": "id,at,x\nsoon,2026-01-11,1\nlast,2026-01-14,1\n"}
    labels, _, findings = labels_after(tmp_path, later)
    assert labels["soon"] == 1
    assert any(each.message.startswith("1 label matches no row") for each in findings)


def test_an_unknown_status_is_named_and_not_guessed(tmp_path):
    text = "id,at,status\na,2026-01-01,Sold\nb,2026-01-01,paid\nc,2026-02-01,bad\n"
    labels, _, findings = labels_after(tmp_path, {"inbox/a.csv": text})
    assert (labels["a"], labels["b"]) == (None, 0)
    assert any('"sold"' in each.message and each.level == "attention" for each in findings)


def test_declined_rows_stay_unknown(tmp_path):
    text = "id,at,status,no\na,2026-01-01,0,yes\nb,2026-01-01,0,no\nc,2026-01-04,0,no\n"
    labels, _, _ = labels_after(tmp_path, {"inbox/a.csv": text}, columns={"declined": "no"})
    assert (labels["a"], labels["b"]) == (None, 0)


def test_a_lost_list_is_not_a_clean_week(tmp_path):
    truth = simulate.cards(40, 600, start=jobs.START)
    changes = {"source": {"labels": "labels"}, "columns": {"label": None}}
    job = jobs.configure(tmp_path, jobs.CARDS, **changes)
    jobs.send(job, "rows.csv", truth.drop("is_fraud", "reported"))
    for first, last in [(0, 19), (27, 32)]:
        frauds = jobs.days_of(truth, first, last).filter(is_fraud=1).select("payment_id")
        jobs.send(job, f"{last}.csv", frauds, "labels")
    rows, known, findings = resolved(job)
    assert known.lost_periods == [(jobs.START + timedelta(20), jobs.START + timedelta(26))]
    assert jobs.days_of(rows, 20, 26, TIME)[LABEL].count() == 0
    assert not jobs.days_of(rows, 0, 19, TIME)[LABEL].has_nulls()
    assert "labels_missing" in {each.kind for each in findings}


def book_on(book, day):
    status = pl.when(pl.col("closed") <= day).then("status").otherwise(pl.lit("Current"))
    return book.filter(pl.col("issued") <= day).with_columns(status=status).drop("closed")


def test_a_loan_book_exported_again_brings_labels_and_open_vintages_wait(tmp_path):
    book, job = simulate.loans(24, 60), jobs.configure(tmp_path, jobs.LOANS)
    for year, month in [(2024, 6), (2024, 12)]:
        jobs.send(job, f"{year}-{month}.csv", book_on(book, pl.date(year, month, 1).dt.month_end()))
    rows, known, _ = resolved(job)
    used = rows.drop_nulls(LABEL).join(book, left_on=ID, right_on="loan_id")
    assert rows.height == book.height
    assert f"{used['issued'].max():%Y-%m}" == "2023-12"
    assert (used[LABEL] == 1).to_list() == (used["status"] == "written off").to_list()
    assert known.open_vintages > 0


def test_with_a_horizon_a_loan_that_is_still_open_at_that_age_is_good(tmp_path):
    job = jobs.configure(tmp_path, jobs.LOANS, labels={"horizon": "6mo"})
    jobs.send(job, "book.csv", book_on(simulate.loans(24, 60), pl.date(2024, 12, 31)))
    rows, known, _ = resolved(job)
    assert (rows[TIME] <= known.mature_to).to_list() == rows[LABEL].is_not_null().to_list()
    assert f"{known.mature_to:%Y-%m}" == "2024-07"


@pytest.mark.parametrize("form", ["blank", "dated later"])
def test_open_loans_that_do_not_say_so_hold_their_vintage_back_too(tmp_path, form):
    book = simulate.loans(24, 60)
    job = jobs.configure(tmp_path, jobs.LOANS, labels={"reported": "closed"})
    if form == "blank":
        book = book.with_columns(pl.when(pl.col("closed") <= END).then(pl.col("status", "closed")))
    jobs.send(job, "book.csv", book)
    rows, known, _ = resolved(job, as_of=END)
    assert known.loans.height == rows.height  # or the vintages would hold only what has closed
    assert f"{rows.drop_nulls(LABEL)[TIME].max():%Y-%m}" == "2023-12"


def test_loans_whose_labels_were_lost_at_random_do_not_hold_back_every_vintage(tmp_path):
    book = simulate.loans(24, 60).drop("closed")
    kept = pl.when(pl.int_range(pl.len()) % 10 > 0).then("status")
    jobs.send(jobs.configure(tmp_path, jobs.LOANS), "book.csv", book.with_columns(kept))
    rows, known, _ = resolved(tmp_path)
    assert (known.open_vintages, rows[LABEL].count()) == (0, book.select(kept).to_series().count())


def test_an_undated_status_gives_way_to_a_dated_one_that_comes_later(tmp_path):
    labels_after(tmp_path, {"inbox/a.csv": ROWS, "labels/1.csv": "id,status\nr1,late\nr2,good\n"})
    labels, _, _ = labels_after(
        tmp_path, {"labels/2.csv": "id,status,reported\nr1,bad,2026-01-05\n"}
    )
    assert labels["r1"] == 1


def test_a_surge_does_not_make_a_quiet_history_look_lost(tmp_path):
    rows = simulate.cards(120, 100, start=jobs.START).drop("is_fraud", "reported")
    job = jobs.configure(tmp_path, jobs.CARDS, source={"labels": "labels"}, columns={"label": None})
    jobs.send(job, "rows.csv", rows)
    frauds = pl.concat([rows[::1500], jobs.days_of(rows, 60, 64)[::2]]).select("payment_id")
    jobs.send(job, "list.csv", frauds, "labels")
    assert resolved(job)[1].lost_periods == []


def test_a_report_dated_without_an_hour_is_not_known_earlier_that_day(tmp_path):
    cases = "id,reported\nr2,2026-01-02\nr3,2026-01-05\nr4,2026-01-04 20:00\n"
    _, known, _ = labels_after(tmp_path, {"inbox/a.csv": ROWS, "labels/a.csv": cases})
    since = [f"{moment:%d %H}" for moment in known.positive_intervals.sort(ROW)[SINCE]]
    assert since == ["03 00", "05 12", "04 20"]


def test_a_slipped_cell_among_the_labels_is_counted_but_not_quoted(tmp_path):
    text = "id,at,status\na,2026-01-01,acct C10234 tel 555\nb,2026-01-01,0\n"
    _, _, (finding,) = labels_after(tmp_path, {"inbox/a.csv": text})
    assert "10234" not in finding.message


def test_one_pending_case_does_not_stop_a_list_from_being_one(tmp_path):
    cases = "id,status\nr2,chargeback\nr3,pending\nr5,chargeback\n"
    labels, _, _ = labels_after(tmp_path, {"inbox/a.csv": ROWS, "labels/a.csv": cases})
    assert list(labels.values())[:5] == [0, 1, None, 0, 1]


@pytest.mark.parametrize("known_before", [False, True])
def test_releasing_an_older_export_does_not_undo_newer_labels(tmp_path, known_before):
    def export(status, more):
        return ROWS.replace(",x", ",status").replace(",1\n", f",{status}\n") + more

    if known_before:
        labels_after(tmp_path, {"inbox/0.csv": export("open", "")})
    labels_after(tmp_path, {"inbox/1.csv": export(0, "z,never,0\ny,2026-01-10,0\n")})
    labels_after(tmp_path, {"inbox/2.csv": export(1, "")})
    release(tmp_path, "1.csv")
    labels, _, _ = labels_after(tmp_path, {})
    assert (labels["r1"], "y" in labels) == (1, True)
