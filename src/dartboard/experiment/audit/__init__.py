"""The leakage audit: change the future, and see whether the past moves."""

from dartboard.experiment.audit.findings import Audit, Finding
from dartboard.experiment.audit.run import audit

__all__ = ["Audit", "Finding", "audit"]
