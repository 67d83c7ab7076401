"""Run a transformers encoder on texts of unlike length, without paying for padding.

A batch's tokens lie end to end in one matrix. The linear layers, which are nearly all of the work, take that
matrix whole. Only attention goes text by text, or on a GPU by blocks of like length. The weights stay in the
transformers model, and in float32 the results are its own. Any architecture or setting that is not listed
here runs through that model, a block at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dartboard.models.text.arithmetic import Arithmetic
from dartboard.models.text.stack import through

_FREE = (
    # Followed here, or by the layers that are borrowed from the model.
    "model_type vocab_size max_position_embeddings type_vocab_size sinusoidal_pos_embds embedding_size "
    "hidden_size dim intermediate_size hidden_dim num_hidden_layers n_layers num_attention_heads n_heads "
    "num_hidden_groups inner_group_num hidden_act activation layer_norm_eps pad_token_id dtype "
    "hidden_dropout_prob attention_probs_dropout_prob dropout attention_dropout "
    # Of heads, of other outputs, or of how the model was made.
    "architectures transformers_version initializer_range tie_word_embeddings tie_weights_ bos_token_id "
    "eos_token_id eos_token_ids id2label label2id problem_type finetuning_task classifier_dropout "
    "classifier_dropout_prob qa_dropout seq_classif_dropout use_cache output_past output_hidden_states "
    "return_dict chunk_size_feed_forward gradient_checkpointing torchscript use_bfloat16 tokenizer_class "
    "auto_map author kobert_version pooler_fc_size pooler_num_attention_heads pooler_num_fc_layers "
    "pooler_size_per_head pooler_type"
)
_ANY_VALUE = frozenset(_FREE.split())
_ONE_VALUE = {
    **dict.fromkeys(("is_decoder", "is_encoder_decoder", "is_causal", "add_cross_attention"), False),
    **dict.fromkeys(("gap_size", "net_structure_type", "num_memory_blocks"), 0),
    "position_embedding_type": "absolute",
    "directionality": "bidi",
    "down_scale_factor": 1,
    "layers_to_keep": [],
    "pruned_heads": {},
}
"""With `_ANY_VALUE`, all that a config may hold for the packed pass to run it."""


class Block(NamedTuple):
    ids: Tensor
    """(texts, length), padded on the right."""
    real: Tensor | None
    """False on padding; None if there is none, which lets attention take its fastest kernel."""


class Pack(NamedTuple):
    blocks: list[Block]
    places: Tensor
    """Where each of the original texts is among the blocks' rows."""


def arithmetic(model: Any, precision: str, noise: float = 0.0) -> Arithmetic:
    """The shortcuts that these settings allow. A model that runs through transformers takes none."""
    return (
        Arithmetic() if _layers(model) is None else Arithmetic.of(model.config.hidden_size, precision, noise)
    )


def slack_for(model: Any, otherwise: float = 0.06) -> float:
    """The share of a text's row that may be padding, in this model's blocks."""
    if torch.cuda.is_available():
        return 0.5  # A GPU would rather do some idle work than launch many small kernels.
    return otherwise if _layers(model) is None else 1.0  # A CPU's layers skip padding.


def pack(encoded: Sequence[np.ndarray], pad: int, slack: float = 0.06) -> Pack:
    """`slack` is the share of a text's row that may be padding."""
    shortest = 1 - slack
    order = np.argsort([-len(ids) for ids in encoded], kind="stable")
    groups: list[list[np.ndarray]] = []
    for place in order:
        if not groups or len(encoded[place]) < shortest * len(groups[-1][0]):
            groups.append([])
        groups[-1].append(encoded[place])
    blocks = []
    for group in groups:
        real = np.arange(len(group[0])) < np.array([len(ids) for ids in group])[:, None]
        padded = np.full(real.shape, pad, dtype=np.int64)
        padded[real] = np.concatenate(group)
        blocks.append(Block(torch.from_numpy(padded), None if real.all() else torch.from_numpy(real)))
    return Pack(blocks, torch.from_numpy(np.argsort(order)))


