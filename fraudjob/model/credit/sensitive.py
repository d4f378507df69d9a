"""Tell from a column's name whether it holds something that a lender may not decline for."""

import re
from collections.abc import Iterable

from fraudjob.intake import find_name
from fraudjob.intake.schema import word_list
from fraudjob.intake.trade_words import GROUPS, names_a_protected_trait, trade_words
from fraudjob.settings import Settings
from fraudjob.store.records.card import LeftOut

_PLACE = re.compile(
    r"\b(zip|post ?code|postal|pin ?code|region|province|county|city|town|country|district|"
    r"municipality|neighbou?rhood|census|tract|msa|latitude|longitude|lat|lon|lng|geo|zipcode|"
    r"cep|plz|cidade|ciudad|provincia|regiao|bundesland|departement)\d*\b|省|城市|地区|邮编|"
    r"^(us |home |property |borrower |customer |applicant )?(state|location|area)( code| name)?$|"
    r"\b(addr|address|residence|billing|mailing) ?state\b|\bstate of residence\b"
)
_AGE = re.compile(
    r"\b(age|birth|birthdate|birthday|dateofbirth|born|dob|yob|idade|edad|alter|nascimento)\b|年龄|出生"
)
# What else has an age.
_THING = re.compile(
    r"\b(account|acct|loan|credit|cr|trade|tradeline|line|file|history|oldest|newest|vehicle|car|"
    r"property|building|business|company|firm|card|device|email|phone|job|employment|bureau|days? "
    r"past|months|mths)\b"
)


def sensitive_trait(name: str) -> str | None:
    """Return what a column of this name says of an applicant, if no reason may cite that.

    >>> [sensitive_trait(name) for name in ("addr_state", "postCode", "DAYS_BIRTH", "people.age")]
    ['a place', 'a place', 'age', 'age']
    >>> [sensitive_trait(name) for name in ("account_age", "loan_state", "mortgage", "capacity")]
    [None, None, None, None]
    """
    name = name.rpartition(".")[2] or name
    spaced = " ".join(word_list(name))
    if _PLACE.search(spaced):
        return "a place"
    # On a loan, "foreign" alone is said of the applicant.
    if names_a_protected_trait(name) or trade_words(name) - GROUPS["flag"] == {"foreign"}:
        return "a protected trait"
    return "age" if _AGE.search(spaced) and not _THING.search(spaced) else None


def sensitive_columns(names: Iterable[str], settings: Settings) -> dict[str, LeftOut]:
    """Return those of these columns that a loan model may not read, unless they are trusted."""
    return {
        name: LeftOut(
            column=name,
            kind="sensitive",
            reason=f"by its name it tells of {trait}, which cannot be given as a reason to decline",
        )
        for name in names
        if settings.traits.adverse_action
        and (trait := sensitive_trait(name))
        and not find_name(name, settings.columns.trust)
    }
