"""Simulated feeds of card payments and of loans, with labels that come late."""

from datetime import date, datetime, time

import numpy as np
import polars as pl

_MERCHANTS = ["grocery", "fuel", "restaurant", "clothing", "pharmacy", "electronics", "travel"]
_MERCHANT_SHARES = [0.34, 0.16, 0.2, 0.12, 0.08, 0.06, 0.04]
_WEEK = np.array([0.9, 0.92, 0.95, 1.0, 1.2, 1.3, 0.73])  # volume from Monday to Sunday
SCHEMES = ("burst", "ring", "journey")  # the frauds that `with_schemes` adds
_PURPOSES = {"car": -0.3, "consolidation": 0.1, "home": -0.15, "business": 0.6, "other": 0.0}


def cards(
    days: int = 70, per_day: int = 2000, *, seed: int = 0, start: date = date(2026, 3, 2)
) -> pl.DataFrame:
    """Payments in time order, with a weekly cycle and three kinds of fraud.

    Stolen cards are used online for large amounts, tampered terminals stay bad for weeks, and a
    little fraud has no pattern. `is_fraud` is the truth, and `reported` dates its chargeback.
    """
    random = np.random.default_rng(seed)
    customers, terminals = max(per_day // 2, 20), max(per_day // 3, 20)
    weekday = (np.arange(days) + start.weekday()) % 7
    day = np.repeat(np.arange(days), random.poisson(per_day * _WEEK[weekday]))
    rows = len(day)
    moment = np.sort(day + random.normal(14, 4.5, rows) % 24 / 24)
    weight = random.gamma(3, size=customers)
    customer = random.choice(customers, rows, p=weight / weight.sum())
    terminal = (customer * terminals // customers + random.integers(0, 12, rows)) % terminals
    amount = random.lognormal(3.4, 0.55, customers)[customer] * random.lognormal(0, 0.45, rows)
    online = random.random(rows) < np.where(weekday[day] >= 5, 0.2, 0.3)

    def during(owner: np.ndarray, count: int, rate: float, length: int) -> np.ndarray:
        """Mark the rows that fall while their owner is compromised, which is at most once."""
        begins = random.uniform(-length, 1 / rate - length, count)
        return np.asarray((moment >= begins[owner]) & (moment < begins[owner] + length))

    stolen = during(customer, customers, min(0.002, 1 / (days + 10)), 10)
    stolen &= random.random(rows) < 0.4
    tampered = during(terminal, terminals, min(0.0004, 1 / (days + 24)), 24)
    tampered &= random.random(rows) < 0.85
    amount *= np.where(stolen, random.lognormal(1.5, 0.35, rows), 1)
    online |= stolen & (random.random(rows) < 0.8)
    terminal = np.where(stolen, random.integers(0, terminals, rows), terminal)
    fraud = stolen | tampered | (random.random(rows) < 0.0006)

    midnight = pl.lit(datetime.combine(start, time.min))
    when = midnight + pl.duration(seconds=pl.lit((moment * 86400).astype(np.int64)))
    lag = pl.duration(days=pl.lit(random.integers(2, 8, rows)))
    return pl.select(
        payment_id=pl.format("P{}", pl.Series(np.arange(rows) + 1_000_000)),
        paid_at=when,
        customer_id=pl.format("C{}", pl.Series(customer + 10_000)),
        terminal_id=pl.format("T{}", pl.Series(terminal + 1_000)),
        amount=pl.Series(amount.round(2)),
        channel=pl.Series(np.where(online, "online", "in store")),
        merchant=pl.Series(random.choice(_MERCHANTS, terminals, p=_MERCHANT_SHARES)[terminal]),
        is_fraud=pl.Series(fraud.astype(np.int8)),
        reported=pl.when(pl.Series(fraud)).then((when + lag).dt.date()),
    )


def with_schemes(payments: pl.DataFrame, *, seed: int = 0) -> pl.DataFrame:
    """Give the rows of `cards` devices and positions, and add frauds that no single row shows.

    Each kind has honest look-alikes, and `scheme` names the kind of every added row.

    | Fraud | Look-alikes |
    |---|---|
    | A burst: minutes apart, at many terminals | As fast at one terminal; as many over a day |
    | A ring: one new device with many customers | A couple's new device; a kiosk, there all along |
    | A journey: far away within the hour | As far away, after half a day |
    """
    random = np.random.default_rng([seed, 1])
    terminals = payments["terminal_id"].unique().sort()
    rows = payments.with_columns(
        device_id=pl.col("customer_id").str.replace("C", "D"), scheme=pl.lit(None, pl.String)
    )
    next_at = pl.col("paid_at").shift(-1).over("customer_id")
    good = rows.filter(pl.col("is_fraud") == 0)
    quiet = good.filter(next_at - pl.col("paid_at") > pl.duration(days=1))

    def cases(name: str, count: int, size: int, hours: tuple[float, float]) -> pl.DataFrame:
        """Copy good rows `size` times each, that many hours later, with new amounts."""
        case = np.repeat(np.arange(count), size)
        later = (random.uniform(*hours, len(case)) * 3600).astype(np.int64)
        return quiet[random.integers(0, len(quiet), count)[case]].with_columns(
            pl.col("paid_at") + pl.duration(seconds=pl.lit(later)),
            (pl.col("amount") * random.lognormal(0, 0.3, len(case))).round(2),
            scheme=pl.lit(name),
            case=case,
        )

    def moved(some: pl.DataFrame, least: int, most: int) -> pl.DataFrame:
        """Move each row that many terminals along."""
        at = terminals.search_sorted(some["terminal_id"]).to_numpy()
        at = (at + random.integers(least, most, len(some))) % len(terminals)
        return some.with_columns(terminal_id=terminals.gather(at))

    def shared(some: pl.DataFrame, prefix: str, people: int) -> pl.DataFrame:
        """Put each case on a device of its own, which that many customers use in turn."""
        slots = some["case"].to_numpy() * people + np.arange(len(some)) % people
        users = good[random.integers(0, len(good), slots.max() + 1)[slots]]
        device = pl.format(prefix + "{}", "case").alias("device_id")
        return some.with_columns(*users.select("customer_id", "terminal_id", "amount"), device)

    few, far = max(len(rows) // 2500, 1), (len(terminals) // 3, 2 * len(terminals) // 3)
    added = [
        moved(cases("burst", few, 8, (0.01, 0.25)), 1, 12),
        cases("tickets", few, 8, (0.01, 0.25)),
        moved(cases("shopping day", few, 8, (0.5, 14)), 1, 12),
        shared(cases("ring", few, 10, (1, 20)), "R", 10),
        shared(cases("couple", few, 10, (1, 20)), "F", 2),
        shared(cases("kiosk", 25 * few, 1, (1, 20)).with_columns(pl.col("case") % 2), "K", 500),
        moved(cases("journey", 5 * few, 1, (0.1, 1)), *far),
        moved(cases("trip", 10 * few, 1, (11, 13)), *far),
    ]
    fraud = pl.col("scheme").is_in(SCHEMES)
    new = pl.concat(added).drop("case").with_columns(fraud.cast(pl.Int8).alias("is_fraud"))
    lag = pl.duration(days=pl.lit(random.integers(2, 8, len(new))))
    new = new.with_columns(reported=pl.when(fraud).then((pl.col("paid_at") + lag).dt.date()))
    new = new.filter(pl.col("paid_at") <= rows["paid_at"].max())
    rows = pl.concat([rows, new]).sort("paid_at", maintain_order=True)
    # Terminals stand in a circle about 900 km across, so neighbours in number are near each other.
    angle = terminals.search_sorted(rows["terminal_id"]).to_numpy() * 2 * np.pi / len(terminals)
    return rows.with_columns(
        payment_id=pl.format("P{}", pl.int_range(pl.len()) + 1_000_000),
        merchant=pl.col("merchant").filter(pl.col("scheme").is_null()).first().over("terminal_id"),
        latitude=(48 + 4 * np.sin(angle)).round(3),
        longitude=(9 + 6 * np.cos(angle)).round(3),
    )


def loans(
    months: int = 36, per_month: int = 600, *, seed: int = 0, start: date = date(2023, 1, 1)
) -> pl.DataFrame:
    """One-year loans in time order. `status` is how each ends, and `closed` is when."""
    random = np.random.default_rng(seed)
    month = np.repeat(np.arange(months), random.poisson(per_month, months))
    rows = len(month)
    quality = random.normal(0, 1, rows)
    income = random.lognormal(10.7 + 0.12 * quality, 0.45).round(-2)
    amount = (income * random.uniform(0.04, 0.35, rows)).round(-2).clip(500)
    debt_ratio = (random.normal(24 - 3 * quality, 8)).clip(0, 70).round(1)
    late = random.poisson(np.exp(-1.1 - 0.7 * quality))
    purpose = random.choice(list(_PURPOSES), rows, p=[0.2, 0.4, 0.15, 0.08, 0.17])
    risk = -2.9 - 0.6 * quality + 0.035 * (debt_ratio - 24) + 2.5 * amount / income + 0.15 * late
    risk += np.array([_PURPOSES[each] for each in purpose])
    bad = random.random(rows) < 1 / (1 + np.exp(-risk))
    employed = random.gamma(2, 3, rows).round()

    first = pl.lit(start).dt.offset_by(pl.format("{}mo", pl.Series(month)))
    day = pl.lit(random.random(rows)) * first.dt.month_end().dt.day()
    issued = first + pl.duration(days=day.cast(pl.Int64))
    life = np.where(bad, random.integers(90, 360, rows), random.integers(300, 365, rows))
    book = pl.select(
        issued=issued,
        amount=pl.Series(amount),
        income=pl.Series(income),
        debt_ratio=pl.Series(debt_ratio),
        bureau_score=pl.Series((690 + 45 * quality + random.normal(0, 28, rows)).round()),
        late_payments=pl.Series(late),
        years_employed=pl.Series(employed).set(pl.Series(random.random(rows) < 0.06), None),
        purpose=pl.Series(purpose),
        region=pl.Series(random.choice(["north", "south", "east", "west"], rows)),
        status=pl.Series(np.where(bad, "written off", "repaid")),
        closed=issued + pl.duration(days=pl.lit(life)),
    ).sort("issued", maintain_order=True)
    return book.select(
        pl.format("L{}", pl.int_range(pl.len()) + 100_000).alias("loan_id"), pl.all()
    )
