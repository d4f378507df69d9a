"""Are ordinary days free of attacks, and are planted ones found?

    python benchmarks/attacks.py DATA_FOLDER [--earlier] [--feeds NAME ...] [--runs]

Each day of a feed is searched as a daily run would search it, with no later row in sight. Then 20
rows are planted in one day at a time, and count as found if at least 18 are in one attack. Honest
look-alikes are planted in the same way. `--earlier` uses the days that the limits were chosen on.
`--runs` sends planted days through whole runs of a job on each feed that has merchants, and reads
queue.csv. The exit status is 1 if a line that has a target falls short.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import tomlkit
from fraudjob.flows.cycle import cycle

from fraudjob.columns import LABEL, ROW, TIME
from fraudjob.commands import simulate
from fraudjob.job.score import step
from fraudjob.monitor.attacks.feed import Feed
from fraudjob.monitor.attacks.grouping import Group, group_signals
from fraudjob.monitor.attacks.search import find_signals

EPOCH, PLANTED, SIZE = date(1970, 1, 1), 10**9, 20
AMOUNT = "amount"


@dataclass(frozen=True)
class Data:
    """A feed with ROW, TIME and LABEL, its roles, and the first day and length of each period."""

    rows: pl.DataFrame
    card: str
    device: str | None
    merchant: str | None
    parts: list[str]
    levels: list[str]
    earlier: tuple[date, int]
    later: tuple[date, int]
    has_target: bool = False

    @property
    def entities(self) -> list[str]:
        return [name for name in (self.card, self.device, self.merchant) if name]


def prepared(rows: pl.DataFrame, when: pl.Expr, fraud: pl.Expr, **names: str) -> pl.DataFrame:
    own = when.cast(pl.Datetime("us")).alias(TIME), fraud.cast(pl.Int8).alias(LABEL)
    rows = rows.select(*own, **{new: pl.col(old) for new, old in names.items()}).sort(TIME)
    rows = rows.with_columns(pl.exclude(TIME, LABEL, AMOUNT).cast(pl.String))
    return rows.with_columns(pl.int_range(pl.len()).alias(ROW))


def handbook(folder: Path) -> Data:
    rows = pl.read_parquet(folder / "handbook")
    names = {"card": "CUSTOMER_ID", "terminal": "TERMINAL_ID", "amount": "TX_AMOUNT"}
    rows = prepared(rows, pl.col("TX_DATETIME"), pl.col("TX_FRAUD"), **names)
    days = (date(2018, 5, 1), 40), (date(2018, 6, 16), 60)
    return Data(rows, "card", None, "terminal", [], [], *days, has_target=True)


def sparkov(folder: Path) -> Data:
    levels = ["category", "gender", "city", "state", "job"]
    names = {"card": "cc_num", "merchant": "merchant", "amount": "amt"} | {n: n for n in levels}
    rows = pl.read_parquet(folder / "sparkov")
    rows = prepared(rows, pl.col("trans_date_trans_time"), pl.col("is_fraud"), **names)
    days = (date(2024, 2, 1), 90), (date(2024, 5, 27), 120)
    return Data(rows, "card", None, "merchant", ["__bin:card"], levels, *days, has_target=True)


def simulated(_: Path) -> Data:
    rows = simulate.with_schemes(simulate.cards(100, 2000))
    names = {"card": "customer_id", "device": "device_id", "terminal": "terminal_id"}
    names |= {name: name for name in ("amount", "channel", "merchant")}
    rows = prepared(rows, pl.col("paid_at"), pl.col("is_fraud"), **names)
    days = (date(2026, 4, 1), 30), (date(2026, 5, 5), 30)
    return Data(rows, "card", "device", "terminal", [], ["channel", "merchant"], *days)


def shop(folder: Path) -> Data:
    levels = ["source", "browser", "sex"]
    names = {"user": "user_id", "device": "device_id", "amount": "purchase_value"}
    rows = pl.read_csv(folder / "shop/purchases.csv.gz")
    when = pl.col("purchase_time").str.to_datetime("%m/%d/%y %H:%M")
    rows = prepared(rows, when, pl.col("class"), **names, **{n: n for n in levels})
    rows = rows.cast({AMOUNT: pl.Float64})
    days = (date(2015, 3, 1), 150), (date(2015, 8, 1), 90)
    return Data(rows, "user", "device", None, [], levels, *days)


def signups(folder: Path) -> Data:
    rows = pl.read_csv(folder / "signups/registrations.csv.gz")
    when = pl.col("EVENT_TIMESTAMP").str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
    fraud = pl.col("EVENT_LABEL") == "fraud"
    rows = prepared(rows, when, fraud, mail="email_address", ip="ip_address")
    parts = ["__network_2:ip", "__network_3:ip", "__domain:mail"]
    days = (date(2022, 9, 1), 90), (date(2022, 12, 1), 90)
    return Data(rows, "mail", "ip", None, parts, [], *days)


FEEDS = {each.__name__: each for each in (handbook, sparkov, simulated, shop, signups)}


def between(rows: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
    ends = [datetime.combine(day, datetime.min.time()) for day in (first, last + timedelta(1))]
    start, end = rows[TIME].search_sorted(pl.Series(ends), side="left")
    return rows[start:end]


def search(data: Data, day: date) -> list[Group]:
    """Return the attacks that have rows on this day."""

    def read(first: int, last: int, names: list[str]) -> pl.DataFrame:
        ends = EPOCH + timedelta(first), min(EPOCH + timedelta(last), day)
        return between(data.rows, *ends).select(names)

    today, keys = between(data.rows, day, day), [*data.entities, *data.parts]
    amount = AMOUNT if AMOUNT in today else None
    feed = Feed(read, keys, data.levels, data.entities, amount, today.height)
    groups = group_signals(find_signals(feed, [(day - EPOCH).days]), feed)
    return [group for group in groups if np.isin(group.rows, today[ROW]).any()]


@dataclass
class Planter:
    """Makes rows for one day from copies of that week's honest rows."""

    data: Data
    day: date
    random: np.random.Generator

    def rows(self, hours: float, size: int = SIZE, start: float | None = None) -> pl.DataFrame:
        week = between(self.data.rows, self.day - timedelta(7), self.day).filter(pl.col(LABEL) == 0)
        start = self.random.uniform(0, 24 - hours) if start is None else start
        seconds = np.sort((start + self.random.uniform(0, hours, size)) * 3600).astype(np.int64)
        midnight = pl.lit(datetime.combine(self.day, datetime.min.time()))
        return week[self.random.integers(0, week.height, size)].with_columns(
            (midnight + pl.duration(seconds=pl.lit(seconds))).alias(TIME),
            pl.int_range(PLANTED, PLANTED + size).alias(ROW),
        )

    def new_cards(self, rows: pl.DataFrame, prefix: int | None = None) -> pl.DataFrame:
        bins = [prefix] * len(rows) if prefix else self.random.integers(400000, 560000, len(rows))
        cards = [f"{each}{self.random.integers(10**9, 10**10)}" for each in bins]
        return rows.with_columns(pl.Series(self.data.card, cards))

    def on_one(self, rows: pl.DataFrame, key: str, *, new: bool = False) -> pl.DataFrame:
        value = pl.lit(f"new {self.day}") if new else pl.first(key)
        return rows.with_columns(value.alias(key))

    def tiny(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.Series(AMOUNT, self.random.uniform(0.1, 2, len(rows)).round(2)))


