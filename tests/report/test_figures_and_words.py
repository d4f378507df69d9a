"""What a page prints is what a reader would compute from the dates and words beside it."""

import re
from datetime import datetime, timedelta
from email import message_from_bytes, policy

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.backtest import backtest
from scipy.stats import wasserstein_distance

import jobs
from fraudjob import Job
from fraudjob.wording import day, percent


def on_dates(rows, span, zone="UTC"):
    local = pl.col("paid_at").dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return rows.filter(local.dt.date().is_between(span.start.date(), span.end.date()))


def issued(job, rows):
    flags = jobs.scores(job).select("payment_id", "score", "flag")
    return rows.with_columns(pl.col("payment_id").cast(pl.String)).join(flags, on="payment_id")


def assert_links_lead_somewhere(page):
    html = page.read_text()
    for link in re.findall(r'<a [^>]*href="([^"]+)"', html):
        assert f'id="{link[1:]}"' in html if link[0] == "#" else (page.parent / link).exists(), link


@pytest.mark.parametrize(("zone", "last_hour"), [("UTC", 23), ("UTC", 11), ("Asia/Tokyo", 23)])
def test_results_are_of_all_the_rows_of_their_dates(tmp_path, card_rows, zone, last_hour):
    job = jobs.configure(tmp_path, jobs.CARDS, timezone=zone)
    zoned = card_rows.with_columns(pl.col("paid_at").dt.replace_time_zone("UTC"))
    for name, first, last in (("history", 0, 35), ("later", 35, 59)):
        start = datetime.combine(jobs.START, datetime.min.time())
        ends = (start + timedelta(days=n, hours=last_hour if n else 0) for n in (first, last))
        jobs.send(job, f"{name}.csv", zoned.filter(card_rows["paid_at"].is_between(*ends)))
        performance = Job(job).run().health.performance
    assert len(performance.periods) > 2
    for results in (performance.latest, *performance.periods):
        rows = on_dates(card_rows, results.span, zone)
        assert (results.span.rows, results.span.positives) == (rows.height, rows["is_fraud"].sum())


def test_weights_reach_the_live_figures_and_the_backtest(tmp_path):
    """Only one good row in ten is kept, and stands for the other nine."""
    rows = jobs.payments(60, 2000).with_row_index()
    rows = rows.filter((pl.col("is_fraud") == 1) | (pl.col("index") % 10 == 0)).drop("index")
    rows = rows.with_columns(w=10 - 9 * pl.col("is_fraud").cast(pl.Int64))
    job = jobs.configure(tmp_path, jobs.CARDS, columns={"weight": "w", "entities": []})
    for name, days in (("history", (0, 44)), ("later", (45, 59))):
        jobs.send(job, f"{name}.csv", jobs.days_of(rows, *days))
        summary = Job(job).run()

    def check(results, scored):
        flagged = on_dates(scored, results.span).filter(flag=1)
        right = np.average(flagged["is_fraud"], weights=flagged["w"])
        assert results.precision.value == pytest.approx(right)
        assert right < 0.9 * flagged["is_fraud"].mean()

    check(summary.health.performance.latest, issued(job, rows))
    assert not {"missed", "more_positives"} & {each.kind for each in summary.findings}
    young = issued(job, rows).filter(pl.col("paid_at") > summary.clock - timedelta(7))
    expected = summary.health.performance.expectation.positives
    assert expected == pytest.approx((young["score"] * young["w"]).sum())
    assert ", by weight: caught" in (job / summary.report).read_text()
    replayed = backtest(job, jobs.START + timedelta(45), jobs.START + timedelta(47))
    check(replayed.overall, issued((job / replayed.report).parent, rows))


@pytest.mark.parametrize(("old", "new"), [("Short", "Long"), ("36 months", "60 months")])
def test_a_column_that_was_constant_in_training_and_now_varies_is_a_finding(tmp_path, old, new):
    book = jobs.loan_book().with_columns(plan=pl.lit(old))
    last = pl.col("issued") >= book["issued"].sort()[-200]
    job = jobs.configure(tmp_path, jobs.LOANS)
    jobs.send(job, "book.csv", book.filter(~last))
    assert Job(job).run().model
    plan = pl.when(pl.int_range(pl.len()) < 0.37 * pl.len()).then(pl.lit(new)).otherwise("plan")
    jobs.send(job, "month.csv", book.filter(last).with_columns(plan=plan))
    summary = Job(job).run()
    (found,) = (f for f in summary.findings if (f.kind, f.column) == ("drift", "plan"))
    assert found.level == "attention" and "had one value in training" in found.message
    assert re.search(rf'\(3[78]%\): "{new.split()[0]}"', found.message)
    assert re.search(r'href="#drift-\d"', (job / summary.report).read_text())
    assert_links_lead_somewhere(job / summary.report)


