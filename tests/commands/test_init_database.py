import sqlite3
from contextlib import closing

import pytest
from fraudjob.flows import cli

from fraudjob.settings import load_settings
from jobs import QUICK, configure, days_of, run

INIT = ["init", "sqlite:///shop.db", "--job", "job", "--label-delay", "7d"]


@pytest.fixture
def rows(tmp_path, card_rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = days_of(card_rows, 0, 30).cast({"paid_at": str}).with_row_index("serial")
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute(f"create table payments ({', '.join(rows.columns)})")
        db.executemany(f"insert into payments values ({', '.join('?' * rows.width)})", rows.rows())
    return rows


def test_init_on_a_query_gives_a_job_that_pulls_it(rows, tmp_path):
    assert cli.execute([*INIT, "--query", "select * from payments", "--cursor", "SERIAL"]) == 0
    job = tmp_path / "job"
    assert [path.name for path in job.iterdir()] == ["fraudjob.toml"]
    proposed = load_settings(job).model_dump(mode="json", exclude_defaults=True)
    assert (proposed["source"]["cursor"], proposed["columns"]["id"]) == ("serial", "payment_id")
    summary = run(configure(job, proposed, **QUICK))
    assert (summary.files[0].accepted, summary.model.version) == (rows.height, 1)


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ([], "needs --query"),
        (["--query", "select * from payments where 0"], "no rows"),
        (["--query", "select * from nowhere"], "no such table"),
        (["--query", "select * from payments", "--cursor", "seria"], 'no column "seria"'),
    ],
)
def test_a_query_that_cannot_start_a_job_writes_nothing(rows, tmp_path, capsys, more, told):
    assert cli.execute([*INIT, *more]) != 0
    assert told in capsys.readouterr().err and not (tmp_path / "job").exists()
