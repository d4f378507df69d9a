"""Whole runs of jobs whose events, labels and tables come from SQL."""

from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
import small_job
from fraudjob.job import replay
from fraudjob.job.admin.actions import discard
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.settings import Settings
from fraudjob.store import related_rows
from postgres_server import PASSWORD

DAY = small_job.HISTORY_DAYS
PAYMENTS = {"query": "select * from payments", "cursor": "paid_at"}
CHARGEBACKS = {"labels_query": "select * from chargebacks", "labels_cursor": "reported"}


def load(database, rows, first, last=None, labels=True):
    days = [small_job.FIRST_DAY + timedelta(day) for day in (first, last or first)]
    payments = rows.filter(pl.col("paid_at").dt.date().is_between(*days))
    database.append("payments", payments.drop("is_fraud", "reported"))
    reported = rows.filter(pl.col("reported").is_between(*days)).select("payment_id", "reported")
    if labels and reported.height:
        database.append("chargebacks", reported)


def listed_job(folder, database, **changes):
    source = {"events": database.url, "labels": database.url, **PAYMENTS, **CHARGEBACKS}
    settings = {"source": source, "columns": {"label": None}, "labels": {"reported": "reported"}}
    return jobs.configure(folder, jobs.merged(jobs.CARDS, settings), **changes)


def test_postgres_to_postgres_gives_the_scores_of_files(postgres, tmp_path, rows, next_scores):
    job = listed_job(tmp_path / "job", postgres, scores={"publish": postgres.url})
    load(postgres, rows, 0, DAY - 1)
    assert cycle(job).model.version == 1
    load(postgres, rows, DAY)
    assert jobs.kinds(cycle(job)) == []
    published = postgres.run("select payment_id, score from fraudjob_scores")
    from_files = [line.split(",") for line in next_scores]
    assert sorted(published) == sorted((cells[0], float(cells[2])) for cells in from_files)

    idle = jobs.run(job, as_of=DAY)
    assert (idle.verdict, idle.files) == ("ok", [])
    assert "no_file" in jobs.kinds(jobs.run(job, as_of=DAY + 6))
    written = (path.read_bytes() for path in job.rglob("*") if path.is_file())
    assert not any(PASSWORD[:6].encode() in content for content in written)


def test_a_stopped_label_query_is_named_and_clears_no_row(sqlite, tmp_path, rows):
    job = listed_job(tmp_path / "job", sqlite, training={"xgboost": {"n_estimators": 2}})
    load(sqlite, rows, 0, 10)
    cycle(job)
    load(sqlite, rows, 11)
    cycle(job)
    known = jobs.stored(job)["label"].count()
    load(sqlite, rows, 12, 18, labels=False)
    assert "labels_late" in jobs.kinds(cycle(job))
    assert jobs.stored(job)["label"].count() == known > 0
    sqlite.run("alter table chargebacks rename to gone")
    assert "source.labels_query failed" in jobs.finding(cycle(job), "pull_failed").message
    assert jobs.stored(job)["label"].count() == known


@pytest.fixture
def fed_by_sql(card_job, sqlite):
    source = {"events": sqlite.url, **PAYMENTS}
    return jobs.configure(card_job, jobs.CARDS, source=source, scores={"publish": sqlite.url})


def test_a_held_pull_comes_again_once_it_is_corrected(fed_by_sql, sqlite, card_rows):
    day = jobs.new_day(card_rows, 45)
    sqlite.append("payments", jobs.in_cents(day))
    assert jobs.statuses(cycle(fed_by_sql)) == {"events-00001.parquet": "held"}
    sqlite.run("update payments set amount = amount / 100")
    sqlite.append("payments", jobs.new_day(card_rows, 46))
    summary = cycle(fed_by_sql)
    assert jobs.finding(summary, "hold_lifted")
    assert summary.queue.scored == jobs.days_of(card_rows, 45, 46).height


def test_a_discarded_pull_leaves_the_scores_until_it_is_corrected(fed_by_sql, sqlite, card_rows):
    def published():
        return sqlite.run("select count(*) from fraudjob_scores")[0][0]

    sqlite.append("payments", day := jobs.new_day(card_rows, 45))
    cycle(fed_by_sql)
    before = published()
    discard(fed_by_sql, "events-00001.parquet")
    cycle(fed_by_sql)
    assert published() == before - day.height
    sqlite.run("delete from payments where rowid = 1")
    cycle(fed_by_sql)
    assert published() == before - 1


def test_late_rows_and_updated_labels_raise_no_alarm(card_job, postgres, card_rows):
    source = {"events": postgres.url, "query": "select * from payments", "cursor": "changed"}
    job = jobs.configure(card_job, jobs.CARDS, source=source)
    day = jobs.days_of(card_rows, 45).with_columns(changed=pl.col("paid_at"), is_fraud=0)
    postgres.append("payments", day.filter(pl.int_range(pl.len()) != 100))
    assert jobs.kinds(cycle(job)) == []
    postgres.append("payments", day[100])
    fraud = day["payment_id"][0]
    postgres.run(
        f"update payments set is_fraud = 1, changed = now() where payment_id = '{fraud}'",
    )
    summary = cycle(job)
    assert (jobs.kinds(summary), summary.queue.scored) == ([], 1)
    with open_job(job) as (store, _):
        assert store.files.all()[-1].updates.count == 1
        assert "changed" not in store.schema.get()


def test_related_tables(sqlite, tmp_path):
    sqlite.run(
        "create table customers as select 'a' who, 'gold' tier, 1 at union select 'b', 'tin', 1",
        "create table lines as select 'a' who, 5 price, 1 at union select 'a', 6, 1",
    )
    tables = [
        {
            "name": n,
            "source": sqlite.url,
            "query": f"select * from {n}",
            "cursor": "at",
            "on": "who",
        }
        for n in ("customers", "lines")
    ]
    job = jobs.configure(tmp_path / "job", {"tables": tables})
    cycle(job)
    assert [each for each in cycle(job).findings if each.kind.startswith("table")] == []
    sqlite.run("insert into lines values ('a', 6, 1)")
    for at, tier in enumerate(["tin", "gold"], 2):
        sqlite.run(f"update customers set tier = '{tier}', at = {at} where who = 'a'")
        cycle(job)
    with open_job(job) as (store, settings):
        customers, lines = (
            related_rows.scan(store.folder, t) for t in store.related.get().values()
        )
        assert customers.filter(who="a").collect()["tier"].to_list() == ["gold", "tin", "gold"]
        assert "at" not in customers.collect_schema()
        assert lines.collect()["price"].to_list() == [5, 6, 6]
        assert "select" not in replay.scratch_settings(Dataset(store, settings))


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"source": {"events": "sqlite:///a.db"}}, "a database needs query"),
        (
            {"source": {"events": "sqlite:///a.db", **PAYMENTS}, "retention": {"originals": "9d"}},
            "needs columns.id",
        ),
        ({"source": {"labels_query": "select 1"}}, "need the URL of a database"),
        ({"scores": {"publish": "postgresql://host/db?password=x"}}, "take the password out"),
        (
            {"tables": [{"source": "sqlite:///a.db", "query": "select 1", "on": "x"}]},
            "needs a name",
        ),
    ],
)
def test_settings_that_do_not_fit(given, told):
    with pytest.raises(ValueError, match=told):
        Settings.model_validate(given)
