"""Directions, reasons and scorecards, on one simulated book with every awkward kind of column."""

import shutil

import numpy as np
import polars as pl
import pytest
import xgboost
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob import Job
from fraudjob.errors import UsageError
from fraudjob.model.reasons import REASON_CODES, REASONS

LATE, GRADES = "Recent delinquency", [f"{letter}{n}" for letter in "ABC" for n in (1, 2, 10)]
WORDING = {"late_payments": LATE, "months_since_late": LATE, "income": "Income of {value}"}
SETTINGS = {
    "decision": {"rule": "approval", "approval": 0.7},
    "scores": {"wording": WORDING | {"bureau_score:blank": "No credit file"}},
    "features": {"sql": {"headroom": "income - 4 * amount"}},
}


@pytest.fixture(scope="module")
def book():
    rows, random = jobs.loan_book(24, 300), np.random.default_rng(0)
    bad, draws = (rows["status"] == "written off").to_numpy(), random.random((4, len(rows)))
    score = rows["bureau_score"].to_numpy() + random.normal(0, 12, len(rows))
    place = np.searchsorted(np.quantile(-score, np.linspace(0, 1, 10)[1:-1]), -score)
    late = pl.col("late_payments")
    return rows.with_columns(
        bureau_score=pl.when(pl.Series(draws[0] > 0.03 + 0.12 * bad)).then("bureau_score"),
        grade=pl.Series(GRADES).gather(place),
        months_since_late=pl.when(late > 0).then((pl.Series(draws[1]) * 24 / late).ceil()),
        region=pl.Series(np.where(draws[2] < 0.15 + 0.35 * bad, "east", "west")),
        accounts=pl.Series(np.where(bad & (draws[3] < 0.5), 5, random.integers(0, 11, len(rows)))),
    )


def trained(folder, book, **changes):
    jobs.send(jobs.configure(folder, jobs.merged(jobs.LOANS, SETTINGS), **changes), "a.csv", book)
    return cycle(folder).model


@pytest.fixture(scope="module", params=["boosted", "scorecard"])
def job(request, tmp_path_factory, book):
    folder = tmp_path_factory.mktemp(request.param)
    return folder, trained(folder, book, training={"model": request.param})


def reasons(folder, rows):
    """Each reason of each declined applicant, beside the applicant's row."""
    scores = Job(folder).score(rows)
    assert (scores["flag"] == 1).equals(scores["reason_code_1"].is_not_null())
    both = rows.with_columns(
        words=scores.select(pl.concat_list(REASONS)).to_series(),
        code=scores.select(pl.concat_list(REASON_CODES)).to_series(),
    )
    return both.explode("words", "code").drop_nulls("code")


def test_the_score_follows_each_clear_direction_through_made_features(job, book):
    folder, card = job
    rows = book.head(400)
    before = Job(folder).score(rows)["score"]
    for safer in (
        pl.col("income") * 1.5,
        pl.col("amount") / 2,
        pl.col("debt_ratio") / 2,
        pl.col("grade").replace(GRADES[1:], GRADES[:-1]),
    ):
        assert (Job(folder).score(rows.with_columns(safer))["score"] <= before).all()
    assert (Job(folder).score(rows.with_columns(pl.col("income") * 3))["score"] < before).any()
    directions = {each.name: each.direction for each in card.drivers}
    assert (directions["debt_ratio"], directions["accounts"]) == (1, 0)


def test_every_reason_is_true_of_its_row(job, book):
    given = reasons(job[0], book)

    def of(code):
        return given.filter(pl.col("code") == code)

    told_late = given.filter(words=LATE)
    assert len(told_late) and (told_late["late_payments"] > 0).all()
    assert of("debt_ratio:high")["debt_ratio"].min() > book["debt_ratio"].median()
    assert {*of("accounts:middle")["words"]} >= {"accounts is 5, which is in a risky range"}
    assert {*of("bureau_score:blank").select("words", "bureau_score").rows()} == {
        ("No credit file", None)
    }
    assert {*of("grade:level")["words"]} <= {f"grade is {each}" for each in GRADES[4:]}
    assert {*of("purpose:level")["purpose"]} & {"business", "car", "home"} == {"business"}
    # The words for a column are not those of a ratio that is made from it.
    assert {*given.filter(pl.col("words").str.starts_with("Income"))["code"]} <= {"income:low"}
    assert not given["code"].is_in(["income:high", "months_since_late:blank"]).any()


def test_the_safest_value_of_a_cited_number_lowers_the_score(job, book):
    given = reasons(job[0], book)
    for name in ("late_payments", "debt_ratio"):
        rows = book.join(given.filter(code=f"{name}:high"), "loan_id", "semi")
        safest = rows.with_columns(pl.lit(book[name].min()).alias(name))
        before, after = (Job(job[0]).score(each)["score"] for each in (rows, safest))
        assert len(rows) and (after < before).all()


def test_features_that_move_together_give_one_reason(job, book):
    column = pl.col("code").str.split(":").list.first()
    twins = column.replace({"grade": "bureau_score", "months_since_late": "late_payments"})
    assert not reasons(job[0], book).select("loan_id", twins).is_duplicated().any()


def test_a_place_is_no_feature(job):
    [left_out] = [each for each in job[1].left_out if each.kind == "sensitive"]
    assert left_out.column == "region" and "region" not in job[1].inputs