Plant = Callable[[Planter], pl.DataFrame]


def attacks(data: Data) -> Iterator[tuple[str, Plant]]:
    device, shop = data.device, data.merchant
    if device:
        yield (
            "ring: new cards, new device, 2 h",
            lambda p: p.on_one(p.new_cards(p.rows(2)), device, new=True),
        )
        yield "ring: known cards, known device, 12 h", lambda p: p.on_one(p.rows(12), device)
    if shop:
        yield "ring: new cards, one merchant, 2 h", lambda p: p.on_one(p.new_cards(p.rows(2)), shop)
        yield (
            "testing: one merchant, 30 min",
            lambda p: p.tiny(p.on_one(p.new_cards(p.rows(0.5)), shop)),
        )
        yield (
            "testing: one merchant, 12 h",
            lambda p: p.tiny(p.on_one(p.new_cards(p.rows(12)), shop)),
        )
        yield "testing: one card, 1 h", lambda p: p.tiny(p.on_one(p.rows(1), data.card))
    if "__bin:card" in data.parts:
        yield "testing: one BIN, 2 h", lambda p: p.tiny(p.new_cards(p.rows(2), 498000 + p.day.day))


def look_alikes(data: Data) -> Iterator[tuple[str, Plant]]:
    size, own = between(data.rows, data.later[0], data.later[0]).height, [data.card, data.device]

    def on_one_holder(p: Planter, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.first(key) for key in own if key)

    def payroll(p: Planter, *days_ago: int) -> pl.DataFrame:
        runs = [replace(p, day=p.day - timedelta(days)).rows(0.2, 200, 6) for days in days_ago]
        return p.on_one(pl.concat(runs), data.card, new=True)

    def outage(p: Planter, value: str, hours: int) -> pl.DataFrame:
        """Return the rows of some hours under their own ROW, so that they replace themselves."""
        rows = between(data.rows, p.day, p.day)
        rows = rows.filter(pl.col(TIME).dt.hour().is_between(10, 9 + hours))
        return rows.with_columns(pl.lit(value).alias(data.device or data.card))

    yield "the whole feed doubles", lambda p: p.rows(24, size, 0)
    yield "sale: three times the rows", lambda p: p.rows(16, 2 * size, 7)
    yield "flash sale: a day's rows in 1 h", lambda p: p.rows(1, size, 12)
    yield "spree: 12 payments in 2 h", lambda p: on_one_holder(p, p.rows(2, 12))
    yield "payroll: 200 rows, as a month ago", lambda p: payroll(p, 30, 0)
    yield "payroll: the first ever", lambda p: payroll(p, 0)
    yield "placeholder: UNKNOWN for 4 h", lambda p: outage(p, "UNKNOWN", 4)
    yield "placeholder: X999 for 4 h", lambda p: outage(p, "X999", 4)
    if shop := data.merchant:
        yield (
            "opening day: 200 rows in 12 h",
            lambda p: p.on_one(p.rows(12, 200, 8), shop, new=True),
        )
        yield "one merchant's sale: 80 in 10 h", lambda p: p.on_one(p.rows(10, 80, 9), shop)


