"""Is a score more than luck? Each cell stores its evidence, and the report tests many cells together."""

from dartboard.evaluation.significance.evidence import ARTIFACT, Evidence, cell_outputs
from dartboard.evaluation.significance.scores import HEADLINES

__all__ = ["ARTIFACT", "HEADLINES", "Evidence", "cell_outputs"]
