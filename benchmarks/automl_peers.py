"""Fit AutoGluon or FLAML within a time limit, and score later rows. automl.py runs this.

python benchmarks/automl_peers.py autogluon|flaml FOLDER SECONDS
"""

import sys
from pathlib import Path

import pandas as pd


def autogluon(history, later, seconds, folder):
    """Its default preset, without the neural nets, which need PyTorch."""
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        "label", eval_metric="average_precision", path=str(folder / "models"), verbosity=0
    )
    predictor.fit(history, time_limit=seconds, excluded_model_types=["NN_TORCH", "FASTAI"])
    return predictor.predict_proba(later)[1]


def flaml(history, later, seconds, folder):
    """Rows are in order of time where there is one, so it validates on the last of them."""
    from flaml import AutoML

    timed = any(kind.kind == "M" for kind in history.dtypes)
    search = AutoML(task="classification", metric="ap", time_budget=seconds, verbose=0, seed=0)
    search.fit(dataframe=history, label="label", split_type="time" if timed else "stratified")
    return search.predict_proba(later)[:, 1]


if __name__ == "__main__":
    name, folder, seconds = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
    history, later = (pd.read_parquet(folder / f"{each}.parquet") for each in ("history", "later"))
    scores = {"autogluon": autogluon, "flaml": flaml}[name](history, later, seconds, folder)
    pd.DataFrame({"score": scores}).to_parquet(folder / "scores.parquet")
