"""One object per metric. A task lists those that it logs."""

from dartboard.metrics.areas import PR_AUC, ROC_AUC
from dartboard.metrics.base import Metric, measure
from dartboard.metrics.counts import ACCURACY, F1, MACRO_F1, MCC, PRECISION, RECALL
from dartboard.metrics.errors import MAE, MASE, RELATIVE_MAE, RELATIVE_RMSE, RMSE
from dartboard.metrics.ranks import RANK_IC
from dartboard.metrics.returns import MAX_DRAWDOWN, SHARPE, TOTAL_RETURN

__all__ = ["BESIDE_HEADLINE", "METRICS", "Metric", "measure"]

METRICS = {
    metric.name: metric
    for metric in (
        *(ROC_AUC, PR_AUC, F1, MACRO_F1, ACCURACY, PRECISION, RECALL, MCC, RANK_IC),
        *(RMSE, MAE, RELATIVE_RMSE, RELATIVE_MAE, MASE, TOTAL_RETURN, SHARPE, MAX_DRAWDOWN),
    )
}
"""The main metrics by name, in the order of the leaderboard's columns."""

BESIDE_HEADLINE = ((F1, ROC_AUC, ACCURACY, MASE, MAE), (SHARPE, MAX_DRAWDOWN))
"""Of each of these groups, a report shows the first that a run has, other than its headline."""
