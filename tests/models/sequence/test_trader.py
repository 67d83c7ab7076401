import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

from dartboard.errors import DartboardError
from dartboard.models.sequence.policy import NormalisedLSTM, Policy, RandomEpisodes, walk
from dartboard.models.sequence.reliance import Probed
from dartboard.models.sequence.trader import PolicyTrader

TINY = {"window": 3, "layers": [4, 3], "epochs": 1, "updates": 2, "episode_length": 5}


def bars(n=40):
    random = np.random.default_rng(0)
    close = np.exp(random.normal(0, 0.01, n + 1).cumsum())
    y = np.column_stack([close[:-1], close[:-1], close[1:], np.ones((n, 2)), np.full((n, 2), 0.001)])
    return random.normal(size=(n, 3, 2)), y


def test_each_choice_depends_on_the_position_reached():
    buy, stay, sell = [True, True], [False, True], [False, False]
    assert walk(np.array([stay, buy, stay, sell, stay])).tolist() == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("layer_norm", [False, True])
def test_a_decision_in_an_episode_reads_no_later_bar(layer_norm):
    learning = {"critic": False, "learning_rate": 0, "discount": 0, "entropy": 0, "unit": 1}
    policy, x = Policy(2, [4, 3], layer_norm=layer_norm, **learning), torch.randn(2, 9, 2)
    assert torch.allclose(policy(x, steps=5)[0][:, 1], policy(x[:, :6])[0][:, 0], atol=1e-5)


def test_episodes_pair_each_bar_with_its_own_quotes():
    X = np.lib.stride_tricks.sliding_window_view(np.arange(50.0), 4)[..., None]
    batches = list(RandomEpisodes(X, X[:, -1], 5, 3, 2, 4, np.random.default_rng(0)))
    for x, quotes, _ in batches:
        assert (x.diff(dim=1) == 1).all()
        assert_array_equal(x[:, -6:-1], quotes)
    assert len({float(x[0, 0, 0]) for x, *_ in batches}) > 1


def test_layer_normalisation_is_blind_to_the_overall_scale_of_its_input():
    layer, x = NormalisedLSTM(3, 4, 1.0), torch.randn(6, 2, 3)
    assert torch.allclose(layer(10 * x)[0], layer(1000 * x)[0], atol=1e-3)


def test_the_seed_fixes_the_policy_and_it_pickles():
    X, y = bars()
    first, again, other = (PolicyTrader(**TINY, random_state=seed).fit(X, y) for seed in (0, 0, 1))
    assert_array_equal(pickle.loads(pickle.dumps(first)).log_odds(X), again.log_odds(X))
    assert not np.allclose(first.log_odds(X), other.log_odds(X))


def test_shuffled_bars_are_refused():
    X, y = bars()
    with pytest.raises(DartboardError, match="in order"):
        PolicyTrader(**TINY).fit(X[::2], y[::2])


@pytest.mark.parametrize("setting", [{"layers": 64}, {"layers": [0]}, {"algorithm": "ppo"}, {"rollouts": 1}])
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(DartboardError, match=f"model.{next(iter(setting))}="):
        PolicyTrader(**setting).check()


class Linear(BaseEstimator):
    def __init__(self, weights):
        self.weights = weights

    def fit(self, X, y):
        return self

    def log_odds(self, X):
        return X[:, -1] @ self.weights


@pytest.mark.parametrize(("weights", "share"), [([1, 0], 0), ([0, 1], 1), ([1, 3], 0.75)])
def test_volume_reliance_is_volumes_share_of_the_effect(weights, share):
    X, y = bars(500)
    probed = Probed(Linear(weights), "standard", ["close", "volume_to_sma5"]).fit(X, y)
    assert_allclose(probed.outputs_.metrics["volume_reliance"], share, atol=0.05)
