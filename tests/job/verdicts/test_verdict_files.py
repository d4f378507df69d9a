import os
import shutil
import tomllib
from datetime import timedelta

import polars as pl
import pytest
from xlsxwriter import Workbook

import jobs
from fraudjob.columns import ID, ROW, VERDICT
from fraudjob.commands.init.toml import render
from fraudjob.job.admin import retention
from fraudjob.job.admin.actions import discard, release
from fraudjob.job.context import open_job, wall_clock
from fraudjob.job.dataset import Dataset
from fraudjob.job.explain.explanation import explain_row
from fraudjob.job.ingest import verdicts as ingesting
from fraudjob.job.verify.repair import check
from fraudjob.settings import Settings, Source
from jobs import finding, kinds, run, send

LONG = 412345678901234500
IDS = ["0071", "71", "0072", "=a1", str(LONG), str(LONG + 1), str(LONG + 77), "x9"]
SETTINGS = {"columns": {"id": "id", "time": "at"}, "source": {"verdicts": "verdicts"}}
EVENTS = pl.DataFrame({"id": IDS, "at": [f"2026-03-02 10:0{n}:00" for n in range(8)], "n": 1})
QUEUE = EVENTS.with_columns(source_row=pl.int_range(2, 10), source_file=pl.lit("day.csv"))


@pytest.fixture(scope="module")
def stored_job(tmp_path_factory):
    job = jobs.configure(tmp_path_factory.mktemp("verdicts"), SETTINGS)
    (job / "verdicts").mkdir()
    send(job, "day.csv", EVENTS)
    run(job)
    return job


@pytest.fixture
def job(stored_job, tmp_path):
    return shutil.copytree(stored_job, tmp_path / "job")


def hand_back(job, verdicts, name="queue.csv", queue=QUEUE):
    send(
        job,
        name,
        queue.with_columns(
            verdict=pl.Series(verdicts).extend_constant(None, len(queue) - len(verdicts))
        ),
        "verdicts",
    )
    return run(job)


def in_force(job):
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        if (found := data.labelled().verdicts) is None:
            return {}
        return dict(data.widen(found.unique(ROW, keep="last"), [ID]).select(ID, VERDICT).rows())


def test_file_and_line_find_rows_whose_ids_a_spreadsheet_has_spoilt(job):
    spoilt = ["71", "71", "72", "'=a1", "4,12346E+17", "412345678901234000", str(LONG), "x9"]
    words = ["Fraud", "not fraud", "TP", "OK ", "confirmed fraud", "false positive", "1", "?"]
    queue = QUEUE.with_columns(id=pl.Series(spoilt), at=pl.lit("2.3.26"), Verdict=pl.Series(words))
    text = queue.reverse().select(reversed(queue.columns)).write_csv(separator=";")
    (job / "verdicts/queue.csv").write_text(text, encoding="utf-16")
    assert kinds(run(job)) == []
    assert in_force(job) == dict(zip(IDS, [1, 0, 1, 0, 1, 0, 1, None], strict=True))


def test_a_workbook_that_holds_the_ids_as_numbers_is_read(job):
    queue = QUEUE[[0, 2, 5, 6]].with_columns(
        pl.col("id").cast(pl.Float64),
        pl.col("at").str.to_datetime(),
        verdict=pl.Series(["fraud", None, "genuine", "fraud"]),
    )
    queue.write_excel(job / "verdicts/queue.xlsx")
    account = next(each for each in run(job).files if each.role == "verdicts")
    assert (account.rows, account.accepted, account.rejected) == (3, 3, 0)
    assert in_force(job) == {"0071": 1, str(LONG + 1): 0, str(LONG + 77): 1}


def test_an_id_alone_is_used_only_if_it_can_mean_one_row(job):
    # LONG is a stored id, and also what its neighbours are rounded to.
    cells = ["71", "72", "'=a1", str(LONG), "4.12E+17", "nobody", "x9"]
    summary = hand_back(job, ["fraud"] * 7, queue=pl.DataFrame({"id": cells}))
    assert in_force(job) == {"0072": 1, "=a1": 1, "x9": 1}
    message = finding(summary, "unmatched_verdicts").message
    assert "4 of 7 verdicts" in message and "nobody" not in message
    assert pl.read_csv(job / summary.files[-1].rejects)["line"].to_list() == [2, 5, 6, 7]


