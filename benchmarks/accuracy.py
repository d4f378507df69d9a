"""How well the default model does on public data, through the installed command.

    python benchmarks/accuracy.py DATA [--only NAME...] [--seeds 0 1 2] [--earlier]

DATA is laid out as docs/benchmarks.md says. With --earlier every test period moves back to one
that may be used for tuning.
"""

import argparse
import json
import random
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import mean

import polars as pl
import tomlkit

import public_data as public
from fraudjob import metrics


def handbook(data, folder, seed, earlier, *, window=None, lists=False, scenario=False):
    train_end = date(2018, 7, 17 if earlier else 31)
    training = f"seed = {seed}" + (f'\nwindow = "{window}"' if window else "")
    settings = public.handbook_settings(lists=lists, scenario=scenario, training=training)
    job, today = public.make_job(folder, settings), train_end + timedelta(public.WEEK)
    public.deliver_handbook(data, job, date(2018, 4, 1), today, labelled=True, lists=lists)
    started = time.perf_counter()
    model = public.fraudjob("run", "--job", job)["model"]
    seconds = time.perf_counter() - started
    week = today + timedelta(1), today + timedelta(public.WEEK)
    public.deliver_handbook(data, job, *week, labelled=False, lists=lists)
    # The week's own run would end by retraining, which this table has no use for.
    (job / "fraudjob.toml").write_text(settings + 'retrain = "manual"\n')
    scores = public.scores_of(job, public.fraudjob("run", "--job", job))
    result = public.judge_handbook(data, scores, train_end) | {"seconds of first run": seconds}
    return result | ({"leak used": "TX_FRAUD_SCENARIO" in model["inputs"]} if scenario else {})


def later_loans(data, folder, seed, earlier, *, every_column=False):
    loans = public.lending_club(data)
    issued = pl.col("issue_d").str.to_date("%b-%Y")
    if earlier:
        loans = loans.filter(issued <= date(2011, 6, 1))
    cut = date(2010, 12, 1) if earlier else date(2011, 6, 1)
    history, later = loans.filter(issued <= cut), loans.filter(issued > cut)
    columns = "" if every_column else f"features = {json.dumps(public.APPLICATION)}"
    settings = public.loan_settings(
        "issue_d", "loan_status", columns=columns, training=f"seed = {seed}"
    )
    job = public.make_job(folder, settings)
    history.write_csv(job / "inbox" / "history.csv")
    post = [name for name in loans.columns if name.startswith(public.POST_OUTCOME)]
    money = ("total_", "recoveries", "collection", "last_pymnt_amnt")
    unknown = {name: pl.lit("0" if name.startswith(money) else "") for name in post}
    later.with_columns(**unknown, loan_status=pl.lit("")).write_csv(job / "inbox" / "waiting.csv")
    summary = public.fraudjob("run", "--job", job)
    score, bad = (
        public.scores_of(job, summary)["score"],
        later["loan_status"].is_in(public.CHARGED_OFF),
    )
    inputs = summary["model"]["inputs"]
    return {
        "AUC": metrics.ranking(bad, score).roc_auc,
        "mean score over bad rate": score.mean() / bad.mean(),
        "post-outcome inputs": len(set(post) & set(inputs)),
        "rate, term and income kept": {"int_rate", "term", "annual_inc"} <= set(inputs),
    }


def finished_loans(data, folder, seed, earlier, *, scrambled=False):
    loans = public.lending_club(data)
    if earlier:
        loans = loans.filter(pl.col("issue_d").str.to_date("%b-%Y") <= date(2011, 6, 1))
    names = dict(zip(loans.columns, loans.columns, strict=True))
    if scrambled:
        numbers = random.Random(seed).sample(range(loans.width), loans.width)
        names = {name: f"c{number}" for name, number in zip(names, numbers, strict=True)}
    training = f"seed = {seed}"
    settings = public.loan_settings(names["issue_d"], names["loan_status"], training=training)
    job = public.make_job(folder, settings)
    loans.rename(names).write_csv(job / "inbox" / "loans.csv")
    summary = public.fraudjob("run", "--job", job)
    model = summary["model"] or summary["challenger"]
    post = {names[name] for name in names if name.startswith(public.POST_OUTCOME)}
    suspects = {each["column"] for each in model["left_out"] if each["kind"] == "leak"}
    return {
        "test AUC": model["test"]["roc_auc"],
        "promoted": summary["model"] is not None,
        "post-outcome inputs": len(post & set(model["inputs"])),
        "honest columns left out": len(suspects - post),
    }


