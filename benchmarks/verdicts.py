"""What 100 verdicts a day add on the Handbook, by a backtest through the command line.

    python benchmarks/verdicts.py DATA [--only NAME...] [--keep FOLDER]

In "fixed", one model that has never seen a verdict scores two weeks. In "retrained", a model is
trained each week, for four weeks. Each is replayed with them and without.
"""

import argparse
import tempfile
from datetime import date, timedelta
from pathlib import Path

import public_data as public
from public_data import fraudjob

FIRST, LAST = date(2018, 5, 1), date(2018, 7, 31)
CASES = {"fixed": ("manual", date(2018, 7, 18)), "retrained": ("7d", date(2018, 7, 4))}


def backtest(data: Path, job: Path, retrain: str, start: date) -> None:
    if not job.exists():
        settings = public.handbook_settings(training=f'retrain = "{retrain}"\nsearch = 0')
        more = '[source]\nsettle = "0s"\n[decision]\nrule = "budget"\n[profile]\ndeep = false'
        public.make_job(job, settings + more)
        # A week more, so that every replayed row has its label.
        public.deliver_handbook(data, job, FIRST, LAST + timedelta(8), labelled=True)
        fraudjob("run", "--job", job)
    result = fraudjob("backtest", "--from", start, "--to", LAST, "--verdicts", 100, "--job", job)
    worth = result["verdicts"]
    print(f"{job.name}: {start} to {LAST}, {worth['given']:,} verdicts")
    for name, found in (("with", result["overall"]), ("without", worth["without"])):
        caught = round(found["recall"]["value"] * found["span"]["positives"])
        print(
            f"  {name:8}{found['alerts']:,} alerts, {caught:,} of {found['span']['positives']:,}",
            f"frauds, precision {found['precision']['value']:.1%}, average precision",
            f"{found['figures']['average_precision']:.4f}",
        )
    gain = worth["versus"]["gain"]
    print(
        "  Recall gained at equal volume: {value:+.2%} ({low:+.2%} to {high:+.2%})".format(**gain)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--keep", type=Path, help="Leave the jobs in this folder.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            backtest(options.data, (options.keep or Path(scratch)) / name, *CASES[name])


if __name__ == "__main__":
    main()
