import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from dartboard.errors import DartboardError
from dartboard.models.sequence.estimators import LSTM, Seq2Seq
from dartboard.models.sequence.network import Network

SMALL = {"hidden": 8, "epochs": 2, "random_state": 0}


def noise(n=60, features=2):
    random = np.random.default_rng(0)
    return random.normal(size=(n, 4, features)), random.normal(size=(n, 3))


def recursive(decoder):
    torch.manual_seed(0)
    network = Network(2, 5, hidden=8, layers=2, decoder=decoder, recursive=True)
    torch.nn.init.normal_(network.head.weight)
    return network, torch.randn(3, 4, 2)


@pytest.mark.parametrize("decoder", [False, True])
def test_training_never_shows_a_step_the_value_it_predicts(decoder):
    network, window = recursive(decoder)
    truth = torch.randn(3, 5)
    changed = truth.clone()
    changed[:, 2:] += 1
    before, after = network(window, truth), network(window, changed)
    assert torch.equal(before[:, :3], after[:, :3])
    assert not torch.allclose(before[:, 3], after[:, 3])


@pytest.mark.parametrize("decoder", [False, True])
def test_each_predicted_value_feeds_the_next(decoder):
    network, window = recursive(decoder)
    own = network(window)
    assert torch.allclose(network(window, truth=own), own, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 2])
def test_runs_are_independent_and_seeded(threads):
    X, y = noise()
    settings = SMALL | {"dropout": 0.2, "strategy": "recursive", "valid_size": None}
    alone = Seq2Seq(**settings).fit(X, y).predict_runs(X)
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        together = Seq2Seq(runs=3, **settings).fit(X, y)
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(usual)
    runs = pickle.loads(pickle.dumps(together)).predict_runs(X)
    assert_allclose(runs[0], alone[0], atol=1e-6)
    assert not np.allclose(runs[0], runs[1])
    assert_allclose(together.predict(X), runs.mean(axis=0), atol=1e-6)


def test_a_network_that_only_memorises_is_put_back_to_its_start():
    X, y = noise()
    y[:48], y[48:] = 1, -1
    model = LSTM(**SMALL | {"epochs": 50, "patience": 2}).fit(X, y)
    assert model.outputs_.metrics["best_epoch"] == 0
    assert len(model.outputs_.curves["valid_loss"]) == 2
    assert_array_equal(model.predict(X), 0)


def test_it_classifies_by_an_earlier_step_of_the_window():
    X, _ = noise(400)
    y = np.where(X[:, -3, 1] > 0, "up", "down")
    model = LSTM(hidden=8, epochs=25, learning_rate=0.03, random_state=0).fit(X[:300], y[:300])
    assert (model.predict(X[300:]) == y[300:]).mean() > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    "setting", [{"window": 0}, {"hidden": 1.5}, {"strategy": "both"}, {"dropout": 1}, {"runs": 10**6}]
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(DartboardError, match=f"model.{next(iter(setting))}="):
        LSTM(**setting).check()


def test_a_long_history_takes_larger_batches_and_still_learns_from_the_start_of_its_windows(monkeypatch):
    X = np.random.default_rng(0).normal(size=(26_600, 6, 1))
    sizes, loss = [], LSTM._loss
    monkeypatch.setattr(LSTM, "_loss", lambda *args: sizes.append(len(args[2][0])) or loss(*args))
    model = LSTM(window=6, epochs=3, valid_size=None, random_state=0).fit(X[1000:], X[1000:, 0, 0])
    assert sizes == [256] * 150 and model.score(X[:1000], X[:1000, 0, 0]) > 0.9
