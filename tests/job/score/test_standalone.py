import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob import Job
from fraudjob.errors import FileRefused
from fraudjob.job.score.standalone import score_file
from jobs import days_of, send


@pytest.fixture(scope="module")
def loan_job(tmp_path_factory):
    job = jobs.configure(tmp_path_factory.mktemp("loans"), jobs.LOANS)
    send(job, "book.csv", jobs.loan_book())
    cycle(job)
    return job


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_file_a_frame_and_a_run_agree_and_only_the_run_changes_the_job(
    card_job, card_rows, tmp_path
):
    day, before = days_of(card_rows, 45).drop("is_fraud"), contents(card_job)
    day.write_csv(tmp_path / "day.csv")
    score_file(card_job, tmp_path / "day.csv", tmp_path / "out.csv")
    from_frame = Job(card_job).score(day)["score"]
    assert contents(card_job) == before

    send(card_job, "day.csv", day)
    issued = pl.read_csv(card_job / cycle(card_job).files[0].scores)
    assert issued.equals(pl.read_csv(tmp_path / "out.csv"))
    assert issued["score"].equals(from_frame)
    assert issued["score"].equals(Job(card_job).score(day)["score"]), "stored rows count once"


def test_a_row_scores_the_same_alone_beside_a_new_level_or_with_columns_reordered(loan_job):
    rows, job = jobs.loan_book().head(50), Job(loan_job)
    strange = pl.concat([rows, rows.head(1).with_columns(purpose=pl.lit("yacht"))])
    forms = [rows.head(1), rows, strange, rows.select(reversed(rows.columns)), rows.drop("loan_id")]
    assert len({job.score(form)["score"][0] for form in forms}) == 1
    assert 0 < job.score(strange)["score"][-1] < 1


def test_pandas_in_pandas_out_on_its_own_index(loan_job):
    frame = jobs.loan_book().head(5).to_pandas().set_axis(list("edcba"))
    scored = Job(loan_job).score(frame)
    assert (list(scored.index), list(scored["loan_id"])) == (list("edcba"), list(frame["loan_id"]))
    assert Job(loan_job).score(jobs.loan_book().clear()).is_empty()


def test_a_missing_input_that_the_model_leans_on_gives_no_scores(loan_job, tmp_path):
    jobs.loan_book().drop("bureau_score").write_csv(tmp_path / "in.csv")
    with pytest.raises(FileRefused, match='"bureau_score" is missing'):
        score_file(loan_job, tmp_path / "in.csv", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_reasons_quote_the_value_and_can_be_reworded(loan_job):
    risky = (
        jobs.loan_book()
        .head(1)
        .with_columns(bureau_score=540, debt_ratio=55.5, purpose=pl.lit("Business"))
    )
    reasons = set(Job(loan_job).score(risky).select("^reason_.*$").row(0))
    assert {"bureau_score is 540, which is low", "purpose is business"} <= reasons

    wording = {
        "bureau_score": "Credit score too low",
        "debt_ratio": "Debts of {value}% of {income}",
    }
    jobs.configure(loan_job, jobs.LOANS, scores={"wording": wording})
    reasons = set(Job(loan_job).score(risky).select("^reason_.*$").row(0))
    assert {"Credit score too low", "Debts of 55.5% of {income}"} <= reasons


def test_an_unusual_amount_is_named_as_such(card_job, card_rows):
    row = days_of(card_rows, 45).head(1).with_columns(pl.col("amount") * 12)
    assert "times this customer's" in " ".join(
        filter(None, Job(card_job).score(row).select("^reason_.*$").row(0))
    )


def test_a_new_delay_does_not_shift_the_champions_scores(card_job, card_rows):
    before = Job(card_job).score(days_of(card_rows, 45))
    jobs.configure(card_job, jobs.CARDS, labels={"delay": "30d"})
    assert Job(card_job).score(days_of(card_rows, 45)).equals(before)
