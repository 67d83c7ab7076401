"""Fine-tuning ALBERT-base as `model=kb_albert`, beside the Hugging Face Trainer, on PhraseBank in English.

    python benchmarks/finetuning.py [DATA] [--inputs short long headlines] [--texts 640] [--epochs 2]

The Trainer groups texts by length, uses bfloat16 if the CPU has it, and is spared its saving. It tries both
its attention kernels on a batch first, and trains with the quicker. Both sides take batches of 16 and the
paper's rate, with the same warm-up and weight decay, and are timed from loading the checkpoint. `long` is 16
texts of 512 tokens for one epoch. `headlines` is `distil_mbert` on Korean, for one epoch, with the label of
whether a headline tells of a share issue.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.metrics import f1_score

from dartboard.datasets import text
from dartboard.datasets.source import Data
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_model
from dartboard.models.text.arithmetic import HAS_BFLOAT16
from dartboard.models.text.checkpoints import Checkpoint, quiet
from dartboard.validation import RandomHoldout, Timeline

ALBERT = ["model=kb_albert", "model.checkpoint=albert/albert-base-v2"]


def phrasebank(data, column):
    """Texts and classes of the two parts of the 80/20 split, each shuffled."""
    path = data / "sentiment" / "phrasebank-ko.csv"
    table = text.build(Data(texts=path, text_column=column, label_column="labels")).table
    texts, y = table["text"].to_numpy(), table["target"].to_numpy()
    (parts,) = RandomHoldout(test_size=0.2).folds(Timeline(len(y)), y)
    return [(texts[rows], y[rows]) for rows in map(np.random.default_rng(0).permutation, parts)]


def joined(sentences, count):
    """Texts of over 512 tokens."""
    return [" ".join(sentences[26 * i : 26 * (i + 1)]) for i in range(count)]


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def trainer(settings, texts, y, attention):
    """Returns a function from texts to classes."""
    transformers.set_seed(settings.random_state)
    folder = Checkpoint.find(settings.checkpoint).folder
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=int(max(y)) + 1, attn_implementation=attention
    )

    def rows(texts):
        return [dict(tokenizer(each, truncation=True, max_length=512)) for each in texts]

    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            num_train_epochs=settings.epochs,
            per_device_train_batch_size=settings.batch_size,
            learning_rate=settings.learning_rate,
            warmup_steps=settings.warmup,
            weight_decay=settings.weight_decay,
            train_sampling_strategy="group_by_length",
            bf16=HAS_BFLOAT16,
            use_cpu=not torch.cuda.is_available(),
            seed=settings.random_state,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        labelled = [row | {"label": int(label)} for row, label in zip(rows(texts), y, strict=True)]
        loop = transformers.Trainer(model, arguments, train_dataset=labelled, processing_class=tokenizer)
        loop.remove_callback(transformers.PrinterCallback)
        loop.train()

    def predict(texts):
        order = np.argsort([len(each) for each in texts])
        return loop.predict(rows(np.asarray(texts)[order])).predictions.argmax(1)[np.argsort(order)]

    return predict


def macro_f1_gap(y, own, peer):
    """Each side's macro F1, and a 95% paired bootstrap interval for ours less the peer's."""
    draws = np.random.default_rng(0).integers(len(y), size=(300, len(y)))
    gaps = [f1_score(y[d], own[d], average="macro") - f1_score(y[d], peer[d], average="macro") for d in draws]
    return *(f1_score(y, p, average="macro") for p in (own, peer)), *np.percentile(gaps, [2.5, 97.5])


def compare(name, overrides, train, test=None):
    def configured(*more):
        return build_model(compose([*overrides, "model.class_weight=null", "model.truncation=head", *more]))

    once, size = configured("model.epochs=1"), 2 if name == "long" else 16
    batch = train[0][:size], np.arange(size) % 2
    (
        once.fit(*batch).predict(batch[0][:1]),
        trainer(once, ["a", "b"], [0, 1], "sdpa"),
    )  # Imports and compiling.
    attention = min(("sdpa", "eager"), key=lambda kernel: timed(trainer, once, *batch, kernel)[1])
    model = configured()
    own, (predict, peer) = timed(model.fit, *train)[1], timed(trainer, model, *train, attention)
    tokens = model.epochs * sum(map(len, model.encoder_.encode(train[0], 512, "head")))
    print(
        f"{name}: {len(train[0])} texts, {model.epochs} epochs, {tokens:,} tokens. Trainer ({attention})"
        f" {peer:.1f} s, dartboard {own:.1f} s: {peer / own:.2f}x",
        flush=True,
    )
    if test is not None:
        own, peer, low, high = macro_f1_gap(test[1], model.predict(test[0]), predict(test[0]))
        print(
            f"  macro F1: dartboard {own:.3f}, Trainer {peer:.3f}; the gap {low:+.3f} to {high:+.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--inputs", nargs="+", default=["short", "long", "headlines"])
    parser.add_argument("--texts", type=int, default=640)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--set", nargs="+", default=[], help="more overrides, such as seed=1")
    options = parser.parse_args()
    (texts, y), (new, new_y) = phrasebank(options.data, "sentence")
    print(f"{torch.get_num_threads()} threads, {'bfloat16' if HAS_BFLOAT16 else 'float32'}")
    n = options.texts
    if "short" in options.inputs:
        settings = [*ALBERT, f"model.epochs={options.epochs}", *options.set]
        compare("short", settings, (texts[:n], y[:n]), (new[:n], new_y[:n]))
    if "long" in options.inputs:
        compare("long", [*ALBERT, "model.epochs=1", *options.set], (joined(texts, 16), y[:16]))
    if "headlines" in options.inputs:
        titles = pd.read_csv(options.data / "sentiment" / "headlines-unlabelled.csv")[
            "title"
        ].drop_duplicates()
        titles = titles.sample(2 * n, random_state=0)
        parts = [np.split(each.to_numpy(), 2) for each in (titles, titles.str.contains("증자").astype(int))]
        compare(
            "headlines", ["model=distil_mbert", "model.epochs=1", *options.set], *zip(*parts, strict=True)
        )


if __name__ == "__main__":
    with quiet():
        main()
