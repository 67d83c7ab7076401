"""Scoring texts with a fine-tuned `distil_mbert`, beside ONNX Runtime on the same weights.

    python benchmarks/scoring.py [DATA] [--keep FOLDER]

The peer's graph goes through its own transformer optimiser, and its batches are sorted by length. It runs at
the batch size that is quickest on a sample of each input, in float32 and with dynamic int8 quantisation.
Times include tokenising. `--keep` stores the fine-tuned model and the graphs, which take a minute to make.
"""

import argparse
import pickle
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import torch
from finetuning import joined, phrasebank, timed
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from scipy.special import softmax

from dartboard.models.text.checkpoints import quiet
from dartboard.models.text.transformer import TransformerClassifier


class FirstState(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]


def prepare(folder, texts, y):
    model = TransformerClassifier("distilbert/distilbert-base-multilingual-cased", epochs=1, random_state=0)
    (folder / "model.pickle").write_bytes(pickle.dumps(model.fit(texts, y)))
    export(folder, model.encoder_.model)


def export(folder, encoder):
    encoder.set_attn_implementation("eager")
    example = torch.ones(2, 9, dtype=torch.long), (torch.arange(9) < torch.tensor([[9], [5]])).long()
    axes = {name: {0: "batch", 1: "length"} for name in ("ids", "mask")}
    plain, fused = folder / "plain.onnx", folder / "float32.onnx"
    options = {"input_names": list(axes), "dynamic_axes": axes, "dynamo": False}
    torch.onnx.export(FirstState(encoder).eval(), example, plain, **options)
    graph = optimize_model(str(plain), "bert", encoder.config.n_heads, encoder.config.dim, opt_level=0)
    print("fused:", {name: count for name, count in graph.get_fused_operator_statistics().items() if count})
    graph.save_model_to_file(str(fused))
    plain.unlink()
    kinds = {"op_types_to_quantize": ["MatMul", "Attention"], "per_channel": True}
    floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(fused, folder / "int8.onnx", **kinds, extra_options=floats)


def peer(session, model, texts, batch_size):
    encoded = model.encoder_.tokeniser.encode(texts, model.max_length, model.truncation)
    order, vectors = np.argsort([len(ids) for ids in encoded]), []
    for start in range(0, len(order), batch_size):
        batch = [encoded[row] for row in order[start : start + batch_size]]
        mask = np.arange(len(batch[-1])) < np.array([len(ids) for ids in batch])[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(batch)
        kinds = {each.name: each.type[7:-1] for each in session.get_inputs()}
        vectors += session.run(None, {"ids": ids.astype(kinds["ids"]), "mask": mask.astype(kinds["mask"])})
    return softmax(np.concatenate(vectors)[np.argsort(order)] @ model.coef_.T + model.intercept_, axis=1)


def compare(name, texts, model, sessions):
    sample, results = sorted(texts, key=len)[len(texts) // 2 :][: len(texts) // 18], {}
    for kind, session in sessions.items():
        sizes = [size for size in (1, 4, 8, 16, 32) if size <= len(sample)]
        size = min(sizes, key=lambda size: timed(peer, session, model, sample, size)[1])
        results[f"ONNX Runtime {kind}, batches of {size}"] = timed(peer, session, model, texts, size)
    for precision in "auto", "float32":
        model.set_params(precision=precision).predict(["가"])
        model.encoder_.origin = None  # No tokens are remembered.
        results[f"dartboard, precision={precision}"] = timed(model.predict_proba, texts)
    exact, usual = next(iter(results.values()))
    print(f"\n{len(texts)} {name}, whose classes number {np.bincount(exact.argmax(1))}")
    for side, (chances, seconds) in results.items():
        same, gap = (chances.argmax(1) == exact.argmax(1)).mean(), np.abs(chances - exact).max()
        print(
            f"{side:<38}{seconds:>6.2f} s{usual / seconds:>6.2f}x{same:>8.1%} same{gap:>9.1e} off", flush=True
        )


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--keep", type=Path, default=scratch)
    options = parser.parse_args()
    (texts, y), (new, _) = phrasebank(options.data, "kor_sentence")
    if not (options.keep / "int8.onnx").exists():
        options.keep.mkdir(exist_ok=True)
        prepare(options.keep, texts[:800], y[:800])
    model = pickle.loads((options.keep / "model.pickle").read_bytes())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    sessions = {
        kind: onnxruntime.InferenceSession(options.keep / f"{kind}.onnx", settings)
        for kind in ("float32", "int8")
    }
    headlines = pd.read_csv(options.data / "sentiment" / "headlines-unlabelled.csv")[
        "title"
    ].drop_duplicates()
    print(f"{torch.get_num_threads()} threads")
    compare("sentences", list(new[:600]), model, sessions)
    compare("headlines", headlines.sample(600, random_state=0).tolist(), model, sessions)
    compare("long texts", joined(new, 36), model, sessions)


if __name__ == "__main__":
    with quiet(), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
