import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fraudjob.columns import FLAG, SCORE, TIME
from fraudjob.commands.drift import drift_files
from fraudjob.monitor.alerts import check_alerts
from fraudjob.monitor.anomaly import anomaly_rank
from fraudjob.monitor.drift import check_drift
from fraudjob.monitor.lasting import update_state
from fraudjob.monitor.reference import build_reference, count, merge_counts
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import MonitoredFeature, MonitorState, Reference

CARD = "4111111111111111"


def watched(name, **more):
    return MonitoredFeature(
        **{"name": name, "title": name, "column": name, "importance": 0.5} | more
    )


def compare(then, now, **more):
    reference = build_reference(pl.DataFrame({"x": then}), [watched("x", **more)])
    reference = Reference.model_validate_json(reference.model_dump_json())
    drift, findings = check_drift(reference, count(reference, pl.DataFrame({"x": now})))
    return drift.columns[0], findings


def test_an_emptied_bin_has_a_finite_psi_and_is_named():
    drift, (finding,) = compare(["a"] * 50 + ["b"] * 50, ["a"] * 100)
    assert (drift.psi, drift.drifted) == (pytest.approx(2.625, abs=5e-4), True)
    assert '"b" is empty' in finding.message


def test_a_million_rows_make_half_a_point_significant_but_not_drifted():
    drift, findings = compare(np.repeat([0, 1], 500_000), np.repeat([0, 1], [505_000, 495_000]))
    assert drift.p_value < 1e-6
    assert (drift.drifted, findings) == (False, [])


def test_twenty_rows_are_too_few_to_judge():
    values = np.random.default_rng(0).normal(size=5020)
    drift, findings = compare(values[20:], values[:20])
    assert drift.psi > 0.1
    assert (drift.size, drift.drifted, findings) == ("too few rows", False, [])


def test_a_column_gone_blank_gives_both_rates():
    drift, _ = compare(["a", "b"] * 500, ["a", "b"] * 25 + [None] * 950)
    assert drift.drifted
    assert "95% of rows, against 0%" in drift.note


def test_zero_has_a_bin_of_its_own():
    drift, _ = compare([0.0] * 1900 + list(np.arange(1.0, 101)), np.arange(1.0, 101))
    assert drift.drifted
    assert (drift.reference[0], drift.current[0]) == (0.95, 0)


def test_bins_of_whole_numbers_are_named_as_such():
    values = [0] * 50 + [1] * 30 + [2, 3] * 5 + [4, 5, 6, 7, 8] * 2
    assert compare(values, values)[0].bins == ["0", "1", "2 to 3", "4 and up"]


def test_a_rounding_step_moves_no_row_across_an_edge():
    drift, _ = compare([1.0, 2.0, 3.0] * 300, [1.001, 2.001, 3.001] * 300)
    assert drift.psi == pytest.approx(0)


def test_an_unseen_level_is_counted_and_named():
    drift, (finding,) = compare(["a", "b"] * 500, ["a", "b"] * 400 + ["c"] * 200)
    assert drift.current[drift.bins.index("unseen")] == 0.2
    assert 'New levels in 200 rows (20%): "c"' in finding.message


def test_new_levels_and_more_blanks_in_one_column_are_both_reported(tmp_path):
    # Too small a move for drift, whose finding would quote the whole note anyway.
    then = ["a", "b"] * 70 + [None] * 60
    now = ["a", "b"] * 61 + ["c"] * 2 + [None] * 76
    drift, in_a_job = compare(then, now)
    assert (drift.drifted, drift.new_levels) == (False, True)
    row = {"y": [1, 2] * 100}
    between_files = files(tmp_path, row | {"x": then}, row | {"x": now}).findings
    for (finding,) in (in_a_job, between_files):
        assert (finding.kind, finding.column) == ("unseen", "x")
        assert "Blank in 38% of rows, against 30% before. New levels in 2 rows" in finding.message


