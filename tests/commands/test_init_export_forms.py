from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.cli.options import Reading

from fraudjob.commands.init import init_job
from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import FileRefused, UsageError
from fraudjob.intake import AS_FOUND
from fraudjob.settings import load_settings

COUNT = 300
PAYMENTS = pl.DataFrame(
    {
        "id": [f"p{i}" for i in range(COUNT)],
        "created": [datetime(2025, 3, 1) + timedelta(hours=3 * i) for i in range(COUNT)],
        "amount": np.random.default_rng(0).lognormal(3, 1, COUNT).round(2),
        "fraud": [int(i % 10 == 0) for i in range(COUNT)],
    }
)


@pytest.fixture
def init(tmp_path):
    def init(given, source=AS_FOUND, **options):
        if isinstance(given, pl.DataFrame):
            given.write_csv(tmp_path / "export.csv")
            given = tmp_path / "export.csv"
        said = init_job(tmp_path / "job", [given], InitOptions(**options), source)
        return load_settings(tmp_path / "job"), str(said)

    return init


def test_negative_purchases(init):
    settings, _ = init(PAYMENTS.with_columns(-pl.col("amount")))
    assert settings.columns.formats == {"amount": "negated"}


def test_several_currencies_are_a_question_that_options_answer(init):
    frame = PAYMENTS.with_columns(currency=pl.Series(["USD", "JPY"] * (COUNT // 2)))
    with pytest.raises(FileRefused, match="2 currencies"):
        init(frame)
    options = Reading(currency="currency", rate=("USD=1", "JPY=0.007"), missing=("amount=-1",))
    columns = init(frame, source=options.source())[0].columns
    assert (columns.rates, columns.missing) == ({"USD": 1, "JPY": 0.007}, {"amount": ["-1"]})


def test_a_flag_that_is_set_or_blank(init):
    settings, said = init(PAYMENTS.with_columns(pl.when(fraud=1).then(pl.lit("Y")).alias("fraud")))
    assert settings.columns.blank_is_negative
    assert 'negative: "0" (270 rows)' in said


def test_a_stray_zero_is_not_the_negative_class(init):
    frame = PAYMENTS.with_columns(pl.col("fraud") + 1)
    frame[1, "fraud"] = 0
    assert init(frame, label="fraud", positive=["2"])[0].labels.negative[0] == "1"


def test_one_class_is_a_question(init):
    with pytest.raises(UsageError, match="no row is good"):
        init(PAYMENTS, label="fraud", positive=["0", "1"])


def test_a_log_of_events(init):
    settled = PAYMENTS.rename({"id": "Psp Reference"}).with_columns(event=pl.lit("Settled"))
    later = settled.filter(fraud=1).with_columns(
        pl.col("created") + timedelta(days=4), event=pl.lit("Chargeback")
    )
    settings, said = init(pl.concat([later, settled]).drop("fraud"), label="event")
    assert (settings.columns.id, settings.delay) == ("Psp Reference", timedelta(days=4))
    assert "300 rows" in said
    assert '"chargeback" (30 rows)' in said


def test_partition_folders_are_copied_with_their_files(init, tmp_path):
    frame = PAYMENTS.with_columns(txn_date=pl.col("created").dt.truncate("1w").dt.date())
    for (day,), rows in frame.group_by("txn_date"):
        path = tmp_path / f"table/txn_date={day}/part-0.parquet"
        rows.drop("txn_date", "created").write_parquet(path, mkdir=True)
    (tmp_path / "table/_spark_metadata").mkdir()
    (tmp_path / "table/_spark_metadata/0").write_text('v1\n{"path": "x"}\n')
    settings, _ = init(tmp_path / "table")
    assert (settings.columns.time, settings.source.labels) == ("txn_date", None)
    assert (tmp_path / "job/inbox/txn_date=2025-03-03/part-0.parquet").exists()


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/000.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_is_refused_by_name(init, tmp_path, log, kind):
    for name in (log, "part-0.parquet"):
        PAYMENTS.write_parquet(tmp_path / "table" / name, mkdir=True)
    with pytest.raises(UsageError, match=kind):
        init(tmp_path / "table")
