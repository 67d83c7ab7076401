import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
import user_modules as theirs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_regressor
from sklearn.metrics import mean_pinball_loss, roc_auc_score
from torch import nn
from torch.nn import functional

from dartboard.errors import DartboardError
from dartboard.models.architectures import GRU, MLP, BarTransformer
from dartboard.models.neural import NeuralNet
from dartboard.models.scaling import Scaled
from dartboard.models.sequence.estimators import LSTM

WINDOWS = np.random.default_rng(0).normal(size=(722, 4, 3))
X = WINDOWS[:, -1]
UP = X[:, 0] > 0
N = 322  # Less the validation samples and with one purged, 257: a last batch of one.


def fit(module, X=X, y=UP, **settings):
    settings = {"epochs": 8, "learning_rate": 0.05, "random_state": 0} | settings
    return NeuralNet(module, **settings).fit(X[:N], y[:N], np.arange(N), np.arange(N) + 2)


def own(loss):
    return partial(theirs.OwnLoss, loss=loss)


CLASSIFIERS = {
    "batch norm": theirs.Plain,
    "sigmoid and a default size": theirs.Squashed,
    "softmax": lambda features, classes: nn.Sequential(nn.Linear(features, classes), nn.Softmax(1)),
    "log softmax": lambda features, classes: nn.Sequential(nn.Linear(features, classes), nn.LogSoftmax(1)),
    "lazy instance": nn.Sequential(nn.LazyLinear(4), nn.Tanh(), nn.Linear(4, 1)),
    "lightning": theirs.Whole,
    "one logit, flat": own(lambda out, y: functional.binary_cross_entropy_with_logits(out.squeeze(), y)),
    "one logit, column": own(nn.BCEWithLogitsLoss()),
    "no training_step": theirs.OnlyOptimiser,
    "manual optimisation": theirs.Manual,
    "injected": partial(theirs.Injected, net=nn.Linear(3, 2), optimizer=partial(torch.optim.SGD, lr=0.5)),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_module_learns_a_planted_class_in_silence(name, capfd, tmp_path, recwarn):
    model = fit(CLASSIFIERS[name])
    assert model.score(X[N:], UP[N:]) > 0.9
    chances = model.predict_proba(X[N:])
    assert chances.min() < 0.1 and np.allclose(chances.sum(axis=1), 1)
    assert_allclose(model.predict_proba(X[N : N + 1]), chances[:1], atol=1e-6)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir()) and not recwarn.list


@pytest.mark.parametrize(
    "loss",
    [
        functional.mse_loss,
        lambda out, y: functional.mse_loss(out.squeeze(), y),
        lambda out, y: ((out - y) ** 2).mean(),
        lambda out, y: (out[:, 0] - y).abs().mean(),
    ],
)
def test_targets_come_in_the_shape_that_the_loss_pairs_with_outputs(loss):
    model = fit(own(loss), y=X[:, 1], epochs=12)
    assert model.score(X[N:], X[N:, 1]) > 0.9
    assert model.predict(X).shape == (len(X),) and not hasattr(model, "predict_proba")


def test_three_named_classes_from_windows():
    y = np.array(["down", "flat", "up"])[np.digitize(WINDOWS[:, -2, 1], [-0.5, 0.5])]
    assert fit(theirs.Recurrent, WINDOWS, y, window=4, epochs=15).score(WINDOWS[N:], y[N:]) > 0.8


def test_the_best_epoch_is_chosen_by_the_modules_own_loss():
    y = np.random.default_rng(1).normal(size=len(X))
    model = fit(own(lambda out, y: torch.maximum(0.9 * (y - out), 0.1 * (out - y)).mean()), y=y, epochs=20)
    expected = mean_pinball_loss(y[N - 64 : N], model.predict(X[N - 64 : N]), alpha=0.9)
    assert min(model.outputs_.curves["valid_loss"]) == pytest.approx(expected, rel=1e-5)
    assert (model.predict(X[N:]) > y[N:]).mean() > 0.8


def test_logged_values_are_curves_and_val_loss_stops_training():
    outputs = fit(theirs.Whole, epochs=100, patience=2).outputs_
    assert set(outputs.curves) == {"loss", "train_loss", "val_loss", "valid_loss"}
    assert outputs.curves["val_loss"] == outputs.curves["valid_loss"]
    assert outputs.metrics["best_epoch"] == np.argmin(outputs.curves["val_loss"]) + 1
    assert len(outputs.curves["loss"]) == outputs.metrics["best_epoch"] + 2


def test_the_weights_kept_are_those_of_the_best_epoch():
    y = np.random.default_rng(1).normal(size=len(X))
    model = fit(partial(MLP, dropout=0), y=y, epochs=30)
    curve, valid = model.outputs_.curves["valid_loss"], slice(N - 64, N)
    assert np.mean((model.predict(X[valid]) - y[valid]) ** 2) == pytest.approx(min(curve), rel=1e-5)
    assert min(curve) < curve[-1]


def test_samples_whose_label_reaches_the_validation_block_never_train():
    trained = set()

    def spy(out, y):
        trained.update(y.flatten().tolist() if torch.is_grad_enabled() else [])
        return functional.mse_loss(out, y)

    days = np.random.default_rng(0).permutation(np.arange(100).repeat(2))
    NeuralNet(own(spy), epochs=1).fit(X[:200], days + 0.5, days, days + 10)
    assert trained == {day + 0.5 for day in range(71)}


