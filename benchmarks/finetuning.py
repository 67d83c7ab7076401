"""Fine-tuning and prediction beside the Hugging Face Trainer and pipeline, on a subset of phrasebank-ko.

    python benchmarks/finetuning.py [DATA] [--texts 720]

Both sides get the Trainer's defaults (batches of 8, a rate of 5e-5 falling to 0, no warm-up, weight decay or
class weights) for one epoch, and are timed from loading the checkpoint. The Trainer is spared its saving.
The slower comparisons take fewer texts, and dartboard is timed again on those same texts.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.metrics import f1_score

from dartboard.datasets import text
from dartboard.datasets.source import Data
from dartboard.models.text.checkpoints import Checkpoint, quiet
from dartboard.models.text.transformer import TransformerClassifier
from dartboard.validation import RandomHoldout, Timeline


def phrasebank(data):
    """The training part of the 80/20 split, shuffled. The test part is left for the accuracy figures."""
    path = data / "sentiment" / "phrasebank-ko.csv"
    table = text.build(Data(texts=path, text_column="kor_sentence", label_column="labels")).table
    texts, y = table["text"].to_numpy(), table["target"].to_numpy()
    ((train, _),) = RandomHoldout(test_size=0.2).folds(Timeline(len(y)), y)
    rows = np.random.default_rng(0).permutation(train)
    return texts[rows], y[rows]


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def ours(folder, texts, y):
    settings = {"epochs": 1, "batch_size": 8, "warmup": 0, "weight_decay": 0, "class_weight": None}
    return TransformerClassifier(folder, truncation="head", random_state=0, **settings).fit(texts, y)


def trainer(folder, texts, y, padding=False, **options):
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3)
    encoded = tokenizer(list(texts), truncation=True, max_length=512, padding=padding)
    rows = [{name: encoded[name][i] for name in encoded} | {"label": int(y[i])} for i in range(len(y))]
    with tempfile.TemporaryDirectory() as out:
        arguments = transformers.TrainingArguments(
            out,
            num_train_epochs=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            dataloader_pin_memory=torch.cuda.is_available(),
            **options,
        )
        loop = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
        loop.remove_callback(transformers.PrinterCallback)
        loop.train()
    return transformers.pipeline("text-classification", model=model.eval(), tokenizer=tokenizer)


def report(name, n, peer, own):
    print(f"{name:<36}{n:>6}{peer:>9.1f}{own:>11.1f}{peer / own:>7.2f}x", flush=True)


def macro_f1_gap(y, own, peer):
    """Each side's macro F1, and a 95% paired bootstrap interval for ours less the peer's."""
    draws = np.random.default_rng(0).integers(len(y), size=(500, len(y)))
    gaps = [f1_score(y[d], own[d], average="macro") - f1_score(y[d], peer[d], average="macro") for d in draws]
    return *(f1_score(y, p, average="macro") for p in (own, peer)), *np.percentile(gaps, [2.5, 97.5])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--texts", type=int, default=720)
    parser.add_argument("--checkpoint", default="distilbert/distilbert-base-multilingual-cased")
    options = parser.parse_args()
    n, folder = options.texts, str(Checkpoint.find(options.checkpoint).folder)
    texts, y = phrasebank(options.data)
    new, new_y = texts[-(n // 2) :], y[-(n // 2) :]

    for fit in ours, trainer:  # Imports, and the weights' first reading from disk.
        fit(folder, ["가", "나", "다"], np.arange(3))
    print(
        f"{torch.get_num_threads()} threads\n{'':<36}{'texts':>6}{'peer, s':>9}{'dartboard':>11}{'ratio':>8}"
    )
    (model, own), (pipeline, peer) = (timed(fit, folder, texts[:n], y[:n]) for fit in (ours, trainer))
    report("Trainer, dynamic padding", n, peer, own)

    predicted, own = timed(model.predict, new)
    for batch_size in 4, 8, 32:
        answers, peer = timed(pipeline, list(new), batch_size=batch_size)
        report(f"pipeline, batches of {batch_size}", len(new), peer, own)
    theirs = np.array([pipeline.model.config.label2id[answer["label"]] for answer in answers])
    own, peer, low, high = macro_f1_gap(new_y, predicted, theirs)
    print(f"macro F1: dartboard {own:.3f}, Trainer {peer:.3f}; the gap's interval {low:+.3f} to {high:+.3f}")
    del model, pipeline

    few = 8 * max(1, n // 360)
    sentences = np.random.default_rng(0).integers(4, 16, few)  # About 200 to 700 tokens, cut at 512.
    long = [" ".join(texts[16 * i : 16 * i + count]) for i, count in enumerate(sentences)]
    for name, chosen, settings in [
        ("Trainer, length grouping", texts[: n // 5], {"train_sampling_strategy": "group_by_length"}),
        ("Trainer, padding at 512", texts[:few], {"padding": "max_length"}),
        ("Trainer, dynamic padding, long texts", long, {}),
    ]:
        labels = np.arange(len(chosen)) % 3
        own, peer = (
            timed(ours, folder, chosen, labels)[1],
            timed(trainer, folder, chosen, labels, **settings)[1],
        )
        report(name, len(chosen), peer, own)


if __name__ == "__main__":
    with quiet():
        main()
