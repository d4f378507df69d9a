from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.backtest import backtest

import jobs
from fraudjob import Job
from fraudjob.errors import FileRefused
from fraudjob.job.admin.log import read_log
from fraudjob.job.policy.trial import rule_names, try_rules
from fraudjob.job.verify.repair import check
from jobs import CARDS, START, configure, kinds, new_day, run, send

STOLEN = ["C10003", "C10007", "C10011"]
RULES = [
    {"name": "stolen", "list": "stolen.csv", "action": "block"},
    {"name": "small", "when": "amount < 15 AND channel <> 'Online'", "action": "allow"},
    {"name": "large", "when": "amount > 150", "action": "review"},
]
BY_HAND = pl.coalesce(
    pl.when(pl.col("customer_id").is_in(STOLEN)).then(pl.lit("stolen")),
    pl.when(pl.col("amount") < 15, pl.col("channel") != "online").then(pl.lit("small")),
    pl.when(pl.col("amount") > 150).then(pl.lit("large")),
).alias("expected")


@pytest.fixture
def job(card_job):
    (card_job / "stolen.csv").write_text("\n".join(["customer_id", *STOLEN]))
    return configure(card_job, CARDS, rules=RULES)


def issued(job, rows, summary):
    scores = jobs.scores(job).select("payment_id", "score", "flag", "decision", "rule", "reason_1")
    alert = pl.col("score") >= summary.model.threshold
    return rows.join(scores, "payment_id").with_columns(BY_HAND, alert=alert)


def decided_by(job, rows, rule, **settings):
    configure(job, CARDS, rules=[{"name": "x", "action": "review"} | rule], **settings)
    send(job, "new.csv", rows)
    summary = run(job)
    assert summary.verdict != "failed", summary.findings
    scores = pl.read_csv(job / summary.files[0].scores, infer_schema=False)
    return {*scores.filter(rule="x")["payment_id"]}


def test_the_first_rule_that_matches_decides_and_its_figures_are_right(job, card_rows):
    send(job, "more.csv", later := jobs.days_of(card_rows, 45, 59))
    summary = run(job)
    rows = issued(job, later, summary)
    assert rows["rule"].equals(rows["expected"], check_names=False)
    actions = {"stolen": "block", "small": "allow", "large": "review"}
    by_model = pl.when("alert").then(pl.lit("review")).otherwise(pl.lit("allow"))
    wanted = pl.col("expected").replace_strict(actions, default=by_model)
    assert rows.filter(pl.col("decision") != wanted).is_empty()
    assert (rows["flag"] == (rows["decision"] != "allow")).all()
    assert rows.filter(~pl.col("alert"))["reason_1"].is_null().all()
    queue = summary.queue
    assert queue.blocked == rows.filter(rule="stolen").height
    assert queue.by_rules == rows.filter(pl.col("rule").is_not_null(), flag=1).height

    mature = rows.filter(pl.col("paid_at") <= summary.labels.mature_to)
    for found in summary.health.rules:
        hits = mature.filter(expected=found.name)
        changed = hits.filter(alert=found.name == "small")
        assert found.hits == rows.filter(expected=found.name).height > 0
        assert found.mature.precision.value == pytest.approx(hits["is_fraud"].mean())
        assert dict(found.mature.changed) == pytest.approx(
            {"rows": changed.height, "positives": changed["is_fraud"].sum()}
            | {"value": changed.filter(is_fraud=1)["amount"].sum()}
        )
    assert summary.health.rules[2].matches == rows.filter(pl.col("amount") > 150).height


def test_rules_are_tried_on_history_and_change_nothing(job, card_rows):
    before, trial = jobs.state_files(job), try_rules(job)
    mature = card_rows.filter(pl.col("paid_at") <= trial.history.end).with_columns(BY_HAND)
    for found in trial.rules:
        hits = mature.filter(expected=found.name)
        assert (found.hits, found.mature.decided.positives) == (len(hits), hits["is_fraud"].sum())
    [alone] = try_rules(job, "amount > 150").rules
    assert alone.hits == mature.filter(pl.col("amount") > 150).height
    # Only the test block has honest scores yet, and a rule on them adds nothing to the model.
    [on_scores] = try_rules(job, "score > 0.9").rules
    assert trial.history.start < trial.scored.start and 0 < on_scores.hits < trial.scored.rows
    assert on_scores.mature.changed.rows == 0 and jobs.state_files(job) == before


