"""Finding an encoder's files, by hub name or folder, and what is known of the text that it has seen."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import huggingface_hub
import numpy as np
import transformers
from safetensors import SafetensorError

from dartboard.errors import DartboardError
from dartboard.models.text.tokeniser import Tokeniser

NOTES = "pretraining.json"
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
RELEASED = {"kakaobank/kf-deberta-base": "2023-12-13"}
KB_ALBERT = (
    "KB-ALBERT has no public weights: KB Kookmin Bank sends them on request, for non-commercial use "
    "(github.com/KB-AI-Research/KB-ALBERT). Unzip them, and set model.checkpoint or the variable KB_ALBERT "
    "to the folder."
)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str | Path) -> Checkpoint:
        """A folder, or else a hub name, which is downloaded the first time."""
        path = Path(str(name)).expanduser()
        folder = path if path.exists() else _download(str(name))
        if not (folder / "config.json").is_file() or not _has_weights(folder):
            inner = next((found.parent for found in folder.glob("*/config.json")), None)
            raise DartboardError(
                f"{name}: a checkpoint is a folder with config.json and with model.safetensors or "
                "pytorch_model.bin. "
                + (
                    f"Did you mean {inner}?"
                    if inner
                    else "Point model.checkpoint at the folder that has them."
                )
            )
        return cls(str(name), folder)

    @property
    def notes(self) -> dict[str, Any]:
        """What `dartboard pretrain` recorded; empty for any other checkpoint."""
        path = self.folder / NOTES
        return json.loads(path.read_bytes()) if path.exists() else {}

    @property
    def identity(self) -> list[tuple[str, int, int]]:
        """For cache keys: changes whenever a file does."""
        files = [path.resolve() for path in sorted(self.folder.iterdir()) if path.is_file()]
        return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]

    @property
    def tags(self) -> dict[str, str]:
        known = {
            "checkpoint": self.name,
            "checkpoint_revision": self.folder.name if self.folder.parent.name == "snapshots" else None,
            "checkpoint_released": RELEASED.get(self.name, self.notes.get("base_released")) or "unknown",
            "pretraining_end": self.notes.get("corpus_end"),
        }
        return {name: value for name, value in known.items() if value}

    def check(self, first_test: np.datetime64 | None) -> None:
        """Refuse a test period that the pretraining corpus reaches into."""
        if first_test is None or not self.notes:
            return
        start, end = first_test.astype("datetime64[D]"), self.notes["corpus_end"]
        if end is None:
            raise DartboardError(
                f"{self.name} was pretrained on undated text, which may tell of the test period from "
                f"{start}. Pretrain on dated text, or state the corpus's last date with pretrain.end."
            )
        if start <= np.datetime64(end, "D"):
            raise DartboardError(
                f"{self.name} was pretrained on text up to {end}, but the test period begins on {start}. "
                f"Set validation.start after {end}, or pretrain again with pretrain.end={start - 1}."
            )

    def check_family(self, family: str | None) -> None:
        with self._loading():
            found = json.loads((self.folder / "config.json").read_bytes())["model_type"]
        if family is not None and not found.startswith(family):
            raise DartboardError(
                f"{self.name} is of the {found} family, but this model's name stands for {family}. "
                "Run it as model=encoder, or set the checkpoint of one model at a time."
            )

    def tokeniser(self) -> Tokeniser:
        with self._loading():
            return Tokeniser.from_folder(self.folder)

    def model(self, masked_lm: bool = False) -> Any:
        """The bare encoder, with any pretrained pooler, or the encoder under its masked-LM head."""
        loader = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
        with self._loading():
            model, report = loader.from_pretrained(
                self.folder, trust_remote_code=False, dtype="float32", output_loading_info=True
            )
            prefix = f"{model.base_model_prefix}." if masked_lm else ""
            lost = sorted(
                key for key in report["missing_keys"] if key.startswith(prefix) and "pooler" not in key
            )
            if lost:
                raise ValueError(
                    f"its weights lack {len(lost)} tensors that config.json needs, such as {lost[0]}"
                )
        trained = model.config.model_type in ("bert", "albert") and not report["missing_keys"]
        if hasattr(model.base_model, "pooler") and (masked_lm or not trained):
            model.base_model.pooler = None
        return model

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            with quiet():
                yield
        except (OSError, ValueError, KeyError, RuntimeError, UnpicklingError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise DartboardError(
                f"{self.name} cannot be loaded: {cause}. It must be a complete encoder checkpoint that "
                "needs no code of its own."
            ) from error


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars, or its report of the heads that an encoder leaves out."""
    log = transformers.utils.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity(logging.ERROR)
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in WEIGHTS)


@cache
def _download(name: str) -> Path:
    if "kb-albert" in name.lower():
        raise DartboardError(f"There is no folder {name}. {KB_ALBERT}")
    owner, *rest = name.split("/")
    if name.startswith((".", "/", "~")) or len(rest) > 1 or (rest and Path(owner).exists()):
        raise DartboardError(
            f"There is no folder {name}. Check the path, or make it with dartboard pretrain."
        )
    small = ["config.json", "*token*.json", "*.index.json", "*.txt", "*.model"]
    try:
        first_time = huggingface_hub.try_to_load_from_cache(name, "config.json") is None
        with nullcontext() if first_time and sys.stderr.isatty() else quiet():
            for weights in WEIGHTS:  # The second kind only where there is no first.
                folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=[*small, weights]))
                if _has_weights(folder):
                    break
    except (OSError, ValueError) as error:
        raise DartboardError(
            f"{name} is not a folder, and the Hugging Face hub did not serve it ({type(error).__name__}). "
            f"Check the name, or run `hf download {name} --local-dir DIR` where the hub can be reached and "
            "give DIR as the checkpoint."
        ) from error
    return folder
