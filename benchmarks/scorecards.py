"""How a loan model ranks new applications, whether its reasons are true, and its scorecard exact.

    python benchmarks/scorecards.py LIVE_BOOK [--earlier] [--keep FOLDER]

Two jobs are made by `init` and one `run` on the book of December 2010: the default, and a
scorecard. They score the applications of January to June 2011 or, with --earlier, the loans of
2010, which are too young to train on. The checks read the source rows, and no table of the model's
but scorecard.csv.
"""

import argparse
import re
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import polars as pl
import tomlkit

from fraudjob import Job, metrics
from fraudjob.columns import ID, LABEL
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from public_data import fraudjob

PLACES = ["zip_code", "addr_state"]
GRADES = ["grade", "sub_grade"]
LEVELS = [*GRADES, *PLACES, "emp_length", "home_ownership", "verification_status", "purpose"]
LATE = "Recent delinquency"
WORDING = {"delinq_2yrs": LATE, "mths_since_last_delinq": LATE}


def typed(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the application columns as numbers and levels. The one date becomes its age."""
    days = [pl.col(n).str.to_date("%b-%Y", strict=False) for n in ("issue_d", "earliest_cr_line")]
    others = pl.exclude(*LEVELS, "earliest_cr_line", "issue_d", "loan_id")
    return rows.select(
        pl.col(LEVELS).replace(["", "n/a"], None),
        others.str.extract(r"([\d.]+)").cast(pl.Float64),
        earliest_cr_line=(days[0] - days[1]).dt.total_days().cast(pl.Float64),
    )


def trained(job: Path, book: Path, model: str) -> Job:
    """Return a job from `init`, which declines a fifth of the applicants, in the user's words."""
    if not job.exists():
        fraudjob("init", book, "--job", job)
        settings = tomlkit.parse((job / "fraudjob.toml").read_text())
        settings["decision"].update(rule="approval", approval=0.8)
        settings.update(training={"model": model}, scores={"wording": WORDING})
        (job / "fraudjob.toml").write_text(tomlkit.dumps(settings))
        fraudjob("run", "--job", job)
    return Job(job)


def training_labels(job: Path) -> pl.DataFrame:
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        rows = data.widen(data.labelled().rows.drop_nulls(LABEL), [ID])
        return rows.select(loan_id=ID, bad=LABEL)


def value_of(columns: list[str]) -> pl.Expr:
    return pl.col(columns[0]) / pl.col(columns[1]) if columns[1:] else pl.col(columns[0])


def false_because(words, columns, side, own: pl.DataFrame, booked: pl.DataFrame) -> str | None:
    """Return what is wrong with one reason, given the applicant's row and the training loans."""
    value, all_values = (each.select(value_of(columns)).to_series() for each in (own, booked))
    value = None if value[0] in (float("inf"), float("-inf")) else value[0]
    if {*columns} & {*PLACES}:
        return "cites a place"
    if (side == "blank") != (value is None) or (side == "blank") != bool(
        re.search("is blank|not known", words)
    ):
        return "wrong about a blank"
    if side == "level":
        if not words.endswith(f" is {value}"):
            return "wrong level"
        if columns[0] in GRADES:
            return (
                "a good grade" if (all_values < value).sum() < (all_values > value).sum() else None
            )
        rate = booked["bad"].filter(all_values == value).mean()
        return "a safe level" if rate <= booked["bad"].mean() else None
    if side == "blank":
        return None
    median = all_values.median()
    if side != "middle" and not (value > median if side in ("high", "old") else value < median):
        return "on the wrong side of the median"
    if words == LATE:
        late = own["delinq_2yrs"][0] or (own["mths_since_last_delinq"][0] or 99) <= 36
        return None if late else "no recent delinquency"
    stated = float(re.search(r" (?:is|was) ([\d.e-]+)", words)[1])
    return "wrong value" if abs(stated - value) > (0.05 * value if columns[1:] else 0.005) else None


def improved(rows: pl.DataFrame, columns, share: float, booked: pl.DataFrame) -> pl.DataFrame:
    """Give these applicants that quantile of the booked loans in one respect, or a safe level."""
    name = columns[0]
    if name in LEVELS:
        rates = booked.group_by(name).agg(pl.mean("bad"), pl.len()).filter(pl.col("len") >= 30)
        best = rates.drop_nulls().sort(name if name in GRADES else "bad")[name][0]
        return rows.with_columns(pl.lit(best).alias(name))
    best = booked.select(value_of(columns).fill_nan(None).quantile(share)).item()
    if name == "earliest_cr_line":
        issued = pl.col("issue_d").str.to_date("%b-%Y")
        return rows.with_columns((issued - pl.duration(days=best)).dt.strftime("%b-%Y").alias(name))
    if columns[1:]:  # by its denominator, which is never 0 here
        name, new = columns[1], typed(rows)[name] / best
    else:
        new = pl.Series([best] * len(rows))
    ending = {"term": " months", "int_rate": "%", "revol_util": "%"}.get(name, "")
    text = new.cast(pl.String).str.strip_suffix(".0") + ending
    return rows.with_columns(text.alias(name))


def check_reasons(job: Job, rows: pl.DataFrame, booked: pl.DataFrame) -> str:
    """Check every reason of the first 1,000 declined applicants."""
    scores = job.score(rows)
    at = (scores["decision"] == "decline").arg_true().head(1000)
    rows, scores, faults, cited = rows[at], scores[at], Counter(), {}
    values, ranks = typed(rows), booked.select(pl.all().rank())
    together = {
        pair
        for pair in combinations(sorted({*values.columns} - {*LEVELS} | {*GRADES}), 2)
        if abs(ranks.select(pl.corr(*pair, method="spearman")).item() or 0) >= 0.75
    }
    for row, given in enumerate(scores.to_dicts()):
        named = []
        for place in range(1, 5):
            if (code := given[f"reason_code_{place}"]) in (None, "none", "withheld"):
                faults["no reason"] += place == 1
                continue
            *columns, side = code.removeprefix("ratio:").split(":")
            faults[false_because(given[f"reason_{place}"], columns, side, values[row], booked)] += 1
            cited.setdefault((*columns, side), []).append(row)
            named.append(columns)
        for one, other in combinations(named, 2):
            faults["twice"] += bool({*one} & {*other}) or tuple(sorted(one + other)) in together
    for (*columns, side), those in cited.items():
        # A step may lie beyond the median, and a column may be risky at both ends.
        usual, best = (
            job.score(improved(rows[those], columns, share, booked))["score"]
            >= scores["score"][those]
            for share in (0.5, 0.05 if side in ("high", "old") else 0.95)
        )
        faults[f"improving {columns} is no help"] += (usual & best).sum()
    total = sum(map(len, cited.values()))
    faults = {fault: count for fault, count in faults.items() if fault and count}
    return f"{total:,} reasons of {len(rows):,} declined applicants, faults: {faults or 'none'}"


def points_by_table(table: pl.DataFrame, values: pl.DataFrame) -> pl.Series:
    total = pl.lit(table.filter(kind="base")["points"].item())
    for (name,), bins in table.drop_nulls("characteristic").group_by("characteristic"):
        value = value_of(name.removesuffix(": age in days").split(" over "))
        if name not in LEVELS:
            value = pl.when(value.is_finite()).then(value)
        cases = []
        for _, kind, low, high, level, points in bins.rows():
            inside = value.is_null() if kind == "blank" else value.is_not_null()
            inside &= True if level is None else value == level
            inside &= (True if low is None else value >= low) & (
                True if high is None else value < high
            )
            cases.append(pl.when(inside).then(points))
        total += pl.coalesce(cases)
    return values.select(total).to_series()


def optbinning_auc(booked: pl.DataFrame, values: pl.DataFrame, bad: pl.Series) -> dict[str, float]:
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    found = {}
    for places, least in [(False, 0), (False, 0.02), (True, 0), (True, 0.02)]:
        names = [name for name in values.columns if places or name not in PLACES]
        binning = BinningProcess(
            names,
            categorical_variables=[name for name in names if name in LEVELS],
            selection_criteria={"iv": {"min": least}} if least else None,
        )
        card = Scorecard(binning, LogisticRegression(max_iter=1000))
        card.fit(booked[names].to_pandas(), booked["bad"].to_numpy(), metric_missing="empirical")
        score = card.predict_proba(values[names].to_pandas())[:, 1]
        found[f"{'with' if places else 'no'} places, IV from {least}"] = auc(bad, score)
    return found


def auc(bad: pl.Series, score: object) -> float:
    return round(metrics.ranking(bad, score).roc_auc, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("live_book", type=Path)
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    folder, path = given.live_book, given.live_book / "book_2010-12.csv"
    book = pl.read_csv(path, infer_schema=False).drop("loan_status", "status_date")
    rows = pl.read_csv(folder / "apps_2011-0[1-6].csv", infer_schema=False)
    rows = book.filter(pl.col("issue_d").str.ends_with("2010")) if given.earlier else rows
    truth = pl.read_csv(folder / "truth.csv")
    bad = rows.join(truth, "loan_id", maintain_order="left")["bad"]
    print(f"{len(rows):,} applications; sub_grade alone: AUC {auc(bad, rows['sub_grade'].rank())}")
    with tempfile.TemporaryDirectory() as scratch:
        for model in ("boosted", "scorecard"):
            job = trained(home := (given.keep or Path(scratch)) / model, path, model)
            labelled = book.join(training_labels(home), "loan_id")
            booked = typed(labelled.drop("bad")).with_columns(labelled["bad"])
            scores = job.score(rows)
            richer = job.score(rows.with_columns(pl.col("annual_inc").cast(float) * 1.5))
            print(f"{model}, on {len(booked):,} loans: AUC {auc(bad, scores['score'])}")
            print(
                f"  more income raises the PD of {(richer['score'] > scores['score']).mean():.1%}"
            )
            print(f"  {check_reasons(job, rows, booked)}")
        table = pl.read_csv(home / "out/models/v1/scorecard.csv", infer_schema_length=None)
    wrong = points_by_table(table, typed(rows)).ne_missing(scores["points"]).sum()
    bins = table.filter(pl.col("kind").is_in(["range", "level"])).drop("level").unique()
    print(f"  {bins['characteristic'].n_unique()} characteristics in {len(bins)} bins and blanks")
    print(f"  rows whose points differ from the table's: {wrong}")
    print(f"optbinning: AUC {optbinning_auc(booked, typed(rows), bad)}")


if __name__ == "__main__":
    main()