@pytest.mark.parametrize("cell", ["987654321098765000", "9,87654E+17", "987.654.321.098.765.432"])
def test_a_rounded_id_alone_is_enough_where_no_other_rounds_to_it(job, cell):
    send(job, "more.csv", EVENTS.head(1).with_columns(id=pl.lit("987654321098765432")))
    hand_back(job, ["WAHR"], queue=pl.DataFrame({"id": [cell]}))
    assert in_force(job) == {"987654321098765432": 1}


def test_a_job_with_no_id_takes_verdicts_by_file_and_line(tmp_path):
    job = jobs.configure(tmp_path, SETTINGS, columns={"id": None})
    send(job, "day.csv", EVENTS)
    assert finding(run(job), "no_verdicts").level == "info"
    (job / "verdicts").mkdir()
    assert kinds(hand_back(job, [None, "fraud"])) == []
    assert [explain_row(job, line, "day.csv").verdict for line in "23"] == [None, "fraud"]


def test_a_folder_that_has_had_verdicts_is_missed(job):
    hand_back(job, ["fraud"])
    shutil.rmtree(job / "verdicts")
    assert run(job).verdict == "failed"


@pytest.mark.parametrize("place", ["inbox/", "sqlite:///cases.db"])
def test_verdicts_need_a_folder_of_their_own(place):
    with pytest.raises(ValueError, match="folder"):
        Source(verdicts=place)


def test_of_two_files_in_one_run_the_one_saved_last_stands(job):
    first = send(job, "queue.csv", QUEUE.with_columns(verdict=pl.lit("fraud")), "verdicts")
    os.utime(first, (1e9, 1e9))
    hand_back(job, ["genuine"], "queue (1).csv")
    assert [in_force(job)[each] for each in IDS[:2]] == [0, 1]


def test_rows_whose_empty_last_cell_was_left_off_are_no_fault(job):
    text = QUEUE.with_columns(verdict=pl.when(id="x9").then(pl.lit("fraud"))).write_csv()
    (job / "verdicts/queue.csv").write_text(text.replace(",\n", "\n"))
    assert kinds(run(job)) == [] and in_force(job) == {"x9": 1}


def test_a_workbook_may_have_other_sheets(job):
    with Workbook(job / "verdicts/queue.xlsx") as book:
        pl.DataFrame({"analyst": ["a", "b"], "done": [3, 4]}).write_excel(book, "Totals")
        QUEUE.tail(1).with_columns(verdict=True).write_excel(book, "queue")
    assert kinds(run(job)) == [] and in_force(job) == {"x9": 1}


def test_long_ids_that_were_kept_as_text_need_no_line(job):
    hand_back(job, ["fraud", "ok"], queue=QUEUE[4:6].select("id"))
    assert in_force(job) == {str(LONG): 1, str(LONG + 1): 0}


def test_a_line_does_not_stand_in_for_an_id_that_cannot_be_its_own(job):
    summary = hand_back(job, ["fraud"], queue=QUEUE.head(1).with_columns(id=pl.lit("other")))
    assert kinds(summary) == ["unmatched_verdicts"] and in_force(job) == {}


def test_file_and_line_do_without_the_id(job):
    hand_back(job, [None, "fraud"], queue=QUEUE.drop("id"))
    assert in_force(job) == {"71": 1}


def test_two_verdicts_on_one_row_are_both_left_out(job):
    summary = hand_back(job, ["fraud", "ok", "fraud", "fraud"], queue=QUEUE[[0, 0, 1, 1]])
    account = summary.files[-1]
    assert (account.rows, account.accepted, account.repeated, account.rejected) == (4, 1, 1, 2)
    assert in_force(job) == {"71": 1}


