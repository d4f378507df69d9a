"""The policy step: check the rules before any row is scored."""

from fraudjob.findings import Finding
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.rulebook import Rulebook, load_rulebook


def check_rules(run: Run, data: Dataset) -> Rulebook:
    """Return the rules, ready to run. Raise UsageError for one that cannot be."""
    settings = data.settings
    if not data.store.schema.get():
        return Rulebook()
    before, now = settings.local(run.record.clock_before), settings.local(data.clock)
    for rule in settings.rules if before else ():
        if rule.has_ended(now) and not rule.has_ended(before):
            message = f'The rule "{rule.name}" ended on {rule.until}, and decides no later rows.'
            run.findings.append(Finding(level="info", kind="rule_ended", message=message))
    return load_rulebook(data)
