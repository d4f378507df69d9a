"""What a validator needs to repeat a run."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from fraudjob.privacy import mask_secrets
from fraudjob.settings import Settings

_LIBRARIES = "fraudjob xgboost xgboost-cpu polars numpy numba scipy imbalanced-learn prefect"


@cache
def libraries() -> dict[str, str]:
    """Return the version of Python, and of each library that could change a score."""
    found = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def shown_settings(settings: Settings) -> dict[str, Any]:
    """Return all the settings, but for a URL's login or signature, and the rules' conditions.

    A condition may name customers.
    """

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return [masked(each) for each in value]
        return mask_secrets(value) if isinstance(value, str) else value

    shown: dict[str, Any] = masked(
        settings.model_dump(mode="json", exclude={"rules": {"__all__": {"when", "reason"}}})
    )
    return shown