@pytest.mark.parametrize("levels", [500, 50_000])
def test_a_long_tail_of_levels_always_brings_some_new_ones(levels):
    values = (np.random.default_rng(0).zipf(1.1, 8000) % levels).astype(str)
    assert compare(values[:4000], values[4000:])[1] == []


@pytest.mark.parametrize("rows", [50, 200, 1000])
def test_samples_of_one_population_seldom_drift(rows):
    rng, names = np.random.default_rng(rows), [f"x{place}" for place in range(10)]

    def sample(size):
        numbers = {name: rng.lognormal(size=size) for name in names[:5]}
        return pl.DataFrame(numbers | {n: rng.geometric(0.2, size).astype(str) for n in names[5:]})

    reference = build_reference(sample(20_000), [watched(name) for name in names])
    runs = [check_drift(reference, count(reference, sample(rows)))[0] for _ in range(100)]
    assert sum(any(column.drifted for column in run.columns) for run in runs) <= 1


@pytest.mark.parametrize(
    ("ones", "days", "level"), [(700, 7, "attention"), (700, 365, "info"), (800, 365, "attention")]
)
def test_moderate_drift_is_a_note_where_the_reference_is_always_old(ones, days, level):
    reference = build_reference(pl.DataFrame({"x": [0, 1] * 500}), [watched("x")])
    now = count(reference, pl.DataFrame({"x": [1] * ones + [0] * (1000 - ones)}))
    _, (finding,) = check_drift(reference, now, maturity=timedelta(days))
    assert finding.level == level


@pytest.mark.parametrize(
    ("before", "ones", "level"),
    [(780, 800, "info"), (500, 800, "attention"), (880, 900, "attention")],
)
def test_creep_from_an_old_reference_is_a_note_until_it_has_gone_very_far(before, ones, level):
    reference = build_reference(pl.DataFrame({"x": [0, 1] * 500}), [watched("x")])
    earlier, now = (
        count(reference, pl.DataFrame({"x": [1] * n + [0] * (1000 - n)})) for n in (before, ones)
    )
    _, (finding,) = check_drift(reference, now, before=earlier, maturity=timedelta(365))
    assert finding.level == level


def test_drift_that_was_reported_is_not_news_after_a_model_that_made_little_of_it():
    state, levels = MonitorState(), []
    for run, importance in enumerate([0.5, 0.001, 0.5], 1):
        column = watched("x", importance=importance)
        reference = build_reference(pl.DataFrame({"x": [0, 1] * 500}), [column])
        drift, findings = check_drift(reference, count(reference, pl.DataFrame({"x": [1] * 500})))
        state, (finding,) = update_state(state, run, None, drift, findings, None)
        levels.append(finding.level)
    assert levels == ["attention", "info", "info"]


def test_drift_that_lasts_is_described_once_and_then_listed_in_one_note():
    def run(state, **importance):
        columns = [watched(name, importance=share) for name, share in importance.items()]
        reference = build_reference(pl.DataFrame(dict.fromkeys(importance, [0, 1] * 500)), columns)
        now = count(reference, pl.DataFrame(dict.fromkeys(importance, [0, 1, 1, 1, 1] * 200)))
        state, findings = update_state(state, 1, None, *check_drift(reference, now), None)
        return state, [(each.column, each.level) for each in findings], findings[0].message

    state, first, _ = run(MonitorState(), a=0.5, b=0.001)
    assert first == [("a", "attention"), ("b", "info")]
    state, _ = update_state(state, 2, None, None, [], None)  # a run with no new rows
    state, second, message = run(state, a=0.5, b=0.001, c=0.001)
    assert second == [(None, "info"), ("c", "info")]
    assert message == 'Still drifted, as reported before: "a" (PSI 0.41), "b" (PSI 0.41).'
    # A note that has come to matter is news.
    assert run(state, a=0.5, b=0.3, c=0.001)[1] == [(None, "info"), ("b", "attention")]


