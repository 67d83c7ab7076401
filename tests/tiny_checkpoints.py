"""Tiny checkpoints with random weights, laid out as the real ones are, and texts with a planted signal."""

import io
import json

import numpy as np
import sentencepiece
import torch
import transformers
from planted_texts import planted

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 64,
}
CORPUS = [*planted(200)[0], "KB-ALBERT의 음절단위 토크나이저입니다."]
CHARACTERS = sorted(set("".join(CORPUS)) - {" "})
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def masked_lm(model_type, vocab_size=50, **settings):
    sizes = {
        "albert": SIZES | {"embedding_size": 24},
        "distilbert": {
            "dim": 32,
            "hidden_dim": 32,
            "n_layers": 2,
            "n_heads": 2,
            "max_position_embeddings": 64,
        },
        "electra": SIZES | {"embedding_size": 24},
    }.get(model_type, SIZES)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=vocab_size, initializer_range=0.05, **(sizes | settings)
    )
    return transformers.AutoModelForMaskedLM.from_config(config)


def _write(folder, model_type, tokens, tokenizer_config=None, **settings):
    """Older checkpoints have `pytorch_model.bin` and a bare `vocab.txt`."""
    model = masked_lm(model_type, len(tokens), **settings)
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    if tokenizer_config:
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    return folder


def _word_pieces():
    return [*SPECIAL, *CHARACTERS, *(f"##{c}" for c in CHARACTERS if c.isalnum())]


def kb_albert_v1(folder):
    return _write(folder, "albert", [*SPECIAL, *CHARACTERS, *(f"##{c}" for c in CHARACTERS)])


def kb_albert_v2(folder, declared=True):
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
    return _write(folder, "albert", _word_pieces(), config if declared else None)


def kf_deberta(folder):
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
    attention = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_biased_input": False}
    return _write(folder, "deberta-v2", _word_pieces(), config, **attention)


def kobert_base(folder, model_type="bert"):
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=stored,
        vocab_size=200,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())
    # As in the real files, SentencePiece's own ids are not those of vocab.txt.
    shuffled = np.random.default_rng(0).permutation(pieces.id_to_piece(list(range(3, len(pieces)))))
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *shuffled]
    remote = {"tokenizer_class": "KoBertTokenizer", "auto_map": {"AutoTokenizer": ["remote.Tokenizer", None]}}
    _write(folder, model_type, tokens, remote, pad_token_id=1)
    (folder / "tokenizer_78b3253a26.model").write_bytes(stored.getvalue())
    (folder / "remote.py").write_text("raise SystemExit('remote code ran')")
    return folder


def kobert(folder):
    return kobert_base(folder, "distilbert")


LAYOUTS = [kb_albert_v1, kb_albert_v2, kobert, kobert_base, kf_deberta]
