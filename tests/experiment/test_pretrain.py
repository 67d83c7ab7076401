from pathlib import Path

import cells
import numpy as np
import polars as pl
import pytest
import tiny_checkpoints as tiny
import torch
import transformers
from planted_texts import planted

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment import pretrain as pretraining
from dartboard.experiment.config import compose, compose_cell
from dartboard.experiment.inputs import build_model
from dartboard.experiment.pretrain import pretrain
from dartboard.models.protocol import epoch_listener
from dartboard.models.text.pretraining import hide
from dartboard.tracking import Tracker

QUICK = ["data.texts=news.csv", "pretrain.epochs=1", "pretrain.out=out"]


@pytest.fixture(autouse=True)
def news():
    """200 days of texts from 2021-01-01, and on the last day a word that no other has."""
    texts, y = planted(200)
    texts[-1] = "미래"
    days = np.datetime64("2021-01-01") + np.arange(200)
    pl.DataFrame({"text": list(texts), "label": y, "date": days}).write_csv("news.csv")
    pl.DataFrame({"text": list(texts), "label": y}).write_csv("undated.csv")


@pytest.fixture
def untracked(monkeypatch):
    monkeypatch.setattr(pretraining, "_track", lambda *arguments: None)


def test_the_command_learns_is_tracked_once_and_leaves_an_ordinary_checkpoint(capsys):
    for _ in range(2):
        assert main(["pretrain", *QUICK, "pretrain.epochs=12", "pretrain.end=2021-06"]) == 0
    assert "up to 2021-06-30" in capsys.readouterr().out
    tracker = Tracker()
    (run,) = tracker.records(pretraining_end="2021-06-30")
    losses = tracker.history(run.run_id, "loss")
    assert losses[11] < 0.8 * losses[0] and "valid_loss" in run.metrics and "input_texts" in run.tags
    assert tracker.records() == []  # It is no cell, so no leaderboard has it.

    tokenizer = transformers.AutoTokenizer.from_pretrained("out")
    assert tokenizer.tokenize("공시 미래") == ["공", "##시", "[UNK]", "[UNK]"]
    model = transformers.AutoModelForMaskedLM.from_pretrained("out")
    ids = tokenizer("회사 공시 이사회 결정 계약 보고", return_tensors="pt").input_ids
    assert model(ids).logits[0, 1:-1].log_softmax(1).gather(1, ids[0, 1:-1, None]).mean() > -0.85 * np.log(
        len(tokenizer)
    )


def test_a_test_period_within_the_corpus_is_refused(untracked):
    pretrain([*QUICK, "pretrain.end=2021-05-31"])
    cell = ["dataset=text", "data.texts=news.csv", "validation=holdout"]
    for model in "albert_mini model.checkpoint=out", "frozen model.vectoriser.checkpoint=out":
        overrides = [*cell, *f"model={model}".split()]
        with pytest.raises(
            DartboardError, match="up to 2021-05-31, but the test period begins on 2021-05-31"
        ):
            cells.run(*overrides, "validation.start=2021-05-31")
    outputs = cells.run(*overrides, "validation.start=2021-06-01").outputs()
    assert outputs.tags["pretraining_end"] == "2021-05-31"


def test_continuing_keeps_the_later_date_and_undated_text_taints_it(untracked):
    pretrain(QUICK)
    more = [*QUICK, "model.checkpoint=out"]
    assert pretrain([*more, "pretrain.out=a", "pretrain.end=2021-03-01"]).notes["corpus_end"] == "2021-07-19"
    vouched = pretrain([*more, "pretrain.out=b", "data.texts=undated.csv", "pretrain.end=2021"])
    assert vouched.notes["corpus_end"] == "2021-12-31"
    undated = pretrain([*more, "pretrain.out=c", "data.texts=undated.csv"])
    undated.check(None)
    with pytest.raises(DartboardError, match="undated text"):
        undated.check(np.datetime64("2030-01-01"))
    assert pretrain([*QUICK, "model.checkpoint=c", "pretrain.out=d"]).notes["corpus_end"] is None


