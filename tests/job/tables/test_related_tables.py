import shutil
from datetime import timedelta
from operator import itemgetter

import polars as pl
import pytest
from fraudjob.flows.api import Job
from fraudjob.flows.backtest import backtest
from fraudjob.flows.compare import compare
from fraudjob.flows.cycle import cycle

import jobs
import lender
from fraudjob import metrics
from fraudjob.errors import UsageError
from fraudjob.job.context import open_job
from fraudjob.job.score.standalone import score_file
from fraudjob.job.tables import step
from fraudjob.job.verify.repair import check
from fraudjob.model.comparison import candidates
from fraudjob.store import related_rows, seals

DATA = lender.feed()
RICHER = DATA.customers.with_columns(pl.col("income") * 5, plan=pl.lit("plus"))
SETTINGS = {
    "columns": {"protected": ["gender"]},
    "features": {"sql": {"stretched": "amount > customers.income / 10"}},
}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    job = lender.new_job(tmp_path_factory.mktemp("tables") / "job", DATA, **SETTINGS)
    return job, cycle(job)


@pytest.fixture
def job(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "job")


def stored_rows(job, name):
    with open_job(job, write=False) as (store, _):
        return related_rows.scan(store.folder, store.related.get()[name]).collect()


def kinds(summary):
    return {each.kind for each in summary.findings if each.level != "info"}


def test_the_model_learns_from_the_tables_and_not_from_who_someone_is(first_run, job):
    summary = first_run[1]
    assert summary.verdict == "ok"
    assert {"customers.plan", "customers.income", "loans.approved_at"} <= {*summary.model.inputs}
    barred = {f"customers.{n}" for n in ("first_name", "contact", "note", "dob", "gender")}
    assert barred.isdisjoint(summary.model.inputs)
    assert "loans.loan_id" not in summary.model.inputs
    lender.deliver(job, DATA, 60, 63)
    assert cycle(job).verdict == "ok"
    scored = jobs.scores(job).join(DATA.orders, "order_id")
    assert metrics.ranking(scored["is_fraud"], scored["score"]).roc_auc > 0.85
    assert metrics.ranking(scored["is_fraud"], scored["amount"]).roc_auc < 0.7


def test_a_table_is_read_in_a_job_whose_labels_come_in_lists(tmp_path):
    tables = [{"source": "customers", "on": "customer_id"}]
    job = jobs.configure(tmp_path, jobs.CARDS, source={"labels": "labels"}, tables=tables)
    (job / "customers").mkdir()
    jobs.send(job, "all.csv", DATA.customers, "customers")
    assert cycle(job).verdict != "failed"
    assert stored_rows(job, "customers").height == DATA.customers.height


def test_a_comparison_reads_the_tables(job, monkeypatch):
    entries, ends = candidates.entries, itemgetter(0, -1)  # two show it as well as all
    monkeypatch.setattr(candidates, "entries", lambda *a, **k: ends(list(entries(*a, **k))))
    own = compare(job).candidates[0]
    assert own.figures["roc_auc"].mean > 0.8  # the amount alone gives under 0.7


def test_a_resent_or_growing_file_adds_only_its_new_rows(job):
    lender.deliver(job, DATA, 60, 63)
    lender.send(job, "loans", "again.csv", DATA.loans.reverse())
    lender.send(job, "customers", "again.csv", DATA.customers.reverse())
    cycle(job)
    assert len(stored_rows(job, "loans")) == len(DATA.loans)
    assert len(stored_rows(job, "customers")) == len(DATA.customers)


