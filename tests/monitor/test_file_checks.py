from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import TIME
from fraudjob.findings import verdict_of
from fraudjob.monitor.files.arrival import merge_tallies, tally
from fraudjob.monitor.files.checks import check_file
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import Arrival

MONDAY = datetime(2025, 3, 3)
TYPES = {"amount": "number", "card": "text", "channel": "category", "tip": "number"}
RELIANCE = {"amount": 0.5, "card": 0.3, "channel": 0.19, "tip": 0.01}
ROLES = {"id": "id", "time": "when", "amount": "amount", "entities": ["card"], "label": "bad"}
SETTINGS = Settings(columns=ROLES, labels={"delay": "7d"}, source={"expect_every": "1d"})
WEEK = [1, 1, 1, 1.1, 1.4, 0.6, 0.4]
EXACT = ("type", "levels", "names", "filled", "zeros", "negatives")
AMOUNT, EVERY = pl.col("amount"), pl.int_range(pl.len())


def day(number, rows=2000, week=WEEK):
    """Weekends have fewer rows, dearer ones, and more of them online."""
    rng = np.random.default_rng(number)
    size, weekend = rng.poisson(rows * week[number % 7] * rng.lognormal(0, 0.04)), number % 7 > 4
    seconds = np.sort(rng.normal(13, 5, size) % 24 * 3600)
    return pl.DataFrame(
        {
            TIME: np.datetime64(MONDAY + timedelta(number), "us") + seconds.astype("m8[s]"),
            "amount": rng.lognormal(3.5 + 0.25 * weekend, 1, size).round(2),
            "card": rng.integers(5000, size=size).astype(str),
            "channel": np.where(rng.random(size) < 0.3 + 0.3 * weekend, "web", "shop"),
            "tip": rng.exponential(3, size) * (rng.random(size) < 0.3),
        }
    )


def arrival(frame, settings=SETTINGS, **more):
    header = [name for name in frame.columns if name != TIME]
    known = {"name": "a b.csv", "header": header, "rows": frame.height + more.get("repeated", 0)}
    return Arrival(**known | more, tally=tally(frame, TYPES, settings))


def loud(frame, usual, column_importance=RELIANCE, settings=SETTINGS, **more):
    found = check_file(arrival(frame, settings, **more), usual, column_importance, settings)
    return [finding for finding in found if finding.level != "info"]


def kinds(findings):
    return [(finding.level, finding.kind) for finding in findings]


def replay(frames, settings=SETTINGS, keep=60):
    usual, found = [], []
    for frame in frames:
        usual.append(arrival(frame, settings))
        findings = check_file(usual[-1], usual[-keep - 1 : -1], RELIANCE, settings)
        found += [finding.message for finding in findings if finding.level != "info"]
    return found


@pytest.fixture(scope="module")
def daily():
    return [arrival(day(number)) for number in range(30)]


@pytest.fixture(scope="module", params=["daily files", "one extract"])
def usual(request, daily):
    return daily if request.param == "daily files" else [arrival(pl.concat(map(day, range(30))))]


def blank(frame, name, fifths):
    return frame.with_columns(pl.when(fifths <= EVERY % 5).then(name).alias(name))


