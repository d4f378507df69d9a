import pytest

from fraudjob.personal import is_personal, names_people, stands_for_people


@pytest.mark.parametrize(
    "name",
    [
        "Name",
        "CardholderName",
        "middle_name",
        "last",
        "address_line_1",
        "billing_street",
        "e-mail",
        "email_hash",
        "mobile_no",
        "telephone",
        "payee",
        "beneficiary_iban",
        "guarantor_id",
        "ssn",
    ],
)
def test_what_no_report_may_name_is_no_feature_of_a_table_either(name):
    assert names_people(name) and is_personal(name)


@pytest.mark.parametrize("name", ["dob", "birth_year", "home_zip", "account", "spouse_name"])
def test_a_detail_that_narrows_a_person_down_is_personal(name):
    assert is_personal(name)


@pytest.mark.parametrize(
    "name",
    ["addr_state", "email_domain", "mobile_os", "long_term_debt", "merchant_name", "card_type"],
)
def test_a_personal_word_inside_another_name_is_not_personal(name):
    assert not (is_personal(name) or names_people(name) or stands_for_people(name))


def test_many_payees_do_not_show_that_many_customers_share_a_level():
    assert stands_for_people("card_hash") and not stands_for_people("payee_id")