def test_a_rule_reads_features_that_the_model_may_lack(card_job, card_rows):
    day = new_day(card_rows, 45)
    assert "customer_id.count_10m" in rule_names(card_job)
    hit = decided_by(card_job, day, {"when": "customer_id.count_10m >= 1"})
    gap = pl.col("paid_at").diff().over("customer_id")
    soon = card_rows.filter(gap.is_between(timedelta(0), timedelta(minutes=10), "right"))
    assert hit == {*soon["payment_id"]} & {*day["payment_id"]} and hit
    assert {*Job(card_job).score(day).filter(rule="x")["payment_id"]} == hit


def test_a_rule_reads_the_id_the_local_time_and_an_ignored_column(card_job, card_rows):
    day = new_day(card_rows, 45)
    when = "date_part('hour', paid_at) = 9 AND merchant = 'grocery' OR payment_id = '{}'"
    changes = {"timezone": "Asia/Tokyo", "columns": {"ignore": ["merchant"]}}
    hit = decided_by(card_job, day, {"when": when.format(day["payment_id"][0])}, **changes)
    wanted = day.filter(pl.col("paid_at").dt.hour() == 9, merchant="grocery")["payment_id"]
    assert hit == {*wanted, day["payment_id"][0]} and len(wanted)


@pytest.mark.parametrize(
    "when",
    [
        "merchant IN ('GROCERY') AND customer_id LIKE 'C1%'",
        "upper(merchant) = 'GROCERY' AND paid_at > '2026-04-01T00:00:00'",
        "regexp_like(merchant, '^GROC\\D+$')",
    ],
)
def test_text_is_compared_whatever_its_case(card_job, card_rows, when):
    day = new_day(card_rows, 45)
    assert decided_by(card_job, day, {"when": when}) == {
        *day.filter(merchant="grocery")["payment_id"]
    }


def test_a_rule_ends_with_its_last_day(card_job, card_rows):
    rule = {"when": "amount > 150", "until": START + timedelta(45)}
    hit = decided_by(card_job, jobs.days_of(card_rows, 45, 46), rule)
    assert hit == {*new_day(card_rows, 45).filter(pl.col("amount") > 150)["payment_id"]}


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfCustomer ID\r\n C10003 \r\n\r\nC10007\r\n",
        b"note;customer_id;amount\nlost;C10003;1,5\nstolen;C10007;2\n",
        "customer_id\nC10003\nC10007\n".encode("utf-16"),
        b"customer_id\n",
    ],
)
def test_lists_as_people_save_them(card_job, card_rows, saved):
    (card_job / "list.csv").write_bytes(saved)
    day, listed = new_day(card_rows, 45), STOLEN[:2] * (len(saved) > 12)
    wanted = day.filter(pl.col("customer_id").is_in(listed))["payment_id"]
    assert decided_by(card_job, day, {"list": "list.csv"}) == {*wanted}


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ({"when": "amuont > 5"}, 'Did you mean "amount"?'),
        ({"when": "amount + 5"}, "true or false"),
        ({"when": "amount >"}, 'rule "x"'),
        ({"when": "channel > 5"}, 'rule "x"'),
        ({"when": 'channel = "FR"'}, "single quotes"),
        ({"when": "is_fraud = 1"}, "tells the outcome"),
        ({"when": "amount > avg(amount)"}, "avg()"),
        ({"when": "amount IN (SELECT a FROM read_csv('stolen.csv'))"}, "read_csv()"),
        ({"list": "missing.csv"}, "is not a file"),
        ({"list": "headless.csv"}, "names its column"),
        ({"list": "two.csv"}, "say which is meant"),
        ({"list": "rounded.csv"}, "rounded"),
        ({"when": "customer_id = 'C10003' AND"}, 'rule "x", when: it is not valid SQL'),
        ({}, "needs when, or list"),
        ({"when": "amount > 5", "action": "stop"}, "action"),
    ],
    ids=str,
)
def test_a_mistake_is_a_settings_error_and_no_row_is_scored(
    job, card_rows, in_process, rule, named
):
    (job / "headless.csv").write_text("C10003\nC10007\n")
    (job / "two.csv").write_text("customer_id,terminal_id\nC10003,T1\n")
    (job / "rounded.csv").write_text("customer_id\n4.11111E+15\n")
    configure(job, CARDS, rules=[{"name": "x", "action": "block"} | rule])
    send(job, "45.csv", day := new_day(card_rows, 45))
    before = jobs.scores(job).height
    ended = in_process("run", "--job", job)
    said = ended.stdout + ended.stderr
    assert ended.returncode == 2 and named in said and "C10003" not in said
    assert jobs.scores(job).height == before
    assert run(configure(job, CARDS)).queue.scored == day.height


