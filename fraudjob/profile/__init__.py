"""Profile a table: a brief profile, a full one, and a deep one by fg-data-profiling."""

from fraudjob.profile.briefs import brief, merge_briefs
from fraudjob.profile.deep import DeepWorker, write_deep_profile
from fraudjob.profile.full import profile

__all__ = ["DeepWorker", "brief", "merge_briefs", "profile", "write_deep_profile"]
