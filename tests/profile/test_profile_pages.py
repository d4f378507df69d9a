import re
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from fraudjob.columns import LABEL, TIME
from fraudjob.profile import brief, profile
from fraudjob.report.profile.page import DRAW, render_profile
from fraudjob.report.rendering import render
from fraudjob.settings import Profiling
from fraudjob.summary.profile import FileProfile
from fraudjob.terms import WORDS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = ["<b>x</b>", "$a$", '"><img src=x.png>', "{{ 1 + 1 }}", "long_name_" * 30, "金额" * 20]


def table(rows, names):
    random = np.random.default_rng(0)
    shared = random.normal(size=rows)
    columns = {
        name: np.where(
            random.random(rows) < 0.05, np.nan, np.exp(shared + random.normal(size=rows))
        )
        for name in names
    }
    columns["level"] = pl.Series(NAMES).gather(random.integers(0, len(NAMES), rows))
    columns[TIME] = np.datetime64("2026-01-01", "us") + random.integers(0, 10**13, rows)
    columns[LABEL] = (shared > 1).astype(np.int8)
    types = dict.fromkeys(names, "number") | {"level": "category"}
    return pl.DataFrame(columns, nan_to_null=True), types


def parts(rows, types):
    """The page of its own, and the two parts of a run's report."""
    found = profile(rows, types, amount=next(iter(types), None), options=Profiling())
    slot = {"words": WORDS["cards"], "draw": DRAW}
    return (
        render_profile(FileProfile(**dict(found), file=NAMES[0])),
        render("profile/full.html", profile=found, **slot),
        render("profile/brief.html", brief=brief(rows, types), **slot),
    )


def test_fifty_times_the_rows_barely_grow_the_page():
    names = [f"column_{index}" for index in range(29)]
    small, large = (len(parts(*table(rows, names))[1]) for rows in (1000, 50_000))
    assert large < 1.3 * small < 300_000


def test_five_hundred_columns_stay_within_the_reports_budget():
    _, full, short = parts(*table(1000, [f"a_fairly_long_name_{index}" for index in range(500)]))
    assert len(full.encode()) < 450_000
    assert len(short.encode()) < 30_000


def test_a_card_number_is_nowhere():
    rows, types = table(500, ["amount", "other"])
    card = "4111111111111111"
    rows[0, "amount"] = float(card)
    rows = rows.with_columns(pl.lit(card).alias("level"), pl.lit(float(card)).alias(f"of {card}"))
    types[f"of {card}"] = "number"
    stored = profile(rows, types, amount="amount", options=Profiling()).model_dump_json()
    for text in (*parts(rows, types), stored, brief(rows, types).model_dump_json()):
        assert not re.search(r"4[.,]?111[,]?11|4\.11e", text)


@pytest.mark.parametrize("rows", [0, 1, 25, 300])
@pytest.mark.parametrize("label", [None, 0, 1, "absent", "mixed"])
def test_few_rows_one_class_and_degenerate_columns(rows, label):
    frame, types = table(rows, ["x", "y"])
    odd = {"blank": None, "constant": 7.0, "infinite": np.inf}
    frame = frame.with_columns(**{name: pl.lit(value, pl.Float64) for name, value in odd.items()})
    frame = frame.with_columns(rounding=0.3 + (pl.int_range(pl.len()) % 2) * 1e-16)
    if label == "absent":
        frame = frame.drop(LABEL, TIME)
    elif label != "mixed":
        frame = frame.with_columns(pl.lit(label, pl.Int8).alias(LABEL))
    for page in parts(frame, types | dict.fromkeys([*odd, "rounding"], "number")):
        assert not re.search(r"\b(nan|inf|None)\b", page)
        assert not rows or all(name in page for name in odd)


@pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH to open pages.")
def test_markup_and_long_names_on_a_phone_and_a_desk():
    page, *_ = parts(*table(2000, NAMES))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab = browser.new_context(offline=True, java_script_enabled=False).new_page()
        tab.set_content(page.replace("<details>", "<details open>"))
        for width in (390, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert all(name in tab.inner_text("body") for name in NAMES[:4])
        assert tab.locator('b:text-is("x"), img, script').count() == 0
        browser.close()


def test_only_years_go_without_a_separator():
    rows = pl.DataFrame({"year": np.linspace(2007, 2018, 40), "limit": np.linspace(2007, 9000, 40)})
    for page in parts(rows, dict.fromkeys(rows.columns, "number")):
        assert "2007 to 2018" in page
        assert "2,007 to 9,000" in page