def test_seeds_decide_everything_and_leave_the_callers_generator_alone():
    before = torch.get_rng_state()
    one, three, other = (
        fit(theirs.Plain, epochs=2, **each) for each in ({}, {"runs": 3}, {"random_state": 1})
    )
    assert torch.equal(before, torch.get_rng_state())
    runs = three.predict_runs(X)
    assert_array_equal(runs[0], one.predict_proba(X))
    assert not np.allclose(runs[0], runs[1]) and not np.allclose(runs[0], other.predict_proba(X))
    assert "run_2_valid_loss" in three.outputs_.curves


@pytest.mark.parametrize(
    "give", [lambda net: net, lambda net: lambda: net, lambda net: partial(nn.Sequential, net)]
)
def test_a_built_module_brings_none_of_its_weights(give):
    layers = nn.TransformerEncoderLayer(3, 1, 4, batch_first=True), nn.Flatten(), nn.BatchNorm1d(12)
    new = nn.Sequential(*layers, nn.Linear(12, 2))
    trained = copy.deepcopy(new)
    for value in trained.state_dict().values():
        value += 1
    state = copy.deepcopy(trained.state_dict())
    first, second, reseeded = (
        fit(give(net), WINDOWS, window=4, epochs=1, random_state=seed).predict_proba(WINDOWS)
        for net, seed in ((new, 0), (trained, 0), (new, 1))
    )
    assert_array_equal(first, second)
    assert not np.allclose(first, reseeded)
    torch.testing.assert_close(trained.state_dict(), state)


@pytest.mark.parametrize("module", [theirs.Whole, theirs.OnlyOptimiser, own(nn.CrossEntropyLoss()), MLP])
def test_a_fitted_model_pickles(module):
    model = fit(module, epochs=1, trainer={"gradient_clip_val": 1.0})
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_sizes_fills_an_argument_of_any_name():
    assert fit(theirs.Bare, sizes={"width": "features"}).score(X[N:], UP[N:]) > 0.9


@pytest.mark.parametrize(
    ("module", "settings", "message"),
    [
        (theirs.Bare, {}, "needs a value for width.*model.sizes.width"),
        (theirs.Bare, {"sizes": {"width": "columns"}}, "model.sizes.width=columns is not known"),
        (theirs.Bare(3), {}, "already built.*weight afresh"),
        (nn.Linear(7, 2), {}, r"does not fit the data.*gets \(batch, features\), here \(13, 3\)"),
        (nn.Linear(3, 5), {}, r"shape \(13, 5\).*must return 2 or 1 logits"),
        (theirs.Recurrent, {}, "Set model.window"),
        (partial(theirs.Recurrent, batch_first=False), {"window": 4}, "batch_first=True"),
        (theirs.Attending, {"window": 4}, "could show it the future"),
        (own(lambda out, y: out @ y), {}, r"failed in training.*y is int64 of \(batch\)"),
        ("nets.Mine", {}, "_partial_: true"),
        (lambda: "net", {}, "Give a torch.nn.Module"),
        (MLP, {"trainer": {"devices": 2}}, "one device"),
        (partial(BarTransformer, hidden=30), {"window": 4}, "multiple of heads"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_out(module, settings, message):
    with pytest.raises(DartboardError, match=message):
        fit(module, WINDOWS if "window" in settings else X, epochs=1, **settings)


def test_what_it_declares():
    assert not hasattr(Scaled(NeuralNet(MLP)), "window") and Scaled(NeuralNet(GRU, window=9)).window == 9
    assert is_regressor(NeuralNet(MLP, objective="regression"))
    assert LSTM().tasks == NeuralNet(MLP).tasks == ("classification", "ranking", "forecast", "regression")


SHIPPED = {
    "mlp": partial(NeuralNet, MLP, window=4),
    "gru": partial(NeuralNet, GRU, window=4),
    "transformer": partial(NeuralNet, BarTransformer, window=4),
    "lstm": partial(LSTM, window=4),
}


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_network_finds_a_planted_signal_and_nothing_in_noise(name):
    def predicted(y, method="predict"):
        model = SHIPPED[name](learning_rate=0.02, epochs=20, random_state=0).fit(WINDOWS[:N], y[:N])
        return getattr(model, method)(WINDOWS[N:])

    signal, noise = WINDOWS[:, -2, 1:], np.random.default_rng(1).normal(size=(len(X), 2))
    assert roc_auc_score(signal[N:, 0] > 0, predicted(signal[:, 0] > 0, "predict_proba")[:, 1]) > 0.95
    assert np.mean((predicted(signal[:, 0]) - signal[N:, 0]) ** 2) < 0.15
    assert np.mean((predicted(signal) - signal[N:]) ** 2) < 0.25
    assert (
        abs(roc_auc_score(noise[N:, 0] > 0, predicted(noise[:, 0] > 0, "predict_proba")[:, 1]) - 0.5) < 0.08
    )
    assert np.mean((predicted(noise) - noise[N:]) ** 2) / np.mean(noise[N:] ** 2) == pytest.approx(
        1, abs=0.06
    )
