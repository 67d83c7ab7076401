"""Pretraining from a config: choose the corpus, train, write a checkpoint folder, and track the run."""

from __future__ import annotations

import json
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import joblib
import polars as pl
from filelock import FileLock

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.annotation import Annotation
from dartboard.experiment.config import Cell, compose_cell
from dartboard.experiment.inputs import build_model, load_data
from dartboard.experiment.plan import inputs_of
from dartboard.experiment.unread import unused_inputs
from dartboard.labels.events import filing_text
from dartboard.models.text.checkpoints import NOTES, Checkpoint, quiet
from dartboard.models.text.distinct import distinct
from dartboard.models.text.encoder import Encoder
from dartboard.models.text.pretraining import Pretraining
from dartboard.models.text.transformer import TransformerClassifier
from dartboard.outputs import Outputs
from dartboard.storage import cache_folder
from dartboard.times import parse_time
from dartboard.tracking import Tracker
from dartboard.tracking.provenance import dvc_hash, git_state


def pretrain(overrides: Sequence[str], force: bool = False) -> Checkpoint:
    """Make the checkpoint that the overrides describe, unless `pretrain.out` already holds it.

    `force` lets it replace a checkpoint that was pretrained otherwise. No other folder is ever replaced.
    """
    cell = compose_cell(["model=albert_mini", *overrides])
    annotation = Annotation.of(cell.config)
    settings, out = _settings(cell), Path(str(cell.config["pretrain"]["out"])).expanduser()
    if out.exists() and not (out / NOTES).is_file() and (out.is_file() or any(out.iterdir())):
        raise DartboardError(
            f"{out} exists, and is no output of dartboard pretrain. Set another pretrain.out."
        )
    data = load_data(cell.config)
    texts, end = _corpus(data, cell.config["pretrain"]["end"])
    for fault in unused_inputs(cell, data.used).values():
        raise DartboardError(fault)
    base = settings.source.notes if settings.source else {}
    if base:  # What the first corpus told stays in the weights.
        end = end and base["corpus_end"] and max(end, base["corpus_end"])
    recipe = asdict(replace(settings, source=None))
    key = joblib.hash(
        [json.dumps([recipe, end]), "\n".join(texts), settings.source and settings.source.identity]
    )
    state = cache_folder() / "training" / f"{key}.ckpt"
    state.parent.mkdir(parents=True, exist_ok=True)
    result = Checkpoint(str(out), out)
    with FileLock(state.with_suffix(".lock")):
        if result.notes.get("key") == key:
            return result
        if result.notes and not force:
            raise DartboardError(f"{out} holds another checkpoint. Set another pretrain.out, or add --force.")
        started = time.perf_counter()
        encoder, outputs = settings.run(texts, state)
        notes = {
            "key": key,
            "corpus_end": end,
            "simulated": data.simulated or base.get("simulated", False),
            "base": settings.source and settings.source.name,
            "base_released": settings.source and settings.source.tags["checkpoint_released"],
            "valid_loss": outputs.curves["valid_loss"][-1],
            **outputs.metrics,
        }
        _save(encoder, notes, out)
        state.unlink()
    _track(cell, annotation, data, result, outputs | Outputs({"seconds": time.perf_counter() - started}))
    return result


def _settings(cell: Cell) -> Pretraining:
    model, own = build_model(cell.config), cell.config["pretrain"]
    if not isinstance(model, TransformerClassifier):
        raise DartboardError(
            f"model={cell.choices['model']} cannot be pretrained. Choose a transformer, such as albert_mini, "
            "kb_albert, or encoder with model.checkpoint."
        )
    if own["scratch"]:
        if cell.choices["model"] != "kb_albert" and model.architecture is None:
            raise DartboardError(
                f"pretrain.scratch makes an ALBERT, which model={cell.choices['model']} is not. "
                "Use model=kb_albert or albert_mini."
            )
        model.set_params(checkpoint=None, architecture=model.architecture or {})
    model.check()
    return Pretraining(
        source=None if model.checkpoint is None else Checkpoint.find(model.checkpoint),
        architecture=dict(model.architecture or {}),
        max_length=model.max_length,
        epochs=own["epochs"],
        batch_size=own["batch_size"],
        learning_rate=model.learning_rate if own["learning_rate"] is None else own["learning_rate"],
        warmup=model.warmup,
        weight_decay=model.weight_decay,
        mask_share=own["mask_share"],
        trainer=model.trainer_options,
        seed=cell.config["seed"],
    )


def _corpus(data: Data, end: Any) -> tuple[list[str], str | None]:
    """The distinct texts up to `end`, and their last date: None if some are undated and there is no `end`."""
    tables = [data.texts] if "texts" in data.settings else []
    if data.has("filings") or not tables:
        tables.append(data.filings.select("time", text=filing_text()))
    corpus = pl.concat([pl.DataFrame(schema={"time": pl.Datetime("us")}), *tables], how="diagonal_relaxed")
    day = pl.col("time").dt.date()
    if end is not None:
        last = ((parse_time(end, "pretrain.end") + 1).astype("datetime64[us]") - 1).item().date()
        corpus = corpus.with_columns(time=day.fill_null(last)).filter(pl.col("time") <= last)
    latest = None if corpus["time"].has_nulls() else corpus.select(day.max()).item()
    return distinct(corpus["text"].drop_nulls())[0], latest and latest.isoformat()


def _save(encoder: Encoder, notes: dict[str, Any], out: Path) -> None:
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent, prefix=".") as staging, quiet():
        folder = Path(staging) / "checkpoint"
        encoder.model.save_pretrained(folder)
        encoder.tokeniser.save(folder)
        (folder / NOTES).write_text(json.dumps(notes, indent=1))
        if out.exists():
            shutil.rmtree(out)
        folder.rename(out)


def _track(cell: Cell, annotation: Annotation, data: Data, result: Checkpoint, outputs: Outputs) -> None:
    params = {"model": cell.choices["model"], "seed": cell.config["seed"]}
    for section in ("model", "pretrain"):
        params |= {f"{section}.{name}": value for name, value in cell.config[section].items()}
    tags = {
        "pretraining_end": result.notes["corpus_end"] or "undated",
        "checkpoint_digest": dvc_hash(result.folder),
        "simulated": json.dumps(result.notes["simulated"]),
    }
    own = Outputs(tags=annotation.tags | tags, files={NOTES: (result.folder / NOTES).read_bytes()})
    Tracker().log(
        f"pretrain {result.name}",
        params,
        outputs | own | git_state(),
        annotation.experiment or "dartboard-pretraining",
        inputs_of(data),
    )
