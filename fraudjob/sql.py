"""Parse a user's SQL expression, so that it can read the cells of one row and nothing else.

polars' SQL can open files in a subquery, and aggregate over rows. So the text is rebuilt from
allowed tokens, and any other word is taken for a column and replaced by a placeholder.
"""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import polars as pl

_KEYWORDS = (
    "and or not in is null true false case when then else end between like ilike as double integer"
)
FUNCTIONS = (
    "abs ceil coalesce date_part ends_with exp floor greatest least left length ln log10 log1p "
    "lower mod nullif pow regexp_like replace right round sign split_part sqrt starts_with strpos "
    "substr trim try_cast upper"
)
_TOKEN = re.compile(
    r"""(?P<plain>'(?:[^']|'')*'|[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|<>|[<>!]=|\|\||[-+*/%(),<>=])
    |"(?P<quoted>(?:[^"]|"")+)"
    |(?P<word>[^\W\d][\w.]*)(?P<call>(?=\s*\())?
    |(?P<other>\S)""",
    re.VERBOSE,
)
# A pattern's escapes, such as \D, and the T in a time keep their case.
_LETTERS = re.compile(r"(\\.|(?<=\d\d-\d\d)T(?=\d\d:))|\w")


class Expression(NamedTuple):
    """An expression that is safe to run. In `text`, the columns are called c0, c1 and so on."""

    text: str
    columns: list[str]

    def evaluate(self, cells: Iterable["pl.Series"]) -> "pl.Series":
        """Return the value of each row, given the cells of `columns` in their order.

        Categories are stored in lower case, so all text is compared whatever its case.
        """
        import polars as pl  # settings are read without it

        folded = (each.str.to_lowercase() if each.dtype == pl.String else each for each in cells)
        frame = pl.DataFrame({f"c{at}": each for at, each in enumerate(folded)})
        return frame.sql(f"SELECT ({self.text}) AS value FROM self")["value"]


def parse_sql(source: str) -> Expression:
    """Return the expression with its columns. Raise ValueError for what is not allowed.

    >>> parse_sql('ln(amount) / "monthly income"')
    Expression(text='ln ( c0 ) / c1', columns=['amount', 'monthly income'])
    """
    tokens, columns = [], dict[str, int]()
    for token in _TOKEN.finditer(source):
        word = (token["word"] or "").lower()
        if token["other"]:
            raise ValueError(f'"{token["other"]}" is not allowed here, or a quote is not closed')
        if token["plain"] or word in _KEYWORDS.split():
            tokens.append(_LETTERS.sub(lambda found: found[1] or found[0].lower(), token[0]))
        elif token["call"] is None:
            name = token["word"] or token["quoted"].replace('""', '"')
            tokens.append(f"c{columns.setdefault(name, len(columns))}")
        elif word in FUNCTIONS.split():
            tokens.append("lower" if word == "upper" else word)
        else:
            allowed = ", ".join(FUNCTIONS.split())
            raise ValueError(f"{word}() is not among the functions of one row: {allowed}")
    if not columns:
        raise ValueError("it names no column")
    return Expression(" ".join(tokens), list(columns))


def check_syntax(expression: Expression) -> None:
    """Raise ValueError for a mistake that shows without knowing the columns' types."""
    import polars as pl  # only settings that hold SQL pay for the import

    steps = ({"(": 1, ")": -1}.get(token[0], 0) for token in _TOKEN.finditer(expression.text))
    depths = list(accumulate(steps))
    if min(depths) < 0 or depths[-1]:
        raise ValueError("its brackets do not pair up")
    try:
        pl.sql_expr(f"({expression.text})")
    except pl.exceptions.PolarsError as error:
        # The message may quote the whole expression, and a condition may name customers.
        cause = re.sub(r"'.*'", "it", str(error).partition("\n")[0]).removesuffix(" as Expr")
        named = dict(enumerate(expression.columns))
        cause = re.sub(r"\bc(\d+)\b", lambda found: named.get(int(found[1]), found[0]), cause)
        raise ValueError(f"it is not valid SQL: {cause}") from None
