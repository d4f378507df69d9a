import hashlib
import json
import shutil
import stat
from html import unescape

import numpy as np
import polars as pl
import pytest
import xgboost
from fraudjob.flows.cycle import cycle
from scipy.special import expit
from sklearn import metrics

import jobs
from fraudjob.job.admin.actions import promote
from fraudjob.job.admin.status import models

COLUMNS = {"protected": ["sex"], "ignore": ["branch"]}


@pytest.fixture(scope="module")
def book():
    """Women have a short time in work, and the old a low bureau score."""
    rows, random = jobs.loan_book(24, 250), np.random.default_rng(5)
    old = (rows["bureau_score"] < 640).to_numpy() & (random.random(len(rows)) < 0.6)
    woman = (rows["years_employed"].fill_null(5) < random.gamma(5, 1, len(rows))).to_numpy()
    return rows.with_columns(
        age=np.where(old, 70, 30) + random.integers(0, 9, len(rows)),
        sex=np.where(woman, "f", "m"),
        branch=random.choice(["a", "b"], len(rows)),
        dealer=pl.Series(random.integers(0, 900, len(rows))).cast(pl.String) + "x",
        product=pl.lit("personal"),
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, book):
    columns = COLUMNS | {"types": {"dealer": "category"}}
    job = jobs.configure(tmp_path_factory.mktemp("pack"), jobs.LOANS, columns=columns)
    jobs.send(job, "book.csv", book)
    return job, cycle(job)


def card_of(job):
    return json.loads((job / "out/models/v1.json").read_text())


def page_of(job, version=1):
    return unescape((job / f"out/models/v{version}.html").read_text())


def recompute(job):
    """Check the card's figures as a validator would, with nothing of fraudjob's."""
    folder, card = job / "out/models/v1", card_of(job)
    for name, sha256 in card["pack"].items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == sha256
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600
    rows, test = pl.read_csv(folder / "test-scores.csv"), card["test"]
    x = pl.read_parquet(folder / "test-features.parquet").to_numpy()
    margin = xgboost.Booster(model_file=folder / "tested-trees.json").inplace_predict(
        x, predict_type="margin"
    )
    line = json.loads((folder / "tested-model.json").read_text())["calibration"]
    y, score, weight = (rows[name].to_numpy() for name in ("label", "score", "weight"))
    assert expit(line["slope"] * margin + line["intercept"]) == pytest.approx(score, rel=1e-4)

    false, true, _ = metrics.roc_curve(y, score, sample_weight=weight)
    assert test["ks"] == pytest.approx((true - false).max())
    for name, metric in {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
    }.items():
        assert test[name] == pytest.approx(metric(y, score, sample_weight=weight))
    for cut in test["cuts"]:
        counts = metrics.confusion_matrix(y, score >= cut["threshold"], sample_weight=weight)
        assert [cut["false_positives"], cut["true_positives"]] == pytest.approx(counts[:, 1])
    return rows


def test_a_validator_recomputes_a_loan_card(trained, book):
    rows = recompute(trained[0]).join(book, left_on="id", right_on="loan_id")
    assert len(rows) == trained[1].model.test.rows
    assert (rows["label"] == (rows["status"] == "written off")).all()


def test_a_card_job_gets_the_pack_without_the_lending_parts(card_job):
    recompute(card_job)
    card, page = card_of(card_job), page_of(card_job)
    assert (card["characteristics"], card["fairness"]) == ([], None)
    assert "Definition of fraud" in page
    assert "applicant" not in page


def test_woe_information_value_and_psi_follow_from_the_bins(trained):
    bins = pl.read_parquet(trained[0] / "out/models/v1/bins.parquet")
    found = {each.name: each for each in trained[1].model.characteristics}
    assert len(found) == len(trained[1].model.drivers)
    train, bad = pl.col("block") == "train", pl.col("label") == 1
    for name in ("bureau_score", "purpose", "years_employed"):
        counts = bins.group_by(f"bin:{name}").agg(
            good=(train & ~bad).sum(), bad=(train & bad).sum(), then=train.sum(), now=(~train).sum()
        )
        good, bads, then, now = ((each + 0.5) / (each + 0.5).sum() for each in counts[:, 1:])
        woe = (good / bads).log()
        shown = {each.name: each.woe for each in found[name].bins}
        assert shown == pytest.approx(dict(zip(counts[:, 0], woe, strict=True)))
        assert found[name].information_value == pytest.approx(((good - bads) * woe).sum(), abs=1e-4)
        assert found[name].psi == pytest.approx(((now - then) * (now / then).log()).sum())
    assert found["bureau_score"].bins[0].woe < 0 < found["bureau_score"].bins[-1].woe


