"""Tell from a column's name whether it holds people or their personal details."""

import re

_OWN_PARTY = "customer|client|user|holder|owner|borrower|applicant|payer"
_PARTY = f"({_OWN_PARTY}|payee|recipient|beneficiary|employee|guarantor)"
# A payee is a person too, but one customer has many, as they have many terminals.
_CUSTOMER = f"({_OWN_PARTY}|cust|member|buyer|sender|card|cc|pan|account|acct)"
_PERSON = f"({_PARTY}|{_CUSTOMER})"
_KEY = "(id|ref|number|num|no|nr|key|hash|token)"
_THINGS = "product|item|brand|model|category|merchant|shop|store|plan|country|city|branch"
_CONTACT = "(street|address|addr|email|^mail|phone|(?<!is)mobile|iban|ssn|passport)(line)?"
_NAME = f"({_PERSON}|first|middle|last|full|given|family|sur|fore|^)name"
_DIRECT = f"({_NAME}|{_CONTACT}{_KEY}?|^first|^last)$"
_INDIRECT = "birth|born$|^dob|dob$|(zip|zipcode|postcode|postalcode|latitude|longitude)$"
_DURATION = "days|months|years"


def _has(pattern: str, name: str) -> bool:
    return bool(re.search(pattern, re.sub(r"[\W\d_]", "", name.lower())))


def stands_for_people(name: str) -> bool:
    """Return whether an entity of this name has one value for each customer, or for their card.

    >>> stands_for_people("CUSTOMER_ID"), stands_for_people("terminal_id")
    (True, False)
    """
    return _has(f"{_CUSTOMER}{_KEY}?$", name)


def names_people(name: str) -> bool:
    """Return whether a text column of this name would name a person, or say how to reach them.

    >>> [names_people(name) for name in ("cardholder", "last_name", "addr_state", "zip")]
    [True, True, False, False]
    """
    return _has(f"{_DIRECT}|{_PARTY}{_KEY}?$", name)


def is_personal(name: str) -> bool:
    """Return whether a column of this name, of any type, would help to single a person out.

    >>> [is_personal(name) for name in ("first_name", "DateOfBirth", "zip", "account_no")]
    [True, True, True, True]
    >>> [is_personal(name) for name in ("product_name", "years_at_address", "income_borrower")]
    [False, False, False]
    """
    is_name = _has("name$|^name", name) and not _has(_THINGS, name)
    is_key = _has(f"^{_PERSON}+$|{_PERSON}{_KEY}$", name)
    return (is_name or is_key or _has(f"{_DIRECT}|{_INDIRECT}", name)) and not _has(_DURATION, name)