def test_a_window_that_is_still_filling_is_not_drift(tmp_path):
    rows = jobs.payments(6, 6000).with_columns(terminal_id=pl.col("terminal_id").rank("dense") % 20)
    job = jobs.configure(tmp_path, jobs.CARDS, labels={"delay": "0d"})
    jobs.send(job, "history.csv", jobs.days_of(rows, 0, 2))
    assert Job(job).run().model
    for number in (3, 4):
        jobs.send(job, f"{number}.csv", jobs.days_of(rows, number))
        summary = Job(job).run()
        moved = [
            each for each in summary.health.drift.columns if each.psi > 1 and "7 d" in each.name
        ]
        assert moved and all("to fill its window" in each.note for each in moved)
        assert [f for f in summary.findings if "drift" in f.kind and f.level != "info"] == []


def test_the_wasserstein_distance_of_the_score_sees_the_tail(tmp_path, card_rows):
    job = jobs.configure(tmp_path, jobs.CARDS, columns={"entities": []}, labels={"delay": "0d"})
    jobs.send(job, "history.csv", history := jobs.days_of(card_rows, 0, 44))
    Job(job).run()
    dear = pl.when(pl.int_range(pl.len()) % 4 == 0).then(900.0).otherwise("amount")
    jobs.send(job, "day.csv", jobs.days_of(card_rows, 45, 46).with_columns(amount=dear))
    drift = Job(job).run().health.drift
    then = Job(job).score(history.tail(drift.reference_rows))["score"]
    exact = wasserstein_distance(then, jobs.scores(job)["score"])
    assert exact > 0.01 and drift.score.wasserstein == pytest.approx(exact, rel=0.02)


def test_the_card_says_why_columns_are_out_what_bad_means_and_when_it_was_made(
    tmp_path, in_process
):
    bad = pl.col("status").str.contains("(?i)written")
    book = jobs.loan_book().with_columns(recovered=bad * 100.0, spare=pl.lit(None, pl.String))
    book.write_csv(path := tmp_path / "book.csv")
    job = tmp_path / "job"
    assert in_process("init", path, "--job", job).returncode == 0
    settings = job / "fraudjob.toml"
    quick = "\n[training]\nsearch = 0\n[profile]\ndeep = false\n"
    settings.write_text(settings.read_text().replace("[source]", '[source]\nsettle = "0s"') + quick)
    summary = Job(job).run()
    card, page = summary.model, (job / "out/models/v1.html").read_text()
    reasons = {each.column: each.reason for each in card.left_out}
    given = re.search(r'"recovered",  # (.*)', settings.read_text())[1]
    assert given.rstrip(".") in reasons["recovered"] and reasons["spare"] == "it has no values"
    assert re.match(r'A loan is bad if it is .*"written off".*is good', card.positive_means)
    assert f"trained on {day(summary.started)}, when the data reached {day(card.created)}" in page
    assert sum(card.column_importance.values()) == pytest.approx(1)


def test_a_model_that_was_promoted_by_hand_is_shown_so(tmp_path, card_rows, in_process):
    # The amount is trusted, so it is the abnormal KS that has this model turned down.
    rows = card_rows.with_columns(amount=pl.col("amount") + 5000 * pl.col("is_fraud"))
    job = jobs.configure(tmp_path, jobs.CARDS, kind="loans", columns={"entities": []})
    jobs.send(job, "history.csv", jobs.days_of(rows, 0, 44))
    assert Job(job).run().challenger.outcome == "rejected"
    stored = (job / "state/models/v1/card.html").read_text()
    assert "romoted by hand" not in (job / "out/models/v1.html").read_text()
    in_process("promote", 1, "--job", job)
    summary = Job(job).run()
    for page in (summary.report, "out/models/v1.html"):
        assert "Promoted by hand" in (job / page).read_text()
        assert "Not promoted" not in (job / page).read_text()
    assert "promoted by hand" in in_process("models", "--job", job).stdout
    assert (job / "state/models/v1/card.html").read_text() == stored


