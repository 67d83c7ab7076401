"""Fine-tuning an encoder under a softmax head."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.lightning import seeded
from dartboard.models.text.checkpoints import Checkpoint
from dartboard.models.text.distinct import class_counts, class_weights, distinct
from dartboard.models.text.encoder import Encoder, check_architecture
from dartboard.models.text.packed import Pack, pack, pooled, slack_for
from dartboard.models.text.settings import check_optimiser, check_reading
from dartboard.models.text.training import EncoderTraining, Schedule
from dartboard.outputs import Outputs
from dartboard.storage import cache_folder

SAVE_EVERY = 120
"""Seconds. A fit that is quicker than this never pays for saving its state."""


class TransformerClassifier(ClassifierMixin, BaseEstimator):
    """Fine-tune an encoder to classify texts. The defaults are those of Jeong and Kim (2022).

    A text that occurs n times is visited √n times an epoch, weighted so that the expected loss is that of all
    n rows. An interrupted fit resumes from its last saved epoch when it is given the same data again.

    Parameters
    ----------
    checkpoint
        A hub name or a folder.
    family
        Such as `albert`. It keeps another kind of checkpoint from running under this model's name.
    architecture
        With no checkpoint, an ALBERT is trained from scratch on the characters of the training texts. These
        are the settings in which it differs from KB-ALBERT.
    max_length, truncation
        The most tokens of a text, and which of a longer one's to keep: `head_tail`, `head` or `tail`.
    pooling
        `cls` for the first token's state, through any pretrained pooler, or the `mean` of all.
    epochs, batch_size, learning_rate, warmup, weight_decay
        For AdamW, whose rate rises over the first `warmup` share of the steps and then falls to 0.
    class_weight
        `balanced` gives each class the same total weight. Or `None`.
    trainer
        Options for Lightning's Trainer.
    random_state
        Seeds new weights, the batches and dropout.
    precision
        With `auto`, an encoder at least 256 wide multiplies in bfloat16 on a CPU that has instructions for
        it, to train and to predict. Or `float32`.
    gradient_noise
        On a CPU, the backward pass of such an encoder leaves out, at random, texts that it already classifies
        well, and weighs up those of them that it keeps, so that the gradient's mean is unchanged. This is how
        much that may add to the variance of a batch's gradient, as a share. 0 keeps every text.

    Examples
    --------
    >>> tiny = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    >>> model = TransformerClassifier(architecture=tiny, epochs=20, learning_rate=0.01, random_state=0)
    >>> model.fit(["유상증자 결정", "배당 결정"], ["down", "up"]).predict(["배당 결정"]).tolist()
    ['up']
    """

    input_kind = "text"
    costly = True
    predicts_likeliest = True
    precision, gradient_noise = "float32", 0.0
    """Of a pickle that lacks these settings."""

    def __init__(
        self,
        checkpoint: str | None = None,
        family: str | None = None,
        architecture: Mapping[str, Any] | None = None,
        max_length: int = 512,
        truncation: str = "head_tail",
        pooling: str = "cls",
        epochs: int = 5,
        batch_size: int = 16,
        learning_rate: float = 5e-5,
        warmup: float = 0.1,
        weight_decay: float = 0.01,
        class_weight: str | None = "balanced",
        trainer: Mapping[str, Any] | None = None,
        random_state: int | None = None,
        precision: str = "auto",
        gradient_noise: float = 0.1,
    ) -> None:
        self.checkpoint = checkpoint
        self.family = family
        self.architecture = architecture
        self.max_length = max_length
        self.truncation = truncation
        self.pooling = pooling
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.warmup = warmup
        self.weight_decay = weight_decay
        self.class_weight = class_weight
        self.trainer = trainer
        self.random_state = random_state
        self.precision = precision
        self.gradient_noise = gradient_noise

    @property
    def trainer_options(self) -> dict[str, Any]:
        """`trainer`, with what `precision` means for it."""
        return ({"precision": "32-true"} if self.precision == "float32" else {}) | dict(self.trainer or {})

    def check(self, first_test: np.datetime64 | None = None) -> None:
        check_reading(self.max_length, self.truncation, self.pooling)
        checks.one_of("model.precision", self.precision, "auto", "float32")
        checks.within("model.gradient_noise", self.gradient_noise, 0, 0.5)
        checks.whole("model.epochs", self.epochs)
        checks.whole("model.batch_size", self.batch_size)
        class_weights(np.ones((1, 2)), self.class_weight)
        check_optimiser(self.learning_rate, self.warmup, self.weight_decay)
        if self.checkpoint is not None:
            source = Checkpoint.find(self.checkpoint)
            source.check_family(self.family)
            source.check(first_test)
        elif self.architecture is not None:
            check_architecture(self.architecture)
        else:
            raise DartboardError("model.checkpoint is not set. Give an encoder's hub name or folder.")

    def fit(self, X: Any, y: Any) -> TransformerClassifier:
        self.check()
        texts, rows = distinct(X)
        self.classes_, counts = class_counts(rows, y)
        source = None if self.checkpoint is None else Checkpoint.find(self.checkpoint)
        with seeded(self.random_state) as seed:
            encoder = Encoder.load(source) if source else Encoder.untrained(self.architecture or {}, texts)
            encoded = encoder.encode(texts, self.max_length, self.truncation)
            unknown = encoder.tokeniser.check_coverage(texts, encoded, encoder.name)
            key = (self.get_params(), seed, source and source.identity, np.concatenate(encoded), counts)
            state = cache_folder() / "training" / f"{joblib.hash(key)}.ckpt"
            visits = np.sqrt(counts.sum(axis=1)).round().astype(int)
            targets = counts * class_weights(counts, self.class_weight) / visits[:, None]
            targets *= visits.sum() / counts.sum()
            with _only_used_rows(
                encoder.model, np.concatenate([*encoded, [encoder.tokeniser.special["pad"]]])
            ):
                module = _FineTuning(encoder.model, len(self.classes_), self)
                schedule = Schedule(np.repeat(np.arange(len(texts)), visits), self.batch_size, seed)
                packed = partial(pack, pad=encoder.tokeniser.special["pad"], slack=slack_for(encoder.model))
                make_batch = partial(_batch, encoded, targets, packed)
                curves = module.learn(
                    schedule,
                    make_batch,
                    self.epochs,
                    self.trainer_options,
                    checkpoint=state,
                    save_every=SAVE_EVERY,
                )
        state.unlink(missing_ok=True)
        self.encoder_ = encoder
        self.coef_, self.intercept_ = module.head.weight.detach().numpy(), module.head.bias.detach().numpy()
        self.outputs_ = curves | Outputs({"unknown_token_share": unknown}, tags=source.tags if source else {})
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        texts, rows = distinct(X)
        vectors = self.encoder_.vectors(
            self.encoder_.encode(texts, self.max_length, self.truncation), self.pooling, self.precision
        )
        with torch.no_grad():
            vectors = _summary(self.encoder_.model, torch.from_numpy(vectors), self.pooling).numpy()
        return softmax(vectors.astype(float) @ self.coef_.T + self.intercept_, axis=1)[rows]

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class _FineTuning(EncoderTraining):
    def __init__(self, model: Any, n_classes: int, settings: TransformerClassifier) -> None:
        super().__init__(settings.learning_rate, settings.warmup, settings.weight_decay)
        self.model, self.pooling = model, settings.pooling
        self.noise = settings.gradient_noise
        self.head = nn.Linear(model.config.hidden_size, n_classes)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)

    def training_step(self, batch: tuple[Pack, Tensor]) -> Tensor:
        texts, targets = batch
        how = self.arithmetic(self.model, self.noise)
        vectors = how.thin(pooled(self.model, texts, self.pooling, how))
        vectors = nn.functional.dropout(_summary(self.model, vectors, self.pooling), 0.1)
        return nn.functional.cross_entropy(self.head(vectors), targets)


def _summary(model: Any, vectors: Tensor, pooling: str) -> Tensor:
    """What the head reads, as in transformers' own classifiers for BERT and ALBERT."""
    pooler = getattr(model, "pooler", None) if pooling == "cls" else None
    return vectors if pooler is None else getattr(pooler, "dense", pooler)(vectors).tanh()


def _batch(
    encoded: list[np.ndarray], targets: np.ndarray, packed: Callable[..., Pack], items: np.ndarray
) -> tuple[Pack, Tensor]:
    return packed([encoded[item] for item in items]), torch.from_numpy(targets[items]).float()


class _UsedRows(nn.Module):
    """Stands in for an embedding table, with only the rows of `ids` as parameters."""

    slots: Tensor

    def __init__(self, table: nn.Embedding, ids: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(table.weight.detach()[ids])
        slots = torch.zeros(table.num_embeddings, dtype=torch.long).index_put((ids,), torch.arange(len(ids)))
        self.register_buffer("slots", slots, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(self.slots[ids], self.weight)


@contextmanager
def _only_used_rows(model: Any, ids: np.ndarray) -> Iterator[None]:
    """Most of a multilingual model is vocabulary that the corpus never uses. Keep the optimiser off it."""
    table, used = model.get_input_embeddings(), torch.from_numpy(np.unique(ids)).long()
    if type(table) is not nn.Embedding:  # A subclass may do more than look rows up.
        yield
        return
    stand_in = _UsedRows(table, used)
    model.set_input_embeddings(stand_in)
    yield
    table.weight.data[used] = stand_in.weight.data
    model.set_input_embeddings(table)
