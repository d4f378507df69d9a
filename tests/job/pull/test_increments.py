"""Each row of a query is pulled once, whenever it commits and whatever its cursor."""

import random
from datetime import datetime

import polars as pl
import pytest

import jobs
from fraudjob.connectors.databases import alchemy
from fraudjob.connectors.databases import postgres as adbc
from fraudjob.connectors.databases.query import Query
from fraudjob.errors import FraudjobError, explain
from fraudjob.job.context import open_job, start_run
from fraudjob.job.pull import increments, queries, unseen_rows
from fraudjob.job.pull.step import pull
from postgres_server import PASSWORD

TABLE = "create table t (id integer, amount float, at integer)"
QUERY = "select * from t"


@pytest.fixture
def take(tmp_path):
    """Pull once, and return the rows of the new files."""

    def take(database, query=QUERY, cursor="at", columns=None, **more):
        source = {"events": database.url, "query": query, "cursor": cursor, **more}
        source = {key: each for key, each in source.items() if each}
        settings = {"source": source, "columns": {"id": "id"} if columns is None else columns}
        with open_job(jobs.configure(tmp_path / "job", settings)) as (store, settings):
            before = len(store.files.all())
            pull(start_run(store, settings), settings)
            paths = [store.folder.original(file.sha256) for file in store.files.all()[before:]]
        return [row for path in paths for row in pl.read_parquet(path).rows()]

    return take


def ids(rows):
    return sorted(row[0] for row in rows)


def failure(take, *arguments, **options):
    with pytest.raises(FraudjobError) as caught:
        take(*arguments, **options)
    return explain(caught.value)


def test_ties_late_rows_and_null_cursors_come_once(database, take):
    database.run(TABLE)
    assert take(database) == []
    database.run("insert into t values (1, 1, 10), (2, 1, 20), (3, 1, null)")
    assert ids(take(database)) == [1, 2, 3]
    assert take(database) == []
    database.run("insert into t values (4, 1, 20), (5, 1, 30)")
    assert ids(take(database)) == [4, 5]
    database.run("insert into t values (6, 1, 1), (7, 1, null)")
    assert ids(take(database)) == [6, 7]
    database.run("update t set amount = 2 where id = 5")
    assert take(database) == [(5, 2, 30)]
    assert take(database) == []


def test_a_transaction_that_commits_many_pulls_later(postgres, take):
    postgres.run("create table t (id serial, at timestamptz default now())")
    with postgres.engine.begin() as slow:
        slow.exec_driver_sql("insert into t default values")
        for number in (2, 3, 4):
            postgres.run("insert into t default values")
            assert ids(take(postgres)) == [number]
        postgres.run("delete from t where id = 2")  # so that its range's count stays the same
    assert ids(take(postgres)) == [1]
    assert take(postgres) == []


@pytest.mark.parametrize("name", ["postgres", "sqlite"])
def test_any_history_of_inserts_and_deletes(name, request, take, monkeypatch):
    monkeypatch.setattr(increments, "_MOST_RANGES", 4)
    monkeypatch.setattr(unseen_rows, "_HASHES_AT_ONCE", 30)
    database, chance = request.getfixturevalue(name), random.Random(1)
    database.run(TABLE)
    for turn in range(15):
        places = ["null", chance.randint(0, 3 * turn), 3 * turn, 3 * turn + 2, 3 * turn + 3]
        new = range(10 * turn, 10 * turn + chance.randint(0, 9))
        database.run(
            f"delete from t where id % 23 = {turn}",
            *(f"insert into t values ({n}, 1, {chance.choice(places)})" for n in new),
        )
        assert ids(take(database)) == list(new)


def test_a_row_that_commits_between_the_count_and_the_read(postgres, take, monkeypatch):
    postgres.run(TABLE, "insert into t values (1, 1, 10), (2, 1, 20)")
    download = Query.download

    def after_a_reload_began(*arguments, **options):
        postgres.run("delete from t where id = 1", "insert into t values (3, 1, 15), (4, 1, 25)")
        return download(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Query, "download", after_a_reload_began)
        first = take(postgres)
    postgres.run("insert into t values (1, 1, 10)")
    assert ids(first + take(postgres)) == [1, 2, 3, 4]


