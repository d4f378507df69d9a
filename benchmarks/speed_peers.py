"""What a team might write instead of a scoring run. speed.py times each as a whole process.

python benchmarks/speed_peers.py usual|lean|evidently REFERENCE CURRENT TREES OUT
"""

import sys

NOT_INPUTS = ["id", "time", "label"]
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


def explained(booster, x, score):
    """The four strongest inputs of the top 1% of rows."""
    import numpy as np
    import xgboost

    top = np.flatnonzero(score >= np.quantile(score, 0.99))
    effects = booster.predict(xgboost.DMatrix(x[top]), pred_contribs=True)[:, :-1]
    return top, np.argsort(-effects, axis=1)[:, :4]


def usual(reference, current, trees, out):
    """pandas, XGBoost with reasons for 1%, Evidently's PSI and the minimal profile."""
    import pandas as pd
    import xgboost
    from data_profiling import ProfileReport
    from evidently import Report
    from evidently.presets import DataDriftPreset

    then, now = pd.read_csv(reference), pd.read_csv(current)
    names = sorted(set(now.columns) - set(NOT_INPUTS))
    time = pd.to_datetime(now["time"], format=TIME_FORMAT).dt
    x = now[names].assign(hour=time.hour, weekday=time.weekday + 1).to_numpy("float32")
    booster = xgboost.Booster(model_file=trees)
    scores = now[["id", "time"]].assign(score=booster.inplace_predict(x))
    top, reasons = explained(booster, x, scores["score"].to_numpy())
    scores.loc[top, [f"reason_{place}" for place in range(4)]] = reasons
    scores.to_csv(f"{out}/scores.csv", index=False)
    Report([DataDriftPreset(method="psi")]).run(now[names], then[names]).save_html(f"{out}/d.html")
    ProfileReport(now, minimal=True, progress_bar=False).to_file(f"{out}/profile.html")


def lean(reference, current, trees, out):
    """polars, XGBoost with reasons for 1% and PSI in NumPy. It stores and reports nothing."""
    import numpy as np
    import polars as pl
    import xgboost

    then, now = pl.read_csv(reference), pl.read_csv(current)
    names = sorted(set(now.columns) - set(NOT_INPUTS))
    time = pl.col("time").str.to_datetime(TIME_FORMAT).dt
    x = now.select(*names, hour=time.hour(), weekday=time.weekday())
    x = x.cast(pl.Float32).to_numpy(order="c")
    booster = xgboost.Booster(model_file=trees)
    explained(booster, x, booster.inplace_predict(x))
    for name in names:
        edges = np.quantile(then[name].to_numpy(), np.linspace(0, 1, 11))
        edges[[0, -1]] = -np.inf, np.inf
        a, b = (np.histogram(t[name].to_numpy(), edges)[0] / t.height + 1e-6 for t in (then, now))
        print(name, ((b - a) * np.log(b / a)).sum())


def evidently(reference, current, trees, out):
    """Evidently's drift report alone."""
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset

    then, now = pd.read_parquet(reference), pd.read_parquet(current)
    Report([DataDriftPreset()]).run(now, then[now.columns]).save_html(f"{out}/drift.html")


if __name__ == "__main__":
    {"usual": usual, "lean": lean, "evidently": evidently}[sys.argv[1]](*sys.argv[2:])