def pooled(model: Any, batch: Pack, pooling: str, how: Arithmetic | None = None) -> Tensor:
    """A vector per text, in the original order: the state of [CLS], or the `mean` of all states."""
    if pooling == "cls":
        return states(model, batch.blocks, how, first_only=True)[batch.places]
    parts = _split(states(model, batch.blocks, how), batch.blocks)
    means = [
        part.mean(1)
        if block.real is None
        else (part * block.real[..., None]).sum(1) / block.real.sum(1, True)
        for block, part in zip(batch.blocks, parts, strict=True)
    ]
    return torch.cat(means)[batch.places]


def states(
    model: Any, blocks: list[Block], how: Arithmetic | None = None, first_only: bool = False
) -> Tensor:
    """The last layer's state of every token, block after block, or only of each text's first."""
    layers = _layers(model)
    if layers is None:
        parts = [
            model(input_ids=ids, attention_mask=None if real is None else real.long(), return_dict=True)[0]
            for ids, real in blocks
        ]
        return torch.cat([part[:, 0] if first_only else part.flatten(0, 1) for part in parts])
    whole = layers[:-1] if first_only else layers
    weight = layers[0].query.weight
    if weight.is_cpu and weight.dtype == torch.float32:
        with torch.autocast("cpu", enabled=False):
            hidden = _without_padding(model, blocks, whole, how or Arithmetic())
    else:
        hidden = _widened(
            model, torch.cat([model.embeddings(input_ids=ids).flatten(0, 1) for ids, _ in blocks])
        )
        for layer in whole:
            hidden = layer(hidden, blocks)
    return layers[-1].first(hidden, blocks) if first_only else hidden


def _without_padding(model: Any, blocks: list[Block], layers: list[Layer], how: Arithmetic) -> Tensor:
    masks = [np.ones(ids.shape, bool) if real is None else real.numpy() for ids, real in blocks]
    every = torch.cat([block.ids.flatten() for block in blocks])
    rows = torch.from_numpy(np.flatnonzero(np.concatenate([mask.ravel() for mask in masks])))
    starts = np.concatenate([[0], *(mask.sum(1) for mask in masks)]).cumsum()
    ids = every[rows]
    positions = torch.from_numpy(np.concatenate([mask.nonzero()[1] for mask in masks]))
    if (pad := getattr(model.embeddings, "padding_idx", None)) is not None:  # RoBERTa counts on from there.
        positions += pad + 1
    tokens = how.padded(model.embeddings(input_ids=ids[None], position_ids=positions[None])[0])
    tokens = torch.cat([_widened(model, part) for part in tokens.split(how.tile)])
    tokens = through(layers, tokens, starts, how)
    return tokens.new_zeros(len(every), tokens.shape[1]).index_copy_(0, rows, tokens[: len(rows)])


def _widened(model: Any, tokens: Tensor) -> Tensor:
    return (
        model.encoder.embedding_hidden_mapping_in(tokens) if model.config.model_type == "albert" else tokens
    )


