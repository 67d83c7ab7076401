"""Run a cell from its overrides, without a tracker."""

from dartboard.datasets.source import Data
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples, load_data


def evaluation(*overrides, data=None):
    cell = compose_cell(overrides)
    samples = build_samples(cell.config, data or load_data(cell.config), cell.choices["dataset"])
    return evaluation_of(cell, samples.labelled())


def run(*overrides):
    return evaluation(*overrides).run()


def prepare(prices, *overrides, **settings):
    return evaluation("validation=holdout", *overrides, data=Data(prices=prices, **settings))


def predictions(prices, *overrides, **settings):
    return prepare(prices, *overrides, **settings).run().predictions
