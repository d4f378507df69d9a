"""Read a column's name as words of the trade, which are listed in trade_words.toml."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from importlib.resources import files

from fraudjob.intake.schema import word_list

_LISTS = tomllib.loads(files("fraudjob.intake").joinpath("trade_words.toml").read_text("utf-8"))
GROUPS = {name: frozenset(text.split()) for name, text in _LISTS["groups"].items()}
_USUAL = {word: word for group in GROUPS.values() for word in group}
_USUAL |= {each: word for word, text in _LISTS["spellings"].items() for each in text.split()}
_USUAL = {f"{each}s": word for each, word in _USUAL.items() if len(each) > 2} | _USUAL
_UNACCENTED = str.maketrans("áàâãäçéèêíóôõöúü", "aaaaaceeeioooouu")
_LONGEST_WORD = 40


@lru_cache(maxsize=2**14)
def trade_words(name: str) -> frozenset[str]:
    """Return the words of a name, each in its usual spelling, and without any numbers.

    >>> sorted(trade_words("has_cbk")), sorted(trade_words("LOANSTATUS2"))
    (['chargeback', 'has'], ['loan', 'status'])
    """
    found: list[str] = []
    for written in word_list(name):
        for word in _split(written.translate(_UNACCENTED)):
            if found and (joined := _LISTS["pairs"].get(f"{found[-1]} {word}")):
                found[-1] = joined
            else:
                found.append(word)
    return frozenset(found)


def names_a_protected_trait(name: str) -> bool:
    """Return whether a column's name is that of a trait such as sex, race or nationality.

    "Foreign" counts only beside a word for a person, since a payment can be foreign too.
    """
    named = trade_words(name)
    return bool(named & GROUPS["protected"] or ("foreign" in named and named & GROUPS["person"]))


def _split(written: str) -> Iterator[str]:
    """Yield the known words that were written as one, or else the word as it is."""
    for letters in re.findall(r"\D+", written):
        if letters.isascii():
            yield from (len(letters) <= _LONGEST_WORD and _known_parts(letters)) or [letters]
        else:
            # Chinese has no spaces, so a known word counts wherever it stands.
            inside = [_USUAL[each] for each in _USUAL if not each.isascii() and each in letters]
            yield from inside or [letters]


@lru_cache(maxsize=2**14)
def _known_parts(letters: str) -> tuple[str, ...]:
    """Return the known words that make up all of `letters`, or nothing: "essex" has no "sex"."""
    if letters in _USUAL:
        return (_USUAL[letters],)
    for cut in range(len(letters) - 2, 1, -1):
        if letters[:cut] in _USUAL and (rest := _known_parts(letters[cut:])):
            return _USUAL[letters[:cut]], *rest
    return ()