@dataclass
class Layer:
    """The post-norm layer that the BERT family shares under different names."""

    heads: int
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    merge: nn.Linear
    merge_norm: nn.LayerNorm
    widen: nn.Linear
    activation: Callable[[Tensor], Tensor]
    narrow: nn.Linear
    narrow_norm: nn.LayerNorm
    attention_dropout: float
    merge_dropout: float
    narrow_dropout: float

    def __call__(self, hidden: Tensor, blocks: list[Block]) -> Tensor:
        return self._finish(hidden, self._attend(hidden, blocks))

    def first(self, hidden: Tensor, blocks: list[Block]) -> Tensor:
        """The layer for each text's first token alone."""
        return self._finish(*self._attend_first(hidden, blocks))

    def _finish(self, hidden: Tensor, context: Tensor) -> Tensor:
        hidden = self.merge_norm(_dropout(self.merge(context), self.merge_dropout) + hidden)
        change = self.narrow(self.activation(self.widen(hidden)))
        return self.narrow_norm(_dropout(change, self.narrow_dropout) + hidden)

    def _attend(self, hidden: Tensor, blocks: list[Block]) -> Tensor:
        projected = [_split(layer(hidden), blocks) for layer in (self.query, self.key, self.value)]
        contexts = []
        for block, *parts in zip(blocks, *projected, strict=True):
            query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
            mask = None if block.real is None else block.real[:, None, None]
            context = functional.scaled_dot_product_attention(query, key, value, mask, self.attention_dropout)
            contexts.append(context.transpose(1, 2).flatten(2).flatten(0, 1))
        return torch.cat(contexts)

    def _attend_first(self, hidden: Tensor, blocks: list[Block]) -> tuple[Tensor, Tensor]:
        """With one query per text, no token needs a key or a value of its own.

        The key weights are applied to the query instead, and the value weights to the weighted sum of states.
        The key's bias shifts all of a query's scores alike, so the softmax cancels it.
        """
        parts = _split(hidden, blocks)
        first = torch.cat([part[:, 0] for part in parts])
        query = self.query(first).unflatten(1, (self.heads, -1))
        key, value = (layer.weight.unflatten(0, (self.heads, -1)) for layer in (self.key, self.value))
        probes = torch.einsum("bhd,hdw->bhw", query * query.size(-1) ** -0.5, key)
        sums, totals = [], []
        for block, part, probe in zip(
            blocks, parts, probes.split([len(part) for part in parts]), strict=True
        ):
            weights = self._weights(probe @ part.mT, None if block.real is None else block.real[:, None])
            sums.append(weights @ part)
            totals.append(weights.sum(2, keepdim=True))  # Not 1 under dropout.
        context = torch.einsum("bhw,hdw->bhd", torch.cat(sums), value)
        return first, (context + torch.cat(totals) * self.value.bias.view(self.heads, -1)).flatten(1)

    def _weights(self, scores: Tensor, real: Tensor | None) -> Tensor:
        if real is not None:
            scores = scores + torch.where(real, 0.0, -torch.inf)
        return _dropout(scores.softmax(-1), self.attention_dropout)


_BERT = attrgetter(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = attrgetter(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"),
    *("ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
)
_ALBERT = attrgetter(
    *("attention.query", "attention.key", "attention.value", "attention.dense", "attention.LayerNorm"),
    *("ffn", "activation", "ffn_output", "full_layer_layer_norm"),
)


def _layers(model: Any) -> list[Layer] | None:
    config = model.config
    settings = {name: value for name, value in vars(config).items() if not name.startswith("_")}
    if any(
        name not in _ONE_VALUE or settings[name] != _ONE_VALUE[name] for name in settings.keys() - _ANY_VALUE
    ):
        return None
    if config.model_type in ("bert", "roberta", "xlm-roberta"):
        parts = [_BERT(layer) for layer in model.encoder.layer]
        rates = (config.attention_probs_dropout_prob, config.hidden_dropout_prob, config.hidden_dropout_prob)
    elif config.model_type == "distilbert":
        parts = [_DISTILBERT(layer) for layer in model.transformer.layer]
        rates = (config.attention_dropout, 0, config.dropout)
    elif config.model_type == "albert":
        groups, depth = model.encoder.albert_layer_groups, config.num_hidden_layers
        parts = [
            _ALBERT(layer) for i in range(depth) for layer in groups[i * len(groups) // depth].albert_layers
        ]
        rates = (config.attention_probs_dropout_prob, config.hidden_dropout_prob, 0)
    else:
        return None
    rates = rates if model.training else (0, 0, 0)
    layers = [Layer(config.num_attention_heads, *modules, *rates) for modules in parts]
    learns = isinstance(activation := layers[0].activation, nn.Module) and activation.state_dict()
    return None if learns else layers


def _split(tokens: Tensor, blocks: list[Block]) -> list[Tensor]:
    parts = tokens.split([block.ids.numel() for block in blocks])
    return [part.unflatten(0, block.ids.shape) for part, block in zip(parts, blocks, strict=True)]


def _dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU torch draws a double per element, which costs several times more than these 16 bits."""
    if not rate or values.is_cuda:
        return functional.dropout(values, rate) if rate else values
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw((values.numel() + 3) // 4).view(np.uint16)[: values.numel()]
    mask = np.multiply(draws >= round(rate * 2**16), 1 / (1 - rate), dtype=np.float32)
    return values * torch.from_numpy(mask).view(values.shape)