def test_a_rule_that_surges_is_told_from_the_model(card_job, card_rows):
    (listed := card_job / "list.csv").write_text("customer_id\nC10003\n")
    configure(card_job, CARDS, rules=[{"name": "x", "list": "list.csv", "action": "block"}])
    for day in (45, 46, 47):
        if day == 47:
            card_rows.select("customer_id").unique().write_csv(listed)
        send(card_job, f"{day}.csv", jobs.days_of(card_rows, day))
        assert kinds(run(card_job)) == ["rule_surge"] * (day == 47)
    assert read_log(card_job)[-1].change.startswith('list of rule "x": SHA-256')


def test_no_customer_in_a_rule_reaches_a_page_or_the_summary(card_job, card_rows):
    decided_by(card_job, new_day(card_rows, 45), {"when": "customer_id = 'C10003'"})
    pages = [path for kind in ("html", "json", "eml") for path in card_job.glob(f"out/*/*.{kind}")]
    pages = [path for path in pages if path.name != "cases.html"]  # which is private
    assert pages and not any("C10003" in path.read_text() for path in pages)


def test_rows_that_lack_a_rules_column_are_refused(card_job, card_rows):
    rule = {"name": "x", "when": "payment_id = 'P1'", "action": "block"}
    with pytest.raises(FileRefused, match='needs the column "payment_id"'):
        Job(configure(card_job, CARDS, rules=[rule])).score(
            new_day(card_rows, 45).drop("payment_id")
        )


def test_repaired_scores_keep_their_rules(job, card_rows):
    send(job, "more.csv", jobs.days_of(card_rows, 45, 59))
    before = run(job).health.rules
    max(job.glob("state/scores/*/0.parquet")).unlink()
    (job / "state/models/v1/test-scores.parquet").write_bytes(b"")
    assert not check(job, repair=True).damaged
    after = run(job)
    assert after.model.version == 1
    assert [each.mature for each in after.health.rules] == [each.mature for each in before]


def test_a_backtest_replays_rules_and_opens_with_the_incumbent(tmp_path, card_rows):
    rows = jobs.days_of(card_rows, 0, 49).with_columns(vendor=pl.col("amount").log().round(1))
    (tmp_path / "stolen.csv").write_text("\n".join(["customer_id", *STOLEN]))
    job = configure(tmp_path, CARDS, rules=RULES, columns={"incumbent": "vendor"})
    send(job, "history.csv", rows)
    assert "vendor" not in run(job).model.inputs
    result = backtest(job, START + timedelta(40), START + timedelta(41))
    judged = jobs.days_of(rows, 40, 41).with_columns(BY_HAND)
    for found in result.rules:
        assert found.mature.decided.rows == judged.filter(expected=found.name).height
    ours, theirs = result.incumbent.ours.flagged, result.incumbent.theirs.flagged
    assert ours.rows == pytest.approx(theirs.rows) == result.overall.alerts
    assert ours.value == pytest.approx(result.overall.money.caught)
    assert "<h1>With " in (job / result.report).read_text()