@pytest.mark.parametrize("layout", tiny.LAYOUTS)
def test_any_checkpoint_can_be_continued_and_then_fine_tuned(untracked, tmp_path, layout):
    base = layout(tmp_path / "base")
    result = pretrain([*QUICK, "model=encoder", "model.checkpoint=base"])
    before = pretraining.Checkpoint.find(base)
    assert (
        result.tokeniser().split(["이사회 결정."])[0].tolist()
        == before.tokeniser().split(["이사회 결정."])[0].tolist()
    )
    assert not torch.equal(*(each.model().get_input_embeddings().weight for each in (before, result)))
    model = build_model(compose(["model=encoder", "model.checkpoint=out", "model.learning_rate=0.005"]))
    texts, y = planted(160)
    assert (model.fit(texts, y).predict(texts) == y).mean() > 0.9


def test_scratch_is_kb_alberts_architecture():
    settings = pretraining._settings(compose_cell(["model=kb_albert", "pretrain.scratch=true"]))
    with torch.device("meta"):
        config = pretraining.Encoder.untrained(settings.architecture, ["가"]).model.config
    assert settings.source is None
    assert (config.num_hidden_layers, config.hidden_size, config.embedding_size) == (12, 768, 128)


def test_an_interrupted_run_resumes_to_the_same_weights(untracked):
    whole, heard = pretrain([*QUICK, "pretrain.epochs=3", "pretrain.out=whole"]), []

    def interrupt_once(epoch, loss):
        heard.append(epoch)
        if heard == [0]:
            raise KeyboardInterrupt

    token = epoch_listener.set(interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        pretrain([*QUICK, "pretrain.epochs=3"])
    assert not Path("out").exists()
    resumed = pretrain([*QUICK, "pretrain.epochs=3"])
    epoch_listener.reset(token)
    assert heard == [0, 1, 2]
    torch.testing.assert_close(resumed.model().state_dict(), whole.model().state_dict(), rtol=0, atol=0)


def test_nothing_is_replaced_unasked(untracked):
    first = pretrain(QUICK).notes
    with pytest.raises(DartboardError, match="--force"):
        pretrain([*QUICK, "seed=1"])
    assert pretrain([*QUICK, "seed=1"], force=True).notes != first
    with pytest.raises(DartboardError, match="no output of dartboard pretrain"):
        pretrain([*QUICK, "pretrain.out=."], force=True)


def test_filings_are_read_whole(untracked):
    simulated = ["data.simulation.n_days=60", "pretrain.epochs=1", "model.max_length=32"]
    notes = pretrain(simulated).notes
    assert notes["simulated"] and notes["n_tokens"] > 32 * notes["n_texts"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=tfidf_lr", "cannot be pretrained"),
        ("model=kobert pretrain.scratch=true", "makes an ALBERT"),
        ("pretrain.end=2020-01-01", "0 distinct texts"),
        ("pretrain.mask_share=15", "between 0 and 1"),
    ],
)
def test_bad_settings_are_named(overrides, message):
    with pytest.raises(DartboardError, match=message):
        pretrain([*QUICK, *overrides.split()])


def test_masking_follows_bert():
    special, generator = {"pad": 0, "cls": 1, "sep": 2, "mask": 3}, torch.Generator().manual_seed(0)
    ids = torch.tensor([1, 7, 7, 7, 7, 2, 0]).repeat(10_000)
    changed, chosen = hide(ids, special, 1000, 0.15, generator)
    assert (ids[chosen] == 7).all() and torch.equal(changed[~chosen], ids[~chosen])
    shares = [
        chosen.sum() / 40_000,
        (changed[chosen] == 3).float().mean(),
        (changed[chosen] == 7).float().mean(),
    ]
    assert shares == pytest.approx([0.15, 0.8, 0.1], abs=0.015)
    assert hide(torch.tensor([1, 7, 2]), special, 1000, 1e-9, generator)[1].tolist() == [False, True, False]
