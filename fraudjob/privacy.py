"""Keep card numbers, addresses and passwords out of anything that people or logs get to read."""

import re
from collections.abc import Mapping

# A level seen on fewer rows could point to one customer, so reports count it without naming it.
LEAST_ROWS_TO_NAME = 20

# No card starts with 20, as a timestamp in a file's name does.
_CARD = re.compile(r"(?<!\d)(?<!\d\.)(?!20)[2-6](?:[ -]?\d){12,18}(?!\d)")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]+)\?\S+")
_WORD = re.compile(r"-?\d{1,2}(\.\d)?|\W|[^\W\d]{1,20}([ /-][^\W\d]{1,20}){0,2}")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")


def _is_card(text: str) -> bool:
    """Luhn's check, which every card number passes, and nine in ten other numbers fail."""
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def mask(text: str) -> str:
    """Any message or name, without card numbers and without a URL's login or query."""
    text = _QUERY.sub(r"\1", _LOGIN.sub("", text))
    return _CARD.sub(lambda found: "[card number]" if _is_card(found[0]) else found[0], text)


def mask_cell(text: str) -> str:
    """A level or status from a user's file, also without long numbers and mail addresses."""
    return _ADDRESS.sub("[address]", _CARD.sub("[number]", mask(text)))[:80]


def nameable(statuses: Mapping[str, int]) -> list[str]:
    """Label values by their counts. A rare one may be a slipped cell, unless it is a short word."""
    shown = (
        status if rows >= LEAST_ROWS_TO_NAME or _WORD.fullmatch(status) else "(a rare, long value)"
        for status, rows in sorted(statuses.items())
    )
    return list(dict.fromkeys(shown))