def test_a_category_of_noise_has_no_strength_however_many_its_levels(trained):
    dealer = next(c for c in trained[1].model.characteristics if c.name.startswith("dealer, "))
    assert (dealer.strength, dealer.information_value < 0.05) == ("none", True)


def test_every_column_has_one_fate(trained, book):
    card = trained[1].model
    assert sorted(each.column for each in [*card.columns, *card.left_out]) == sorted(book.columns)
    fates = {each.column: each.fate for each in card.columns}
    assert [fates[name] for name in ("loan_id", "status", "income")] == ["role", "role", "used"]


def ratio_of_the_old(job):
    rows = pl.read_csv(job / "out/models/v1/applicants.csv")
    passed = rows.group_by("group:age").agg((pl.col("score") < card_of(job)["threshold"]).mean())
    rates = dict(passed.iter_rows())
    return rates["62 and over"] / rates["under 62"]


def test_impact_on_the_old_is_told_before_going_live_and_follows_the_cut_off(trained, tmp_path):
    job = shutil.copytree(trained[0], tmp_path / "job")

    def shown():
        [old] = (g for g in card_of(job)["fairness"]["groups"]["age"] if g["name"] == "62 and over")
        assert old["impact"]["low"] < old["impact_ratio"] < old["impact"]["high"]
        assert old["impact_ratio"] == pytest.approx(ratio_of_the_old(job))
        return old["impact_ratio"]

    before = shown()
    assert before < 0.8
    assert '"age" 62 and over' in jobs.finding(trained[1], "adverse_impact").message
    decision = {"rule": "approval", "approval": 0.98}
    columns = COLUMNS | {"types": {"dealer": "category"}}
    cycle(jobs.configure(job, jobs.LOANS, columns=columns, decision=decision))
    assert shown() > before + 0.1


def test_a_proxy_is_named(trained):
    proxies = trained[1].model.fairness.proxies
    assert proxies["sex"].roc_auc.low > 0.8
    assert next(iter(proxies["sex"].features)) == "years_employed"
    assert next(iter(proxies["age"].features)) == "bureau_score"
    assert any('stand in for "sex"' in limit for limit in trained[1].model.limits)


def test_the_sign_off_is_kept_current(trained, tmp_path):
    job = shutil.copytree(trained[0], tmp_path / "job")
    assert "No person has signed it off" in page_of(job)
    promote(job, 1, "Model risk", "Reviewed <in full>")
    assert "Signed off by Model risk" in page_of(job)
    assert "Reviewed &lt;in full&gt;" in (job / "out/models/v1.html").read_text()
    assert "Signed off by Model risk" in (job / models(job)[0].card).read_text()
    jobs.train_now(job)
    assert "it awaits sign-off" in page_of(job, 2)
    promote(job, 2, "Credit committee")
    assert "No longer in use" in page_of(job)
    assert "Signed off by Credit committee" in page_of(job, 2)


def test_an_applicant_unlike_any_booked_loan_is_marked_and_counted(trained, book, tmp_path):
    job = shutil.copytree(trained[0], tmp_path / "job")
    rows = book.tail(250).drop("status")
    rows = rows.with_columns(pl.col("loan_id") + "N", pl.col("issued").dt.offset_by("1mo"))
    rows[0, "income"], rows[1, "purpose"] = 5e6, "yacht"
    jobs.send(job, "applications.csv", rows)
    summary, scores = cycle(job), jobs.scores(job)
    assert scores.columns[-1] == "unlike_booked"
    assert "income is higher" in scores[0, -1]
    assert scores[1, -1] == "purpose is new"
    assert summary.queue.unlike_booked == scores[:, -1].count() == 2
    assert "2 applicants" in (job / summary.report).read_text()
