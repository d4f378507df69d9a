import pytest

from fraudjob.errors import FileRefused, UsageError
from fraudjob.intake import read_table, read_whole


def test_a_whole_file_loses_nothing_in_silence(tmp_path):
    path = tmp_path / "x[1].csv"
    path.write_text("Score,y,note\n0.5,1,\nhigh,0,\n0.25,0,\n")
    assert read_table(path, columns=["Y"]).to_dict(as_series=False) == {"Y": [1, 0, 0]}
    assert read_whole(path).rows.columns == ["Score", "y", "note"]
    with pytest.raises(FileRefused, match=r'"Score": 1 of 3 values are not numbers.*line 3'):
        read_table(path)
    with pytest.raises(UsageError, match='no column "label"'):
        read_table(path, columns=["label"])
    path.write_text("a,b\n1,2\n3\n4,5\n")
    with pytest.raises(FileRefused, match="line 3: 1 field"):
        read_table(path)


def test_subtotals_are_rejected_but_a_shop_called_total_is_not(tmp_path):
    path, rows = tmp_path / "x.csv", "Total,2025-03-01,5\nShell,2025-03-02,5\n" * 5
    path.write_text(f"shop,day,amount\n{rows}Subtotal March,,50\nTotal,,5\n{rows}")
    batch = read_whole(path)
    assert batch.rejects.rows() == [(12, None, "the row holds totals")]
    assert batch.rows["amount"].to_list() == [5] * 21
