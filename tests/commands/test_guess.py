import polars as pl
import pytest

from fraudjob.commands import guess
from fraudjob.errors import Question
from fraudjob.model.credit.sensitive import sensitive_trait

FLAG = [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, FLAG) for name in ("has_cbk", "HASCBK", "frd_flg", "is_charged_back", "dflt12")),
        *((name, FLAG) for name in ("fraudflag", "Chargebacks", "charge_off", "是否违约", "DPD90")),
        ("LoanStatus", ["Completed", "Current", "Chargedoff", "Past Due (1-15 days)"]),
        ("LOANSTATUS", ["A", "B", "C", "D"]),
        ("verdict", ["Genuine", "Fraud", "Genuine", "Genuine"]),
    ],
)
def test_a_label_is_known_however_it_is_spelt(name, values):
    others = dict.fromkeys(["badge", "prev_cbk", "cbk_count", "marital_status", "online"], FLAG)
    assert guess.guess_label(pl.DataFrame(others | {name: values})) == name


def test_a_default_on_another_loan_does_not_pass_for_the_label():
    rows = pl.DataFrame({"default_on_file": FLAG, "loan_status": FLAG})
    with pytest.raises(Question, match="any of"):
        guess.guess_label(rows)
    worded = rows.with_columns(loan_status=pl.Series(["Fully Paid"] * 3 + ["Charged Off"]))
    assert guess.guess_label(worded) == "loan_status"


def test_protected_columns_are_known_by_name_or_by_levels():
    names = ["MARRIAGE", "maritalstatus", "ESTADOCIVIL", "CODE_GENDER", "is_male", "Nationality"]
    rows = pl.DataFrame(dict.fromkeys([*names, "essex", "trace_no", "card_disabled"], FLAG))
    rows = rows.with_columns(
        x7=pl.Series(["Male", "Female"] * 2), ticket=pl.Series(["single", "return"] * 2)
    )
    assert guess.guess_protected(rows) == sorted([*names, "x7"])


@pytest.mark.parametrize(
    "name",
    [
        *("TRABAESTRANGEIRO", "ForeignWorker", "foreign_born", "trabajador_extranjero", "国籍"),
        *("travailleur_étranger", "Staatsangehörigkeit", "Ausländer", "is_foreigner", "cidadania"),
        *("Geschlecht", "Familienstand", "nacionalidad", "is_female", "MARRIAGE"),
    ],
)
def test_what_init_protects_no_loan_model_reads(name):
    assert guess.guess_protected(pl.DataFrame({name: FLAG})) == [name]
    assert sensitive_trait(name) == "a protected trait"


def test_a_foreign_payment_is_no_trait_of_a_person():
    names = ["foreign_transaction", "compra_estrangeira", "foreign_currency", "is_foreign"]
    assert guess.guess_protected(pl.DataFrame(dict.fromkeys(names, FLAG))) == []
    assert [name for name in names if sensitive_trait(name)] == ["is_foreign"]


@pytest.mark.parametrize(
    ("names", "outcomes", "kind"),
    [
        (["income", "loan_amount"], ["is_fraud"], "cards"),
        (["card_id", "merchant"], ["status", "charged off"], "loans"),
        (["credit_card_no"], ["class"], "cards"),
        (["x"], ["BAD"], "loans"),
        (["x"], ["class"], None),
    ],
)
def test_the_label_says_more_of_the_kind_than_the_other_columns(names, outcomes, kind):
    assert guess.guess_kind(names, outcomes, timed=False) == kind