def planted(data: Data, day: date, plant: Plant, seed: int) -> list[int]:
    """Return how many planted rows each attack of the day has."""
    rows = plant(Planter(data, day, np.random.default_rng([seed, day.toordinal()])))
    others = between(data.rows, day - timedelta(40), day).join(
        rows, ROW, "anti", maintain_order="left"
    )
    found = search(replace(data, rows=others.merge_sorted(rows, TIME)), day)
    return [int(np.isin(each.rows, rows[ROW]).sum()) for each in found]


def on_frames(name: str, data: Data, days: list[date], trials: int) -> Iterator[bool]:
    found = Counter(
        data.rows[LABEL].gather(each.rows).mean() > 0.5
        for day in days
        for each in search(data, day)
    )
    print(f"{name}: {found[False]} false and {found[True]} true attacks in {len(days)} days")
    yield found[False] <= len(days) / 30 or not data.has_target
    some = days[:: len(days) // trials][:trials]
    for seed, (kind, plant) in enumerate(attacks(data)):
        hits = sum(max(planted(data, day, plant, seed), default=0) >= 18 for day in some)
        print(f"  {kind:40} found {hits} of {trials}", flush=True)
        yield hits >= 0.9 * trials or not data.has_target
    for seed, (kind, plant) in enumerate(look_alikes(data)):
        hits = sum(any(planted(data, day, plant, seed)) for day in some)
        print(f"  {kind:40} mistaken {hits} of {trials}", flush=True)


def in_runs(name: str, data: Data, job: Path, trials: int) -> Iterator[bool]:
    """Train a quick model, then run two ordinary days, and a day for each planted attack."""
    roles = {"id": "id", "time": "time", "label": "fraud", "amount": AMOUNT}
    settings = {
        "source": {"settle": "0s"},
        "columns": roles | {"entities": data.entities},
        "labels": {"delay": "7d"},
        "training": {"search": 0, "retrain": "manual", "xgboost": {"n_estimators": 40}},
        "decision": {"rule": "budget", "budget": 30},
        "profile": {"deep": False},
    }
    (job / "inbox").mkdir(parents=True)
    (job / "fraudjob.toml").write_text(tomlkit.dumps(settings))
    searching, find, others = [], step.find_attacks, Counter()

    def timed(*arguments: object) -> object:
        started, found = time.process_time(), find(*arguments)
        searching.append(time.process_time() - started)
        return found

    def run(rows: pl.DataFrame, day: date) -> tuple[pl.DataFrame, int, float]:
        ids = pl.format("{}-{}", pl.lit(f"{day:%m%d}"), ROW).alias(ROW)
        rows = rows.with_columns(ids).rename({ROW: "id", TIME: "time", LABEL: "fraud"})
        rows.write_parquet(job / "inbox" / f"{day}.parquet")
        started, summary = time.process_time(), cycle(job)
        others.update({each.kind for each in summary.findings if each.level != "info"} - {"attack"})
        queue = pl.read_csv(job / summary.queue.path, infer_schema=False)
        ours = queue.filter(pl.col("rule").str.starts_with("attack"))
        return ours, len(summary.health.attacks), time.process_time() - started

    step.find_attacks, (day, _) = timed, data.later
    run(between(data.rows, day - timedelta(45), day), day)
    (kinds, plants), hits, extra = zip(*attacks(data), strict=True), 0, 0
    for turn in range(-2, trials):
        day += timedelta(1)
        rows = between(data.rows, day, day)
        if turn >= 0:
            made = plants[turn % len(plants)](Planter(data, day, np.random.default_rng(turn)))
            rows = rows.merge_sorted(made, TIME)
        ours, found, seconds = run(rows, day)
        cases = ours.filter(pl.col("id").str.slice(5).cast(pl.Int64) >= PLANTED)["case"]
        hit = len(cases) >= 18 and cases.n_unique() == 1
        if turn >= 0 and not hit:
            print(f"  missed on {day}: {kinds[turn % len(kinds)]}, {len(cases)} rows in the queue")
        hits, extra = hits + hit, extra + found - hit
        if turn in (-1, trials - 1):
            kind = "an ordinary day" if turn < 0 else "a day with an attack"
            print(f"{name}, {kind}: {searching[-1]:.2f} of {seconds:.2f} s of processor time")
    step.find_attacks = find
    print(f"{name}, whole runs: {hits} of {trials} as one case in the queue; {extra} other attacks")
    print(f"  other findings that asked for attention: {dict(others)}")
    yield hits >= 0.9 * trials or not data.has_target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("--feeds", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--runs", action="store_true")
    given, met = parser.parse_args(), []
    for name in given.feeds:
        data = FEEDS[name](given.data)
        first, length = data.earlier if given.earlier else data.later
        if not given.runs:
            met += on_frames(
                name, data, [first + timedelta(n) for n in range(length)], given.trials
            )
        elif data.merchant:
            with tempfile.TemporaryDirectory() as scratch:
                met += in_runs(name, data, Path(scratch) / name, given.trials)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
