import re
from datetime import datetime

import polars as pl
import pytest

from fraudjob.features.family import Available, Rows
from fraudjob.features.registry import compute, propose
from fraudjob.settings import Settings
from fraudjob.sql import FUNCTIONS

ROW = pl.DataFrame({"a": 100.0, "Net pay": 0.0, "mail": "Ann@x.org", "on": datetime(2026, 5, 1)})
TYPES = {"a": "number", "Net pay": "number", "mail": "text", "on": "date"}
CASES = {
    'a / "net_pay"': None,
    "abs(-a) + ceil(a / 30) + floor(a / 30) + round(a / 3) + sign(a) + mod(a, 7)": 143,
    "exp(ln(a)) + log10(a) + log1p(a - a) + pow(a, 2) / sqrt(a)": 1102,
    "coalesce(nullif(a, 100), greatest(a, 200) - least(a, 50))": 150,
    "date_part('month', \"on\") + length(trim(mail)) + strpos(mail, '@')": 18,
    "starts_with(lower(mail), 'ann') AND ends_with(upper(mail), 'ORG')": 1,
    "left(mail, 1) || right(mail, 1) || substr(mail, 2, 1) IN ('Agn', 'it''s')": 1,
    "regexp_like(replace(split_part(mail, '@', 2), '.', '-'), '^x-') AND mail ILIKE 'ANN%'": 1,
    "try_cast(mail AS double) IS NULL AND try_cast(a AS integer) BETWEEN 99 AND 101": 1,
    "mail <> ':-)'": 1,
    "CASE WHEN a % 100 <> 0 OR NOT a >= 1e2 THEN 1 ELSE .5 END": 0.5,
}


@pytest.mark.parametrize("source", CASES)
def test_an_expression_gives_its_value(source):
    features = propose(Available(TYPES, Settings(features={"sql": {"mine": source}})), ["sql"])
    assert compute(Rows(ROW, None, "UTC"), features).item() == pytest.approx(CASES[source])


def test_every_allowed_function_is_tried():
    assert {*FUNCTIONS.split()} <= {*re.findall(r"(\w+)\(", " ".join(CASES))}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("amount + (", "brackets do not pair up"),
        ("amount), (amount", "brackets do not pair up"),
        ("amount +", "not valid SQL"),
        ("CASE WHEN amount > 1 THEN 1", "not valid SQL"),
        ("abs(amount, fee)", r"not valid SQL.*abs\(amount, fee\)"),
        ("bad + 1", 'features.sql.mine reads "bad"'),
        ("sex = 'f'", 'features.sql.mine reads "sex"'),
    ],
)
def test_a_mistake_that_needs_no_data_to_show_is_a_settings_error(source, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(columns={"label": "bad", "protected": ["sex"]}, features={"sql": {"mine": source}})
