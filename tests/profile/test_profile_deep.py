from datetime import datetime

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import LABEL, TIME
from fraudjob.profile import deep, write_deep_profile

TYPES = {"x": "number"}
ROWS = pl.DataFrame({"x": np.arange(50.0)})


def child(monkeypatch, tmp_path, code):
    script = tmp_path / "worker.py"
    script.write_text(code)
    monkeypatch.setattr(deep, "_WORKER", script)


def test_the_real_page_holds_no_markup_identifier_or_exact_value(tmp_path):
    rows = pl.DataFrame(
        {
            "<b>x</b> $a$": [4111111111111111.0, np.inf, *(1234.5678 + np.arange(98))],
            "channel": ["<img src=x>"] * 50 + ["jo@example.com"] * 49 + ["jane doe"],
            "customer": [f"secret-{row % 2}" for row in range(100)],
            "day": np.datetime64("2026-01-01T07:43:11", "us") + np.arange(100) * 86_400_000_000,
            "empty": pl.Series([None] * 100, dtype=pl.Float64),
            LABEL: pl.Series([0, 1] * 50, dtype=pl.Int8),
        }
    )
    types = dict(zip(rows.columns, ["number", "category", "text", "date", "number"], strict=False))
    path = tmp_path / "new" / "deep.html"
    assert write_deep_profile(rows, types, path, title="-<i>cards</i>") is None
    page = path.read_text(encoding="utf-8")
    for hidden in ("41111111", "1234.5", "jane doe", "jo@", "secret-", "07:43"):
        assert hidden not in page
    for markup in ("<b>x</b>", "<img src=x>", "<i>cards"):
        assert markup not in page
        assert markup.replace("<", "&#60;").replace(">", "&#62;") in page
    assert page.index("Content-Security-Policy") < page.index("<script")
    assert [file.name for file in path.parent.iterdir()] == ["deep.html"]


def test_a_wide_and_long_table_is_cut_down():
    rows = pl.DataFrame(np.random.default_rng(0).random((12_000, 60)))
    sample = deep.safe_sample(rows, dict.fromkeys(rows.columns, "number"))
    assert sample.shape == (deep.SAMPLE_ROWS, deep.MOST_COLUMNS)


def test_dates_reach_the_library_in_nanoseconds_and_placeholders_as_blanks():
    rows = pl.DataFrame({"x": [datetime(2026, 1, 1, 7)] * 30 + [datetime(9999, 12, 31)]})
    (days,) = deep.safe_sample(rows.with_columns(pl.col("x").alias(TIME)), {"x": "date"})
    assert days.dtype == pl.Datetime("ns")
    assert days.to_list() == [datetime(2026, 1, 1)] * 30 + [None]


def test_a_crash_is_reported_without_its_message(tmp_path, monkeypatch):
    child(monkeypatch, tmp_path, "raise ValueError('4111111111111111')")
    failure = write_deep_profile(ROWS, TYPES, tmp_path / "deep.html", title="t")
    assert failure == "fg-data-profiling stopped with status 1"
    assert not (tmp_path / "deep.html").exists()


def test_a_hang_is_cut_short(tmp_path, monkeypatch):
    child(monkeypatch, tmp_path, "import time; time.sleep(60)")
    monkeypatch.setattr(deep, "SECONDS_ALLOWED", 0.2)
    assert "took more than" in write_deep_profile(ROWS, TYPES, tmp_path / "deep.html", title="t")


def test_telemetry_is_off_even_where_the_variable_is_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("YDATA_PROFILING_NO_ANALYTICS", "")
    code = "import os; print('<head>off=' + os.environ['YDATA_PROFILING_NO_ANALYTICS'])"
    child(monkeypatch, tmp_path, code)
    assert write_deep_profile(ROWS, TYPES, tmp_path / "deep.html", title="t") is None
    assert "off=1" in (tmp_path / "deep.html").read_text()


def test_a_folder_in_the_way(tmp_path, monkeypatch):
    child(monkeypatch, tmp_path, "print('<head>')")
    (tmp_path / "out" / "deep.html").mkdir(parents=True)
    failure = write_deep_profile(ROWS, TYPES, tmp_path / "out" / "deep.html", title="t")
    assert "could not be written" in failure
    assert len(list((tmp_path / "out").iterdir())) == 1


@pytest.mark.parametrize(
    ("rows", "types"),
    [(ROWS.head(3), TYPES), (ROWS, {"x": "text"}), (ROWS, {"x": "date"}), (pl.DataFrame(), {})],
)
def test_nothing_to_describe_gives_a_reason(tmp_path, rows, types):
    assert write_deep_profile(rows, types, tmp_path / "deep.html", title="t")
    assert not list(tmp_path.iterdir())
