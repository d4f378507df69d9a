import pytest

from fraudjob.commands.evaluate import evaluate_file
from fraudjob.errors import UsageError


def test_evaluate_a_score_that_is_high_for_good_rows(tmp_path):
    (path := tmp_path / "scores.csv").write_text("y,s\n1,500\n1,600\n0,700\n0,750\n")
    result = evaluate_file(path, label="y", score="s", lower_is_riskier=True, threshold=500)
    assert (result.roc_auc, result.ks_threshold, result.cuts[-1].recall) == (1, -600, 0.5)


def test_evaluate_sets_the_scores_against_a_grade_at_equal_volume(tmp_path):
    lines = ["y,s,grade,lent", "1,.9,C,100", "1,.8,A,50", "0,.3,C,9", "0,.2,A,9", "0,.1,B,9"]
    (path := tmp_path / "scores.csv").write_text("\n".join(lines))
    options = {"incumbent": "grade", "amount": "lent", "out": tmp_path / "page.html"}
    found = evaluate_file(path, label="y", score="s", threshold=0.5, **options).incumbent
    assert dict(found.ours.only) == {"rows": 1, "positives": 1, "value": 50}
    assert dict(found.theirs.only) == {"rows": 1, "positives": 0, "value": 0}
    assert "worth 150 against 100" in (tmp_path / "page.html").read_text()


def test_evaluate(tmp_path):
    (path := tmp_path / "scores.csv").write_text("y,s\nNo,.1\nno,.2\nYes,.3\nyes,.4\n,.5\n")
    result = evaluate_file(path, label="y", score="s", out=tmp_path / "page.html")
    assert (result.rows, result.positives, result.ks, result.ks_threshold) == (4, 2, 1, 0.3)
    assert "1 of 5 rows" in result.findings[0].message
    assert (tmp_path / "page.html").exists()


def test_evaluate_names_labels_that_it_does_not_know_and_copes_with_one_class(tmp_path):
    (path := tmp_path / "scores.csv").write_text("y,s\nrot,700\nrot,650\ngelb,500\n")
    with pytest.raises(UsageError, match=r'"gelb" and "rot".*--positive'):
        evaluate_file(path, label="y", score="s")
    assert evaluate_file(path, label="y", score="s", positive=["Rot"]).roc_auc == 1
    none = evaluate_file(path, label="y", score="s", positive=["blau"], out=tmp_path / "page.html")
    assert (none.roc_auc, none.undefined) == (None, "there are no positives")
