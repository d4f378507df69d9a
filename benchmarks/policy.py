"""Cut-offs, rules, sign-off and the incumbent, through the command line on public data.

    python benchmarks/policy.py DATA --live-book FOLDER [--only NAME...] [--keep FOLDER]

Each figure that the product gives is checked against one that is worked out here from the files.
"""

import argparse
import shutil
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import public_data as public
from monitoring import LIVE_BOOK
from public_data import fraudjob

TRAINED_TO = date(2018, 7, 24)
RULES = """
[[rules]]
name = "stolen cards"
list = "stolen.csv"
action = "block"
[[rules]]
name = "large"
when = "TX_AMOUNT > 220"
action = "block"
[[rules]]
name = "tiny"
when = "TX_AMOUNT < 2 AND score < 0.5"
action = "allow"
[[rules]]
name = "night"
when = "TX_AMOUNT > 150 AND date_part('hour', TX_DATETIME) < 3"
action = "review"
"""


def configure(job: Path, more: str) -> None:
    settings = public.handbook_settings(training='retrain = "manual"')
    (job / "fraudjob.toml").write_text(f'{settings}[source]\nsettle = "0s"\n{more}')


def trained_handbook(data: Path, root: Path) -> Path:
    if not (job := root / "handbook").exists():
        configure(public.make_job(job, ""), '[decision]\nrule = "budget"\n[profile]\ndeep = false')
        public.deliver_handbook(data, job, date(2018, 4, 1), TRAINED_TO, labelled=True)
        fraudjob("run", "--job", job)
    return job


def copy_of(job: Path, name: str) -> Path:
    shutil.rmtree(job.with_name(name), ignore_errors=True)
    return shutil.copytree(job, job.with_name(name))


def budget(data: Path, root: Path, _: Path) -> None:
    job = copy_of(trained_handbook(data, root), "budget")
    for week, reviews in enumerate((100, 30)):
        configure(job, f'[decision]\nrule = "budget"\nbudget = {reviews}')
        first = TRAINED_TO + timedelta(7 * week + 1)
        public.deliver_handbook(data, job, first, first + timedelta(6), labelled=True)
        summary = fraudjob("run", "--job", job)
        model, flagged = summary["model"], summary["queue"]["flagged"] / 7
        print(
            f"Budget {reviews}: {flagged:.0f} a day with v{model['version']}, {summary['verdict']}"
        )
        assert model["version"] == 1


def million_rows(data: Path) -> pl.DataFrame:
    """Earlier days again, side by side as 5 sets of customers and terminals, after the training."""
    days = [public.handbook_day(data, TRAINED_TO + timedelta(day)) for day in range(1, 22)]
    keys = pl.col("CUSTOMER_ID", "TERMINAL_ID").cast(pl.Int64)
    ids = pl.col("TRANSACTION_ID").cast(pl.Int64)
    copies = (pl.concat(days).with_columns(keys + n * 10**5, ids + n * 10**7) for n in range(5))
    return pl.concat(copies).sort("TX_DATETIME", maintain_order=True)


def rules(data: Path, root: Path, _: Path) -> None:
    rows, seconds = million_rows(data), {"": [], RULES: []}
    stolen = pl.Series("CUSTOMER_ID", np.r_[np.arange(0, 500_000, 97), np.arange(10**6, 2 * 10**6)])
    for more in list(seconds) * 7:
        job = copy_of(trained_handbook(data, root), "rules")
        configure(job, f'[decision]\nrule = "budget"\n{more}')
        stolen.head(100_000).to_frame().write_csv(job / "stolen.csv")
        rows.write_parquet(job / "inbox" / "million.parquet")
        start = time.perf_counter()
        summary = fraudjob("run", "--job", job)
        seconds[more].append(time.perf_counter() - start)
    plain, ruled = map(min, seconds.values())
    print(
        f"{rows.height:,} rows: {plain:.2f} s, with rules {ruled:.2f} s ({ruled / plain - 1:+.1%})"
    )

    scores = public.scores_of(job, summary).select("TRANSACTION_ID", "score", "rule")
    amount, score = pl.col("TX_AMOUNT"), pl.col("score")
    conditions = {
        "stolen cards": pl.col("CUSTOMER_ID").is_in(stolen.head(100_000).implode()),
        "large": amount > 220,
        "tiny": (amount < 2) & (score < 0.5),
        "night": (amount > 150) & (pl.col("TX_DATETIME").dt.hour() < 3),
    }
    first = pl.coalesce(pl.when(when).then(pl.lit(name)) for name, when in conditions.items())
    rows = rows.join(scores, "TRANSACTION_ID").with_columns(by_hand=first)
    assert rows["rule"].equals(rows["by_hand"], check_names=False)
    is_mature = pl.col("TX_DATETIME") <= pl.max("TX_DATETIME") - timedelta(7)
    for found in summary["health"]["rules"]:
        mature = rows.filter(is_mature).filter(by_hand=found["name"])
        changed = mature.filter((score >= summary["model"]["threshold"]) != found["flags"])
        outcome = found["mature"]
        ours = found["hits"], outcome["precision"]["value"], *outcome["changed"].values()
        by_hand = (
            rows.filter(by_hand=found["name"]).height,
            mature["TX_FRAUD"].mean(),
            *changed.select(pl.len(), pl.sum("TX_FRAUD"), (amount * pl.col("TX_FRAUD")).sum()).row(
                0
            ),
        )
        print(f"{found['name']}: hits, precision, added rows, frauds, money", np.round(ours, 3))
        np.testing.assert_allclose(ours, by_hand)


