import bz2
import io
import json
import lzma
import sys
import uuid
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pyarrow import feather, orc

from fraudjob.columns import ID, LINE, TIME
from fraudjob.errors import FileRefused
from fraudjob.intake import Field, read_rows, table
from fraudjob.settings import Settings

COLUMNS = {"id": ["a1", "a2"], "amount": [9.5, 12.25], "channel": ["web", "pos"]}
FRAME = pd.DataFrame(COLUMNS)
CSV = FRAME.to_csv(index=False).encode()
NOON = datetime(2025, 3, 1, 12)
PARIS = {"timezone": "Europe/Paris"}


def saved(write, columns=COLUMNS, **options):
    out = io.BytesIO()
    write(pa.table(columns), out, **options)
    return out.getvalue()


def parquet(columns, **options):
    return saved(pq.write_table, columns, **options)


FORMS = {
    "feather": saved(feather.write_feather),
    "orc": saved(orc.write_table),
    "orc in xz": lzma.compress(saved(orc.write_table)),
    "json array": json.dumps(FRAME.to_dict("records"), indent=2).encode("utf-8-sig"),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "strings as bytes": parquet({n: [str(v).encode() for v in COLUMNS[n]] for n in COLUMNS}),
    "split decimals": parquet(
        COLUMNS | {"amount": pa.array([Decimal("9.5"), Decimal("12.25")], pa.decimal128(12, 2))},
        use_dictionary=False,
        column_encoding={"amount": "BYTE_STREAM_SPLIT"},
    ),
    "decimal256": parquet(
        COLUMNS | {"amount": pa.array([Decimal("9.5"), Decimal("12.25")], pa.decimal256(76, 38))}
    ),
}


def assert_is_the_sample(batch):
    rows = batch.rows.select(LINE, ID, "amount", "channel").rows()
    assert [row[1:] for row in rows] == [("a1", 9.5, "web"), ("a2", 12.25, "pos")]
    assert rows[1][0] == rows[0][0] + 1


@pytest.mark.parametrize("name", FORMS)
def test_a_format_reads_whole_and_is_refused_when_cut(read, name):
    assert_is_the_sample(read(FORMS[name], id="id"))
    with pytest.raises(FileRefused, match="cut short"):
        read(FORMS[name][:-20], id="id")


@pytest.mark.parametrize("format", ["dta", "sav", "xport", "sas7bdat"])
def test_statistical_formats(read, tmp_path, monkeypatch, format):
    path = tmp_path / "saved"
    getattr(pyreadstat, f"write_{format}")(FRAME.assign(day=date(2025, 3, 1)), path)
    batch = read(path, id="id", time="day")
    assert_is_the_sample(batch)
    assert batch.rows[TIME][0] == datetime(2025, 3, 1)
    with pytest.raises(FileRefused, match="damaged"):
        read(path.read_bytes()[:200])
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(FileRefused, match=r"fraudjob\[stats\]"):
        read(path)


@pytest.mark.parametrize(
    ("content", "name"), [("% note\n@relation x\n@data\n1,2\n", "ARFF"), (b"Obj\x01\x04", "Avro")]
)
def test_other_formats_are_refused_by_name(read, content, name):
    with pytest.raises(FileRefused, match=name):
        read(content)


def test_a_header_that_starts_like_a_format(read):
    assert read("ORC\tORCID\n1\t2\n").header == ["ORC", "ORCID"]


@pytest.mark.parametrize("pack", [bz2.compress, lambda raw: pa.compress(raw, "zstd", asbytes=True)])
def test_every_compression_has_the_size_limit(read, monkeypatch, pack):
    monkeypatch.setattr(table, "FREE_UNPACKED", 2**16)
    with pytest.raises(FileRefused, match="unpacks to more than"):
        read(pack(b"a,b\n" + b"1,2\n" * 2**17))


def test_times_from_warehouses(read):
    spark = parquet({"t": [NOON]}, use_deprecated_int96_timestamps=True, store_schema=False)
    offset = parquet({"t": pa.array([NOON], pa.timestamp("us", "+05:30"))})
    for content in (spark, offset):
        assert read(content, time="t", top=PARIS).rows[TIME].to_list() == [NOON]
    months = pd.DataFrame({"t": pd.period_range("2025-03", periods=1, freq="M")}).to_parquet()
    assert read(months, time="t").rows[TIME].to_list() == [datetime(2025, 3, 1)]


def test_a_wide_decimal_beside_text_with_a_decimal_comma(read):
    content = parquet({"rate": pa.array([Decimal("1.085")], pa.decimal128(38, 3)), "x": ["0,5"]})
    assert read(content).rows.select("rate", "x").row(0) == (1.085, 0.5)


@pytest.mark.parametrize("content", [FRAME.to_json(), FRAME.to_json(orient="table")])
def test_one_json_object_around_all_the_rows(read, content):
    with pytest.raises(FileRefused, match="one object for each row"):
        read(content)


def test_a_json_array_from_windows(read):
    assert read('[{"shop": "café"}]'.encode("cp1252")).rows["shop"][0] == "café"


KEY = uuid.UUID(int=2**127 + 255)
IDS = [
    (pa.array([Decimal("123456789012345671")], pa.decimal128(38, 10)), "123456789012345671", None),
    (pa.array([KEY.bytes], pa.uuid()), str(KEY), KEY.hex),
    (pa.array([b"\xff\x00"]), "ff00", "ff00"),
    (pa.array([b"web"]), "web", "776562"),
    (pa.array(["596.0"]), "596", "596.0"),
]


@pytest.mark.parametrize(("ids", "right", "stored"), IDS)
def test_ids_from_warehouses_and_in_a_job_of_the_first_release(read, ids, right, stored):
    content = parquet({"id": ids, "n": [1]})
    batch = read(content, id="id")
    assert batch.rows[ID].to_list() == [right]
    assert read(content, id="id", schema=batch.schema).rows[ID].to_list() == [right]
    released = {"n": Field.model_validate({"type": "number"})}
    assert not stored or read(content, id="id", schema=released).rows[ID].to_list() == [stored]


def test_columns_in_folder_names_and_sparks_empty_part(tmp_path):
    path, settings = tmp_path / "copy", Settings(columns={"time": "day"})
    name = "day=2025-03-01/shop=A%2FB/n=9/kind=__HIVE_DEFAULT_PARTITION__/part-00000.parquet"
    path.write_bytes(parquet({"n": [1]}))
    (batch,) = read_rows(path, name, settings, {})
    assert batch.rows.select(TIME, "shop", "n").rows() == [(datetime(2025, 3, 1), "a/b", 1)]
    assert "kind" not in batch.schema
    path.write_bytes(parquet({"n": pa.array([], pa.int64())}))
    (empty,) = read_rows(path, name, settings, batch.schema)
    assert empty.rows.is_empty()
