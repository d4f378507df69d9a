import json
import re
from pathlib import Path

import numpy as np
import pytest
from fraudjob.flows.cli import show
from markupsafe import escape

import report_records as records
from fraudjob.report import render_run
from fraudjob.report.backtest_page import render_backtest
from fraudjob.report.curve_charts import decision_charts
from fraudjob.report.pages import render_evaluation, render_index
from fraudjob.summary.evaluation import FileEvaluation
from fraudjob.summary.run import Backtest, Summary, VerdictsWorth
from fraudjob.terms import WORDS

RUNS = records.awkward()


def texts(summary):
    """The report, the mail's HTML and the mail's plain text."""
    report, mail = render_run(summary)
    return report, *(mail.get_body((kind,)).get_content() for kind in ("html", "plain"))


def evaluated(y, score):
    result = records.evaluation_of(y, score)
    return render_evaluation(FileEvaluation(**dict(result), file="a.csv", label="y", score="s"))


@pytest.mark.parametrize("name", RUNS)
def test_summary_json_alone_gives_the_same_report_and_mail(name):
    first = render_run(RUNS[name])
    again = render_run(Summary.model_validate_json(RUNS[name].model_dump_json()))
    assert (first.report, bytes(first.mail)) == (again.report, bytes(again.mail))
    assert not re.search(r"\b(nan|inf|None(?! yet| without| matured)|1970)\b", first.report)
    assert len(first.report.encode()) < 1_000_000
    assert len(first.mail.get_body(("html",)).get_content().encode()) < 80_000


def test_five_bad_rows_on_top_give_a_ks_of_1_whatever_the_deciles_say():
    test = records.evaluation_of([0] * 95 + [1] * 5, np.arange(100) / 100)
    summary = records.ordinary(model=records.card(test))
    report, html, plain = texts(summary)
    assert json.loads(summary.model_dump_json())["model"]["test"]["ks"] == 1
    assert ">KS 1.000 at 0.95</text>" in report
    assert "<b>KS 1.000</b>" in html
    assert "KS 1.000" in plain
    assert "The table's own maximum, 0.947," in report


def test_tied_scores_are_drawn_as_steps():
    result = records.evaluation_of([0, 0, 1, 1], [0.2, 0.2, 0.8, 0.8])
    negatives = decision_charts(result, WORDS[None])["ks"].series[1]
    assert list(zip(negatives.x, negatives.y, strict=True))[:3] == [(0.8, 0), (0.2, 0), (0.2, 1)]


@pytest.mark.parametrize(
    "score",
    [[0, 0, 0, 0], [0, 0, 0, 0.9], [-3, -1, 2, 5], [300, 520, 700, 850], [0, 1e-300, 1e-200, 1]],
    ids=["all zero", "mostly zero", "margins", "points", "vanishing"],
)
def test_scores_on_any_scale_are_drawn(score):
    page = evaluated([0, 1, 0, 1], score)
    assert 'aria-label="KS chart' in page
    assert not re.search(r"\b(nan|inf)\b", page)


def test_one_class_gives_the_reason_in_place_of_charts():
    result = RUNS["one class"].model.test
    page = evaluated([0] * 500, np.linspace(0, 0.2, 500))
    assert escape(result.undefined) in page
    assert "KS chart" not in page


def test_a_million_rows_make_hardly_a_larger_report_than_a_thousand():
    small, large = (
        len(render_run(records.ordinary(model=records.card(records.evaluation(rows)))).report)
        for rows in (1_000, 1_000_000)
    )
    assert large < 1.2 * small


def test_a_card_number_as_a_name_or_level_is_shown_nowhere():
    number = "4111111111111111"
    finding = records.Finding(level="held", kind="unit", message=f"{number}.csv is held.")
    files = [records.file(f"{number}.csv", scores=f"out/1/scores/{number}.csv")]
    settings = {"columns": {"ignore": [number]}}
    summary = records.ordinary([finding], names=(number,), files=files, settings=settings)
    for text in (*texts(summary), render_run(summary).mail["Subject"]):
        assert number not in text
        assert "[card number]" in text


def test_the_index_links_from_out_to_the_reports_that_remain():
    links = re.findall(r'<a href="([^"]+)"', render_index("cards", records.entries(3)))
    assert links == ["r002/report.html", "r001/report.html"]


def test_the_index_of_a_job_that_has_not_run():
    assert "0 runs." in render_index("cards", [])


def test_a_backtest_of_loans_speaks_of_no_alerts():
    periods = [records.results("Jan 2018"), records.results("Feb 2018")]
    worth = VerdictsWorth(per_day=5, given=50, without=periods[0], versus=None)
    found = {
        "runs": records.entries(),
        "overall": periods[0],
        "periods": periods,
        "verdicts": worth,
    }
    backtest = Backtest(name="book", kind="loans", report="report.html", **found)
    backtest = backtest.replace(overall={"span": {"rows": 1_000}})
    for text in (show.describe(backtest, Path()), render_backtest(backtest)):
        assert "Not approved" in text
        assert "alert" not in text.lower()


def test_thousands_of_held_files_leave_the_mail_and_the_terminal_short():
    names = [f"cards-{at}.csv" for at in range(5_000)]
    findings = [records.HELD.replace(message=f"{name} is held.", file=name) for name in names]
    summary = records.ordinary(findings, files=[records.file(name, "held") for name in names])
    report, mail = render_run(summary)
    assert len(show.describe(summary, Path()).splitlines()) < 25
    assert mail.get_body(("html",)).get_content().count("<tr") < 60
    assert report.count("<tr") < 1_000
    assert "4,600 more files" in report