def test_a_later_version_changes_later_rows_only_in_a_rescore_and_a_backtest(job, tmp_path):
    for day in (60, 61, 62):
        lender.deliver(job, DATA, day, day)
        if day == 62:
            lender.send(job, "customers", "customers.csv", RICHER)
        cycle(job)
    live, rows = jobs.scores(job), lender.days(DATA.orders, "ordered_at", 60, 62)
    before = len(lender.days(rows, "ordered_at", 60, 61))
    assert live["score"][before:].mean() < live["score"][:before].mean() / 2

    expected = pytest.approx(live["score"].to_list(), abs=1e-6)
    assert Job(job).score(rows)["score"].to_list() == expected
    assert Job(job).score(rows.drop("order_id"))["score"].to_list() == expected
    rows.write_csv(tmp_path / "again.csv")
    score_file(job, tmp_path / "again.csv", tmp_path / "scores.csv")
    assert pl.read_csv(tmp_path / "scores.csv")["score"].to_list() == expected
    start = (lender.START + timedelta(60)).date()
    replayed = jobs.scores((job / backtest(job, start).report).parent)
    assert replayed["score"].to_list() == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda rows: rows.drop("customer_id"),
        lambda rows: rows.drop("income"),
        lambda rows: rows.with_columns(income=pl.lit("secret")),
        lambda rows: pl.concat([rows, DATA.customers]),
        lambda rows: rows.clear(),
    ],
)
def test_a_broken_file_is_refused_alone(job, damage):
    lender.deliver(job, DATA, 60, 60)
    lender.send(job, "customers", "broken.csv", damage(RICHER))
    summary = cycle(job)
    assert kinds(summary) == {"table_refused"}
    assert "secret" not in summary.model_dump_json()
    assert len(stored_rows(job, "customers")) == len(DATA.customers)
    assert len(jobs.scores(job)) == len(lender.days(DATA.orders, "ordered_at", 60, 60))
    assert "table_refused" not in kinds(cycle(job))


def test_a_missing_source_fails_the_run_and_the_rows_are_still_scored(job):
    shutil.rmtree(job / "tables" / "customers")
    lender.deliver(job, DATA, 60, 60)
    summary = cycle(job)
    assert (summary.verdict, kinds(summary)) == ("failed", {"table_failed"})
    assert len(jobs.scores(job))


def test_rows_that_find_no_match_ask_for_attention(job, caplog):
    strangers = lender.days(DATA.orders, "ordered_at", 60, 60)
    jobs.send(job, "new.csv", strangers.with_columns(pl.col("customer_id") + "x"))
    message = jobs.finding(summary := cycle(job), "table_unmatched").message
    assert summary.verdict == "attention"
    assert '100% of the new rows in new.csv find no row in the table "customers"' in message
    Job(job).score(pl.read_csv(job / "inbox" / "new.csv"))
    assert 'what was given find no row in the table "customers"' in caplog.text


def test_a_table_that_is_empty_or_joins_nothing_is_not_ok(tmp_path):
    empty = {"source": "labels", "on": "customer_id"}
    wrong = {"source": "tables/customers", "on": "order_id", "key": "customer_id"}
    absent = {"source": "tables/loans", "on": "client", "key": "customer_id"}
    summary = cycle(lender.new_job(tmp_path, DATA, tables=[empty, wrong, absent]))
    found = [each.kind for each in summary.findings if each.level == "attention"]
    assert sorted(found) == ["table_missing", "table_unmatched", "table_unmatched"]


