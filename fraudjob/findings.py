"""What a run has to tell its reader, and the verdict that follows from it."""

import shlex
from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict

from fraudjob.privacy import mask

Level = Literal["failed", "held", "attention", "info"]
Verdict = Literal["failed", "held", "attention", "ok"]
Masked = Annotated[str, AfterValidator(mask)]

EXIT_STATUS: dict[Verdict, int] = {"ok": 0, "attention": 0, "failed": 1, "held": 3}


class Finding(BaseModel):
    """`message` gives the cause first, then what was seen, what is usual and what to do."""

    model_config = ConfigDict(frozen=True)

    level: Level
    kind: str
    message: Masked
    column: Masked | None = None
    file: Masked | None = None
    command: Masked | None = None  # the command that settles it, quoted for a shell


def command_on(verb: str, file: str) -> str:
    return f"fraudjob {verb} {'-- ' * file.startswith('-')}{shlex.quote(file)}"


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Within a level the given order stands, so causes stay ahead of their effects."""
    return sorted(findings, key=lambda finding: get_args(Level).index(finding.level))


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    for finding in worst_first(findings):
        if finding.level != "info":
            return finding.level
    return "ok"
