"""The keys that rows are grouped by: a whole column, or a part of its text.

A key is named by its column, or as "__part:column". Its values can point to one person, so they
are never shown.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudjob.columns import OWN_PREFIX

_IP = r"^(?:[0-9]{1,3}\.){3}[0-9]{1,3}$|^(?:[0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{0,4}$"
_MAIL = r"^[^@\s]+@[^@\s]+\.\w+$"
_CARD = r"^[2-6][0-9]{3}[ -]?[0-9]{2}(?:[ -]?[0-9*xX•]){7,13}$"


class Part(NamedTuple):
    """A piece of a text that says something by itself."""

    noun: str
    found_in: str  # the pattern of the texts that have it
    extract: Callable[[pl.Expr], pl.Expr]
    groups: bool = True  # whether rows that share it have a history worth following


def _network(groups: int) -> Callable[[pl.Expr], pl.Expr]:
    return lambda text: text.str.to_lowercase().str.extract(rf"^((?:[0-9a-f]*[.:]){{{groups}}})")


def _mail_shape(text: pl.Expr) -> pl.Expr:
    """Turn "ann.lee84@example.com" into "a.a99"."""
    local = text.str.extract(r"^([^@]+)@")
    return local.str.replace_all(r"\p{L}+", "a").str.replace_all(r"[0-9]", "9")


PARTS = {
    "network_1": Part("address range", _IP, _network(1), groups=False),
    "network_2": Part("wider network", _IP, _network(2)),
    "network_3": Part("network", _IP, _network(3)),
    "domain": Part("mail domain", _MAIL, lambda t: t.str.extract(r"@(.+)$").str.to_lowercase()),
    "mail_shape": Part("pattern of letters and digits", _MAIL, _mail_shape, groups=False),
    "bin": Part("BIN", _CARD, lambda t: t.str.replace_all("[ -]", "").str.extract("^([0-9]{6})")),
}


def parts_of(cells: pl.Series) -> Iterator[str]:
    """Yield the key of each part that most of a text column's values have.

    >>> list(parts_of(pl.Series("mail", ["ann@example.com"])))
    ['__domain:mail', '__mail_shape:mail']
    >>> list(parts_of(pl.Series("card", [4111111.0])))
    []
    """
    if cells.dtype != pl.String:  # an entity may be typed as a number
        return
    values = cells.drop_nulls().head(2000)
    for name, part in PARTS.items():
        if values.str.contains(part.found_in).sum() > len(values) / 2:
            yield f"{OWN_PREFIX}{name}:{cells.name}"


def key_part(key: str) -> Part | None:
    """Return the part that a key takes of its column, or None if it takes the whole."""
    name = key.removeprefix(OWN_PREFIX).partition(":")[0]
    return PARTS[name] if key.startswith(OWN_PREFIX) else None


def key_column(key: str) -> str:
    """Return the column that a key is read from."""
    return key.partition(":")[2] if key_part(key) else key


def key_values(key: str) -> pl.Expr:
    """Select a key's value on each row."""
    part, column = key_part(key), pl.col(key_column(key))
    return part.extract(column) if part else column


def value_codes(values: pl.Series) -> NDArray[np.int64]:
    """Return a number from 1 for each distinct value, or 0 for a blank.

    Values are told apart by a hash of 64 bits, which is three times as quick as by their text.
    Among a million values, two share one with a chance of 1 in 37 million.
    """
    hashes = values.hash().set(values.is_null(), None) if values.has_nulls() else values.hash()
    return hashes.rank("dense").cast(pl.Int64).fill_null(0).to_numpy(writable=True)


_SUFFIXES = ("id", "no", "num", "number")
_SHORTHAND = {"cc": "card", "pan": "card", "acct": "account", "cust": "customer"}


def noun(key: str) -> str:
    """Return what a reason calls the key.

    >>> noun("CUSTOMER_ID"), noun("cc_num"), noun("__network_3:ip_address")
    ('customer', 'card', "ip address's network")
    """
    column, part = key_column(key), key_part(key)
    words = column.replace("_", " ").lower().split()
    whole = " ".join(words[:-1] if len(words) > 1 and words[-1] in _SUFFIXES else words) or column
    whole = _SHORTHAND.get(whole, whole)
    return f"{whole}'s {part.noun}" if part else whole
