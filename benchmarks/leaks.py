"""Try the leak guard on single columns written after the outcome, and on strong honest ones.

Usage: python benchmarks/leaks.py DATA_FOLDER. Each tried column is renamed to "x1".
"""

import sys
from datetime import date
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

from fraudjob import intake
from fraudjob.columns import LABEL
from fraudjob.model.choice.leaks import find_leaks
from fraudjob.settings import Settings
from public_data import APPLICATION, POST_OUTCOME, lending_club

LOANS = {"time": "issue_d", "amount": "loan_amnt"}


def left_out(rows: pl.DataFrame, label: pl.Series, roles: dict) -> dict[str, tuple[str, str]]:
    settings = Settings(kind="loans", columns=roles)
    batch = intake.read_frame(rows, settings, {})
    found = find_leaks(batch.rows.with_columns(label.alias(LABEL)), batch.schema, settings)
    return {each.column: (each.kind, each.reason) for each in found}


def books(data: Path) -> dict[str, pl.DataFrame]:
    """Return LendingClub as a finished extract, a small one, and with a horizon of a year."""
    issued, paid = (
        ("01-" + pl.col(name)).str.to_date("%d-%b-%Y", strict=False)
        for name in ("issue_d", "last_pymnt_d")
    )
    bad = pl.col("loan_status").str.contains("Charged Off")
    loans = lending_club(data).with_columns(bad=bad.cast(pl.Int8))
    early = bad & (paid.fill_null(issued).dt.offset_by("5mo") <= issued.dt.offset_by("1y"))
    return {
        "finished": loans,
        "3,000 loans": loans.sample(3000, seed=0),
        "horizon": loans.filter(issued <= date(2009, 12, 1)).with_columns(bad=early.cast(pl.Int8)),
    }


def bureau_scores(loans: pl.DataFrame, auc: float) -> dict[str, np.ndarray]:
    """Return scores of about this AUC: plain, rounded and clipped, skewed, and with blanks."""
    random, y = np.random.default_rng(0), loans["bad"].to_numpy()
    apart, noise = 2**0.5 * NormalDist().inv_cdf(auc), random.normal(size=len(y))
    rate = loans["int_rate"].str.strip_chars(" %").cast(pl.Float64).to_numpy()
    priced = 0.4 * (rate - rate.mean()) / rate.std() + 0.9 * noise + 0.85 * apart * y
    return {
        "normal": noise + apart * y,
        "priced in": (700 - 50 * priced).round().clip(300, 780),
        "as a PD": 1 / (1 + np.exp(3 - noise - apart * y)),
        "bads narrower": np.where(y, 0.8 * noise + 0.9 * apart, noise),
        "thin files": np.where(random.random(len(y)) < 0.2, np.nan, noise + apart * y),
    }


def credit_sets(data: Path):
    saved = data / "as_saved"
    german = saved / "german_credit_pt_semicolon_cp1252.csv"
    yield "German", pl.read_csv(german, separator=";", encoding="cp1252"), "ruim"
    yield "Thomas", pl.read_csv(saved / "thomas_semicolon.csv", separator=";"), 1
    yield "Bank loans", pl.read_excel(saved / "bankloan_chinese_headers.xls"), 1


def main(data: Path) -> None:
    for book, loans in books(data).items():

        def tried(loans: pl.DataFrame = loans, **more: pl.Series) -> dict[str, str]:
            found = left_out(loans.select("issue_d", *APPLICATION, **more), loans["bad"], LOANS)
            return {n: why for n, (kind, why) in found.items() if kind == "leak" or n in more}

        print(f"{book}, application columns: {tried()}")
        after = [name for name in loans.columns if name.startswith(POST_OUTCOME)]
        for name in after:
            print(f"{book}, {name}: {tried(x1=loans[name]) or 'PASSED'}")
        scores = {
            f"{shape} {auc}": pl.Series(values).fill_nan(None)
            for auc in (0.75, 0.85)
            for shape, values in bureau_scores(loans, auc).items()
        }
        lost = {name: found for name, score in scores.items() if (found := tried(x1=score))}
        print(f"{book}, left out beside {len(scores)} honest scores: {lost}")
        for names in (["last_pymnt_amnt"], ["total_rec_int"], after):
            found = tried(bureau=scores["normal 0.85"], **{name: loans[name] for name in names})
            wrong = sorted(found.keys() ^ set(names))
            print(f"{book}, a score of 0.85 with {len(names)} ({names[0]}): wrong on {wrong}")
    for name, rows, positive in credit_sets(data):
        label = (rows[:, -1] == positive).cast(pl.Int8)
        print(f"{name}: {left_out(rows[:, :-1], label, {})}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
