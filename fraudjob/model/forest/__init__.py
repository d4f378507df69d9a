"""XGBoost trains; this scores and explains."""

from fraudjob.model.forest.forest import Forest

__all__ = ["Forest"]
