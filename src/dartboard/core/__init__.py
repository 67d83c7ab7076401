"""The main job, from objects to objects: it reads no config, writes no file, and knows of no tracker."""

from dartboard.core.blending import blend
from dartboard.core.comparison import Comparison, compare
from dartboard.core.evaluation import Evaluation, evaluate
from dartboard.core.explaining import factor_table
from dartboard.core.result import Result
from dartboard.core.samples import make_samples
from dartboard.core.signals import score

__all__ = [
    "Comparison",
    "Evaluation",
    "Result",
    "blend",
    "compare",
    "evaluate",
    "factor_table",
    "make_samples",
    "score",
]
