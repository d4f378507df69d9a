"""Time whole commands, each as a new process, with their peak memory.

    python benchmarks/speed.py [DATA] [--only ratios history cluster commands]

Needs the packages in peers.txt, and about 15 GB in the temporary folder. DATA holds handbook/;
without it that line is left out. No server is up.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from datetime import date, timedelta
from itertools import count, islice
from pathlib import Path

import polars as pl

import public_data as public
from side_by_side import FRAUDJOB, print_header, print_row, timed
from tables import ONE_FIT, START, Shape

PEERS = [sys.executable, Path(__file__).with_name("speed_peers.py")]
DEEP_TREES = ONE_FIT + "training.xgboost = { n_estimators = 300, max_depth = 6 }"


def scoring_run(job, rows):
    seconds, peak, output = timed(FRAUDJOB, "run", "--job", job, "--json")
    queue = json.loads(output)["queue"]
    if queue["scored"] != rows:
        raise SystemExit(f"{queue['scored']} of {rows} rows were scored")
    return seconds, peak, queue["flagged"] / rows


def against_scripts(root, name, model):
    shape = Shape()
    job = shape.job(root / name, model)
    history = shape.write(job / "inbox" / "history.csv", 200_000, 0, 60, labelled=True)
    peers = [("usual", 1_000_000, "pandas + XGBoost + Evidently + minimal profile", 10)]
    peers.append(("lean", 10_000_000, "lean script", 2))
    timed(FRAUDJOB, "run", "--job", job)
    trees = job / "state/models/v1/trees.json"
    for day, (peer, rows, title, goal) in enumerate(peers, 60):
        new = shape.write(job / "inbox" / f"{rows}.csv", rows, day)
        os.sync()
        ours, peak, flagged = scoring_run(job, rows)
        theirs, their_peak, _ = timed(*PEERS, peer, history, new, trees, root)
        task = f"`run`, {rows:,} rows, {name} ({peak:.1f} GB, {flagged:.1%} flagged)"
        print_row(task, ours, f"{title} ({their_peak:.1f} GB)", theirs, goal, None)
    shutil.rmtree(job)


def against_evidently(root, data):
    """Evidently gets what the model sees: the day's inputs, and those of the four weeks before."""
    from fraudjob.features.family import Rows
    from fraudjob.features.registry import compute
    from fraudjob.job.context import open_job
    from fraudjob.job.dataset import Dataset
    from fraudjob.job.train.training_rows import training_set

    training = 'search = 0\nretrain = "manual"\n[source]\nsettle = "0s"'
    job = public.make_job(root / "handbook", public.handbook_settings(training=training))
    first, times = date(2018, 8, 9), []
    public.deliver_handbook(data, job, date(2018, 4, 1), first - timedelta(1), labelled=True)
    timed(FRAUDJOB, "run", "--job", job)
    for day in (first + timedelta(n) for n in range(3)):
        public.deliver_handbook(data, job, day, day, labelled=True)
        times.append(scoring_run(job, public.handbook_day(data, day).height)[0])
    with open_job(job) as opened:
        stored = Dataset(*opened)
        table, inputs = training_set(stored), stored.champion().spec.features
        rows = table.fetch(table.history.rows.tail(280_000), ["TX_AMOUNT"])
        values = compute(Rows(rows, table.history, "UTC"), inputs).rename(
            {i.name: i.title for i in inputs}
        )
    days = [public.handbook_day(data, day - timedelta(n)) for n in range(28, -1, -1)]
    raw = pl.concat(days).drop(public.LABELS).tail(280_000)
    for title, frame in (
        (f"the model's {values.width} inputs", values),
        ("the file's columns", raw),
    ):
        frame.head(-days[-1].height).write_parquet(root / "then.parquet")
        frame.tail(days[-1].height).write_parquet(root / "now.parquet")
        theirs, *_ = timed(
            *PEERS, "evidently", root / "then.parquet", root / "now.parquet", "", root
        )
        task = "`run`, a Handbook day after 130"
        print_row(task, sorted(times)[1], f"Evidently's report on {title}", theirs, 2, None)


def ratios(root, data):
    print_header()
    against_scripts(root, "300 trees of depth 6", DEEP_TREES)
    against_scripts(root, "default model", "profile.deep = false")
    if data:
        against_evidently(root, data)


def history(root, data):
    print("| Days of history | A day's `run` | Peak memory |\n|--:|--:|--:|")
    shape, daily = Shape(12, entities=True), 5_000
    job, stored = shape.job(root / "years", ONE_FIT), 0
    for days in (60, 120, 730):
        for day in range(stored, days):
            shape.write(job / "inbox" / f"{day}.csv", daily, day, labelled=True)
        timed(FRAUDJOB, "run", "--job", job)
        runs = []
        for day in range(days, stored := days + 3):
            shape.write(job / "inbox" / f"{day}.csv", daily, day, labelled=True)
            runs.append(scoring_run(job, daily))
        seconds, peak, _ = sorted(runs)[1]
        print(f"| {days} | {seconds:.1f} s | {peak:.2f} GB |", flush=True)


