import json
from email import message_from_bytes, policy

import polars as pl
import pytest

import jobs
from fraudjob import Job
from fraudjob.job.admin.actions import promote
from fraudjob.job.admin.log import read_log
from fraudjob.job.admin.status import models, status
from fraudjob.settings.hints import HINTS
from jobs import CARDS, configure, kinds, run, send, train_now

MANUAL = {"promote": "manual"}


def test_a_challenger_waits_and_scores_in_the_shadow_until_it_is_signed_off(card_job, card_rows):
    configure(card_job, CARDS, training=MANUAL | {"seed": 1})
    summary = train_now(card_job)
    assert (summary.model.version, summary.model.waiting) == (1, 2) and summary.shadow.rows
    assert jobs.finding(summary, "settings_not_in_force").command == "fraudjob promote 2"
    [told] = (each for each in summary.findings if each.kind in ("challenger", "awaits_sign_off"))
    assert told.command == "fraudjob promote 2"

    send(card_job, "more.csv", later := jobs.days_of(card_rows, 45, 59))
    summary = run(card_job)
    old, new = (Job(card_job).score(later, model=version)["flag"] for version in (1, 2))
    shadow = summary.shadow
    assert {*jobs.scores(card_job)["model"]} == {1} and shadow.rows == later.height
    assert (shadow.newly_flagged, shadow.no_longer_flagged) == pytest.approx(
        ((new > old).sum(), (old > new).sum()), abs=0.1 * (new != old).sum()
    )
    assert shadow.matured_versions == [2] and shadow.matured.ours.flagged.positives > 0
    mail = message_from_bytes((card_job / summary.email).read_bytes(), policy=policy.default)
    for body in (mail.get_body([kind]).get_content() for kind in ("plain", "html")):
        assert "fraudjob promote 2" in body and "v2 would flag" in body and "v2 catches" in body
    assert [each.waiting for each in models(card_job)] == [False, True]

    promote(card_job, 2, "risk committee", "minutes of May")
    summary, entry = run(card_job), read_log(card_job)[-1]
    assert (summary.model.version, summary.model.waiting, summary.shadow) == (2, None, None)
    assert (entry.version, entry.by, entry.reason) == (2, "risk committee", "minutes of May")


@pytest.mark.parametrize(("training", "champion"), [({}, 1), ({"promote": "auto"}, 2)])
def test_for_loans_only_the_first_model_goes_live_by_itself(tmp_path, training, champion):
    job, book = configure(tmp_path, jobs.LOANS, training=training), jobs.loan_book()
    send(job, "book.csv", book)
    assert run(job).model.version == 1
    summary = train_now(job)
    assert (summary.model.version, summary.verdict) == (champion, "ok")
    decisions = Job(job).score(book.tail(300)).select("flag", "decision").unique().rows()
    assert sorted(decisions) == [(0, "approve"), (1, "decline")]


def test_a_rollback_stands_until_a_person_lifts_it(card_job):
    assert train_now(card_job).model.version == 2
    assert "wait for sign-off" in promote(card_job, 1)
    model = train_now(card_job).model
    assert (model.version, model.waiting, status(card_job).rolled_back) == (1, 3, 2)
    promote(card_job, 3)
    assert train_now(card_job).model.version == 4


def test_nothing_is_scored_unsigned_when_the_champion_has_lost_a_column(card_job, card_rows):
    configure(card_job, CARDS, training=MANUAL, columns={"ignore": ["channel"]})
    send(card_job, "45.csv", jobs.new_day(card_rows, 45))
    for _ in range(2):
        summary = run(card_job)
        assert "awaits_sign_off" in kinds(summary) and not summary.queue
    assert len(models(card_job)) == 2
    promote(card_job, 2)
    assert run(card_job).queue.scored == jobs.new_day(card_rows, 45).height


def test_the_log_only_grows_and_says_who_and_why(card_job, card_rows, in_process):
    run(card_job)
    before = read_log(card_job)
    with (card_job / "fraudjob.toml").open("a") as settings:
        settings.write("\n[decision]\ncap = 50  # two analysts are on leave\n")
        settings.write('[email]\noauth_scope = "https://ann:secret@example.com/mail"\n')
    send(card_job, "cents.csv", jobs.in_cents(jobs.new_day(card_rows, 45)))
    for _ in range(2):
        run(card_job)
    in_process("discard", "cents.csv", "--by", "ops", "--reason", "resent", "--job", card_job)
    entries = json.loads(in_process("log", "--json", "--job", card_job).stdout)
    new = pl.DataFrame(entries[len(before) :])
    assert read_log(card_job)[: len(before)] == before and "secret" not in str(entries)
    assert new["kind"].to_list() == ["policy", "settings", "hold", "hold"]
    assert new.select("change", "reason").row(0) == (
        "decision.cap: not set to 50",
        "two analysts are on leave",
    )
    assert new.select("change", "by", "reason").row(3) == (
        "cents.csv is discarded",
        "ops",
        "resent",
    )
    assert "Why: resent" in in_process("log", "--job", card_job).stdout


def test_a_comment_that_init_wrote_is_no_reason_for_a_change(card_job):
    run(card_job)
    with (card_job / "fraudjob.toml").open("a") as settings:
        settings.write(f'\n[decision]\nrule = "f1"  # {HINTS["decision.rule"]}\n')
    run(card_job)
    entry = [each for each in read_log(card_job) if "decision.rule" in each.change][-1]
    assert entry.change.endswith('"f1"') and not entry.reason
