import grp
import json
import os
import shlex
import stat
from datetime import timedelta
from email import message_from_bytes, policy

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.backtest import backtest

import jobs
from fraudjob import Job
from fraudjob.disk import replacing_privately
from fraudjob.errors import UsageError
from fraudjob.privacy import mask

CARD = "4111111111111111"
GROUP = grp.getgrgid(os.getgroups()[-1] if os.getgroups() else os.getegid())


def all_that_is_shown(job):
    """The text of every page but the private one, summary and mail, and every name in out/."""
    texts = [str(path.relative_to(job)) for path in job.glob("out/**/*")]
    texts += [path.read_text() for end in ("html", "json") for path in job.rglob(f"*.{end}")
              if path.name not in ("model.json", "trees.json", "cases.html")]  # fmt: skip
    for path in job.rglob("*.eml"):
        mail = message_from_bytes(path.read_bytes(), policy=policy.default)
        texts += [mail["Subject"], mail.get_body(("plain",)).get_content()]
        texts += [mail.get_body(("html",)).get_content()]
    return "\n".join(texts)


def with_people(rows, column):
    """Add 200 customers' names, a town of two customers, and a country of many."""
    number = pl.col("customer_id").rank("dense") % 200
    return rows.with_columns(
        pl.format("Zelda Quill{}", number).alias(column),
        town=pl.when(pl.col("customer_id").rank("dense") <= 2)
        .then(pl.lit("Tinyville"))
        .otherwise(pl.lit("Bigton")),
        land=pl.when(number % 2 == 0).then(pl.lit("FR")).otherwise(pl.lit("DE")),
    )


@pytest.mark.parametrize(
    "name",
    [
        f"2026-05-21-{CARD}.csv",
        f"{CARD}-2026-05-21.csv",
        f"2026-05-21.{CARD}.csv",
        f"20260521{CARD}.csv",
        f"v2.{CARD}",
        "2026_05_21_4111_1111_1111_1111.csv",
        "21 4111 1111 1111 1111 05.csv",
        "3782-822463-10005.csv",
        "ann.quill@example.com",
        "in/ann.quill%40example.com/day.csv",
        "export_o'quill@example.co.uk_2.csv.gz",
    ],
)
def test_a_card_or_an_address_is_masked_wherever_it_stands_in_a_name(name):
    shown = mask(name)
    assert "1111" not in shown and "822463" not in shown and "quill" not in shown
    assert mask(shown) == shown


@pytest.mark.parametrize(
    "text", ["20260521120005.csv", "2026-05-21_12-00-05.csv", f"threshold 0.{CARD}, seed 0"]
)
def test_dates_and_fractions_are_not_masked(text):
    assert mask(text) == text


def test_masked_files_are_settled_by_the_commands_that_are_shown(card_job, card_rows, in_process):
    names = [f"2026-05-21-{CARD}.csv", "2026-05-21-5555555555554444.csv", "quill@example.com.csv"]
    for day, name in enumerate(names, 45):
        jobs.send(card_job, name, jobs.days_of(card_rows, day).with_columns(pl.col("amount") * 100))
    ran = in_process("run", "--job", card_job)
    findings = json.loads(max(card_job.glob("out/*/summary.json")).read_text())["findings"]
    commands = dict.fromkeys(f["command"] for f in findings if f["level"] == "held")
    assert len(commands) == 3 and Job(card_job).run().verdict == "held"
    said = [ran, in_process("status", "--job", card_job)]
    for command, verb in zip(commands, ("release", "discard", "release"), strict=True):
        said.append(in_process(verb, shlex.split(command)[-1], "--job", card_job))
        assert said[-1].returncode == 0
    said.append(in_process("run", "--job", card_job))
    assert len(list(card_job.glob("out/*0004/scores/*"))) == 2
    shown = all_that_is_shown(card_job) + "".join(each.stdout + each.stderr for each in said)
    assert "2026-05-21-[card number].csv" in shown
    assert [text for text in (CARD, "5555555555554444", "quill") if text in shown] == []


@pytest.mark.parametrize(
    ("column", "entities"),
    [
        ("cardholder", ["customer_id", "terminal_id"]),
        ("x7", ["customer_id"]),
        ("x7", ["terminal_id"]),
        ("x7", []),
    ],
)
def test_a_job_names_no_level_that_could_be_a_person(tmp_path, card_rows, column, entities):
    rows, deep = with_people(card_rows, column), column == "cardholder"
    roles = {"entities": entities, "segments": [column, "land", "town"]}
    job = jobs.configure(tmp_path, jobs.CARDS, columns=roles, profile={"deep": deep})
    jobs.send(job, "history.csv", jobs.days_of(rows, 0, 44))
    assert bool(Job(job).run().deep_profile) == deep
    later = jobs.days_of(rows, 45, 59)
    busy = pl.col("customer_id") == later["customer_id"].mode().min()
    renamed = pl.when(busy).then(pl.lit("Newt Quill")).otherwise(column).alias(column)
    jobs.send(job, "later.csv", later.with_columns(renamed))
    summary = Job(job).run()
    assert {each.name for each in summary.health.performance.segments["land"]} == {"FR", "DE"}
    shown = all_that_is_shown(job)
    assert "quill" not in shown.lower() and "Bigton" in shown
    if "customer_id" in entities:
        assert "tinyville" not in shown.lower()