def test_an_unknown_word_is_named_and_counts_once_the_settings_give_its_meaning(job):
    summary = hand_back(job, ["fraud", "Stolen", "rang Mrs Li", "stolen"])
    message = finding(summary, "unknown_verdict").message
    assert '"stolen" (lines 3, 5), other text (line 4).' in message
    assert in_force(job) == {"0071": 1}
    jobs.configure(job, SETTINGS, source={"verdict_words": {"Stolen": "fraud"}})
    assert in_force(job) == {"0071": 1, "71": 1, "=a1": 1}


def test_a_column_of_names_is_not_quoted(job):
    summary = hand_back(job, ["Abara", "Berg", "Cruz", "Dubois", "Eze", "Fox"])
    assert "abara" not in finding(summary, "unknown_verdict").message.lower()


def test_a_file_without_the_column_is_refused_until_it_is_saved_with_it(job):
    hand_back(job, ["ok"])
    send(job, "queue.csv", QUEUE.with_columns(outcome=pl.lit("fraud")), "verdicts")
    assert 'no column "verdict"' in finding(run(job), "refused").message
    assert finding(hand_back(job, ["fraud"]), "hold_lifted")


def test_saving_again_adds_corrects_and_takes_back_but_a_blank_erases_nothing(job):
    hand_back(job, ["fraud", "fraud"])
    hand_back(job, ["genuine", None, "unsure", "fraud"])
    assert in_force(job) == {"0071": 0, "71": 1, "0072": None, "=a1": 1}
    hand_back(job, ["fraud", "fraud"])
    assert in_force(job)["0071"] == 1


def test_saving_again_does_not_undo_another_files_correction(job):
    hand_back(job, ["fraud"], "first.csv")
    hand_back(job, ["genuine"], "second.csv")
    hand_back(job, ["fraud", "fraud"], "first.csv")
    assert in_force(job) == {"0071": 0, "71": 1}


def test_a_verdict_file_is_discarded_and_released_like_any_other(job):
    hand_back(job, ["fraud"], "first.csv")
    hand_back(job, ["genuine"], "second.csv")
    discard(job, "second.csv")
    assert kinds(run(job)) == [] and in_force(job) == {"0071": 1}
    release(job, "second.csv")
    run(job)
    assert in_force(job) == {"0071": 0}


def test_a_verdict_follows_its_row_into_a_corrected_file(job):
    hand_back(job, ["fraud"])
    discard(job, "day.csv")
    send(job, "again.csv", EVENTS.reverse())
    run(job)
    assert in_force(job) == {"0071": 1}


def test_damaged_verdicts_are_named_and_rebuilt(job):
    hand_back(job, ["fraud"])
    next(job.glob("state/events/2-*/0.parquet")).write_bytes(b"damaged")
    assert "queue.csv" in check(job).damaged[0]
    assert not check(job, repair=True).damaged and in_force(job) == {"0071": 1}


def test_verdicts_outlive_their_originals_and_a_change_of_settings(job, monkeypatch):
    monkeypatch.setattr(retention, "wall_clock", lambda: wall_clock() + timedelta(1))
    jobs.configure(job, SETTINGS, retention={"originals": "0d"})
    hand_back(job, ["fraud"])
    assert len(list(job.glob("state/originals/*"))) == 1  # of the rows, which wait for a model
    jobs.configure(job, SETTINGS, columns={"types": {"n": "category"}})
    assert finding(run(job), "history_read_again") and in_force(job) == {"0071": 1}


def test_a_run_that_dies_before_the_ledger_has_the_file_loses_no_verdict(job, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(ingesting, "accept_verdicts", die)
        hand_back(job, ["fraud"])
    (job / "verdicts/queue.csv").unlink()
    run(job)
    assert in_force(job) == {"0071": 1} and not check(job).damaged


def test_verdicts_inside_the_inbox_are_not_taken_for_rows(job):
    jobs.configure(job, SETTINGS, source={"verdicts": "inbox/done"})
    (job / "inbox/done").mkdir()
    send(job, "queue.csv", QUEUE.with_columns(verdict=pl.lit("fraud")), "inbox/done")
    assert [file.role for file in run(job).files] == ["verdicts"]


def test_init_writes_a_line_that_needs_only_its_hash_removed():
    text = render(Settings(), {}).replace("# verdicts =", "verdicts =")
    assert Settings.model_validate(tomllib.loads(text)).source.verdicts == "verdicts"
