from pathlib import Path

import optuna
import pytest
import yaml

from dartboard.errors import DartboardError
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_model
from dartboard.experiment.loader import Loader
from dartboard.experiment.tuning.space import _default, load_space
from dartboard.experiment.tuning.winner import winner_cell, write_winner
from dartboard.workspace import config_groups

MODELS = [name for name in config_groups()["model"] if "_tuned" not in name]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def drawn(space):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return study.ask(space.distributions).params


def test_every_shipped_model_has_a_space_that_starts_from_its_own_settings():
    loader = Loader([])
    for model in {_default(model, loader): model for model in MODELS}.values():
        space = load_space([f"model={model}"])
        assert space.current and space.cell_for(space.current).config == space.cell.config
        assert space.cell_for(drawn(space)).config != space.cell.config


def test_a_winner_is_tuned_again_in_its_models_space():
    assert _default("logreg_l1_tuned_2", Loader([])) == "logreg"


def test_search_picks_a_space_an_override_edits_it_and_a_setting_is_pinned():
    space = load_space(["model=svm_rbf", "search=logreg", "search.space.C.high=5.0"])
    assert list(space.distributions) == ["C"] and space.distributions["C"].high == 5
    assert space.cell.arguments == ["model=svm_rbf"]
    assert list(load_space(["model=svm_rbf", "model.C=2"]).distributions) == ["gamma"]


def test_a_named_step_is_reached_inside_its_list():
    space = load_space(["dataset=winner_loser", "model=rank_blend"])
    params = drawn(space)
    model = build_model(space.cell_for(params).config).get_params()
    assert model["linear__alpha"] == params["estimators.linear.alpha"]
    assert model["trees__num_leaves"] == params["estimators.trees.num_leaves"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("C: [1, 2]", "needs a `space`"),
        ("space: {C: 3}", "C: 3 cannot be searched"),
        ("space: {C: []}", "cannot be searched"),
        ("space: {C: {low: 1, hihg: 2}}", "cannot be searched"),
        ("space: {C: {low: a, high: 2}}", "must be numbers"),
        ("space: {C: {low: 0.0, high: 2.0, log: true}}", "mine.yaml, C: .*low"),
        ("space: {max_itre: [1, 2]}", "does not fit model=logreg_l2.*Did you mean max_iter"),
    ],
)
def test_a_faulty_space_is_refused_by_name(text, message):
    write("conf/search/mine.yaml", text)
    with pytest.raises(DartboardError, match=message):
        load_space(["model=logreg_l2", "search=mine"])


def test_a_model_without_a_space_is_told_where_to_write_one():
    write("conf/model/mine.yaml", "_target_: sklearn.svm.SVC")
    with pytest.raises(DartboardError, match=r"Write conf/search/mine\.yaml"):
        load_space(["model=mine"])


@pytest.mark.parametrize("model", ["text_market", "seq2seq"])
def test_the_winners_file_alone_gives_the_winning_cell(model):
    space = load_space([f"model={model}"])
    best = space.cell_for(drawn(space))
    file = write_winner(best, "A comment.")
    assert file == write_winner(best, "Another.") == Path(f"conf/model/{model}_tuned.yaml")
    assert compose_cell([f"model={file.stem}"]).config == best.config


def test_an_experiment_does_not_undo_the_tuning():
    settings = {"defaults": [{"override /model": "logreg_l2"}], "model": {"C": 7.0}}
    write("conf/experiment/mine.yaml", "# @package _global_\n" + yaml.safe_dump(settings))
    best = load_space(["experiment=mine"]).cell_for({"C": 0.5})
    assert winner_cell(best, write_winner(best, "").stem).config["model"]["C"] == 0.5