def sign_off(_: Path, root: Path, live: Path) -> None:
    shutil.rmtree(root / "book", ignore_errors=True)
    job, champions = public.make_job(root / "book", LIVE_BOOK), []
    for month in pl.date_range(date(2010, 12, 1), date(2011, 12, 1), "1mo", eager=True):
        for kind in ("apps", "book")[not champions :]:
            shutil.copy(live / f"{kind}_{month:%Y-%m}.csv", job / "inbox")
        summary = fraudjob("run", "--job", job)
        champions.append(summary["model"]["version"])
        shadow = summary["shadow"] or {}
        changed = shadow.get("newly_flagged", 0) + shadow.get("no_longer_flagged", 0)
        print(
            f"{month:%Y-%m}: {summary['verdict']}, champion v{champions[-1]}, waiting",
            f"{summary['model']['waiting']}, would change {changed} of {shadow.get('rows', 0)}",
        )
    waiting = summary["model"]["waiting"]
    fraudjob("promote", waiting, "--by", "credit committee", "--reason", "yearly", "--job", job)
    after = fraudjob("run", "--job", job)["model"]["version"]
    print(f"Champions in the year: {sorted(set(champions))}; after sign-off v{after}")
    assert set(champions) == {1} and after == waiting


def incumbent(data: Path, root: Path, _: Path) -> None:
    loans = public.lending_club(data).select(*public.APPLICATION, "issue_d", "loan_status")
    columns = 'amount = "loan_amnt"\nincumbent = "sub_grade"'
    settings = public.loan_settings("issue_d", "loan_status", columns=columns)
    shutil.rmtree(root / "grades", ignore_errors=True)
    job = public.make_job(
        root / "grades", f'{settings}[decision]\nrule = "approval"\napproval = 0.8'
    )
    loans.write_csv(job / "inbox" / "loans.csv")
    time.sleep(2)  # for the file to settle
    found = fraudjob("run", "--job", job)["model"]["test"]["incumbent"]

    test = pl.read_parquet(job / "state/models/v1/test-scores.parquet")
    rows = loans[test["__row"] % 2**32 - 2].with_columns(
        score=test["__score"], bad=pl.col("loan_status").is_in(public.CHARGED_OFF)
    )

    def declined(risk: str) -> pl.Expr:
        above, tied = pl.col(risk).rank("min", descending=True) - 1, pl.len().over(risk)
        return ((0.2 * pl.len() - above) / tied).clip(0, 1)

    rows = rows.with_columns(ours=declined("score"), theirs=declined("sub_grade"))
    for own, other in (("ours", "theirs"), ("theirs", "ours")):
        alone = rows[own] * (1 - rows[other])
        lost = alone * rows["bad"]
        by_hand = alone.sum(), lost.sum(), (lost * rows["loan_amnt"].cast(pl.Float64)).sum()
        print(f"{own}: declines {found[own]['flagged']}, alone {found[own]['only']}")
        np.testing.assert_allclose(list(found[own]["only"].values()), by_hand)
    print(f"Gain in recall at {1 - found['share']:.0%} approval: {found['gain']}")


def main() -> None:
    cases = {each.__name__: each for each in (budget, rules, sign_off, incumbent)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--live-book", type=Path)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--keep", type=Path, help="Leave the jobs in this folder.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            cases[name](options.data, options.keep or Path(scratch), options.live_book)


if __name__ == "__main__":
    main()
