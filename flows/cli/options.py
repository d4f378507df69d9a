"""Options that several commands share, and what a command gives back."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fraudjob.errors import UsageError

if TYPE_CHECKING:
    from fraudjob.settings import Source

Job = Annotated[Path, Parameter(help="The job's folder.", metavar="DIR")]
Json = Annotated[bool, Parameter(help="Print only JSON on standard output.")]
Out = Annotated[Path | None, Parameter(help="Write an HTML report to this file.")]
Positive = Annotated[
    tuple[str, ...],
    Parameter(help="A label value that means fraud or default. Repeatable.", show_default=False),
]
HERE = Path()
_Pairs = Annotated[tuple[str, ...], Parameter(show_default=False)]


@dataclass(frozen=True)
class Answer:
    """`data` is printed under --json, and otherwise `text`."""

    data: Any
    text: str
    exit_status: int = 0


@Parameter(name="*", group="Reading an ambiguous file")
@dataclass(frozen=True)
class Reading:
    """The settings that say how to read a file, for commands that have no job.

    Parameters
    ----------
    decimal
        The decimal mark.
    date_order
        How to read 03/04/2026.
    separator
        The character between fields, or "tab".
    sheet
        The workbook's sheet.
    encoding
        The text encoding, such as gb18030.
    header_line
        The line that holds the column names.
    column_names
        Names for a file with no header, with commas between them.
    type
        COLUMN=TYPE, which is number, category, date or text. Repeatable.
    format
        COLUMN=FORMAT, such as day=sas_days or amount=cents. Repeatable.
    missing
        COLUMN=CODE, for a code that means no value. Repeatable.
    currency
        For init: the column that gives the amount's currency, or "none".
    rate
        For init: CURRENCY=RATE, which multiplies amounts in that currency. Repeatable.
    """

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    column_names: str | None = None
    type: _Pairs = ()
    format: _Pairs = ()
    missing: _Pairs = ()
    currency: str | None = None
    rate: _Pairs = ()

    def source(self) -> "Source":
        """Return the options as settings."""
        from pydantic import ValidationError

        from fraudjob.settings import FileOptions
        from fraudjob.settings.base import first_cause

        given = asdict(self)
        given["encodings"] = given.pop("encoding")
        given["separator"] = "\t" if self.separator in ("tab", "\\t") else self.separator
        given["column_names"] = self.column_names and self.column_names.split(",")
        pairs = {key: _split(key, given.pop(key)) for key in ("type", "format", "missing", "rate")}
        codes = pairs.pop("missing")
        given["columns"] = {f"{key}s": dict(each) for key, each in pairs.items()} | {
            "missing": {name: [c for n, c in codes if n == name and c] for name, _ in codes},
            "currency": given.pop("currency"),
        }
        try:
            return FileOptions(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            option = option_for(
                str(next((key for key in first["loc"] if key != "columns"), "rates"))
            )
            raise UsageError(f"--{option}: {first_cause(error)}.") from None


def _split(option: str, values: tuple[str, ...]) -> list[tuple[str, str]]:
    if not all("=" in value for value in values):
        raise UsageError(f"--{option} takes NAME=VALUE.")
    return [(name, value) for name, _, value in (each.rpartition("=") for each in values)]


def option_for(setting: str) -> str:
    """Return the option that stands for a key under [source] or [columns]."""
    plural = setting in ("encodings", "types", "formats", "rates")
    return (setting[:-1] if plural else setting).replace("_", "-")


AS_FOUND = Reading()
