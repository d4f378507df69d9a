"""Set a new job beside AutoGluon and FLAML, which get five times as long as `init` and `run` took.

    python benchmarks/automl.py DATA PYTHON [--only sparkov signups shop baskets]

PYTHON is that of an environment with the packages in automl.txt. The peers get typed columns, and
for the baskets each one's first line and the count and sums of its lines.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

import public_data as public
from accuracy import first_run_and_scores, hold_out
from fraudjob import metrics
from side_by_side import timed

FEEDS = ("sparkov", "signups", "shop", "baskets")
_TIMES = {
    "sparkov": dict.fromkeys(["trans_date_trans_time", "dob"]),
    "signups": {"EVENT_TIMESTAMP": None},
    "shop": dict.fromkeys(["signup_time", "purchase_time"], "%m/%d/%y %H:%M"),
    "baskets": {},
}


def for_the_peers(data, name):
    rows, positive = public.unseen_feed(data, name)
    label = rows.select(positive).to_series().cast(pl.Int8).alias("label")
    text = rows.drop(positive.meta.root_names()).write_csv().encode()
    rows = pl.read_csv(text, infer_schema_length=None).with_columns(
        pl.col(column).str.to_datetime(format, time_zone="UTC").dt.replace_time_zone(None)
        for column, format in _TIMES[name].items()
    )
    if name == "baskets":
        lines = pl.read_csv(data / name / "products.csv.gz", infer_schema_length=None)
        sums = pl.selectors.numeric().exclude("basket_ID").sum().name.prefix("total_")
        summed = lines.group_by("basket_ID").agg(pl.all().first(), sums, lines=pl.len())
        rows = rows.join(
            summed, how="left", left_on="ID", right_on="basket_ID", maintain_order="left"
        )
    return hold_out(rows.with_columns(label), name != "baskets")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--only", nargs="+", choices=FEEDS, default=FEEDS)
    options = parser.parse_args()
    peers = Path(__file__).with_name("automl_peers.py")
    print("| Average precision, and time | fraudjob | AutoGluon | FLAML |\n|---|--:|--:|--:|")
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            folder, (history, later) = Path(scratch), for_the_peers(options.data, name)
            results = [first_run_and_scores(options.data, folder / "ours", 0, False, name)[:2]]
            history.write_parquet(folder / "history.parquet")
            later.drop("label").write_parquet(folder / "later.parquet")
            for peer in ("autogluon", "flaml"):
                seconds, *_ = timed(options.python, peers, peer, folder, 5 * results[0][0])
                results.append((seconds, pl.read_parquet(folder / "scores.parquet")["score"]))
        cells = (
            f"{metrics.ranking(later['label'], scores).average_precision:.3f}, {seconds:.0f} s"
            for seconds, scores in results
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