def test_a_kill_before_the_ledger_loses_nothing(sqlite, take, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    sqlite.run(TABLE, "insert into t values (1, 1, 10)")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(queries, "save_query", die)
        take(sqlite)
    sqlite.run("insert into t values (2, 1, 20)")
    assert ids(take(sqlite)) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("timestamptz", ["2026-10-25 02:30+02", "2026-10-25 02:45+02", "2026-10-25 02:15+01"]),
        ("timestamp", ["2026-01-01", "2026-01-01 00:00:00.000001", "9999-12-31"]),
        ("date", ["2026-01-01", "2026-01-02", "2026-01-03"]),
        ("numeric", [f"1{'0' * 25}.{n}" for n in (1, 2, 3)]),
        ("real", ["0.1", "0.2", "0.3"]),
        ("text", ["a", "b''); drop table t; --", "c\\"]),
    ],
)
def test_types_of_cursor(postgres, take, kind, values):
    postgres.url += "?options=-c timezone=Asia/Kolkata -c datestyle=SQL,DMY"
    postgres.run(f"create table t (id integer, at {kind})")
    for number in (1, 2, 0):
        postgres.run(f"insert into t values ({number}, '{values[number]}')")
        assert ids(take(postgres)) == [number]
    assert take(postgres) == []


def test_with_no_id_equal_rows_are_counted(database, take):
    database.run(TABLE, "insert into t values (1, null, 10), (1, null, 10)")
    for cursor in ("at", None):
        take(database, cursor=cursor, columns={})
        database.run("insert into t values (1, null, 10), (2, 2.5, 10)")
        assert ids(take(database, cursor=cursor, columns={})) == [1, 2]
        assert take(database, cursor=cursor, columns={}) == []


def test_with_no_cursor_a_changed_result_comes_whole(sqlite, take):
    sqlite.run(TABLE, "insert into t values (1, 1, 10), (2, 1, 10), (3, 1, 10), (4, 1, 10)")
    shuffled = f"{QUERY} order by random()"
    for amount in (1, 2, 1):
        sqlite.run(f"update t set amount = {amount} where id = 1")
        assert sorted(take(sqlite, shuffled, None))[:2] == [(1, amount, 10), (2, 1, 10)]
        assert take(sqlite, shuffled, None) == []


def test_a_changed_query_or_cursor_brings_only_what_is_new(database, take):
    database.run(TABLE, "insert into t values (1, 1, 10), (2, 9, 20), (3, 1, 30)")
    assert ids(take(database, f"{QUERY} where amount < 5")) == [1, 3]
    assert ids(take(database, "select t.*, 1 as more from t")) == [2]
    assert take(database, "select id, amount * 100 as amount, at from t") == []
    database.run("insert into t values (0, 1, 40)")
    assert ids(take(database, cursor="ID")) == [0]


def test_a_label_that_changes_in_place_is_noticed_and_an_ignored_column_is_not(postgres, take):
    postgres.run(TABLE, "insert into t values (1, 0, 10), (2, 1, 10), (3, 0, 20)")
    options = {"query": "select *, now() from t", "columns": {"id": "id", "label": "amount"}}
    options["columns"]["ignore"] = ["now"]
    take(postgres, **options)
    assert take(postgres, **options) == []
    postgres.run("update t set amount = 1 - amount where at = 10")
    assert ids(take(postgres, **options)) == [1, 2]


def test_recheck_limits_how_long_old_ranges_are_counted(sqlite, take):
    sqlite.run(TABLE)
    for n in (1, 2, 3):
        sqlite.run(f"insert into t values ({n}, 1, {n}0)")
        take(sqlite)
    sqlite.run("insert into t values (4, 1, 5), (5, 1, 25), (6, 1, null)")
    assert ids(take(sqlite, recheck="0s")) == [5, 6]
    assert ids(take(sqlite, recheck="1d")) == [4]


def test_without_its_originals_a_range_comes_again_only_if_it_grew(sqlite, take, tmp_path):
    sqlite.run(TABLE, "insert into t values (1, 1, 10), (2, 1, 20), (3, 1, 20)")
    take(sqlite)
    next(tmp_path.glob("job/state/originals/*")).unlink()
    sqlite.run("delete from t where id = 1")
    assert take(sqlite) == []
    sqlite.run("insert into t values (4, 1, 15)")
    assert ids(take(sqlite)) == [2, 3, 4]
    sqlite.run("insert into t values (5, 1, 15)")
    assert ids(take(sqlite)) == [5]


