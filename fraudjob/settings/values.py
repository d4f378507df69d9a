"""The types of value that settings take, such as durations and addresses, and their checks."""

import codecs
import os
import re
from datetime import timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from fraudjob.sql import check_syntax, parse_sql

_UNIT_SECONDS = {"y": 365 * 86400, "mo": 30 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600}
_UNIT_SECONDS |= {"m": 60, "s": 1}


def parse_duration(text: object) -> timedelta:
    """Read a duration such as "7d"."""
    if isinstance(text, timedelta):
        return text
    found = re.fullmatch(r"(\d{1,6}) ?(y|mo|w|d|h|m|s)", str(text).strip())
    if not found or (seconds := int(found[1]) * _UNIT_SECONDS[found[2]]) > 100 * 365 * 86400:
        raise ValueError('write a duration such as "30s", "12h", "7d", "2w", "18mo" or "3y"')
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Write a duration in the largest unit that fits it exactly."""
    seconds = int(duration.total_seconds())
    unit = next(unit for unit in "dhms" if seconds % _UNIT_SECONDS[unit] == 0)
    return f"{seconds // _UNIT_SECONDS[unit]}{unit}"


def status_text(value: object) -> str:
    """Return a label value as intake writes it: trimmed, in lower case, and 1.0 as "1"."""
    text = " ".join(str(value).split()).lower()
    return (text.partition(".")[0] or "0") if re.fullmatch(r"-?\d*\.0+", text) else text


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('use a zone name such as "UTC" or "Europe/Paris"') from None
    return name


def known_group(name: str) -> str:
    try:
        import grp

        number = grp.getgrnam(name).gr_gid
    except (ImportError, KeyError):
        raise ValueError(f'this system has no group "{name}"') from None
    if os.geteuid() and number not in (os.getegid(), *os.getgroups()):
        raise ValueError(f'the account that runs the job must be a member of "{name}"')
    return name


def known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError('use an encoding name such as "utf-8" or "gb18030"') from None


def allowed_sql(expression: str) -> str:
    check_syntax(parse_sql(expression))
    return expression


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _split_addresses(value: object) -> list[object]:
    """Split "a@example.com, b@example.com" at commas and semicolons that are outside quotes."""
    found: list[object] = []
    for each in value if isinstance(value, list | tuple) else [value]:
        parts = re.findall(r'(?:"[^"]*"|\([^)]*\)|[^,;])+', each) if isinstance(each, str) else []
        found += [part.strip(" ") for part in parts if part.strip(" ")] or [each]
    return found


def _one_address(text: str) -> str:
    bare = r'(?:"[^"]*"|[^\s<>@,;"]+)@[^\s<>@,;()]+'
    if not re.fullmatch(rf'(?:"[^"]*"|[^<>@,;"])*<{bare}>|{bare}(?: *\(.*\))?', text.strip()):
        raise ValueError('write one address, as "ann@example.com" or "Ann <ann@example.com>"')
    return text


def secure_url(url: str) -> str:
    if not re.fullmatch(r"https://[^\s?@]+|http://(127\.0\.0\.1|localhost)(:\d+)?/[^\s?@]*", url):
        raise ValueError("write an https:// URL with no login or query")
    return url


def web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", url):
        raise ValueError("write an http:// or https:// URL with no login or query")
    return url


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
Names = Annotated[list[str], BeforeValidator(as_list)]
Statuses = Annotated[list[Annotated[str, BeforeValidator(status_text)]], BeforeValidator(as_list)]
Address = Annotated[str, Field(pattern=r"^[^\r\n]*\S@\S[^\r\n]*$"), AfterValidator(_one_address)]
Addresses = Annotated[list[Address], BeforeValidator(_split_addresses)]
NonEmpty = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Imbalance = Literal[
    "none",
    "weights",
    "undersample",
    "oversample",
    "tomek",
    "smote",
    "adasyn",
    "borderline-smote",
    "svm-smote",
    "kmeans-smote",
]