def test_a_trusted_place_is_withheld_and_codes_outlast_retraining(job, book, tmp_path):
    card = trained(tmp_path, book.tail(5000), columns={"trust": ["region"]}, training={"seed": 3})
    given = reasons(tmp_path, book)
    assert {*given.filter(code="withheld")["region"]} == {"east"}
    assert not given["words"].str.contains("region|east").any()
    one, other = (
        {c.code: (c.feature, c.side) for c in each.reason_codes} for each in (card, job[1])
    )
    assert one["debt_ratio:high"] == other["debt_ratio:high"] == ("debt_ratio", "high")
    assert all(one[code] == other[code] for code in one.keys() & other.keys())


def test_explain_gives_the_score_files_reasons_first(job, book, tmp_path):
    folder = shutil.copytree(job[0], tmp_path / "job")
    new = book.tail(150).drop("status").with_columns(pl.col("loan_id") + "n")
    jobs.send(folder, "new.csv", new)
    cycle(folder)
    for row in jobs.scores(folder).filter(flag=1).head(3).to_dicts():
        found = Job(folder).explain(row["loan_id"])
        issued = [(row[a], row[b]) for a, b in zip(REASONS, REASON_CODES, strict=True) if row[a]]
        told = [(each.text, each.code) for each in found.reasons]
        assert issued and told[: len(issued)] == issued
        assert all(code is None and text != LATE for text, code in told[len(issued) :])
        odds = [np.log(p / (1 - p)) for p in (found.base_score, found.score)]
        assert sum(each.effect for each in found.reasons) == pytest.approx(
            np.diff(odds)[0], abs=0.1
        )


@pytest.mark.parametrize("job", ["scorecard"], indirect=True)
def test_the_table_gives_the_points_and_the_score_exactly(job, book):
    folder, card = job
    table = pl.read_csv(folder / "out/models/v1/scorecard.csv", infer_schema_length=None)
    edge = table.filter(characteristic="debt_ratio")["from"].max()
    rows = pl.concat(
        [
            book.head(300),
            book.head(20).with_columns(debt_ratio=edge, purpose=pl.lit("boat")),
            book.head(20).with_columns(debt_ratio=None, purpose=None, income=1e30),
        ],
        how="vertical_relaxed",
    )
    amount, income = pl.col("amount"), pl.col("income")
    made = {"amount over income": amount / income, "headroom": income - 4 * amount}

    def holds(value, kind, low, high, level):
        if value is None or kind != "range":
            return kind == "blank" if value is None else kind == "other" or value == level
        return (low is None or value >= low) and (high is None or value < high)

    bins = table.slice(1).rows_by_key("characteristic")
    expected = [
        table["points"][0]
        + sum(next(b[-1] for b in bins[name] if holds(row[name], *b[:-1])) for name in bins)
        for row in rows.with_columns(**made).to_dicts()
    ]
    scores = Job(folder).score(rows)
    assert scores["points"].to_list() == expected
    odds = 50 * 2 ** ((scores["points"].to_numpy() - 600) / 20)
    assert scores["score"].to_numpy() == pytest.approx(1 / (1 + odds), rel=1e-12)
    assert max(map(len, card.scorecard.characteristics.values())) <= 8
    assert f"<b>{card.scorecard.base} points</b>" in (folder / "out/models/v1.html").read_text()
    trees = xgboost.Booster(model_file=folder / "state/models/v1/trees.json").get_dump()
    assert {each.count("leaf") for each in trees} == {2}


@pytest.mark.parametrize("job", ["scorecard"], indirect=True)
def test_a_scorecard_keeps_its_scale_until_it_is_retrained(job, book, tmp_path):
    folder = shutil.copytree(job[0], tmp_path / "job")
    base = jobs.merged(jobs.LOANS, SETTINGS, {"training": {"model": "scorecard"}})
    jobs.configure(folder, base, points={"double": 50})
    assert Job(folder).score(book.head(50)).equals(Job(job[0]).score(book.head(50)))
    assert any("[points]" in each.message for each in cycle(folder).findings)


def test_a_stated_direction_overrides_the_data(book, tmp_path):
    card = trained(tmp_path, book, training={"monotone": {"debt_ratio": 0, "accounts": -1}})
    directions = {each.name: each.direction for each in card.drivers}
    assert (directions["debt_ratio"], directions["accounts"], directions["income"]) == (0, -1, -1)


def test_a_scorecard_is_for_loans(tmp_path):
    jobs.configure(tmp_path, jobs.CARDS, training={"model": "scorecard"})
    with pytest.raises(UsageError, match='needs kind = "loans"'):
        cycle(tmp_path)


def test_the_card_states_the_condition_of_a_grade_and_what_a_blank_earns(job, book):
    folder, card = job
    page = (folder / "out/models/v1.html").read_text()
    assert ("A grade worse than the median" in page) == (card.scorecard is None)
    if card.scorecard:
        table = pl.read_csv(folder / "out/models/v1/scorecard.csv")
        bins = card.scorecard.characteristics["debt_ratio"]  # which no training loan lacks
        average = sum(each.share * each.points for each in bins)
        blank = table.filter(characteristic="debt_ratio", kind="blank")["points"].item()
        assert blank == pytest.approx(average, abs=0.6) and blank < max(b.points for b in bins)