def test_the_backtest_concludes_adds_up_and_points_to_its_own_files(card_job):
    result = backtest(card_job, jobs.START + timedelta(35), jobs.START + timedelta(38))
    page, overall = (card_job / result.report).read_text(), result.overall
    caught = f"caught {percent(overall.recall.value)} of the {overall.span.positives} frauds"
    assert f"The job would have {caught}" in page
    scored = sum(run.scored for run in result.runs)
    assert f"scored {scored:,} rows" in page and f"out {scored - overall.span.rows:,} of" in page
    folder = (card_job / result.report).parent
    for path in folder.glob("out/*/email.eml"):
        mail = message_from_bytes(path.read_bytes(), policy=policy.default)
        named = re.findall(r"out/\S+\w", mail.get_body(("plain",)).get_content())
        assert named and all((card_job / each).parent == path.parent for each in named)
    assert f'href="{folder.name}/report.html"' in (card_job / "out/index.html").read_text()
    for page in card_job.glob("out/**/*.html"):
        assert_links_lead_somewhere(page)


def test_the_index_dates_a_held_run_by_its_file_and_draws_no_missing_day(card_job, card_rows):
    for number in (45, 46, 49):
        jobs.send(card_job, f"{number}.csv", jobs.days_of(card_rows, number))
        Job(card_job).run()
    cents = jobs.days_of(card_rows, 50).with_columns(pl.col("amount") * 100)
    jobs.send(card_job, "50.csv", cents)
    summary = Job(card_job).run()
    assert summary.verdict == "held"
    index = (card_job / "out/index.html").read_text().replace("\xa0", " ")
    assert day(jobs.START + timedelta(50)) in index.split("<tbody>")[1].split("</tr>")[0]
    line = re.search(r'<path d="(M[^"]*h0L[^"]*)"', index)[1]
    assert (line.count("M"), line.count("L")) == (2, 2)
    assert 'href="models/v1.html"' in index
    assert 'href="../index.html"' in (card_job / summary.report).read_text()


def test_years_have_no_separator_and_levels_keep_their_case(tmp_path, in_process):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"year": random.integers(2007, 2019, 600), "home": random.choice(["RENT", "Own"], 600)}
    )
    rows.write_csv(path := tmp_path / "a.csv")
    for command in (["profile", path], ["drift", path, path]):
        in_process(*command, "--out", page := tmp_path / "page.html")
        text = re.sub("<[^>]*>", " ", page.read_text().split("<main>")[1])
        assert re.search(r"\b201\d\b", text) and not re.search(r"2,0\d\d|2\.0\d+k", text)
        assert "RENT" in text and "Own" in text


def test_drift_is_not_green_when_a_column_is_gone(tmp_path, card_rows, in_process):
    card_rows.head(500).write_csv(before := tmp_path / "before.csv")
    card_rows.head(500).drop("amount").write_csv(after := tmp_path / "after.csv")
    ended = in_process("drift", before, after, "--out", page := tmp_path / "page.html")
    assert 'Only the reference has "amount"' in ended.stdout.splitlines()[0]
    assert re.search(r'"verdict attention">\s*<h1><b>Only the reference has', page.read_text())


@pytest.mark.parametrize("centre", [601.0, 0.601])
def test_thresholds_that_differ_look_different(tmp_path, in_process, centre):
    random = np.random.default_rng(0)
    y = random.random(5000) < 0.1
    scores = centre * (1 + random.normal(y * 1.5) / 1e5)
    pl.DataFrame({"y": y.astype(int), "s": scores}).write_csv(path := tmp_path / "a.csv")
    page = tmp_path / "page.html"
    ended = in_process("evaluate", path, "--label", "y", "--score", "s", "--out", page)
    shown = re.findall(r"(?<![\d.])(?:60[01]|0\.60[01])[\d.]*", ended.stdout.split("Threshold")[1])
    assert len(set(shown)) >= 4 and all(f"<td>{each}</td>" in page.read_text() for each in shown)