def test_a_kill_between_a_version_and_its_record_loses_and_doubles_nothing(job, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    lender.deliver(job, DATA, 60, 63)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(step, "_save", killed)
        cycle(job)
    assert cycle(job).verdict == "ok"
    assert len(stored_rows(job, "loans")) == len(DATA.loans)
    assert len(list(job.glob("state/tables/*"))) == 3


def test_changed_settings_read_the_originals_again_or_change_nothing(job):
    customers, loans = lender.SETTINGS["tables"]
    jobs.configure(job, lender.SETTINGS, **SETTINGS, tables=[customers | {"key": "typo"}, loans])
    assert kinds(cycle(job)) == {"table_failed", "settings_not_in_force"}
    assert len(stored_rows(job, "customers")) == len(DATA.customers)
    jobs.configure(job, lender.SETTINGS, **SETTINGS, tables=[customers | {"ignore": "plan"}, loans])
    model = cycle(job).model
    assert (model.version, "customers.plan" in model.inputs) == (2, False)


def test_the_leak_guard_screens_columns_and_whole_tables(tmp_path):
    job = lender.new_job(
        tmp_path,
        DATA,
        tables=[{"source": f"tables/{n}", "on": "order_id"} for n in ("more", "cases")],
    )
    more = DATA.orders.select(
        "order_id",
        refunded=pl.col("is_fraud") * pl.col("amount"),
        closed_at=pl.col("ordered_at") + timedelta(days=20),
        weight=pl.int_range(pl.len()) % 7,
    )
    lender.send(job, "more", "more.csv", more)
    lender.send(
        job, "cases", "cases.csv", more.filter(pl.col("refunded") > 0)["order_id", "weight"]
    )
    summary = cycle(job)
    assert {*summary.model.inputs} <= {"amount", "ordered_at", "more.weight"}
    message = jobs.finding(summary, "leak").message
    assert all(name in message for name in ("more.refunded", "more.closed_at", "cases.order_id"))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("amuont * 2", 'Did you mean "amount"'),
        ("IS_FRAUD + 1", '"IS_FRAUD" is no column that a feature may read'),
        ("customers.gender = 'f'", "no column that a feature may read"),
        ("customers.contact", "must give a number"),
        ("amount > 'x'", "features.sql.mine"),
    ],
)
def test_a_mistake_in_sql_stops_the_run_before_any_row_is_scored(job, expression, cause):
    sql = {"features": {"sql": {"mine": expression}}}
    jobs.configure(job, lender.SETTINGS, **SETTINGS | sql)
    lender.deliver(job, DATA, 60, 60)
    assert cause in jobs.finding(summary := cycle(job), "sql_failed").message
    assert summary.verdict == "failed"
    assert not list(job.glob("out/*/scores/*"))


@pytest.mark.parametrize(
    "expression",
    [
        "amount IN (SELECT a FROM read_csv('mine.csv'))",
        "amount - avg(amount)",
        "lag(amount) OVER (ORDER BY amount)",
        "amount; DROP TABLE self",
        "1 + 1",
    ],
)
def test_sql_that_reaches_beyond_the_row_is_a_settings_error(tmp_path, expression):
    job = jobs.configure(tmp_path, lender.SETTINGS, features={"sql": {"mine": expression}})
    with pytest.raises(UsageError, match=r"features\.sql\.mine"):
        cycle(job)


def test_without_times_a_version_counts_for_the_files_that_come_with_it_or_later(tmp_path):
    changes = {"columns": {"time": None}, "tables": lender.SETTINGS["tables"][:1]}
    job, orders = (
        jobs.configure(tmp_path, lender.SETTINGS, **changes),
        DATA.orders.drop("ordered_at"),
    )
    lender.send(job, "customers", "customers.csv", DATA.customers)
    for first, last in [(0, 5800), (5800, 6100), (6100, 6400)]:
        jobs.send(job, f"{first}.csv", orders[first:last])
        if last == 6400:
            lender.send(job, "customers", "customers.csv", RICHER)
        cycle(job)
    live = jobs.scores(job)["score"]
    assert live[300:].mean() < live[:300].mean() / 2
    again = Job(job).score(orders[5800:])["score"]
    assert again.to_list() == pytest.approx(live.to_list(), abs=1e-6)


def test_check_names_a_changed_byte_in_a_table_and_repairs_it(job):
    before, path = stored_rows(job, "loans"), max(job.glob("state/tables/*"))
    assert not check(job).damaged
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    [told] = check(job).damaged
    assert path.name in told and "has changed" in told
    assert not check(job, repair=True).damaged and stored_rows(job, "loans").equals(before)


def test_a_run_reads_only_the_stored_rows_that_changed_to_verify_them(job, monkeypatch):
    cycle(job)
    verified, checksum = [], seals.checksum
    monkeypatch.setattr(seals, "checksum", lambda path: verified.append(path) or checksum(path))
    cycle(job)
    assert not [path for path in verified if path.parent.name == "tables"]
    path = next(job.glob("state/tables/*"))
    path.write_bytes(path.read_bytes()[::-1])
    assert kinds(cycle(job)) == {"damaged"}


def test_damaged_rows_are_rebuilt_from_originals_that_have_grown_since(job):
    lender.deliver(job, DATA, 60, 63)
    cycle(job)
    before = stored_rows(job, "loans")
    for path in job.glob("state/tables/*"):
        path.write_bytes(b"PAR1")
    assert kinds(cycle(job)) == {"damaged"}
    assert stored_rows(job, "loans").equals(before)
