import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_checkpoints import masked_lm

from dartboard.models.text.packed import _dropout, _layers, pack, pooled, states
from dartboard.models.text.pretraining import guesses

TYPES = ["bert", "distilbert", "albert", "roberta", "electra"]


def perturbed(model_type, **options):
    """Fresh biases are 0, which would hide a mistake in their handling."""
    model = masked_lm(model_type, **options).double().eval()
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return model


def texts(lengths):
    return [np.random.default_rng(i).integers(3, 50, length) for i, length in enumerate(lengths)]


def one_by_one(model, encoded, pooling):
    hidden = [model(input_ids=torch.tensor(ids)[None], return_dict=True)[0][0] for ids in encoded]
    return torch.stack([each[0] if pooling == "cls" else each.mean(0) for each in hidden])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=["as on a GPU", "on a CPU"])
@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize("model_type", TYPES)
def test_vectors_and_gradients_are_those_of_transformers(model_type, pooling, dtype):
    model, encoded = perturbed(model_type).base_model.to(dtype), texts([5, 40, 2, 39, 5, 38, 20])
    results = []
    for vectors in pooled(model, pack(encoded, 1), pooling), one_by_one(model, encoded, pooling):
        loss = (vectors * torch.arange(vectors.numel()).view_as(vectors).sin()).sum()
        results.append(
            [vectors, *torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)]
        )
    torch.testing.assert_close(*results, **({"atol": 1e-4, "rtol": 1e-4} if dtype == torch.float32 else {}))


def test_albert_with_several_groups_of_layers():
    model = perturbed("albert", num_hidden_layers=4, num_hidden_groups=2, inner_group_num=2).base_model
    encoded = texts([7, 9])
    torch.testing.assert_close(pooled(model, pack(encoded, 0), "cls"), one_by_one(model, encoded, "cls"))


BERT_LIKE = ["bert", "roberta", "xlm-roberta", "albert", "distilbert"]
PACKED = [
    {},
    {"hidden_act": "relu", "activation": "relu", "layer_norm_eps": 0.1},
    {"num_attention_heads": 8, "type_vocab_size": 1, "pad_token_id": 2},
    {"return_dict": False, "output_hidden_states": True, "chunk_size_feed_forward": 1},
    {"position_embedding_type": "absolute", "gradient_checkpointing": False, "sinusoidal_pos_embds": True},
    {"attn_implementation": "eager", "tie_word_embeddings": False},
]
NOT_PACKED = [
    {"is_decoder": True},
    {"is_decoder": True, "add_cross_attention": True, "return_dict": False},
    {"is_decoder": True, "is_causal": False},
    {"position_embedding_type": "relative_key"},
    {"a_setting_of_next_year": None},
]


@pytest.mark.parametrize("options", PACKED + NOT_PACKED, ids=str)
@pytest.mark.parametrize("model_type", BERT_LIKE)
def test_every_config_gives_transformers_vectors_and_only_known_ones_are_packed(model_type, options):
    model, encoded = perturbed(model_type, **options).base_model, texts([5, 40, 39, 5])
    assert (_layers(model) is not None) == (options in PACKED)
    for pooling in ("cls", "mean"):
        ours = pooled(model, pack(encoded, model.config.pad_token_id), pooling)
        torch.testing.assert_close(ours, one_by_one(model, encoded, pooling))
    on_cpu = pooled(model.float(), pack(encoded, model.config.pad_token_id, slack=1), "mean")
    torch.testing.assert_close(on_cpu, ours.float(), atol=1e-4, rtol=0)


def test_deberta_with_a_convolution_takes_padding():
    model, encoded = perturbed("deberta-v2", conv_kernel_size=3).base_model, texts([40, 39])
    torch.testing.assert_close(pooled(model, pack(encoded, 0), "mean"), one_by_one(model, encoded, "mean"))


@settings(max_examples=15)
@given(st.lists(st.integers(2, 60), min_size=1, max_size=8))
def test_a_text_is_unaffected_by_its_batch(lengths):
    model, encoded = perturbed("bert").base_model, texts(lengths)
    torch.testing.assert_close(pooled(model, pack(encoded, 0), "cls"), one_by_one(model, encoded, "cls"))


def test_the_path_with_dropout_is_the_same_calculation():
    model = perturbed("bert", attention_probs_dropout_prob=1e-9, hidden_dropout_prob=0.0).base_model
    encoded = texts([40, 39, 4])
    expected = one_by_one(model, encoded, "cls")
    torch.testing.assert_close(pooled(model.train(), pack(encoded, 0), "cls"), expected)


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    torch.manual_seed(0)
    first, second = (_dropout(torch.ones(100_001), 0.1) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    torch.manual_seed(0)
    assert torch.equal(_dropout(torch.ones(100_001), 0.1), first) and not torch.equal(first, second)


@pytest.mark.parametrize("model_type", [*TYPES, "deberta-v2"])
def test_masked_token_logits_are_those_of_transformers(model_type):
    model, encoded, chosen = perturbed(model_type), texts([9]), [2, 7]
    ours = guesses(model, states(model.base_model, pack(encoded, 0).blocks)[chosen])
    torch.testing.assert_close(ours, model(input_ids=torch.tensor(encoded[0])[None]).logits[0, chosen])
