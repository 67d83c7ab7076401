import json
import pickle
import shutil

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import tiny_checkpoints as tiny
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from planted_texts import planted
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from dartboard.errors import DartboardError
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_model
from dartboard.models.protocol import epoch_listener
from dartboard.models.text import transformer
from dartboard.models.text.checkpoints import Checkpoint
from dartboard.models.text.encoder import Encoder
from dartboard.models.text.frozen import FrozenEncoder
from dartboard.models.text.tokeniser import KOBERT_PIECES, Tokeniser
from dartboard.models.text.training import Schedule
from dartboard.models.text.transformer import TransformerClassifier
from dartboard.models.text.vectors import VectorClassifier

X, Y = planted(160)
NEW, NEW_Y = planted(100, seed=1)


def small(**settings):
    architecture = tiny.SIZES | {"embedding_size": 24, "hidden_dropout_prob": 0.1, "initializer_range": 0.05}
    return TransformerClassifier(
        **{"architecture": architecture, "epochs": 2, "learning_rate": 0.005, "random_state": 0} | settings
    )


def configured(*overrides):
    return build_model(compose(overrides))


@pytest.mark.parametrize("layout", tiny.LAYOUTS)
def test_each_layout_loads_learns_and_predicts_without_its_folder(tmp_path, layout):
    folder = layout(tmp_path / "checkpoint")
    model = small(checkpoint=str(folder), epochs=6).fit(X, Y)
    before, stored = model.predict_proba(NEW), pickle.dumps(model)
    shutil.rmtree(folder)
    assert (model.predict(NEW) == NEW_Y).mean() > 0.9
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(NEW), before)
    assert model.outputs_.metrics["unknown_token_share"] == 0 and len(model.outputs_.curves["loss"]) == 6


