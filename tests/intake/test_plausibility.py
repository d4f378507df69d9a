"""Each export gives the right value, or a question whose answer does."""

from datetime import datetime, timedelta

import pytest

from fraudjob.columns import ID, STATUS, TIME
from fraudjob.errors import FileRefused, UsageError

PRICES = [f"{i * 7 + 3}.{i + 10}" for i in range(30)]
MARCH = datetime(2025, 3, 1)


def one(name, cells):
    return f"n,{name}\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "cells", "roles", "setting", "answer", "first"),
    [
        ("date", range(23801, 23831), {}, "formats", {"formats": {"date": "sas_days"}}, MARCH),
        ("date", range(20148, 20178), {}, "formats", {"formats": {"date": "epoch_days"}}, MARCH),
        ("date", [250301], {}, "formats", {"formats": {"date": "%y%m%d"}}, MARCH),
        ("date", [762480000], {}, "formats", {"formats": {"date": "apple_seconds"}}, MARCH),
        ("date", [2056406400], {}, "formats", {"formats": {"date": "sas_seconds"}}, MARCH),
        (
            "x",
            [f"25-03-{d:02}" for d in range(1, 26)],
            {},
            "date_order",
            {"source": {"date_order": "ymd"}},
            MARCH,
        ),
        (
            "x",
            [f"01-Mar-{y}" for y in range(30, 55)],
            {},
            "formats",
            {"formats": {"x": "future"}},
            datetime(2030, 3, 1),
        ),
        ("x", ["2025-03-01 00:00 CST"], {}, "formats", {"formats": {"x": "%F %R CST"}}, MARCH),
        (
            "x",
            ["$98.470", "$990", *["$1.250"] * 5],
            {},
            "decimal",
            {"source": {"decimal": ","}},
            98470,
        ),
        ("x", PRICES + ["XNA"] * 20, {}, "missing", {"missing": {"x": ["XNA"]}}, 3.1),
        ("x", [f"{p}k" for p in PRICES], {}, "types", {"types": {"x": "text"}}, "3.10k"),
        (
            "x",
            [f"-{p}" for p in PRICES],
            {"amount": "x"},
            "formats",
            {"formats": {"x": "negated"}},
            3.1,
        ),
    ],
)
def test_a_question_and_its_answer(read, name, cells, roles, setting, answer, first):
    with pytest.raises(FileRefused, match=f'column "{name}".*{setting}') as refusal:
        read(one(name, cells), **roles)
    assert setting in refusal.value.settings
    assert read(one(name, cells), **roles, **answer).rows[name][0] == first


def test_another_column_does_not_make_thousands_of_money_into_decimals(read):
    content = "codes,amount\n" + "".join(f'"1,{i % 9}","7,{160 + i}"\n' for i in range(30))
    with pytest.raises(FileRefused, match=r'"amount".*three digits after the comma'):
        read(content)
    assert read(content, source={"decimal": "."}).rows["amount"][0] == 7160


def test_a_time_of_day_alone_is_no_time(read):
    with pytest.raises(FileRefused, match="from 1899 to 1899"):
        read(one("t", ["1899-12-31 10:00:00"]), time="t")


def test_a_doubt_about_a_new_column_does_not_stop_a_running_job(read):
    batch = read(one("date", [23801]), schema=read("n,m\n1,2\n").schema)
    assert [(note.level, "sas_days" in note.message) for note in batch.notes] == [
        ("attention", True)
    ]


