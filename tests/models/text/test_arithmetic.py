"""A CPU's shortcuts, on encoders wide enough to take them."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_texts import planted
from tiny_checkpoints import masked_lm
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from dartboard.models.text import arithmetic
from dartboard.models.text.arithmetic import Arithmetic, sample
from dartboard.models.text.attention import Attention
from dartboard.models.text.packed import pack, pooled
from dartboard.models.text.transformer import TransformerClassifier

WIDE = {"hidden_size": 256, "intermediate_size": 272, "num_attention_heads": 4, "num_hidden_layers": 3}
TEXTS = [np.random.default_rng(length).integers(3, 50, length) for length in (5, 60, 2, 39, 33, 64)]


def gradient(model, vectors, weights=1.0):
    slopes = torch.arange(vectors.numel()).view_as(vectors).sin() * weights
    parts = torch.autograd.grad(vectors, list(model.parameters()), slopes, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("model_type", ["albert", "bert"])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_with_texts_skipped_the_gradient_is_that_of_transformers(model_type, dtype, error, monkeypatch):
    monkeypatch.setattr(arithmetic, "TILE", 16)  # Several tiles, and several sums of a shared matrix's uses.
    model, weights = masked_lm(model_type, **WIDE).base_model.eval(), torch.tensor([[1, 0, 0, 3, 0, 1.0]]).T
    for parameter in model.parameters():
        parameter.data += 0.1 * (parameter.ndim == 1) * torch.randn_like(parameter)  # Fresh biases are 0.
    ours = pooled(model, pack(TEXTS, 0, slack=1), "cls", Arithmetic(dtype, noise=0.1))
    theirs = torch.stack([model(input_ids=torch.tensor(ids)[None])[0][0, 0] for ids in TEXTS])
    for found, expected in (ours, theirs), (gradient(model, ours, weights), gradient(model, theirs, weights)):
        assert (found - expected).norm() < error * expected.norm()


@settings(max_examples=20)
@given(st.lists(st.floats(-8, 0), min_size=1, max_size=16), st.floats(0.01, 0.5))
def test_skipping_is_unbiased_and_adds_the_stated_variance(logs, noise):
    class Evenly:
        """Every draw that could be made, in turn."""

        random = iter(np.arange(0.5, 400) / 400).__next__

    sizes = np.exp(np.array(logs) / 4)
    weights = np.array([sample(sizes, noise, Evenly) for _ in range(400)])
    np.testing.assert_allclose(weights.mean(axis=0), 1, atol=0.04)
    assert weights.var(axis=0) @ sizes**2 == pytest.approx(
        noise * sizes @ sizes, rel=0.05, abs=0.01 * sizes @ sizes
    )


def test_well_learnt_texts_are_the_ones_skipped_and_a_broken_gradient_is_not_hidden():
    generator = np.random.default_rng(0)
    weights = sample(np.array([1e-3] * 14 + [0, 1]), 0.1, generator)
    assert weights[-1] > 0.99 and np.count_nonzero(weights) <= 2
    assert (sample(np.array([np.nan, 1]), 0.1, generator) == 1).all()


def test_attentions_dropout_drops_its_share_and_is_the_same_backward():
    count, generator = 70, torch.Generator().manual_seed(0)
    queries, keys, slopes = torch.randn(3, count, count, generator=generator)
    projected = torch.cat([queries, keys, torch.eye(count)], dim=1).requires_grad_()
    attention = Attention(np.array([0, count]), 1, 0.25, torch.zeros(3 * count))
    kept = attention(projected)  # With these values, the context is the weights.
    assert (kept == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    query, key, value = projected.split(count, dim=1)
    expected = (query @ key.T / count**0.5).softmax(1) * (kept != 0) / 0.75 @ value
    torch.testing.assert_close(kept, expected)
    found = attention.back(projected, np.array([True]), slopes)
    torch.testing.assert_close(found, torch.autograd.grad(expected, projected, slopes)[0])


def test_with_dropout_and_texts_skipped_the_gradient_is_the_slope_of_the_same_draw():
    rates = {"hidden_dropout_prob": 0.3, "attention_probs_dropout_prob": 0.3}
    model, weights = masked_lm("bert", **rates).base_model.train(), torch.tensor([[0, 1, 0, 0, 1, 1.0]]).T

    def vectors(seed=0):
        torch.manual_seed(seed)
        return pooled(model, pack(TEXTS, 0, slack=1), "mean")

    slope, start = gradient(model, vectors(), weights), parameters_to_vector(model.parameters())
    assert not torch.allclose(vectors(), vectors(seed=1), atol=0.01)
    ends = []
    for step in 1e-3, -1e-3:
        vector_to_parameters(start + step * slope / slope.norm(), model.parameters())
        ends.append((vectors() * torch.arange(6 * 32).view(6, 32).sin() * weights).sum().item())
    assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(slope.norm().item(), rel=1e-3)


@pytest.fixture(scope="module")
def fitted():
    settings = {"epochs": 5, "learning_rate": 3e-4, "random_state": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arithmetic, "HAS_BFLOAT16", True)
        yield TransformerClassifier(architecture=WIDE, **settings).fit(*planted(160))


def test_a_wide_encoder_learns_and_its_predictions_depend_on_no_other_text(fitted):
    texts, y = planted(200, seed=1)
    together, threads = fitted.predict_proba(texts), torch.get_num_threads()
    assert (fitted.classes_[together.argmax(axis=1)] == y).mean() > 0.9
    alone = [fitted.predict_proba([text])[0] for text in texts[:5]]
    np.testing.assert_allclose(alone, together[:5], atol=1e-6, rtol=0)
    torch.set_num_threads(2)
    try:
        later = fitted.predict_proba([*texts[:120], " ".join(texts)])[:120]
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(later, together[:120], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("settings", "dtype"),
    [
        ({}, torch.bfloat16),
        ({"precision": "float32"}, torch.float32),
        ({"trainer": {"precision": 32}}, torch.float32),
        ({"architecture": {"hidden_size": 48, "num_hidden_layers": 2}}, torch.float32),
    ],
)
def test_training_follows_the_precision_settings(settings, dtype, monkeypatch):
    used, thin = set(), Arithmetic.thin
    monkeypatch.setattr(arithmetic, "HAS_BFLOAT16", True)
    monkeypatch.setattr(Arithmetic, "thin", lambda self, vectors: used.add(self.dtype) or thin(self, vectors))
    TransformerClassifier(**{"architecture": WIDE, "epochs": 1} | settings).fit(["증자", "배당"], [0, 1])
    assert used == {dtype}


def test_float32_is_used_when_asked_for_or_pickled_or_the_cpu_has_nothing_quicker(fitted, monkeypatch):
    texts, model = planted(20, seed=1)[0], pickle.loads(pickle.dumps(fitted))
    halved, exact = model.predict_proba(texts), model.set_params(precision="float32").predict_proba(texts)
    assert 1e-7 < np.abs(halved - exact).max() < 0.01
    del model.precision, model.gradient_noise, model.encoder_.origin  # As 0.1 pickled it.
    np.testing.assert_array_equal(model.predict_proba(texts), exact)
    monkeypatch.setattr(arithmetic, "HAS_BFLOAT16", False)
    np.testing.assert_array_equal(fitted.predict_proba(texts), exact)
