"""Read fraudjob.toml."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import (
    ValidationError,
)

from fraudjob.errors import UsageError
from fraudjob.privacy import mask
from fraudjob.settings.sections import Settings

FILE_NAME = "fraudjob.toml"


def load_settings(job_dir: Path) -> Settings:
    """Read and check a job's fraudjob.toml."""
    path = job_dir / FILE_NAME
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        named = {"name": job_dir.resolve().name or "fraudjob"} | given
        return _ignoring_cursors(Settings.model_validate(named))
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(
            f"There is no {FILE_NAME} in {job_dir}. Make one with `fraudjob init FILE`, "
            "or name the job's folder with --job."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{FILE_NAME} is not valid TOML in UTF-8: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
        cause = first["msg"].removeprefix("Value error, ")
        end = "" if cause.endswith("?") else "."
        raise UsageError(mask(f"{FILE_NAME}{place and ', '}{place}: {cause}{end}")) from None


def _ignoring_cursors(settings: Settings) -> Settings:
    """Add each SQL cursor to `ignore`, unless a setting has a use for it.

    It tells when a row was loaded or changed: as a feature it drifts, and can give the label away.
    """
    roles = settings.columns
    used = [roles.id, roles.time, roles.label, roles.amount, settings.labels.reported]
    used += [*roles.entities, *roles.trust, *roles.segments, *(roles.features or ())]
    tables = [
        each.replace(
            ignore=_with(each.ignore, each.cursor, [each.key or each.on, each.time, each.id])
        )
        for each in settings.tables
    ]
    ignore = _with(roles.ignore, settings.source.cursor, used)
    return settings.replace(columns={"ignore": ignore}, tables=tables)


def _with(ignore: list[str], cursor: str | None, used: Iterable[str | None]) -> list[str]:
    taken = {name.lower() for name in (*ignore, *used) if name}
    return [*ignore, cursor] if cursor and cursor.lower() not in taken else ignore
