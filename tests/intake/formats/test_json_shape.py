"""The quick reading of JSON Lines gives what the line-by-line reading gives."""

import random

import polars as pl
import pytest

from fraudjob.intake.formats import jsonlines
from fraudjob.intake.formats.json_shape import Shape
from fraudjob.settings import Source

PLAIN = ["1", "-7", '"a, b"', '""', '"\\u00e9\\n\\"\\ud83d\\ude00"', '"é"', "true", "null"]
NUMBERS = ["1.50", "-0.25", "3", "1e-7", "null", "0.30000000000000004"]
ODD = ["1.50", "-0", "1" * 25, "[1]", "{}", '{"x":1}', "NaN", "1e999", '"12"', "01", '"a\tb"']
BROKEN = [
    '{"id":1 "é":2}',
    '{"id":1,}',
    "{}",
    "[]",
    "",
    '{"id":1,"id":2}',
    '{"card.no":1}',
    '{"ID":3}',
]


def lines(seed):
    pick = random.Random(seed)

    def line(odd):
        values = {"id": pick.choice(PLAIN), "sum": pick.choice(NUMBERS), "é": pick.choice(PLAIN)}
        values["card"] = pick.choice([f'{{"no": {pick.choice(PLAIN)}}}'] * 30 + ["null"])
        values |= {pick.choice([*values, "late"]): pick.choice(ODD)} if odd else {}
        kept = pick.sample(list(values), pick.choice([3, len(values)]))
        return "{" + ",".join(f'"{key}":{values[key]}' for key in kept) + "}"

    found = [line(odd=False) for _ in range(70)]
    found[pick.randrange(70)] = [line(odd=False), line(odd=True), pick.choice(BROKEN)][seed % 3]
    return "\n".join(found).encode() + b"\n" * pick.randrange(2)


def read(content):
    table = jsonlines.open_jsonlines(lambda _: iter([content]), Source(), {})
    [chunk] = table.chunks(table.names, floats={"sum"})
    return chunk.cells, chunk.rejects.rows(), chunk.cut_short


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_both_ways_give_the_same_cells(first, monkeypatch):
    quick = [read(lines(seed)) for seed in range(first, first + 100)]
    assert sum(cells["sum"].dtype == pl.Float64 for cells, *_ in quick) >= 33
    monkeypatch.setattr(Shape, "learn", lambda *_: None)
    for seed, (cells, *rest) in enumerate(quick, first):
        slow, *same = read(lines(seed))
        assert slow["sum"].dtype == pl.String and same == rest, seed
        assert slow.cast({"sum": cells["sum"].dtype}).rows() == cells.rows(), seed
        assert slow.columns == cells.columns, seed
