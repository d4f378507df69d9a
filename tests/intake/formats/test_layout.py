import pytest

from fraudjob.errors import FileRefused

ROWS = "".join(f"r{i},2025-03-{i + 1:02},{i + 10}.5,web\n" for i in range(20))
TABLE = "id,day,amount,channel\n" + ROWS


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"K1{i % 2},{i + 30},K3{i % 3},K42,{i % 2}\n" for i in range(20)),
        "".join(f'01.03.2025;"SHOP {i}";-9,5{i};EUR;;\n' for i in range(9)),
        "".join(f"4111111111111111 SMITH      {i:08}\n" for i in range(9)),
        "".join(f"Smith {'abc'[i % 3]},Leeds,web,{i}\n" for i in range(9)),
        "".join(f"T000{i}\n" for i in range(9)),
    ],
    ids=["codes", "decimal comma", "fixed width", "words", "ids"],
)
def test_a_first_record_is_never_taken_for_the_header(read, content):
    with pytest.raises(FileRefused, match="no row of column names") as refusal:
        read(content)
    assert "smith" not in str(refusal.value).lower()


def test_names_for_a_file_with_no_header(read):
    batch = read(ROWS, source={"column_names": ["id", "day", "amount", "channel"]})
    assert (len(batch.rows), batch.rows["amount"][0]) == (20, 10.5)


def test_years_can_head_columns(read):
    assert read("shop,town,kind,2023,2024\na,x,u,5,6\nb,y,v,7,8\n").rows["2024"].to_list() == [6, 8]


def test_a_table_in_one_column_asks_for_its_separator(read):
    content = TABLE.replace(",", "^")
    with pytest.raises(FileRefused, match="separator"):
        read(content)
    assert read(content, source={"separator": "^"}).rows["amount"][0] == 10.5


def test_wide_details_above_the_table(read):
    assert read("Bank: a,Branch: b,From: c,\n,,,\n" + TABLE).header[0] == "id"
    content = "Bank,Branch,Opened,Balance\nx,y,2020-01-01,5.5\n" + TABLE
    with pytest.raises(FileRefused, match=r"line 3.*header_line"):
        read(content)
    assert len(read(content, source={"header_line": 3}).rows) == 20


def test_rows_that_leave_out_their_last_blanks(read):
    batch = read(TABLE.replace("channel", "channel,note,code") + "x,2025-03-22,1,web,hi\ny,2\n")
    assert batch.rows["note"].to_list() == [None] * 20 + ["hi"]
    assert batch.rejects["line"].to_list() == [23]


def test_quotes_escaped_by_a_backslash(read):
    lines = [r'1,"Joe \"Big\" Tyres, Ltd"', r'2,"55\""', r'3,"C:\"', r'4,"a \"b\" c"']
    batch = read("n,shop\n" + "\n".join(lines) + "\n", types={"shop": "text"})
    assert batch.rows["shop"].to_list() == ['Joe "Big" Tyres, Ltd', '55"', "C:\\", 'a "b" c']


@pytest.mark.parametrize("label", ["Portfolio Total", "Yhteensä", ""])
def test_a_totals_row_under_any_label(read, label):
    batch = read(f"{TABLE}{label},,400.0,\n")
    assert (len(batch.rows), batch.rows["amount"].sum()) == (20, 400)


@pytest.mark.parametrize(
    ("row", "total"),
    [
        ("{:02}.03.2025;Shop;10,50 €;web", ";Saldo;210,00 €;"),
        ("2025-03-{:02};Shop;10,50 kr;web", "Total;;210,00 kr;"),
        ("2025-03-{:02};Shop;10,50;EUR", "Total;;210,00;EUR"),
    ],
)
def test_a_totals_row_with_a_currency(read, row, total):
    rows = "".join(f"{row.format(day)}\n" for day in range(1, 21))
    assert read(f"day;shop;amount;x\n{rows}{total}\n").rows["amount"].to_list() == [10.5] * 20


def test_a_last_row_with_blanks_is_no_totals_row(read):
    assert len(read(f"{TABLE},,12.0,\n").rows) == len(read(f"{TABLE}r20,,400.0,\n").rows) == 21
