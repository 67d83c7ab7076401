"""Run a forecasting or trading cell on a price table, without files or a tracker."""

from dartboard.datasets.source import Data
from dartboard.experiment.cell import Evaluation
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples


def prepare(prices, *overrides, **settings):
    cell = compose_cell(["validation=holdout", *overrides])
    return Evaluation(cell, build_samples(cell.config, Data(prices=prices, **settings)).labelled())


def predictions(prices, *overrides, **settings):
    """The predictions table alone, which saves drawing the pictures."""
    evaluation = prepare(prices, *overrides, **settings)
    ((fold, _),) = evaluation.folds()
    return fold.predictions
