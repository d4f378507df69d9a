import pytest

from fraudjob.errors import FileRefused
from fraudjob.intake.formats import text


def test_a_windows_file_full_of_currency_signs(read):
    content = "a;b\n" + "".join(f"{i} €;{i} €\n" for i in range(300))
    assert read(content.encode("cp1252")).rows["b"][-1] == 299


def test_an_accent_far_down_a_windows_file(read, monkeypatch):
    content = "n,shop\n" + "1,bar\n" * 20_000 + "2,café\n"
    monkeypatch.setattr(text, "BLOCK", 2**15)
    assert read(content.encode("cp1252")).rows["shop"][-1] == "café"


def test_an_encoding_that_the_job_names(read):
    content = ("收入,地址\n" + "5,北京市朝阳区\n6,上海市浦东新区\n" * 5).encode("gb18030")
    assert (
        read(content, source={"encodings": ["utf-8", "gb18030"]}).rows["地址"][0] == "北京市朝阳区"
    )
    with pytest.raises(FileRefused, match="encodings"):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("last", ["£5", "2\N{MULTIPLICATION SIGN}", "12°"])
def test_the_only_cell_beyond_ascii_is_the_last(read, encoding, last):
    content = "n,note\n" + "1,plain\n2,simple\n" * 5000 + f"3,{last}\n"
    assert read(content.encode(encoding)).rows["note"][-1] == last


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("header", ["n,shop", "no,shop", "num,shop"])
def test_a_long_file_of_wide_characters(read, encoding, header):
    content = f"{header}\n" + "1,北京市朝阳区\n" * 20_000
    assert read(content.encode(encoding)).rows["shop"].unique().to_list() == ["北京市朝阳区"]


def test_two_encodings_in_one_file(read):
    content = ("n,shop\n" + "1,café\n" * 20_000).encode() + "2,café\n3,bar\n".encode("cp1252")
    with pytest.raises(FileRefused, match="line 20002: the text changes its encoding"):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("header", ["n,shop", "no,shop", "num,shop", "numb,shop"])
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_no_read_ends_inside_a_character(read, encoding, header, end):
    shop = "\N{SMILING FACE WITH SMILING EYES}" * 9
    content = f"\ufeff{header}{end}" + f"1,{shop}{end}" * 3000
    assert read(content.encode(encoding)).rows["shop"].to_list() == [shop] * 3000


@pytest.mark.parametrize("encoding", ["cp1251", "gb18030"])
def test_an_unknown_encoding_far_down_a_file_is_refused(read, encoding):
    content = "n,shop\n" + "1,bar\n" * 20_000 + "2,Москва\n" * 50
    with pytest.raises(FileRefused, match="it has another encoding"):
        read(content.encode(encoding))


def test_a_header_of_accented_letters_asks_for_the_encoding(read):
    content = "id;Сумма\n1;9.5\n".encode("cp1251")
    with pytest.raises(FileRefused, match="encodings"):
        read(content)
    assert read(content, source={"encodings": ["cp1251"]}).header == ["id", "Сумма"]


def test_signs_inside_words_ask_for_the_encoding(read):
    content = "n;city\n1;Wrocław\n2;Poznań\n".encode("cp1250")
    with pytest.raises(FileRefused, match="cp1250"):
        read(content)
    assert read(content, source={"encodings": ["cp1250"]}).rows["city"][0] == "wrocław"


def test_one_letter_codes_in_a_windows_file(read):
    content = "n,code\n" + "1,Ö\n2,Ä\n3,Ü\n" * 200
    assert read(content.encode("cp1252")).rows["code"][:3].to_list() == ["ö", "ä", "ü"]