def ulb(data, folder, seed, earlier):
    rows = pl.read_csv(data / "ulb" / "creditcard_sample.csv.gz", infer_schema_length=None)
    cut = 115_000 if earlier else 145_247
    rows = rows.filter(pl.col("Time") <= 145_247) if earlier else rows
    history, test = rows.filter(pl.col("Time") <= cut), rows.filter(pl.col("Time") > cut)
    settings = f"""[columns]
time = "Time"
label = "Class"
amount = "Amount"
[labels]
delay = "0d"
[training]
seed = {seed}
"""
    job = public.make_job(folder, settings)
    history.write_csv(job / "inbox" / "history.csv")
    test.drop("Class").write_csv(job / "inbox" / "test.csv")
    summary = public.fraudjob("run", "--job", job)
    weight = test["Class"].replace_strict({0: 14.43, 1: 1.0})  # genuine rows were thinned
    ranked = metrics.ranking(
        test["Class"], public.scores_of(job, summary)["score"], sample_weight=weight
    )
    return {
        "AUC": ranked.roc_auc,
        "weighted average precision": ranked.average_precision,
        "columns left out": len(summary["model"]["left_out"]),
    }


def hold_out(rows, timed):
    """Split off the last fifth of the rows or, if they have no times, every fourth."""
    at = pl.int_range(pl.len())
    held = at >= int(0.8 * len(rows)) if timed else at % 4 == 0
    return rows.filter(~held), rows.filter(held)


def first_run_and_scores(data, folder, seed, earlier, name):
    """Give `init` most of a feed, and score the rest as one file.

    Return the seconds of `init` and the first run, the scores, and which rows are positive.
    """
    rows, positive = public.unseen_feed(data, name)
    timed = name != "baskets"
    history, later = hold_out(hold_out(rows, timed)[0] if earlier else rows, timed)
    options = ["--label-delay", "7d"] if timed else [data / name / "products.csv.gz"]
    job = folder / "job"
    folder.mkdir(parents=True)
    history.write_csv(folder / "history.csv")
    started = time.perf_counter()
    public.fraudjob("init", folder / "history.csv", *options, "--job", job)
    settings = tomlkit.parse((job / "fraudjob.toml").read_text())
    settings["training"] = {"retrain": "manual", "seed": seed}
    settings["source"]["settle"] = "0s"
    (job / "fraudjob.toml").write_text(tomlkit.dumps(settings))
    public.fraudjob("run", "--job", job)
    seconds = time.perf_counter() - started
    later.write_csv(job / "inbox" / "later.csv")
    summary = public.fraudjob("run", "--job", job)
    if summary["verdict"] == "held":
        public.fraudjob("release", "later.csv", "--job", job)
        summary = public.fraudjob("run", "--job", job)
    return seconds, public.scores_of(job, summary)["score"], later.select(positive).to_series()


def new_feed(data, folder, seed, earlier, *, name):
    _, scores, positive = first_run_and_scores(data, folder, seed, earlier, name)
    ranked = metrics.ranking(positive, scores)
    return {"average precision": ranked.average_precision, "AUC": ranked.roc_auc}


CASES = {
    "handbook": handbook,
    "handbook-window": partial(handbook, window="7d"),
    "handbook-lists": partial(handbook, lists=True),
    "handbook-scenario": partial(handbook, scenario=True),
    "loans": later_loans,
    "loans-every-column": partial(later_loans, every_column=True),
    "loans-finished": finished_loans,
    "loans-scrambled": partial(finished_loans, scrambled=True),
    "ulb": ulb,
    **{name: partial(new_feed, name=name) for name in ("sparkov", "signups", "shop", "baskets")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder to leave the jobs in")
    options = parser.parse_args()
    print("| Case | Figure | Mean | By seed |\n|---|---|---|---|")
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            root = options.keep or Path(scratch)
            results = [
                CASES[name](options.data, root / f"{name}-{seed}", seed, options.earlier)
                for seed in options.seeds
            ]
        for figure in results[0]:
            values = [float(result[figure]) for result in results]
            each = ", ".join(f"{value:.4g}" for value in values)
            print(f"| {name} | {figure} | {mean(values):.4g} | {each} |", flush=True)


if __name__ == "__main__":
    main()
