"""Read fraudjob.toml."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from fraudjob.errors import UsageError
from fraudjob.privacy import mask
from fraudjob.settings.base import first_cause
from fraudjob.settings.sections import Settings

FILE_NAME = "fraudjob.toml"


def load_settings(job_dir: Path) -> Settings:
    """Read and check a job's fraudjob.toml."""
    path = job_dir / FILE_NAME
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Settings.model_validate({"name": job_dir.resolve().name or "fraudjob"} | given)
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
        match first["loc"]:
            case ("rules", int(at), key, *_) if name := given["rules"][at].get("name"):
                place = f'rule "{name}", {key}'
        cause = first_cause(error)
        end = "" if cause.endswith("?") else "."
        raise UsageError(mask(f"{FILE_NAME}{place and ', '}{place}: {cause}{end}")) from None