def test_several_currencies(read):
    content = "amount,currency\n1000,JPY\n5,USD\n7,EUR\n"
    with pytest.raises(FileRefused, match="3 currencies"):
        read(content, amount="amount")
    batch = read(content, amount="amount", currency="currency", rates={"USD": 1, "JPY": 0.007})
    assert (batch.rows["amount"].to_list(), batch.unreadable) == ([7, 5, None], {"amount": (1, 4)})
    assert read(content, amount="amount", currency="none").rows["amount"][0] == 1000


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["9.57 DR", "1,200.00 CR", "3.00CR"], [9.57, -1200, -3]),
        (["HK$9.57", "HK$1,200.00"], [9.57, 1200]),
        (["NGN 9.57", "NGN 12"], [9.57, 12]),
        (["Rs. 9.57", "Rs.1,20,000.00"], [9.57, 120000]),
        (["000000000957", "000000006050"], [957, 6050]),
        (["0000095G", "0000605{", "0000012J"], [957, 6050, -121]),
        ([str(992_000_000 + i) for i in range(30)], [992_000_000 + i for i in range(30)]),
        (["1.5", ".", ".A", "._"], [1.5, None, None, None]),
    ],
)
def test_amounts_as_ledgers_write_them(read, cells, values):
    batch = read(one("amount", cells))
    assert (batch.rows["amount"].to_list(), batch.unreadable) == (values, {})


def test_cents(read):
    assert read(one("x", ["-000957"]), formats={"x": "cents negated"}).rows["x"][0] == 9.57


@pytest.mark.parametrize("cells", [[f"POS {i % 25}" for i in range(99)], ["iOS 11.10", "iOS 9.3"]])
def test_words_before_digits_are_no_currency(read, cells):
    assert read(one("x", cells)).schema["x"].type == "category"


@pytest.mark.parametrize(
    ("code", "others", "blank"),
    [(99999999, 100, True), (-999, 0, True), (9999, 5000, False), (-999, -500, False)],
)
def test_a_run_of_nines_far_from_all_else_is_no_value(read, code, others, blank):
    content = one("x", [code, code, *range(others, others + 20)])
    batch = read(content)
    assert batch.rows["x"][0] == (None if blank else code)
    assert read(one("x", [code]), schema=batch.schema).rows["x"][0] == (None if blank else code)
    assert read(content, missing={"x": []}).rows["x"][0] == code


@pytest.mark.parametrize(
    "mark",
    ["9999-12-31 23:59:59", "31/12/9999", "31-DEC-4712", "00000000", "1900-01-01", "1753-01-01"],
)
def test_placeholders_for_no_date(read, mark):
    batch = read(one("closed", ["2025-03-01", mark, mark]))
    assert (batch.rows["closed"].to_list(), batch.unreadable) == ([MARCH, None, None], {})


def test_na_is_a_region_unless_the_file_marks_blanks_with_it(read):
    assert read("n,region\n1,NA\n2,EMEA\n").rows["region"].to_list() == ["na", "emea"]
    assert read("n,region\nNA,NA\n2,EMEA\n").rows["region"].to_list() == [None, "emea"]


def test_the_century_follows_the_name(read):
    rows = read("birth_date,maturity_date\n03-Jan-35,03-Jan-54\n").rows
    assert (rows["birth_date"][0].year, rows["maturity_date"][0].year) == (1935, 2054)


@pytest.mark.parametrize(
    "cell",
    [
        "01-MAR-25 02.56.36.000000 PM",
        "01-MAR-25 03.56.36.000000000 PM EUROPE/PARIS",
        "2025-03-01-14.56.36.000000",
        "Mar  1 2025  2:56:36:000PM",
        "2025-03-01 06:56:36.000 -0800",
        "2025-03-01 06:56:36 PST",
        "2025-03-01 15:56:36 +0100 CET",
        "2025-03-01T15:56:36+01:00[Europe/Paris]",
        "Sat Mar 01 15:56:36 CET 2025",
        "Sat Mar 01 2025 15:56:36 GMT+0100 (Central European Standard Time)",
        "01/Mar/2025:14:56:36 +0000",
        "20250301T145636Z",
    ],
)
def test_timestamps_as_systems_export_them(read, cell):
    assert read(one("x", [cell])).rows["x"].to_list() == [datetime(2025, 3, 1, 14, 56, 36)]


