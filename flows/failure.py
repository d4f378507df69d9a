"""What may be said about an exception. A library's own text can quote a customer's row."""

import traceback
from pathlib import Path

from fraudjob.errors import FraudjobError
from fraudjob.privacy import mask


def explain(error: BaseException) -> str:
    if isinstance(error, FraudjobError):
        return mask(str(error))
    if isinstance(error, OSError) and error.strerror:
        return mask(f"{error.strerror}: {error.filename}." if error.filename else error.strerror)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"Unexpected {type(error).__name__}{place}."


def exit_status_of(error: BaseException) -> int:
    return error.exit_status if isinstance(error, FraudjobError) else 1
