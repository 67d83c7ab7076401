from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from cells import evaluation as evaluation_of

from dartboard.errors import DartboardError
from dartboard.experiment.config import compose
from dartboard.experiment.tuning.objective import Objective, TrialOutcome

INDEX = ["dataset=direction", "data.start=2017"]
WEEKLY = ["dataset=winner_loser", "dataset.rebalance=weekly", "data.simulation.n_stocks=15"]


def test_overlapping_labels_reach_neither_the_test_period_nor_a_validation_block():
    outer = evaluation_of(*WEEKLY, "validation=rwfv")
    objective = Objective.before_test(outer)
    first_test = outer.samples.table["known_at"][int(outer.splits[0][1][0])]
    assert objective.samples.table.equals(outer.samples.table.filter(pl.col("label_end") <= first_test))
    known_at, label_end = objective.samples.times
    assert len(objective.splits) == 3
    assert all(label_end[train].max() <= known_at[valid].min() for train, valid in objective.splits)


def test_a_rolling_window_rolls_in_the_trials_too():
    objective = Objective.before_test(evaluation_of(*INDEX, "validation.train_size=100"))
    assert [len(train) for train, _ in objective.splits] == [100] * 3


def test_a_random_split_is_tuned_on_its_training_rows_alone():
    outer = evaluation_of("dataset=text", "validation=random_holdout", "data.simulation.n_days=100")
    assert Objective.before_test(outer).samples.table.equals(outer.samples.table[outer.splits[0][0]])


def test_cpcv_leaves_nothing_to_tune_on():
    with pytest.raises(DartboardError, match="tests on every sample"):
        Objective.before_test(evaluation_of(*INDEX, "validation=cpcv"))


def test_a_trial_scores_as_a_cell_that_ends_where_the_test_period_starts():
    outer = evaluation_of(*INDEX, "validation.start=2018-06-01")
    outcome = Objective.before_test(outer)(compose(INDEX)["model"], [])
    metrics = evaluation_of(*INDEX, "data.end=2018-06-01", "validation.n_splits=3").run().metrics
    assert (outcome.scores[-1], outcome.baseline) == (metrics["accuracy"], metrics["baseline_accuracy"])


def test_a_fit_that_is_not_learning_is_pruned_within_its_first_fold():
    objective, dial = Objective.before_test(evaluation_of(*INDEX)), {"_target_": "tuned_models.Dial"}
    rival = objective(dial, [])
    assert objective(dial, [rival] * 3).state == "complete"
    assert objective(dial | {"learns": False}, [rival] * 2).state == "complete"
    stuck = objective(dial | {"learns": False}, [rival] * 3)
    assert (stuck.state, stuck.scores, stuck.note) == ("pruned", [], "not learning by epoch 3 of fold 1")


def test_a_real_network_is_pruned_by_epoch_and_a_lower_error_is_better():
    chosen = ["dataset=forecast", "data.start=2018", "model.window=4", "model.epochs=3"]
    objective, model = Objective.before_test(evaluation_of(*chosen)), compose(chosen)["model"]
    fast = TrialOutcome(scores=[np.inf] * 3, first_losses=[0.0] * 3)
    assert objective(model, [fast] * 3).note == "not learning by epoch 3 of fold 1"
    model["epochs"] = 1
    assert objective(model, [replace(fast, scores=[0.01] * 3)] * 3).note == "behind after fold 1 of 3"
    assert objective(model, [replace(fast, scores=[1e6] * 3)] * 3).scores[-1] > 0
