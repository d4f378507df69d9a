from datetime import datetime, timedelta

import polars as pl
import pytest
from fraudjob.flows.backtest import backtest

from fraudjob.errors import UsageError
from fraudjob.job.score import step
from jobs import CARDS, START, configure, days_of, finding, kinds, new_day, run, scores, send

NTH = pl.int_range(pl.len())
OURS = pl.col("payment_id").str.starts_with("A")


def with_attack(day, size=20, at=timedelta(45, hours=3), minutes=30, amount=1.0):
    """Add a run of tiny payments by new cards at one terminal."""
    start = datetime.combine(START, datetime.min.time()) + at
    added = day.sample(size, with_replacement=True, seed=0).with_columns(
        payment_id=pl.format("A{}", NTH),
        paid_at=start + pl.duration(seconds=NTH * minutes * 60 // size),
        customer_id=pl.format("stolen{}", NTH),
        terminal_id=pl.lit("T1007"),
        amount=amount,
    )
    return pl.concat([day, added]).sort("paid_at")


def queue_of(job, summary):
    return pl.read_csv(job / summary.queue.path, infer_schema=False)


def test_an_attack_is_the_first_case_and_the_only_finding(card_job, card_rows, in_process):
    send(card_job, "day.csv", with_attack(new_day(card_rows, 45), 40))
    summary = run(card_job)
    ours = queue_of(card_job, summary).filter(OURS).select("case", "decision", "rule")
    assert ours.rows() == [("1", "review", "attack: card testing")] * 40
    (attack,) = summary.health.attacks
    assert (attack.column, attack.rows, attack.flagged, attack.value) == ("terminal_id", 40, 40, 40)
    assert kinds(summary) == ["attack"]
    assert (summary.queue.by_attacks, summary.queue.by_rules) == (40, 0)
    page = (card_job / summary.queue.cases_path).read_text()
    assert page.count(">Attack<") == 1 and "terminal_id T1007" in page and attack.title in page
    for path in (
        summary.report,
        summary.email,
        summary.report.replace("report.html", "summary.json"),
    ):
        text = (card_job / path).read_text()
        assert "tiny" in text and "T1007" not in text and "stolen1" not in text
    assert "An attack that it" in in_process("explain", "A3", "--job", card_job).stdout
    send(card_job, "next.csv", new_day(card_rows, 46))
    assert kinds(run(card_job)) == []


def test_an_attack_is_no_news_when_its_labels_come(card_job, card_rows):
    day = with_attack(days_of(card_rows, 45), 60)
    send(
        card_job, "day.csv", day.with_columns(is_fraud=pl.when(OURS).then(1).otherwise("is_fraud"))
    )
    run(card_job)
    send(card_job, "week.csv", days_of(card_rows, 46, 53))
    summary = run(card_job)
    assert summary.health.performance.latest.span.positives > 60 and kinds(summary) == []


def test_rules_come_first_and_the_cap_cuts_no_attack(card_job, card_rows):
    rules = [
        {"name": "known", "when": "customer_id = 'stolen1'", "action": "allow"},
        {"name": "listed", "when": "customer_id = 'stolen2'", "action": "block"},
        {"name": "large", "when": "amount > 100", "action": "review"},
    ]
    configure(card_job, CARDS, rules=rules, decision={"cap": 3})
    send(card_job, "day.csv", with_attack(new_day(card_rows, 45)))
    summary = run(card_job)
    queue, (attack,) = queue_of(card_job, summary), summary.health.attacks
    assert (attack.flagged, attack.allowed, queue.filter(~OURS).height) == (19, 1, 3)
    assert queue.filter(payment_id="A2").select("decision", "rule").row(0) == ("block", "listed")
    assert queue.filter(OURS)["case"].to_list() == ["1"] * 19


def test_an_attack_that_a_rule_allows_is_a_note(card_job, card_rows):
    rules = [{"name": "our tests", "when": "terminal_id = 'T1007'", "action": "allow"}]
    send(configure(card_job, CARDS, rules=rules), "day.csv", with_attack(new_day(card_rows, 45)))
    assert finding(run(card_job), "attack").level == "info"


def test_it_can_be_turned_off(card_job, card_rows):
    configure(card_job, CARDS, decision={"attacks": False})
    send(card_job, "day.csv", with_attack(new_day(card_rows, 45)))
    summary = run(card_job)
    assert summary.health.attacks == [] and summary.queue.by_attacks == 0


def test_a_rule_cannot_pass_for_an_attack(card_job):
    configure(
        card_job, CARDS, rules=[{"name": "attack: x", "when": "score > 0", "action": "review"}]
    )
    with pytest.raises(UsageError, match="another name"):
        run(card_job)


def send_over_midnight(job, card_rows, between=lambda: None):
    rows = with_attack(days_of(card_rows, 45, 46), at=timedelta(46, minutes=-15))
    send(job, "a.csv", new_day(rows, 45))
    between()
    send(job, "b.csv", new_day(rows, 46))


def test_an_attack_over_two_runs_is_found_by_the_second(card_job, card_rows):
    send_over_midnight(card_job, card_rows, lambda: run(card_job))
    (attack,) = run(card_job).health.attacks
    assert (attack.earlier_rows, attack.flagged) == (10, 10)


def test_an_attack_over_two_files_is_one_case_though_the_run_is_killed(
    card_job, card_rows, monkeypatch
):
    send_over_midnight(card_job, card_rows)
    score_file = step._write

    def killed_at_the_second(run, work, file, *rest):
        if file.name == "b.csv":
            raise KeyboardInterrupt
        return score_file(run, work, file, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(step, "_write", killed_at_the_second)
        patch.setattr(step, "_GROUP_ROWS", 1)
        run(card_job)
    summary = run(card_job)
    assert [(each.rows, each.earlier_rows) for each in summary.health.attacks] == [(20, 0)]
    assert queue_of(card_job, summary).filter(OURS)["case"].to_list() == ["1"] * 20


@pytest.mark.parametrize(("size", "amount"), [(120, 0.0), (130, 0.01), (4000, 0.5)])
def test_a_flood_is_no_data_fault(card_job, card_rows, size, amount):
    send(card_job, "day.csv", with_attack(new_day(card_rows, 45), size, amount=amount))
    summary = run(card_job)
    assert (kinds(summary), summary.health.attacks[0].flagged) == (["attack"], size)


FAULTS = {
    "cents": pl.col("amount") * pl.when(OURS).then(1).otherwise(100),
    "one channel's unit": pl.col("amount") / pl.when(channel="online").then(1000).otherwise(1),
    "one terminal for all": pl.lit("T1007").alias("terminal_id"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_attack_excuses_no_real_fault(card_job, card_rows, fault):
    send(card_job, "day.csv", with_attack(new_day(card_rows, 45)).with_columns(FAULTS[fault]))
    assert run(card_job).verdict == "held"


def test_the_first_run_and_a_backtest_find_it(tmp_path, card_rows):
    send(configure(tmp_path, CARDS), "all.csv", with_attack(days_of(card_rows, 0, 45)))
    assert [each.flagged for each in run(tmp_path).health.attacks] == [20]
    replayed = (tmp_path / backtest(tmp_path, START + timedelta(45)).report).parent
    assert scores(replayed).filter(OURS)["rule"].to_list() == ["attack: card testing"] * 20


def test_a_job_without_labels_marks_it_among_the_anomalies(tmp_path, card_rows):
    configure(tmp_path, CARDS, columns={"label": None}, labels=None)
    send(tmp_path, "all.csv", with_attack(days_of(card_rows, 30, 45)).drop("is_fraud"))
    summary = run(tmp_path)
    marked = pl.read_csv(tmp_path / summary.files[0].anomalies, infer_schema=False)
    assert marked.filter(OURS)["rule"].to_list() == ["attack: card testing"] * 20
    assert "marked in the file of anomalies" in finding(summary, "attack").message
    assert run(tmp_path).health.attacks == []


def test_a_later_file_of_nothing_but_an_attack_is_scored_though_the_cap_is_full(
    card_job, card_rows
):
    rules, day = (
        [{"name": "large", "when": "amount > 100", "action": "review"}],
        new_day(card_rows, 45),
    )
    send(configure(card_job, CARDS, rules=rules, decision={"cap": 3}), "day.csv", day)
    assert run(card_job).queue.capped
    send(card_job, "late.csv", with_attack(day, amount=0.5 + NTH / 100).filter(OURS))
    summary = run(card_job)
    assert (summary.verdict, summary.queue.flagged, summary.queue.cases) == ("attention", 20, 1)
