"""Text to token ids, for every kind of checkpoint, with no remote code."""

from __future__ import annotations

import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tokenizers
import transformers

from dartboard.errors import DartboardError

MAX_UNKNOWN_SHARE = 0.25
KOBERT_PIECES = "tokenizer_78b3253a26.model"
SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}


@dataclass
class Tokeniser:
    """A splitter, and the ids of its special tokens. It pickles whole."""

    splitter: tokenizers.Tokenizer | KoBertPieces
    special: dict[str, int]
    """By role: `pad`, `cls`, `sep`, and `unk` and `mask` where the vocabulary has them."""

    @classmethod
    def from_folder(cls, folder: Path) -> Tokeniser:
        settings = _read_json(folder / "config.json") | _read_json(folder / "tokenizer_config.json")
        declared = settings.get("tokenizer_class") or ""
        if (folder / KOBERT_PIECES).exists() or declared == "KoBertTokenizer":
            vocabulary = _read_vocabulary(folder)
            return cls._bracketed(KoBertPieces((folder / KOBERT_PIECES).read_bytes(), vocabulary))
        own_files = (folder / "tokenizer.json").exists() or (folder / "spiece.model").exists()
        if settings.get("model_type") == "albert" and not own_files:  # KB-ALBERT, which keeps case.
            vocabulary = _read_vocabulary(folder)
            # Only char-v1 leaves punctuation inside words.
            if "KbAlbert" in declared or ("Bert" not in declared and {"##.", "##,"} & vocabulary.keys()):
                return cls._bracketed(_character_splitter(vocabulary))
            lower = settings.get("do_lower_case", False)
            loaded = transformers.BertTokenizer.from_pretrained(folder, do_lower_case=lower)
        else:
            loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        special = {role: getattr(loaded, f"{role}_token_id") for role in SPECIAL}
        if None in (special["pad"], special["cls"], special["sep"]):
            raise ValueError(
                "its tokenizer lacks a [CLS], [SEP] or [PAD] token, so it is no BERT-like encoder"
            )
        splitter = loaded.backend_tokenizer
        splitter.no_padding()
        splitter.no_truncation()
        return cls(splitter, {role: id_ for role, id_ in special.items() if id_ is not None})

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Tokeniser:
        """KB-ALBERT char-v1's scheme, on the characters of `texts`, each at a word's start and within one."""
        characters = sorted(set().union(*texts) - {" "})
        tokens = [*SPECIAL.values(), *characters, *(f"##{character}" for character in characters)]
        return cls._bracketed(_character_splitter({token: id_ for id_, token in enumerate(tokens)}))

    @classmethod
    def _bracketed(cls, splitter: tokenizers.Tokenizer | KoBertPieces) -> Tokeniser:
        vocabulary = splitter.get_vocab()
        return cls(splitter, {role: vocabulary[token] for role, token in SPECIAL.items()})

    def __len__(self) -> int:
        return max(self.splitter.get_vocab().values()) + 1

    @property
    def prepares(self) -> bool:
        """Whether a text is altered before it is split, which the checkpoint's files do not tell."""
        return isinstance(self.splitter, KoBertPieces) and self.splitter.prepares

    def split(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Whole texts as ids, with no special tokens. A `[SEP]` within a text is only text."""
        if isinstance(self.splitter, KoBertPieces):
            return [np.array(self.splitter.ids(text), dtype=np.int32) for text in texts]
        self.splitter.encode_special_tokens = True
        return [
            np.array(encoding.ids, dtype=np.int32)
            for start in range(0, len(texts), 1024)
            for encoding in self.splitter.encode_batch_fast(
                texts[start : start + 1024], add_special_tokens=False
            )
        ]

    def encode(self, texts: Sequence[str], max_length: int, truncation: str) -> list[np.ndarray]:
        """`[CLS] text [SEP]`, in at most `max_length` ids. At 512, `head_tail` keeps 255 from each end."""
        room = max_length - 2
        tail = {"head": 0, "tail": room, "head_tail": room // 2}[truncation]
        reach = 32 * max_length  # Characters that are ample for either end: a body can be megabytes.
        ends = [text if len(text) <= 2 * reach else f"{text[:reach]} {text[-reach:]}" for text in texts]
        return [
            self.frame(ids if len(ids) <= room else np.r_[ids[: room - tail], ids[len(ids) - tail :]])
            for ids in self.split(ends)
        ]

    def frame(self, ids: np.ndarray) -> np.ndarray:
        return np.concatenate([[self.special["cls"]], ids, [self.special["sep"]]], dtype=np.int32)

    def check_coverage(self, texts: Sequence[str], encoded: Sequence[np.ndarray], name: str) -> float:
        """The share of tokens that are [UNK]. Refuses a tokeniser that cannot read the texts."""
        ids = np.concatenate(encoded)
        ids = ids[(ids != self.special["cls"]) & (ids != self.special["sep"])]
        share = float((ids == self.special.get("unk", -1)).sum() / max(1, len(ids)))
        if share <= MAX_UNKNOWN_SHARE:
            return share
        common = [word for word, _ in Counter(" ".join(texts[:2000]).split()).most_common(500)]
        lost = [
            word for word, ids in zip(common, self.split(common), strict=True) if self.special["unk"] in ids
        ]
        raise DartboardError(
            f"{name}: its tokenizer turns {share:.0%} of these texts into [UNK], such as "
            f"{', '.join(repr(word[:30]) for word in lost[:5])}. Choose a checkpoint for this language, "
            "or check that the folder holds the model's own tokenizer files."
        )

    def save(self, folder: Path) -> None:
        if isinstance(self.splitter, KoBertPieces):
            return self.splitter.save(folder)
        tokens = {f"{role}_token": self.splitter.id_to_token(id_) for role, id_ in self.special.items()}
        transformers.PreTrainedTokenizerFast(tokenizer_object=self.splitter, **tokens).save_pretrained(folder)
        return None


class KoBertPieces:
    """KoBERT takes its pieces from SentencePiece but its ids from `vocab.txt`, in which they differ."""

    prepares = False
    """A pickle that lacks this setting belongs to a model that was trained on unprepared text."""

    def __init__(self, model: bytes, vocabulary: dict[str, int]) -> None:
        self.pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.vocabulary = vocabulary
        self.prepares = True

    def get_vocab(self) -> dict[str, int]:
        return self.vocabulary

    def ids(self, text: str) -> list[int]:
        unknown = self.vocabulary["[UNK]"]
        pieces = self.pieces.encode(_prepared(text) if self.prepares else text, out_type=str)
        return [self.vocabulary.get(piece, unknown) for piece in pieces]

    def save(self, folder: Path) -> None:
        (folder / KOBERT_PIECES).write_bytes(self.pieces.serialized_model_proto())
        (folder / "vocab.txt").write_text(
            "".join(f"{token}\n" for token in self.vocabulary), encoding="utf-8"
        )


def _prepared(text: str) -> str:
    """KoBERT's own form: single spaces, plain quotes, no accents. SentencePiece rejoins Hangul."""
    text = " ".join(text.split()).replace("``", '"').replace("''", '"')
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def _character_splitter(vocabulary: dict[str, int]) -> tokenizers.Tokenizer:
    """Byte-pair encoding with no merges: single characters, with `##` before all but a word's first."""
    model = tokenizers.models.BPE(vocabulary, [], unk_token="[UNK]", continuing_subword_prefix="##")
    splitter = tokenizers.Tokenizer(model)
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    splitter.post_processor = tokenizers.processors.BertProcessing(
        ("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"])
    )
    return splitter


def _read_vocabulary(folder: Path) -> dict[str, int]:
    with (folder / "vocab.txt").open(encoding="utf-8-sig") as lines:
        return {line.rstrip("\n"): id_ for id_, line in enumerate(lines)}


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