def test_an_ambiguous_zone_is_read_only_if_it_is_the_jobs(read):
    batch = read(one("x", ["2025-03-01 05:30 IST"]), top={"timezone": "Asia/Kolkata"})
    assert batch.rows["x"].to_list() == [MARCH]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,Time", "2025-03-14 00:00:00,1899-12-31 09:05:00"),
        ("txn_date,txn_time", "20250314,90500"),
        ("Date,Time,TimeZone", "3/14/2025,2:05 AM,PDT"),
        ("Year,Month,Day,Time", "2025,3,14,09:05"),
        ("year,month,day,hour,minute", "2025,3,14,9,5"),
        ("Datum,Uhrzeit", "14.03.2025,09:05"),
        ("Date,Time,AMPM,TimeZone", "2025-03-14,06:05,PM,JST"),
        ("Creation Date,TimeZone", "2025-03-14 02:05:00,PDT"),
    ],
)
def test_a_time_in_several_columns(read, header, row):
    content, name = f"id,{header}\na,{row}\n", header.replace(",", " + ")
    assert read(content).rows[name].to_list() == [datetime(2025, 3, 14, 9, 5)]
    in_a_job = read(content, id="id", time=name)
    assert in_a_job.rows[TIME].to_list() == [datetime(2025, 3, 14, 9, 5)]
    assert list(in_a_job.schema) == [name]


def test_an_hour_in_a_column_of_its_own(read):
    assert read("date,hour\n2025-03-14,9\n", time="date + hour").rows[TIME][0].hour == 9


def test_a_duration_is_not_joined_to_a_date(read):
    assert read("date,time\n2025-03-14,12\n").header == ["date", "time"]


def test_a_flag_that_is_set_or_blank(read):
    rows = read("n,fraud\n1,Y\n2,\n", label="fraud", blank_is_negative=True).rows
    assert rows[STATUS].to_list() == ["y", "0"]
    assert read("n,m\n1,2\n", label="fraud", blank_is_negative=True).rows[STATUS][0] is None


DAYS = [MARCH + timedelta(days=i, minutes=47 * i) for i in range(50)]


@pytest.mark.parametrize(
    ("name", "cells", "answer", "first"),
    [
        ("x", [365243] * 5 + [-i for i in range(30)], {"missing": {"x": [365243]}}, None),
        ("x", [2**31 - 1] * 5 + list(range(30)), {"missing": {"x": []}}, 2**31 - 1),
        ("x", ["1970-01-01"] * 5 + DAYS, {"missing": {"x": ["1970-01-01"]}}, None),
        ("x", ["1970-01-01T00:00Z"] * 5 + DAYS, {"missing": {"x": ["1970-01-01"]}}, None),
        ("x", ["2100-01-01"] * 5 + DAYS, {"missing": {"x": ["2100-01-01"]}}, None),
        ("x", ["Not given"] * 20 + list(range(30)), {"missing": {"x": ["Not given"]}}, None),
        ("x", [f"{day:%y-%b-%d}" for day in DAYS], {"formats": {"x": "%y-%b-%d"}}, MARCH),
        ("txn_dt", [250301], {"formats": {"txn_dt": "%y%m%d"}}, MARCH),
        ("date", [2056406400000], {"formats": {"date": "stata_ms"}}, MARCH),
        ("x", ["01-mrt-25"], {"types": {"x": "text"}}, "01-mrt-25"),
        ("x", ["01/03/2568"], {"types": {"x": "text"}}, "01/03/2568"),
        ("x", ["€5", "¥900", "7", "8", "9"], {"formats": {"x": "."}}, 5),
        ("amount", [f"Rp{i}.500" for i in range(1, 30)], {"source": {"decimal": ","}}, 1500),
        ("amount", [f"{i}.125" for i in range(1, 30)], {"source": {"decimal": "."}}, 1.125),
    ],
)
def test_more_questions_and_their_answers(read, name, cells, answer, first):
    with pytest.raises(FileRefused, match=f'column "{name}"') as refusal:
        read(one(name, cells))
    assert {*answer.get("source", answer)} <= {*refusal.value.settings}
    assert read(one(name, cells), **answer).rows[name][0] == first