@pytest.mark.parametrize("column", ["cardholder", "x7"])
def test_profile_and_drift_name_no_person(tmp_path, card_rows, in_process, column):
    rows = with_people(card_rows, column).select(column, "land", "amount")
    rows.write_csv(before := tmp_path / "before.csv")
    newcomer = pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("Newt Quill")).otherwise(column)
    rows.with_columns(newcomer.alias(column)).write_csv(after := tmp_path / "after.csv")
    for command in (["profile", after], ["drift", before, after]):
        ended = in_process(*command, "--json", "--out", page := tmp_path / "page.html")
        shown = ended.stdout + ended.stderr + page.read_text()
        assert '"FR"' in shown and "quill" not in shown.lower()
    for command in (["profile", before], ["init", before, "--job", tmp_path / "job"]):
        ended = in_process(*command, "--label", column)
        assert ended.returncode and "quill" not in ended.stderr.lower()


@pytest.mark.parametrize(
    "line",
    [
        "20260521{card}{name:<20}{amount:08d}",
        "{name:<20}{card}  2026-05-21  {amount}.50",
        "{name:<20}{amount}.50",
        "{name},Paris,web,{amount}",
        "{name};{amount} Mill Road;Leeds",
        "{name}|u{amount}@example.com",
    ],
)
def test_a_first_record_is_never_shown_as_column_names(tmp_path, card_job, in_process, line):
    random = np.random.default_rng(0)
    people = ["Zelda Quill", *("".join(random.choice(list("abcdef"), 7)) for _ in range(59))]
    lines = [line.format(card=CARD, name=name, amount=10 + n) for n, name in enumerate(people)]
    (path := card_job / "inbox" / "bare.txt").write_text("\n".join(lines) + "\n")
    for command in (
        ["profile", path],
        ["drift", path, path],
        ["evaluate", path, "--label", "y", "--score", "p"],
        ["init", path, "--job", tmp_path / "new"],
    ):
        ended = in_process(*command)
        assert ended.returncode and "no row of column names" in ended.stderr
        assert "quill" not in (ended.stdout + ended.stderr).lower()


@pytest.fixture
def open_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.usefixtures("open_umask")
@pytest.mark.parametrize(("group", "mode"), [(None, 0o600), (GROUP.gr_name, 0o640)])
def test_files_of_rows_are_for_the_owner_or_one_group(tmp_path, card_rows, in_process, group, mode):
    scores = {"publish": "published"} | ({"group": group} if group else {})
    job = jobs.configure(tmp_path, jobs.CARDS, scores=scores, email={"attach_queue": True})
    jobs.send(job, "first.csv", jobs.days_of(card_rows, 0))
    Job(job).run()
    jobs.send(job, "history.csv", jobs.days_of(card_rows, 1, 44))
    Job(job).run()
    day = jobs.send(job, "day.csv", jobs.days_of(card_rows, 45))
    day.write_text(day.read_text() + "too,few\n")
    summary = Job(job).run()
    assert in_process("score", day, "--out", job / "own" / "s.csv", "--job", job).returncode == 0
    backtest(job, jobs.START + timedelta(45))
    assert in_process("discard", "day.csv", "--job", job).returncode == 0
    kinds = ("scores/*", "queue.csv", "cases.html", "rejects/*", "anomalies/*", "withdrawn/*")
    patterns = [*(f"out/*/{kind}" for kind in kinds), "published/*", "own/*", summary.email]
    patterns += [f"out/backtest-*/out/*/{kind}" for kind in ("scores/*", "*.csv", "*.eml")]
    patterns.append("out/backtest-*/out/*/cases.html")
    for pattern in patterns:
        found = [path.stat() for path in job.glob(pattern)]
        assert {stat.S_IMODE(each.st_mode) for each in found} == {mode}, pattern
        assert not group or {each.st_gid for each in found} == {GROUP.gr_gid}
    assert stat.S_IMODE((job / summary.report).stat().st_mode) == 0o644


@pytest.mark.usefixtures("open_umask")
def test_a_file_is_private_before_its_first_byte_even_after_a_kill(tmp_path):
    (tmp_path / ".a.csv.partial").write_text("left by a kill")
    with replacing_privately(tmp_path / "a.csv") as partial:
        assert (stat.S_IMODE(partial.stat().st_mode), partial.stat().st_size) == (0o600, 0)


def test_an_unknown_group_is_refused_before_any_work(tmp_path):
    with pytest.raises(UsageError, match=r'scores\.group: this system has no group "no such"'):
        Job(jobs.configure(tmp_path, jobs.CARDS, scores={"group": "no such"}))