def test_calendar_features_never_alert():
    drift, findings = compare(np.arange(700) % 7, [3] * 100, family="calendar")
    assert drift.psi > 1
    assert (drift.drifted, drift.alerts, findings) == (False, False, [])


def test_derived_features_fold_under_their_column_and_the_weightiest_comes_first():
    def frame(shift):
        values = np.random.default_rng(shift).normal(shift, size=2000)
        return pl.DataFrame({"tip": values * 9, "amount": values, "ratio": values, "n": values})

    features = [
        watched("tip", importance=0.02),
        watched("ratio", column="amount", family="history"),
        watched("amount", importance=0.1),
        watched("n", column="card", family="history", importance=0.3),
    ]
    reference = build_reference(frame(0), features)
    counts = count(reference, frame(1))
    drift, findings = check_drift(reference, counts, before=counts)
    assert [(each.column, each.level) for each in findings] == [
        ("amount", "attention"),
        ("tip", "attention"),
    ]
    assert [each.name for each in drift.columns if not each.alerts] == ["n"]
    # History that jumps from one file to the next is not just growing.
    _, findings = check_drift(reference, counts, before=count(reference, frame(0)))
    assert (findings[1].column, findings[1].level) == ("card", "attention")
    # Unless the job knows that its own history lacks rows; a column's own drift still counts.
    _, findings = check_drift(
        reference, counts, before=count(reference, frame(0)), gap="a.csv is held"
    )
    assert [each.column for each in findings] == ["amount", "tip", None]
    assert '"card" have moved, as a.csv is held' in findings[-1].message


def weeks(first, days, surge=1):
    rng = np.random.default_rng(first)
    day = np.repeat(np.arange(first, first + days), 3000)
    weekend, start = day % 7 > 4, np.datetime64(datetime(2025, 3, 3), "us")
    risky = rng.random(len(day)) < np.where(weekend, 0.06, 0.015) * surge
    return pl.DataFrame(
        {
            TIME: start + ((day + rng.random(len(day))) * 86400).astype("m8[s]"),
            "x": rng.normal(weekend * 1.0),
            SCORE: np.where(risky, 0.6, rng.random(len(day)) / 1000),
            FLAG: risky,
        }
    )


def test_a_weekend_is_judged_against_weekends():
    reference, settings = build_reference(weeks(0, 28), [watched("x")]), Settings()
    saturday = count(reference, weeks(33, 1))
    drift, findings = check_drift(reference, saturday)
    assert drift.columns[0].psi > 0.25
    assert findings == check_alerts(reference, saturday, [], settings)[1] == []
    as_monday = count(reference, weeks(33, 1).with_columns(pl.col(TIME).dt.offset_by("2d")))
    assert check_drift(reference, as_monday)[1][0].column == "x"
    for surge, kind in ((3, "alert_surge"), (0, "alert_drop")):
        _, (finding,) = check_alerts(reference, count(reference, weeks(30, 1, surge)), [], settings)
        assert (finding.level, finding.kind) == ("attention", kind)


def test_counts_of_batches_add_up():
    frame = weeks(0, 2).with_columns(level=(pl.col("x") * 2).round().cast(pl.String))
    reference = build_reference(frame.head(100), [watched("x"), watched("level")])
    parts = merge_counts(
        count(reference, part) for part in [frame.clear(), *frame.iter_slices(999)]
    )
    whole = count(reference, frame)
    inexact = {"score_sum", "sums", "unseen"}
    assert parts.model_dump(exclude=inexact) == whole.model_dump(exclude=inexact)
    # Whether a new level may be named is judged in each batch, which errs on the side of hiding it.
    assert (parts.unseen, whole.unseen) == ({}, {"level": {"-6.0": 20}})
    assert parts.sums == {name: pytest.approx(whole.sums[name]) for name in (SCORE, "x")}
    assert parts.score_sum == pytest.approx(frame[SCORE].sum())


def files(folder, then, now, **more):
    pl.DataFrame(then).write_csv(folder / "then.csv")
    pl.DataFrame(now).write_csv(folder / "now.csv")
    return drift_files(folder / "then.csv", folder / "now.csv", **more)


