from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudjob.commands.init import init_job
from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import FileRefused, UsageError
from fraudjob.intake import AS_FOUND
from fraudjob.settings import Source, load_settings

START = datetime(2024, 1, 1)


def cards(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    seconds = np.sort(random.integers(0, 60 * 86400, rows))
    return pl.DataFrame(
        {
            "transactionId": np.arange(rows),
            "created_at": START + pl.Series(seconds * 10**6).cast(pl.Duration("us")),
            "customer_id": random.integers(0, 100, rows),
            "mcc": random.choice([5411, 5812, 7995], rows),
            "amount": random.lognormal(3, 1, rows).round(2),
            "isFraud": (random.random(rows) < 0.1).astype(int),
        }
    )


@pytest.fixture
def init(tmp_path):
    def init(*frames, source=AS_FOUND, **options):
        paths = [tmp_path / f"export-{i}.csv" for i in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.write_csv(path)
        said = init_job(tmp_path / "my job", paths, InitOptions(**options), source)
        return load_settings(tmp_path / "my job"), str(said)

    return init


def test_a_card_export_needs_no_option(init, tmp_path):
    frame = cards().with_columns((pl.col("amount") * pl.col("isFraud")).alias('lost "sum"'))
    settings, said = init(frame)
    columns = settings.columns
    found = columns.id, columns.time, columns.label, columns.amount, columns.entities
    assert found == ("transactionId", "created_at", "isFraud", "amount", ["customer_id"])
    assert (columns.types, columns.ignore) == ({"mcc": "category"}, ['lost "sum"'])
    assert (settings.kind, settings.labels.positive) == ("cards", ["1"])
    assert "gives the label away" in (tmp_path / "my job/fraudjob.toml").read_text()
    assert said.endswith(f"fraudjob run --job '{tmp_path / 'my job'}'")
    copy = tmp_path / "my job/inbox/export-0.csv"
    assert copy.read_bytes() == (tmp_path / "export-0.csv").read_bytes()
    with pytest.raises(UsageError, match="there already"):
        init(frame)


def test_a_loan_book_with_statuses_in_words(init):
    statuses = ["Fully Paid"] * 5 + ["Charged Off", "Old policy: Charged Off", "Current"]
    frame = pl.DataFrame({"loan_status": statuses * 3, "sex": ["f", "m"] * 12, "income": 5})
    settings, _ = init(frame, positive=["charged off"])
    assert settings.labels.positive == ["charged off", "old policy: charged off"]
    assert (settings.labels.negative, settings.labels.open) == (["fully paid"], ["current"])
    assert (settings.kind, settings.columns.protected) == ("loans", ["sex"])


def test_a_chargeback_list_gives_the_labels_and_their_delay(init, tmp_path):
    frame = cards()
    reported = (pl.col("created_at") + timedelta(days=9)).alias("raised")
    settings, _ = init(
        frame.filter(isFraud=1).select("transactionId", reported), frame.drop("isFraud")
    )
    assert (settings.source.labels, settings.labels.reported) == ("labels", "raised")
    assert settings.delay == timedelta(days=9)
    assert (tmp_path / "my job/labels/export-0.csv").exists()


def test_a_list_with_reversals_has_its_status_read(init):
    frame = cards()
    cases = frame.filter(isFraud=1).select(
        "transactionId",
        secure=pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
        case=pl.when(pl.int_range(pl.len()) < 2)
        .then(pl.lit("Reversed"))
        .otherwise(pl.lit("Chargeback")),
    )
    settings, _ = init(cases, frame.drop("isFraud").rename({"customer_id": "MID"}))
    assert (settings.columns.label, settings.columns.ignore) == ("case", [])
    assert (settings.labels.positive, settings.labels.negative) == (["chargeback"], ["reversed"])
    assert settings.columns.entities == ["MID"]


def test_row_numbers_that_start_again_in_each_file_are_no_id(init):
    assert init(cards(100, 1), cards(100, 2), label_delay="0d")[0].columns.id is None


def test_one_files_dates_settle_the_order_for_all(init):
    frame = cards(300).with_columns(pl.col("created_at").dt.strftime("%d/%m/%Y %H:%M"))
    assert init(frame[:30], frame[30:])[0].source.date_order == "dmy"


@pytest.mark.parametrize(
    ("change", "options", "asked"),
    [
        (lambda frame: frame.rename({"isFraud": "x"}), {}, '"x".*--label'),
        (lambda frame: frame.with_columns(bad="isFraud"), {}, "any of.*--label"),
        (lambda frame: frame.with_columns(pl.col("isFraud") + 1), {}, "--positive"),
        (lambda frame: frame.with_columns(isFraud=1 - pl.col("isFraud")), {}, "--positive"),
        (lambda frame: frame.with_columns(issued_at="created_at"), {}, "any of.*--time"),
        (lambda frame: frame, {"positive": ["ruim"]}, "Correct --positive"),
        (lambda frame: frame, {"label": "amount"}, "no label"),
        (lambda frame: frame, {"time": "created"}, 'Did you mean "created_at"'),
        (lambda frame: frame, {"id": "mcc", "amount": "mcc"}, "two roles"),
        (lambda frame: frame, {"days_past_due": "late"}, "--days-past-due: there is no"),
        (lambda frame: frame, {"label_delay": "soon"}, "--label-delay"),
    ],
)
def test_what_cannot_be_told_is_asked_for_and_nothing_is_written(
    init, tmp_path, change, options, asked
):
    with pytest.raises(UsageError, match=asked):
        init(change(cards(200)), **options)
    assert not (tmp_path / "my job").exists()


def test_reading_options_are_asked_for_and_kept(init):
    frame = cards(100).with_columns(created_at=pl.lit("03/04/2024"))
    with pytest.raises(FileRefused, match="date_order"):
        init(frame)
    assert init(frame, source=Source(date_order="mdy"))[0].source.date_order == "mdy"


def test_the_first_lines_give_dates_positives_training_rows_and_encoding(tmp_path):
    frame = cards().with_columns(place=pl.lit("Besançon"))
    (path := tmp_path / "export.csv").write_bytes(frame.write_csv().encode("cp1252"))
    said = init_job(tmp_path / "job", [path], InitOptions(label_delay="10d"))
    old = frame.filter(pl.col("created_at") <= pl.max("created_at") - timedelta(10))
    assert said.assumed[0] == "1,500 rows in 1 file, 1 Jan to 29 Feb 2024."
    assert said.assumed[1].startswith(f"Positives: {frame['isFraud'].sum()}, ")
    assert (said.training.rows, said.training.positives) == (len(old), old["isFraud"].sum())
    assert f"{len(old):,} rows" in said.assumed[2] and "19 Feb 2024" in said.assumed[2]
    assert said.assumed[3] == 'Text encoding: cp1252 (--encoding), which gives "Besançon".'


def test_a_chargeback_date_in_the_rows_gives_the_delay(init):
    raised = pl.when(isFraud=1).then(pl.col("created_at") + timedelta(days=5))
    settings, _ = init(cards().with_columns(cbk_dt=raised))
    assert (settings.labels.reported, settings.delay) == ("cbk_dt", timedelta(days=5))


@pytest.mark.parametrize(
    ("frame", "days"), [(cards(), 7), (cards().drop("customer_id"), 0), (cards()[:1000], 0)]
)
def test_complete_labels_get_a_delay_if_entities_can_have_known_frauds(init, frame, days):
    settings, said = init(frame)
    assert settings.delay == timedelta(days) and ("assumed, since" in said) == bool(days)


def test_a_file_that_came_to_be_scored_is_no_evidence_of_a_delay(init):
    frame = cards()
    assert init(frame[:1000], frame[1000:].drop("isFraud"))[0].delay == timedelta(0)


def test_a_delay_that_leaves_few_rows_is_a_question(init):
    early = pl.col("created_at") < START + timedelta(days=17)
    with pytest.raises(UsageError, match=r"seems to be 4\dd.*only 2\d%.*--label-delay"):
        init(cards(5000).with_columns(pl.col("isFraud") * early))


def test_a_telling_date_is_trusted_only_if_it_precedes_the_event(init):
    days = pl.when(isFraud=1).then(0).otherwise(pl.col("customer_id") + 2)
    before = pl.col("created_at") - pl.duration(days=days, minutes="transactionId")
    after = pl.col("created_at") + pl.duration(hours=pl.col("isFraud") * 5)
    columns = init(cards().with_columns(signup_time=before, last_touched=after))[0].columns
    assert (columns.trust, columns.ignore) == (["signup_time"], ["last_touched"])


@pytest.mark.parametrize("every", [2, 5, 100])
def test_the_share_of_positives_never_decides_the_kind(init, every):
    frame = pl.DataFrame({"v1": np.arange(500) % 7, "class": np.arange(500) % every == 0})
    with pytest.raises(UsageError, match="--kind"):
        init(frame)
    assert init(frame.rename({"class": "fraud"}))[0].kind == "cards"
