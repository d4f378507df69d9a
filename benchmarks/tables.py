"""Simulated tables of any size and shape, and jobs that read them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

START = datetime(2024, 1, 1)
ONE_FIT = "training.search = 0\nprofile.deep = false\n"
_CHUNK = 500_000


@dataclass(frozen=True)
class Shape:
    """An id, a time and an amount, then numbers and categories up to `columns`."""

    columns: int = 30
    categories: int = 0
    entities: bool = False

    def rows(self, count: int, first_id: int, start: datetime, days: float) -> pl.DataFrame:
        random = np.random.default_rng(first_id)
        numbers = self.columns - 3 - self.categories - 2 * self.entities
        x = random.standard_normal((numbers, count), np.float32)
        amount = random.lognormal(3.5, 1, count)
        risk = x[0] + x[1] * x[2] + np.abs(x[3:12]).sum(axis=0) / 3 + 0.3 * np.log(amount) - 9.3
        seconds = (np.sort(random.random(count)) * days * 86400).astype(np.int64)
        table = {
            "id": np.arange(count) + first_id,
            "time": np.datetime64(start, "ms") + seconds * 1000,
            "amount": amount.round(2),
            **{f"x{at}": values.astype(np.float64).round(4) for at, values in enumerate(x)},
        }
        for at in range(self.categories):
            levels = pl.Series([f"level {n} of column {at}" for n in range(5 + 20 * at)])
            table[f"c{at}"] = levels.gather(random.integers(0, len(levels), count))
        if self.entities:
            table |= {name: random.integers(0, 5000, count) for name in ("customer", "terminal")}
        label = random.random(count) < 1 / (1 + np.exp(-risk))
        return pl.DataFrame(table | {"label": label.astype(np.int8)})

    def write(
        self, path: Path, count: int, day: int, days: float = 1, *, labelled: bool = False
    ) -> Path:
        """`count` rows from the start of `day`, in chunks, so that any size fits in memory."""
        with path.open("wb") as file:
            for done in range(0, count, _CHUNK):
                size = min(_CHUNK, count - done)
                start = START + timedelta(day + days * done / count)
                rows = self.rows(size, (day + 1) * 10**8 + done, start, days * size / count)
                rows.drop([] if labelled else ["label"]).write_csv(
                    file, include_header=not done, datetime_format="%Y-%m-%d %H:%M:%S"
                )
        return path

    def job(self, folder: Path, more: str = "") -> Path:
        (folder / "inbox").mkdir(parents=True)
        entities = '["customer", "terminal"]' if self.entities else "[]"
        (folder / "fraudjob.toml").write_text(f"""
source.settle = "0s"
schedule.cron = "0 0 29 2 *"
labels.delay = "7d"
decision = {{ rule = "fpr", fpr = 0.008 }}
training.retrain = "manual"
{more}
[columns]
id = "id"
time = "time"
label = "label"
amount = "amount"
entities = {entities}
""")
        return folder