FAULTS = {
    "cents": (lambda f: f.with_columns(AMOUNT * 100), "held", "unit"),
    "thousands": (lambda f: f.with_columns(AMOUNT / 1000), "held", "unit"),
    "half in cents": (lambda f: f.with_columns(AMOUNT * 100 ** (EVERY % 2)), "held", "unit"),
    "sign": (lambda f: f.with_columns(-AMOUNT), "held", "sign"),
    "blank": (lambda f: blank(f, "amount", 2), "held", "blanks"),
    "blank entity": (lambda f: blank(f, "card", 5), "held", "blanks"),
    "zeros for blanks": (lambda f: blank(f, "amount", 2).fill_null(0), "held", "zeros"),
    "constant": (lambda f: f.with_columns(amount=9.99), "held", "constant"),
    "one card": (lambda f: f.with_columns(card=pl.lit("x")), "held", "constant"),
    "recoded": (lambda f: f.with_columns(pl.col("channel") + "2"), "held", "new_levels"),
    "no column": (lambda f: f.drop("channel"), "held", "missing_column"),
    "no slight column": (lambda f: f.drop("tip"), "attention", "missing_column"),
    "slight cents": (lambda f: f.with_columns(pl.col("tip") * 100), "attention", "unit"),
    "up by 70%": (lambda f: f.with_columns(AMOUNT * 1.7), "attention", "shift"),
    "half the rows": (lambda f: f[::2], "attention", "few_rows"),
    "cut short": (lambda f: f.head(f.height * 3 // 4), "attention", "cut_short"),
    "no morning": (lambda f: f.tail(f.height // 2), "attention", "gap"),
    "a day skipped": (lambda f: day(31), "attention", "gap"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_alone(fault, usual):
    spoil, level, kind = FAULTS[fault]
    assert loud(day(30), usual) == []
    assert kinds(loud(spoil(day(30)), usual)) == [(level, kind)]


def test_a_hold_says_what_was_seen_and_how_to_settle_it(daily):
    (finding,) = loud(day(30).with_columns(AMOUNT * 100), daily)
    assert "in cents" in finding.message
    assert (finding.column, finding.command) == ("amount", "fraudjob release 'a b.csv'")


@pytest.mark.parametrize("rows", [15, 300, 5000])
def test_a_weekly_cycle_is_quiet_from_the_first_file(rows):
    assert replay(day(number, rows) for number in range(45)) == []


def test_a_feed_that_rests_at_weekends_is_quiet():
    assert replay(day(number) for number in range(40) if number % 7 < 5) == []


def test_dates_without_times_are_quiet_and_a_missing_day_still_shows():
    days = [day(number).with_columns(pl.col(TIME).dt.truncate("1d")) for number in range(24)]
    assert replay(days) == []
    usual = [arrival(frame) for frame in days[:22]]
    assert kinds(loud(days[23], usual)) == [("attention", "gap")]
    assert kinds(loud(days[22][::2], usual)) == [("attention", "few_rows")]


def cut(frame, every):
    return frame.with_columns(part=pl.col(TIME).dt.truncate(every)).partition_by(
        "part", include_key=False
    )


def test_hourly_files_are_quiet_through_nights_and_a_weekend():
    assert replay(cut(pl.concat(day(number, 5000) for number in range(9)), "1h")) == []


def test_a_change_to_summer_time_is_quiet():
    paris = SETTINGS.model_copy(update={"timezone": "Europe/Paris"})
    utc = pl.col(TIME).dt.replace_time_zone("Europe/Paris", non_existent="null")
    utc = utc.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    assert replay((day(n).with_columns(utc).drop_nulls(TIME) for n in range(14, 36)), paris) == []


@pytest.mark.parametrize("stamp", ["1d", "1mo"])
def test_monthly_files_of_a_growing_book_are_quiet_until_half_is_lost(stamp):
    book = pl.concat(day(n, 30 * 1.003**n, [1, 1, 1, 1, 1, 0, 0]) for n in range(29, 424))
    months = [m.with_columns(pl.col(TIME).dt.truncate(stamp)) for m in cut(book, "1mo")]
    assert replay(months) == []
    for usual in ([arrival(m) for m in months[:11]], [arrival(pl.concat(months[:11]))]):
        assert loud(months[11], usual) == []
        assert kinds(loud(months[11][::2], usual)) == [("attention", "few_rows")]
        assert kinds(loud(months[12], usual)) == [("attention", "gap")]


def test_without_a_time_column_files_are_compared_whole():
    usual = [arrival(day(0, 50_000).drop(TIME))] + [
        arrival(day(7 * n).drop(TIME)) for n in range(4)
    ]
    assert loud(day(35).drop(TIME), usual) == []
    assert kinds(loud(day(35).drop(TIME)[::2], usual)) == [("attention", "few_rows")]


def test_late_and_stray_rows_are_no_fault(daily):
    stray = day(30).head(3).with_columns(pl.col(TIME) + pl.Series([-400, -9, 90]) * timedelta(1))
    assert loud(pl.concat([day(30), stray]), daily) == []
    assert loud(day(20).head(40), daily) == []
    late = [pl.concat([day(n - 2)[::25], day(n)[1:]]) for n in range(2, 32)]
    assert replay(late) == []


def test_a_day_that_comes_in_parts_is_judged_part_by_part():
    parts = [part for n in range(24) for part in (day(n)[::4], day(n).filter(EVERY % 4 > 0))]
    assert replay(parts[2:]) == []
    usual = [arrival(part) for part in parts[:-1]]
    assert kinds(loud(parts[-1][::10], usual)) == [("attention", "few_rows")]


def test_the_rest_of_a_short_file_is_not_reported_again(daily):
    assert loud(day(31), [*daily, arrival(day(30).head(1000))]) == []
    assert loud(day(30)[1000:], [*daily, arrival(day(30).head(1000))]) == []


def test_a_new_level_of_volume_stops_being_news():
    found = replay(day(n, 2000 if n < 28 else 900) for n in range(60))
    assert len(found) == 3, "\n".join(found)


def test_a_released_change_becomes_the_usual_and_a_one_off_does_not(daily):
    def cents(number):
        return day(number).with_columns(AMOUNT * 100)

    released = [*daily, arrival(cents(30), released=True)]
    lasting = list(released)
    for number in range(31, 40):
        assert loud(cents(number), lasting) == []
        lasting.append(arrival(cents(number)))
    assert loud(day(31), released) == []
    back = [*released, *(arrival(day(number)) for number in range(31, 35))]
    assert kinds(loud(cents(35), back)) == [("held", "unit")]


def test_a_card_testing_attack_is_an_alert_and_never_a_hold(daily):
    attack = day(30, 3000).with_columns(amount=(EVERY % 3) * 0.5)
    found = loud(pl.concat([day(30), attack]), daily)
    assert verdict_of(found) == "attention"
    assert "many_rows" in {finding.kind for finding in found}


def test_many_slight_columns_together_hold_a_file(daily):
    frame, slight = day(30).drop("tip", "channel"), {"amount": 0.94, "tip": 0.03, "channel": 0.03}
    assert kinds(loud(frame, daily, slight)) == [("held", "missing_column")] * 2
    assert loud(frame, daily, {"amount": 1}) == []


def test_before_the_first_model_only_named_inputs_hold_a_file(daily):
    assert loud(day(30).with_columns(tip=0.0), daily, None) == []
    assert kinds(loud(day(30).with_columns(AMOUNT * 100), daily, None)) == [("held", "unit")]


def test_a_change_in_the_few_filled_cells_of_a_sparse_column_holds_nothing():
    def sparse(frame):
        return frame.with_columns(pl.when(EVERY % 10 == 0).then("tip"))

    usual = [arrival(sparse(pl.concat(map(day, range(30)))))]
    assert loud(sparse(day(30).with_columns(pl.col("tip") + 1)), usual, {"tip": 0.5}) == []


def test_a_pause_between_all_files_is_usual():
    book = pl.concat(day(n, 100) for n in range(29, 210)).filter(pl.col(TIME).dt.day() <= 28)
    assert replay(cut(book, "1mo")) == []


def test_the_label_may_come_and_go(daily):
    assert loud(day(31), [*daily, arrival(day(30).with_columns(bad=1))]) == []


def test_unreadable_cells_hold_a_file_only_past_the_limit(daily):
    assert loud(day(30), daily, unreadable={"amount": (20, 17)}) == []
    for usual in (daily, []):
        (finding,) = loud(blank(day(30), "amount", 2), usual, unreadable={"amount": (800, 17)})
        assert (finding.level, finding.kind) == ("held", "unreadable")
        assert "line 17" in finding.message


def test_repeats_are_news_except_in_a_feed_of_snapshots(daily):
    assert kinds(loud(day(30), daily, repeated=2000)) == [("attention", "repeated_rows")]
    assert kinds(loud(day(30).clear(), daily, repeated=2000)) == [("attention", "repeated_rows")]
    book = [arrival(day(0))]
    for number in range(1, 5):
        repeated = sum(file.tally.rows for file in book)
        assert loud(day(number), book, repeated=repeated) == []
        book.append(arrival(day(number), repeated=repeated))


def test_a_rare_new_level_is_counted_but_not_named(daily):
    frame = day(30).with_columns(pl.when(EVERY > 2).then("channel").otherwise(pl.lit("jane doe")))
    (finding,) = check_file(arrival(frame), daily, RELIANCE, SETTINGS)
    assert (finding.level, finding.kind) == ("info", "new_levels")
    assert "jane" not in finding.message


def test_tallies_of_batches_add_up_to_that_of_the_file():
    frame = blank(day(3), "amount", 1).with_columns(pl.col("tip").replace(0, float("inf")))
    whole = tally(frame, TYPES, SETTINGS)
    merged = merge_tallies(tally(part, TYPES, SETTINGS) for part in frame.iter_slices(700))
    assert merged.model_dump(exclude={"columns"}) == whole.model_dump(exclude={"columns"})
    for name, column in whole.columns.items():
        expected, found = column.model_dump(), merged.columns[name].model_dump()
        assert [found.pop(key) for key in EXACT] == [expected.pop(key) for key in EXACT]
        assert found.pop("changes") == pytest.approx(expected.pop("changes"), abs=3)
        assert found == pytest.approx(expected, rel=1e-5)
    assert whole.columns["amount"].log_sum == pytest.approx(frame["amount"].log().sum(), rel=1e-5)


def test_weekdays_whose_files_never_came_are_not_the_usual(daily):
    usual = [each for number, each in enumerate(daily) if number not in (16, 23)]
    assert loud(day(30), usual) == []


def test_a_whole_book_that_is_cut_before_its_new_rows():
    books = [arrival(day(number), repeated=10_000 * number) for number in range(4)]
    assert kinds(loud(day(4).clear(), books, repeated=19_000)) == [("attention", "cut_short")]
    assert loud(day(4).clear(), books, repeated=books[-1].rows) == []


@pytest.mark.parametrize("order", [(28, 29), (29, 28)])
def test_the_whole_of_a_cut_file_raises_no_alarm(daily, order):
    recent = {28: daily[28], 29: arrival(day(29).head(700))}
    usual = [*daily[:28], *(recent[number] for number in order)]
    assert loud(day(29).slice(700), usual, repeated=700) == []


def test_a_file_that_repeats_a_whole_one_is_still_named(daily):
    assert kinds(loud(day(30), daily, repeated=daily[-1].rows)) == [("attention", "repeated_rows")]


def test_a_missed_day_and_a_cut_file_do_not_hide_each_other(daily):
    assert [each.kind for each in loud(day(31).head(700), daily)] == ["gap", "cut_short"]
    assert [each.kind for each in loud(day(31).slice(700), daily)] == ["gap"]
    after_a_cut = [*daily[:29], arrival(day(29).head(700))]
    assert loud(day(30), after_a_cut) == []
    assert kinds(loud(day(31), after_a_cut)) == [("attention", "gap")]


def test_each_later_part_of_a_month_adds_to_it_and_is_not_too_small():
    book = pl.concat(day(n, 30) for n in range(29, 424))
    months = [m.with_columns(pl.col(TIME).dt.truncate("1mo")) for m in cut(book, "1mo")]
    usual = [arrival(pl.concat(months[:11])), arrival(months[11][::4])]
    for part in (months[11][first::4] for first in (1, 2, 3)):
        assert loud(part, usual) == []
        usual.append(arrival(part))