@pytest.mark.parametrize(
    ("name", "cells", "first"),
    [
        ("amount", [f"KWD {i}.125" for i in range(1, 30)], 1.125),
        ("amount", [999, 999, *range(30)], 999),
        ("amount", [5000] * 5 + list(range(100)), 5000),
        ("x", [0] * 50 + list(range(700, 730)), 0),
        (
            "x",
            [f"{datetime(2001 + i % 22, i % 12 + 1, 1):%b-%y}" for i in range(99)],
            datetime(2001, 1, 1),
        ),
        ("x", ["2028-01-01"] * 5 + DAYS, datetime(2028, 1, 1)),
    ],
)
def test_unusual_but_plausible_columns_raise_no_question(read, name, cells, first):
    assert read(one(name, cells)).rows[name][0] == first


def test_nines_above_a_score_are_no_value(read):
    assert read(one("fico", [9999, 9999, *range(700, 720)])).rows["fico"][0] is None
    assert read(one("dti", [999, 999, *range(20, 60)])).rows["dti"][0] is None


def test_a_code_that_first_comes_in_a_later_file(read):
    first, later = one("income", range(20)), one("income", [99999999] * 2 + list(range(20)))
    schema = read(first).schema
    batch = read(later, schema=schema)
    assert batch.rows["income"][0] is None
    assert "99999999 as no value" in batch.notes[0].message
    assert read(later, schema=batch.schema).notes == []
    assert (
        read(one("income", [9999] * 2 + list(range(20))), schema=schema).rows["income"][0] == 9999
    )
    released = {name: field.replace(legacy=True) for name, field in schema.items()}
    assert read(later, schema=released).rows["income"][0] == 99999999


def test_a_small_later_file_does_not_make_999_a_code(read):
    schema = read(one("x", range(0, 2000, 50))).schema
    assert read(one("x", [999, 999, *range(20)]), schema=schema).rows["x"][0] == 999


def test_a_dash_for_no_cents_is_no_minus(read):
    content = one("amount", ["CHF 12.-", "CHF 3.50", "CHF 4.50-"])
    batch = read(content)
    assert batch.rows["amount"].to_list() == [12, 3.5, -4.5]
    released = {name: field.replace(legacy=True) for name, field in batch.schema.items()}
    assert read(content, schema=released).rows["amount"][0] == -12


def test_a_mistyped_format_for_the_amount(read):
    with pytest.raises(UsageError, match='"cent" for "x" is no format'):
        read(one("x", [957]), amount="x", formats={"x": "cent"})


def test_a_column_that_is_named_for_utc(read):
    content = "Created (UTC),Paid (UTC+1),booked\n" + ",".join(["2025-03-01 10:00"] * 3) + "\n"
    paris = {"timezone": "Europe/Paris"}
    batch = read(content, top=paris)
    assert [time.hour for time in batch.rows.row(0)[2:]] == [10, 9, 9]
    released = {name: field.replace(legacy=True) for name, field in batch.schema.items()}
    assert read(content, top=paris, schema=released).rows["Created (UTC)"][0].hour == 9


def test_na_is_a_region_among_whole_words_too(read):
    assert read("n,region\n1,NA\n2,Europe\n").rows["region"].to_list() == ["na", "europe"]


def test_a_clock_of_hours_and_minutes_is_not_taken_for_minutes_and_seconds(read):
    content = "Date,Time\n" + "".join(f"{day:%Y%m%d,%H%M}\n" for day in DAYS)
    with pytest.raises(FileRefused, match="before 1 am"):
        read(content, time="Date + Time")
    batch = read(content, time="Date + Time", formats={"Date + Time": "%Y%m%d 00:%H:%M"})
    assert batch.rows[TIME].to_list() == DAYS


def test_the_customers_zone_is_not_joined_to_a_timestamp(read):
    rows = "".join(f"2025-03-01 10:00,{zone}\n" for zone in ("CET", "PST", "JST"))
    assert read("date,timezone\n" + rows).header == ["date", "timezone"]


def test_an_id_with_two_decimals(read):
    assert read("id,card\n596.00,7.00\n", id="id", entities=["card"]).rows.select(ID, "card").row(
        0
    ) == ("596", "7")
