"""Time whole commands side by side with an earlier release, each as a new process.

    python benchmarks/against_release.py OLD DATA [--only first_run busy files columns formats ...]

OLD is the `fraudjob` command of the earlier release, in an environment of its own. DATA is the
folder that docs/benchmarks.md describes. No server is up, except for `trigger`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from statistics import median

import polars as pl

import public_data as public
from side_by_side import FRAUDJOB, served, timed
from tables import ONE_FIT, Shape


def report(task, old, new):
    cells = (f"{each:.3g} s" if each else "" for each in (old, new))
    print(f"| {task} | {' | '.join(cells)} | {f'{old / new:.1f}' if old else ''} |", flush=True)


def run(command, job, scored=None):
    seconds, _, output = timed(command, "run", "--job", job, "--json")
    summary = json.loads(output)
    if not summary["model"] or (scored and summary["queue"]["scored"] != scored):
        raise SystemExit(f"{command} did not do the work: {summary['findings'][:2]}")
    return seconds


def handbook(folder, data, command):
    job = public.make_job(folder, public.handbook_settings(training='[source]\nsettle = "0s"'))
    public.deliver_handbook(data, job, date(2018, 4, 1), date(2018, 8, 7), labelled=True)
    return job


def sparkov(folder, data, command):
    rows, _ = public.unseen_feed(data, "sparkov")
    folder.mkdir()
    rows.head(len(rows) * 4 // 5).write_csv(history := folder / "history.csv")
    os.utime(history, (0, 0))
    timed(command, "init", history, "--label-delay", "7d", "--job", job := folder / "job")
    for path in (job / "inbox").iterdir():
        os.utime(path, (0, 0))  # or the run would wait for it to settle
    return job


def first_run(root, data, builds):
    for make in (handbook, sparkov):
        jobs = [make(root / f"{make.__name__}{at}", data, each) for at, each in enumerate(builds)]
        times = (each and run(each, job) for each, job in zip(builds, jobs, strict=True))
        report(f"First run, {make.__name__.title()}", *times)


def busy(root, data, builds):
    """Four processes that never rest leave a fair share of a third of two cores."""
    command, times = builds[1], []
    for count in (0, 4):
        job = sparkov(root / str(count), data, command)
        with ExitStack() as stack:
            for _ in range(count):
                other = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
                stack.callback(other.kill)
            times.append(run(command, job))
    report("First run, Sparkov, idle", None, times[0])
    report(f"The same beside four busy processes: {times[1] / times[0]:.1f} times", None, times[1])


def files(root, data, builds):
    """Files of 100 rows, an hour each. The earlier release is spared the larger number."""
    shape, times = Shape(10, entities=True), {800: [], 5000: [None]}
    for at, command in enumerate(builds):
        trained = shape.job(root / f"trained{at}", ONE_FIT)
        shape.write(trained / "inbox" / "history.csv", 150_000, 0, 60, labelled=True)
        run(command, trained)
        for count in list(times)[: at + 1]:
            job = shutil.copytree(trained, root / f"{count}-{at}")
            whole = shape.write(root / "whole.csv", 100 * count, 60, count / 24)
            for n, rows in enumerate(pl.read_csv(whole, infer_schema=False).iter_slices(100)):
                rows.write_csv(job / "inbox" / f"{n}.csv")
            os.sync()
            times[count].append(run(command, job, 100 * count))
    for count, each in times.items():
        report(f"{count:,} files of 100 rows", *each)


def columns(root, data, builds):
    """The earlier release is spared the wider table."""
    for width in (300, 3000):
        shape, times = Shape(width), {"`init`": [], "First run": [], "Scoring run": []}
        old = shape.write(root / "old.csv", 20_000, 0, 60, labelled=True)
        new = shape.write(root / "new.csv", 20_000, 60)
        for at, command in enumerate(builds):
            if width > 300 and not at:
                times = {name: [None] for name in times}
                continue
            fresh = root / f"fresh{width}-{at}"
            times["`init`"].append(
                timed(command, "init", old, "--label", "label", "--job", fresh)[0]
            )
            job = shape.job(root / f"{width}-{at}")
            for name, path in (("First run", old), ("Scoring run", new)):
                shutil.copy(path, job / "inbox")
                times[name].append(run(command, job))
        for name, each in times.items():
            report(f"{name}, 20,000 rows by {width:,} columns", *each)


def formats(root, data, builds):
    shape, times = Shape(), {"csv": [], "jsonl": []}
    new = shape.write(root / "new.csv", 500_000, 60)
    pl.read_csv(new).write_ndjson(new.with_suffix(".jsonl"))
    for at, command in enumerate(builds):
        trained = shape.job(root / f"trained{at}", ONE_FIT)
        shape.write(trained / "inbox" / "history.csv", 100_000, 0, 60, labelled=True)
        run(command, trained)
        for suffix, found in times.items():
            job = shutil.copytree(trained, root / f"{suffix}{at}")
            shutil.copy(new.with_suffix(f".{suffix}"), job / "inbox")
            found.append(run(command, job, 500_000))
    report("Scoring run, 500,000 rows as CSV", *times["csv"])
    report("The same as JSON Lines", *times["jsonl"])


def triggered(command, job):
    time.sleep(5)  # as when a person asks, the last run is over and the server at rest
    return timed(command, "trigger", "run", "--job", job)[0]


def trigger(root, data, builds):
    shape, times = Shape(10), []
    for at, command in enumerate(builds):
        job = shape.job(root / str(at), ONE_FIT)
        shape.write(job / "inbox" / "history.csv", 20_000, 0, 60, labelled=True)
        run(command, job)
        with served(job, command):
            times.append(median(triggered(command, job) for _ in range(5)))
    report("`trigger run` with nothing new, median of five", *times)


def demo(root, data, builds):
    """Kernels are compiled anew. Python's own bytecode is there, as pip leaves it."""
    times = []
    for at, command in enumerate(builds):
        os.environ["NUMBA_CACHE_DIR"] = str(root / f"kernels{at}")
        times.append(timed(command, "demo", root / f"demo{at}")[0])
        del os.environ["NUMBA_CACHE_DIR"]
    report("`demo`, compiling included", *times)


def main():
    parts = {f.__name__: f for f in (first_run, busy, files, columns, formats, trigger, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print("| Task | Earlier release | Now | Ratio |\n|---|--:|--:|--:|")
    for name in options.only:
        with tempfile.TemporaryDirectory() as root:
            parts[name](Path(root), options.data, [options.old, FRAUDJOB])


if __name__ == "__main__":
    main()