def test_names_and_queries_stay_text(database, take):
    name = 'a" from t) --%s :x'
    quoted = name.replace('"', '""')
    database.run(TABLE, "insert into t values (1, 1, 10)")
    query = f"""select id, ':y 5% %(z)s ?' as note, at as "{quoted}" from t -- all\n;"""
    assert take(database, query, name) == [(1, ":y 5% %(z)s ?", 10)]
    database.run("insert into t values (2, 1, 20)")
    assert ids(take(database, query, name)) == [2]
    assert 'Did you mean "at"?' in failure(take, database, cursor="att")


def test_the_source_is_only_read(database, take):
    database.run(TABLE, "insert into t values (1, 1, 10)")
    attempts = [
        "delete from t returning *",
        f"{QUERY}) a; commit; delete from t; select * from ({QUERY}",
    ]
    if "postgres" in database.url:
        body = "'delete from t returning 1'"
        database.run(f"create function wipe() returns integer language sql as {body}")
        attempts.append("select id, wipe() as at from t")
    for query in attempts:
        assert "source.query failed" in failure(take, database, query)
    assert database.run("select count(*) from t") == [(1,)]


def test_types_of_postgres_keep_their_meaning(postgres, take):
    postgres.run("create type colour as enum ('red')")
    uuid, long = "32ee168c-0302-481e-ab89-94aca70394b8", "12345678901234567890"
    query = (
        f"select '{uuid}'::uuid id, 1.234::numeric(9, 3) a, {long} b, 19.99::real c, 2.5::money d, "
        "'red'::colour e, '10.0.0.1'::inet f, 'infinity'::date g, 'x'::char(3) h, "
        "timestamp '2026-01-01' at"
    )
    expected = (
        uuid,
        1.234,
        long,
        19.99,
        2.5,
        "red",
        "10.0.0.1/32",
        None,
        "x",
        datetime(2026, 1, 1),
    )
    assert take(postgres, query) == [expected]
    assert 'two columns "id"' in failure(take, postgres, "select 1 id, 2 id")


def test_a_sqlite_column_may_change_its_type(sqlite, take, monkeypatch):
    monkeypatch.setattr(alchemy, "_BATCH_CELLS", 4)
    sqlite.run("create table t (id, a, b, at)")
    sqlite.run("insert into t values (1, null, 1, 1), (2, 1, 'x', 1), (3, 1.5, null, 1)")
    assert take(sqlite) == [(1, None, "1", 1), (2, 1, "x", 1), (3, 1.5, None, 1)]
    sqlite.run("delete from t where id > 1", "insert into t values (4, 2, 2, 1)")
    assert ids(take(sqlite)) == [4]


def test_a_missing_sqlite_file_is_not_created(sqlite, take, tmp_path):
    assert "could not be opened" in failure(take, sqlite)
    assert not list(tmp_path.glob("*.db"))


def test_errors_quote_no_row_and_no_password(postgres, psycopg, take, monkeypatch):
    postgres.run("create table t as select 1 id, 'Ann Smith' holder, 1 at")
    for database in (postgres, psycopg):
        message = failure(take, database, "select id, holder::integer, at from t")
        assert "a value does not fit its type" in message and "Smith" not in message
        assert '"nope" does not exist' in failure(take, database, "select * from nope")
    monkeypatch.setenv("FRAUDJOB_SQL_PASSWORD", "wrong-one")
    message = failure(take, postgres)
    assert "password authentication failed" in message and "wrong-one" not in message
    postgres.url = postgres.url.replace("@", ":${OTHER}@")
    assert "OTHER, which is not set" in failure(take, postgres)
    monkeypatch.setenv("OTHER", PASSWORD)
    assert ids(take(postgres)) == [1]
    postgres.url = postgres.url.replace("${OTHER}", "hunter2")
    message = failure(take, postgres)
    assert "take the password out" in message and "hunter2" not in message


def test_a_server_that_dies_during_a_pull(postgres, server, take, monkeypatch):
    query = "select id, repeat('x', 400) note, id at from generate_series(1, 100000) id"
    prefetch = adbc.prefetch

    def after_a_crash(*arguments):
        server.stop()
        return prefetch(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(adbc, "prefetch", after_a_crash)
        during, after = (failure(take, postgres, query) for _ in range(2))
    server.start()
    assert "the connection was lost" in during and "could not be opened" in after
    assert ids(take(postgres, query)) == list(range(1, 100_001))