def cluster(root, data):
    """The same cores either way, so the difference is Dask's overhead."""
    shape, alone = Shape(), Shape().job(root / "alone", DEEP_TREES)
    shape.write(alone / "inbox" / "history.csv", 200_000, 0, 60, labelled=True)
    timed(FRAUDJOB, "run", "--job", alone)
    print("| `run` on | One machine | Scheduler and two workers |\n|---|--:|--:|")
    sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))
    from dask_cluster import dask_cluster

    with dask_cluster() as (address, _):
        spread = shutil.copytree(alone, root / "spread")
        with (spread / "fraudjob.toml").open("a") as settings:
            settings.write(f'[cluster]\nscheduler = "{address}"\n')
        days = count(60)
        # The first round only loads the code into the workers.
        for files, rows in ((4, 5_000), (2, 5_000), (8, 500_000)):
            for day in islice(days, files):
                os.link(
                    shape.write(alone / "inbox" / f"{day}.csv", rows, day),
                    spread / "inbox" / f"{day}.csv",
                )
            seconds = []
            for job in (alone, spread):
                seconds.append(scoring_run(job, files * rows)[0])
            if files != 4:
                print(
                    f"| {files} files of {rows:,} rows | {seconds[0]:.1f} s | {seconds[1]:.1f} s |"
                )


def every_command(folder, shape, rows):
    job = shape.job(folder / "job", ONE_FIT)
    old = shape.write(job / "inbox" / "old.csv", rows, 0, 60, labelled=True)
    new, scores = shape.write(folder / "new.csv", rows, 60), folder / "scores.csv"
    found = {}

    def run(title, *arguments):
        found[title] = timed(FRAUDJOB, *arguments)[:2]

    def python(title, code):
        found[title] = timed(sys.executable, "-c", f"import polars as pl, fraudjob\n{code}")[:2]

    run("--help", "--help")
    run("init", "init", old, "--job", folder / "fresh", "--label", "label")
    run("profile", "profile", old, "--label", "label", "--out", folder / "profile.html")
    run("drift", "drift", old, new, "--out", folder / "drift.html")
    run(
        "evaluate", "evaluate", old, "--label", "label", "--score", "x0", "--out", folder / "e.html"
    )
    python(
        "metrics.ranking",
        f"""import fraudjob.metrics
fraudjob.metrics.ranking(*pl.read_csv({str(old)!r}, columns=["x0", "label"])["label", "x0"])""",
    )
    run("run (first load and training)", "run", "--job", job)
    run("score", "score", new, "--out", scores, "--job", job)
    python("Job.score", f"fraudjob.Job({str(job)!r}).score(pl.read_csv({str(new)!r}))")
    run(
        "backtest (two days)",
        "backtest",
        "--from",
        (START + timedelta(58)).date(),
        "--job",
        job,
    )
    shutil.copy(new, job / "inbox")
    run("run (scoring)", "run", "--job", job)
    run("explain", "explain", pl.read_csv(new, n_rows=1)["id"].item(), "--job", job)
    run("rules --try", "rules", "--try", "amount > 200 AND x0 > 1", "--job", job)
    run("check", "check", "--job", job)
    run("train", "train", "--job", job)
    if rows <= 20_000 and shape.columns <= 30:
        run("compare", "compare", "--job", job)
    for command in (
        ["status"],
        ["models"],
        ["log"],
        ["promote", 1],
        ["discard", "new.csv"],
        ["release", "new.csv"],
    ):
        run(command[0], *command, "--job", job)
    shutil.rmtree(folder)
    return found


def commands(root, data):
    inputs = {
        "Small: 20,000 x 10": (Shape(10), 20_000),
        "Large: 1,000,000 x 30": (Shape(30), 1_000_000),
        "Wide: 20,000 x 300": (Shape(300), 20_000),
        "Text: 200,000 x 30": (Shape(30, categories=21, entities=True), 200_000),
    }
    results = [every_command(root / str(at), *each) for at, each in enumerate(inputs.values())]
    print(f"| Command | {' | '.join(inputs)} |\n|---|{'--:|' * len(inputs)}")
    for title in results[0]:
        cells = ("{:.2f} s, {:.2f} GB".format(*r[title]) if title in r else "" for r in results)
        print(f"| `{title}` | {' | '.join(cells)} |", flush=True)


def main():
    parts = {part.__name__: part for part in (ratios, history, cluster, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as root:
            parts[name](Path(root), options.data)
        print()


if __name__ == "__main__":
    main()
