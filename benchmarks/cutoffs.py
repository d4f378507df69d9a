"""What the cut-off that `init` proposes earns, beside the KS cut and approving everyone.

    python benchmarks/cutoffs.py DATA --live-book FOLDER [--only NAME...] [--keep FOLDER]

Each job is made by `init` and one `run`. Profit is worked out here, from the source rows and the
stored test scores, as a share of the best cut-off in hindsight; the report's own figure must agree.
"""

import argparse
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import polars as pl

import public_data as public
from fraudjob.columns import LABEL, ROW, SCORE
from public_data import fraudjob

SAVED = {
    "tianchi": ["tianchi/train_sample.xlsx"],
    "german": ["as_saved/german_credit_pt_semicolon_cp1252.csv", "--positive", "ruim"],
    "thomas": ["as_saved/thomas_semicolon.csv"],
    "bankloan": ["as_saved/bankloan_chinese_headers.xls"],
}
NUMBER = pl.col("int_rate", "term").str.extract(r"([\d.]+)").cast(pl.Float64)


def trained(job: Path, *arguments: object) -> dict:
    """Return the model of a job that `init` makes from these arguments."""
    if not job.exists():
        fraudjob("init", *arguments, "--job", job)
    return fraudjob("run", "--job", job)["model"]


def test_rows(job: Path, source: pl.DataFrame | None) -> pl.DataFrame:
    """Return the test block's scores and labels, with their rows of a file that has one header."""
    rows = pl.read_parquet(job / "state/models/v1/test-scores.parquet").select(ROW, LABEL, SCORE)
    return rows if source is None else rows.hstack(source[rows[ROW] % 2**32 - 2])


def assumed_profit(job: Path, rows: pl.DataFrame) -> pl.Series:
    settings = tomllib.loads((job / "fraudjob.toml").read_text())
    decision, amount = settings["decision"], settings["columns"].get("amount")
    margin = pl.sql_expr(str(decision["margin"]))
    later = (pl.col(LABEL) + pl.mean(LABEL)) / 2 * (decision.get("lifetime_factor", 1) - 1)
    bad = pl.col(LABEL) + later
    each = (1 - bad) * margin - bad * decision["loss_given_default"]
    return rows.select(each * (pl.col(amount) if amount else 1)).to_series()


def compare(name: str, model: dict, score: pl.Series, profit: pl.Series) -> float:
    """Print each cut-off's share of the best profit, and return the proposed one's profit."""
    by_score = (
        pl.DataFrame({"score": score, "profit": profit}).group_by("score").sum().sort("score")
    )
    best = by_score["profit"].cum_sum().max()
    cuts = {cut["rule"]: cut["threshold"] for cut in model["test"]["cuts"]} | {"all": np.inf}
    cells = [
        f"{profit.filter(score < cuts[rule]).sum() / best:.1%} ({(score < cuts[rule]).mean():.1%})"
        for rule in ("profit", "ks", "all")
    ]
    print(f"| {name} | {len(score):,} | {best:,.0f} | {' | '.join(cells)} |")
    return profit.filter(score < cuts["profit"]).sum()


def on_test_block(name: str, job: Path, model: dict, rows: pl.DataFrame) -> None:
    earned = compare(f"{name}, assumed", model, rows[SCORE], assumed_profit(job, rows))
    assert np.isclose(earned, model["test"]["strategy"]["rules"][0]["profit"])
    # How much of a shortfall is luck: draw the labels from the scores, so that the cut is right.
    random, rows, shares = np.random.default_rng(0), rows.sort(SCORE), []
    passed = rows[SCORE] < model["test"]["strategy"]["rules"][0]["threshold"]
    for _ in range(200):
        drawn = pl.Series(LABEL, random.random(len(rows)) < rows[SCORE].to_numpy()).cast(pl.Int8)
        profit = assumed_profit(job, rows.with_columns(drawn))
        shares.append(profit.filter(passed).sum() / max(profit.cum_sum().max(), 1e-9))
    print(f"  With perfect scores, 95% would be reached in {np.mean(np.array(shares) >= 0.95):.0%}")


def cash(rows: pl.DataFrame) -> pl.Series:
    return rows["total_pymnt"].cast(pl.Float64) - rows["funded_amnt"].cast(pl.Float64)


def live_book(folder: Path, job: Path) -> None:
    model = trained(job, book := folder / "book_2010-12.csv")
    truth = pl.read_csv(folder / "truth.csv", infer_schema=False)
    rows = test_rows(job, pl.read_csv(book, infer_schema_length=None).with_columns(NUMBER))
    on_test_block("Live book", job, model, rows)
    paid = rows.join(truth, "loan_id")
    compare("Live book, cash", model, paid[SCORE], cash(paid))
    later = pl.concat(
        pl.read_csv(p, infer_schema=False) for p in folder.glob("apps_2011-0[1-6].csv")
    )
    later.write_csv(applications := job / "applications.csv")
    fraudjob("score", applications, "--out", job / "scores.csv", "--job", job)
    paid = pl.read_csv(job / "scores.csv").join(truth, "loan_id")
    compare("Its next six months, cash", model, paid["score"], cash(paid))


def finished(data: Path, job: Path) -> None:
    loans = public.lending_club(data).filter(pl.col("loan_amnt") != "")
    path = job.with_suffix(".csv")
    loans.select("issue_d", *public.APPLICATION, "loan_status").write_csv(path)
    model = trained(job, path, "--label-delay", "0d")
    rows = test_rows(job, loans.with_columns(NUMBER, pl.col("loan_amnt").cast(pl.Float64)))
    on_test_block("Finished loans", job, model, rows)
    compare("Finished loans, cash", model, rows[SCORE], cash(rows))


def as_saved(data: Path, job: Path) -> None:
    file, *options = SAVED[job.name]
    model = trained(job, data / file, "--kind", "loans", "--label-delay", "0d", *options)
    source = pl.read_excel(data / file) if job.name == "tianchi" else None
    on_test_block(job.name, job, model, test_rows(job, source))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--live-book", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=["live", "finished", *SAVED])
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    print("| Loans | Rows | Best | Proposed | KS | Approve all |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only:
            job = (given.keep or Path(scratch)) / name
            if name == "live":
                live_book(given.live_book, job)
            else:
                (finished if name == "finished" else as_saved)(given.data, job)


if __name__ == "__main__":
    main()