def test_two_files_get_exact_distances_and_their_ids_and_dates_never_alert(tmp_path):
    def table(first, shift):
        rows = np.arange(first, first + 900)
        return {
            "n": rows,
            "when": np.datetime64("2025-01-01") + rows // 100,
            "card": [f"{CARD[:-4]}{row:04}" for row in rows],
            "x": np.random.default_rng(first).normal(shift, size=900),
        }

    then, now = table(0, 0), table(900, 1)
    result = files(tmp_path, then | {"old": [1, 2] * 450}, now)
    assert [column.name for column in result.columns if column.drifted] == ["x"]
    x = result.columns[0]
    assert x.ks == pytest.approx(stats.ks_2samp(then["x"], now["x"]).statistic)
    assert x.wasserstein == pytest.approx(stats.wasserstein_distance(then["x"], now["x"]))
    assert (result.findings[0].kind, result.findings[0].column) == ("missing_column", "old")
    assert CARD[:-4] not in result.model_dump_json()


def test_blank_constant_and_infinite_columns_are_named_and_give_no_nan(tmp_path):
    table = {"none": [None] * 99, "same": [7] * 99, "wild": [1.5, float("inf"), 1e308] * 33}
    result = files(tmp_path, table, table, out=tmp_path / "drift.html")
    json.loads(result.model_dump_json(), parse_constant=pytest.fail)
    assert not any(column.drifted for column in result.columns)
    named = {(finding.kind, finding.column) for finding in result.findings}
    assert named == {("blank", "none"), ("constant", "same"), ("infinite", "wild")}
    assert "wild" in (tmp_path / "drift.html").read_text()


def test_unreadable_cells_in_a_file_are_told_and_count_as_blank(tmp_path):
    numbers = [str(value % 50) for value in range(200)]
    result = files(tmp_path, {"x": numbers}, {"x": numbers[:100] + ["oops"] * 100})
    assert [finding.kind for finding in result.findings] == ["unreadable", "drift"]


def test_the_oddest_row_ranks_first_and_a_protected_column_plays_no_part():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"x": rng.normal(size=500), "age": rng.normal(size=500), "none": None})
    rows = rows.with_columns(pl.col("none").cast(float), kind=pl.lit("a"))
    rows[7, "x"], rows[8, "x"], rows[9, "age"] = 40.0, None, 1e9
    types = {"x": "number", "age": "number", "none": "number", "kind": "category"}
    settings = Settings(columns={"protected": ["age"]})
    ranks = anomaly_rank(rows, types, settings)
    assert ranks[7] == 1
    assert ranks.tolist() == anomaly_rank(rows.drop("age"), types, settings).tolist()
    assert anomaly_rank(rows.head(1), types, settings).tolist() == [1]


def test_the_second_file_settles_the_order_of_day_and_month(tmp_path):
    for name, day in (("then", "12/10/2025"), ("now", "19/10/2025")):
        (tmp_path / name).write_text("day,x\n" + "".join(f"{day},{i % 3}\n" for i in range(60)))
    assert drift_files(tmp_path / "then", tmp_path / "now").reference_rows == 60


@pytest.mark.parametrize(("psi", "repeated"), [(0.15, True), (0.02, False)])
def test_reported_drift_is_forgotten_only_once_its_psi_has_settled(psi, repeated):
    reference = build_reference(pl.DataFrame({"x": [0, 1] * 500}), [watched("x")])
    drift, findings = check_drift(reference, count(reference, pl.DataFrame({"x": [1] * 500})))
    state, _ = update_state(MonitorState(), 1, None, drift, findings, None)
    unproven = drift.replace(columns=[drift.columns[0].replace(drifted=False, psi=psi)])
    state, _ = update_state(state, 2, None, unproven, [], None)
    _, (finding,) = update_state(state, 3, None, drift, findings, None)
    assert finding.message.startswith("Still so") == repeated