@pytest.mark.parametrize("model_type", ["bert", "albert"])
def test_a_pretrained_pooler_is_trained_and_used_as_transformers_classifiers_do(tmp_path, model_type):
    folder = tiny.kobert_base(tmp_path / "checkpoint", model_type)
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    theirs.save_pretrained(folder)
    model = small(checkpoint=str(folder), epochs=1).fit(X[:32], Y[:32])
    pooler = model.encoder_.model.pooler
    assert not torch.equal(next(pooler.parameters()), next(theirs.base_model.pooler.parameters()))
    theirs.base_model.load_state_dict(model.encoder_.model.state_dict())
    theirs.classifier.load_state_dict(
        {"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)}
    )
    ids = torch.tensor(model.encoder_.encode(NEW[:1], 512, "head")[0])[None]
    np.testing.assert_allclose(
        model.predict_proba(NEW[:1]), theirs(ids).logits.softmax(1).detach(), atol=1e-6
    )


def test_albert_mini_finds_a_rare_class_and_nothing_in_noise():
    (texts, y), (new, new_y) = planted(300, positive=0.08), planted(400, positive=0.08, seed=1)
    assert f1_score(new_y, configured("model=albert_mini").fit(texts, y).predict(new)) > 0.9
    noise = np.random.default_rng(5).integers(2, size=560)
    assert (
        0.4 < (configured("model=albert_mini").fit(X, noise[:160]).predict(new) == noise[160:]).mean() < 0.6
    )


def test_the_seed_alone_sets_the_predictions():
    state = torch.get_rng_state()
    first, again, other = (small(random_state=seed).fit(X, Y) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.predict_proba(NEW), again.predict_proba(NEW))
    assert not np.allclose(first.predict_proba(NEW), other.predict_proba(NEW))
    assert torch.equal(state, torch.get_rng_state())
    alone = [first.predict_proba([text])[0] for text in [*NEW[:5], ""]]
    np.testing.assert_allclose(alone, first.predict_proba([*NEW[:5], "", *X])[:6], atol=1e-5)


def test_repeated_texts_learn_their_frequencies():
    texts, y = ["증자"] * 400 + ["배당"] * 25, ["fall"] * 100 + ["rest"] * 300 + ["fall"] * 20 + ["rest"] * 5
    model = small(epochs=40, batch_size=32, class_weight=None).fit(texts, y)
    np.testing.assert_allclose(model.predict_proba(["증자", "배당"])[:, 0], [0.25, 0.8], atol=0.07)
    assert model.predict(["증자", "배당"]).tolist() == ["rest", "fall"]


def test_only_the_used_vocabulary_rows_change(tmp_path):
    folder = tiny.kb_albert_v1(tmp_path)
    before = Checkpoint.find(folder).model().get_input_embeddings().weight
    encoder = small(checkpoint=str(folder), weight_decay=0).fit(X, Y).encoder_
    changed = (encoder.model.get_input_embeddings().weight != before).any(dim=1).nonzero().flatten()
    assert changed.tolist() == np.unique(np.concatenate(encoder.encode(list(X), 512, "head"))).tolist()


def test_an_interrupted_fit_resumes(monkeypatch, tmp_path):
    expected, heard = small(epochs=3).fit(X, Y).predict_proba(NEW), []

    def interrupt_once(epoch, loss):
        heard.append(epoch)
        if heard == [0, 1]:
            raise KeyboardInterrupt

    monkeypatch.setattr(transformer, "SAVE_EVERY", 0)
    token = epoch_listener.set(interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        small(epochs=3).fit(X, Y)
    resumed = small(epochs=3).fit(X, Y)
    epoch_listener.reset(token)
    assert heard == [0, 1, 2] and not list(tmp_path.rglob("*.ckpt"))
    np.testing.assert_array_equal(resumed.predict_proba(NEW), expected)


def test_mixed_precision_learns():
    model = small(epochs=6, trainer={"precision": "bf16-mixed"}).fit(X, Y)
    assert (model.predict(NEW) == NEW_Y).mean() > 0.9


@given(st.integers(1, 200), st.integers(1, 20), st.integers(1, 9))
def test_each_pass_visits_every_item_once(n, batch_size, max_steps):
    schedule, batches = Schedule(np.arange(n), batch_size, 0, max_steps), []
    for number in range(schedule.rounds, 2 * schedule.rounds):
        schedule.set_epoch(number)
        batches += list(schedule)
    assert set(np.concatenate(batches)) == set(range(n))
    assert sum(map(len, batches)) == max(n, len(batches))
    assert len(schedule) <= max_steps and all(1 <= len(batch) <= batch_size for batch in batches)


def test_frozen_vectors_are_the_encoders_and_each_text_is_encoded_once(tmp_path, monkeypatch):
    folder, encoded, vectors = tiny.kobert(tmp_path / "checkpoint"), [], Encoder.vectors
    monkeypatch.setattr(Encoder, "vectors", lambda *args: encoded.extend(args[1]) or vectors(*args))
    model = VectorClassifier(FrozenEncoder(str(folder)), LogisticRegression(C=100))
    clone(model).fit(X[:100], Y[:100])
    model.fit(X, Y)
    assert len(encoded) == len(set(X))
    ids = torch.tensor(model.vectoriser_.encoder_.encode([X[0]], 512, "head")[0])
    expected = Checkpoint.find(folder).model()(ids[None]).last_hidden_state[0].mean(0).detach()
    np.testing.assert_allclose(model.vectoriser_.transform([X[0]])[0], expected / expected.norm(), atol=1e-5)
    stored = pickle.dumps(model)
    shutil.rmtree(folder)
    np.testing.assert_array_equal(pickle.loads(stored).predict(NEW), model.predict(NEW))


def test_folds_share_a_checkpoints_tokens_until_its_files_or_the_settings_change(tmp_path, monkeypatch):
    folder, texts, split = tiny.kb_albert_v1(tmp_path), [], Tokeniser.split
    monkeypatch.setattr(Tokeniser, "split", lambda self, new: texts.extend(new) or split(self, new))

    def check(rows, *settings):
        encoder = Encoder.load(Checkpoint.find(folder))
        shared, count = encoder.encode(rows, *settings), len(texts)
        assert list(map(list, shared)) == list(map(list, encoder.tokeniser.encode(list(rows), *settings)))
        texts.clear()
        return count

    assert check(X[:100], 64, "head") + check(X[50:], 64, "head") == len(set(X))
    assert check(X, 6, "head") == check(X, 6, "tail") == len(set(X)) and check(X, 6, "tail") == 0
    tokens = (folder / "vocab.txt").read_text(encoding="utf-8").splitlines()
    (folder / "vocab.txt").write_text("\n".join(tokens[:5] + tokens[:4:-1]), encoding="utf-8")
    assert check(X, 6, "tail") == len(set(X))


def test_koberts_real_tokeniser_goes_through_training(tmp_path, real_data):
    folder = tiny.kobert(tmp_path / "checkpoint")
    (folder / "pytorch_model.bin").unlink()
    tiny.masked_lm("distilbert", 8002, pad_token_id=1).save_pretrained(folder)
    for name in "vocab.txt", KOBERT_PIECES:
        shutil.copyfile(real_data / "recorded" / "kobert" / name, folder / name)
    titles = pd.read_csv(real_data / "sentiment" / "headlines-unlabelled.csv")["title"].drop_duplicates()
    about = titles.str.contains("유상증자")
    chosen = pd.concat([titles[about][:150], titles[~about][:150]])
    texts, y = chosen.to_numpy(), about[chosen.index].to_numpy()
    model = configured("model=kobert", f"model.checkpoint={folder}", "model.learning_rate=0.005")
    model = pickle.loads(pickle.dumps(model.fit(texts[::2], y[::2])))
    assert model.score(texts[1::2], y[1::2]) > 0.9 and model.outputs_.metrics["unknown_token_share"] < 0.03


def test_named_models_have_the_papers_settings(tmp_path):
    for name in "kb_albert", "kobert", "kobert_base", "kf_deberta", "distil_mbert":
        model = configured(f"model={name}")
        assert (model.max_length, model.truncation, model.epochs, model.learning_rate) == (
            512,
            "head_tail",
            5,
            5e-5,
        )
    assert (
        Checkpoint(configured("model=kf_deberta").checkpoint, tmp_path).tags["checkpoint_released"]
        == "2023-12-13"
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=kb_albert", "sends them on request"),
        ("model=kobert", "hf download monologg/distilkobert"),
        ("model=encoder", "model.checkpoint is not set"),
        ("model=encoder model.checkpoint=./absent", "no folder ./absent"),
        ("model=encoder model.checkpoint=.", "a checkpoint is a folder with config.json"),
        ("model=frozen model.vectoriser.checkpoint=./absent", "no folder ./absent"),
        ("model=albert_mini model.truncation=middle", "Choose from head_tail, head, tail"),
        ("model=albert_mini model.precision=int8", "Choose from auto, float32"),
        ("model=albert_mini model.gradient_noise=-1", "give a number from 0"),
        ("model=albert_mini model.epochs=0.5", "whole number"),
        ("model=albert_mini model.learning_rate=fast", "give a number"),
        ("model=albert_mini +model.architecture.depth=3", "no such setting"),
        ("model=albert_mini model.architecture.hidden_size=33", "multiple"),
    ],
)
def test_what_cannot_run_is_refused_before_any_work(overrides, message, monkeypatch):
    def unreachable(*args, **options):
        raise OSError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    with pytest.raises(DartboardError, match=message):
        configured(*overrides.split()).check(None)


def test_one_model_never_runs_under_anothers_name(tmp_path, monkeypatch):
    monkeypatch.setenv("KB_ALBERT", str(tiny.kb_albert_v2(tmp_path / "weights")))
    configured("model=kb_albert").check(None)
    with pytest.raises(DartboardError, match="albert family, but this model's name stands for distilbert"):
        configured("model=kobert", "model.checkpoint=weights").check(None)


def test_damaged_checkpoints_are_refused(tmp_path):
    folder = tiny.kb_albert_v1(tmp_path / "outer" / "inner")
    with pytest.raises(DartboardError, match=r"Did you mean .*inner"):
        small(checkpoint=str(folder.parent)).fit(X, Y)
    with pytest.raises(DartboardError, match=r"into \[UNK\], such as 'profit'"):
        small(checkpoint=str(folder)).fit(["profit up", "profit down"], [0, 1])
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"inner_group_num": 2}))
    with pytest.raises(DartboardError, match="weights lack"):
        small(checkpoint=str(folder)).fit(X, Y)
    (folder / "pytorch_model.bin").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(DartboardError, match="cannot be loaded"):
        small(checkpoint=str(folder)).fit(X, Y)
    (folder / "vocab.txt").unlink()
    with pytest.raises(DartboardError, match=r"vocab\.txt"):
        small(checkpoint=str(folder)).fit(X, Y)
