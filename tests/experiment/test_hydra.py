"""Hydra's habits. Where it can be, the answer is that of plain Hydra on the same configs."""

import json
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf
from shells import shell

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment.config import Composer, compose, compose_cell
from dartboard.experiment.inputs import build_model
from dartboard.experiment.tuning.space import load_space
from dartboard.workspace import templates

FILES = {
    "conf/model/bagged.yaml": "defaults: [base: tree, _self_]\n_target_: sklearn.ensemble.BaggingClassifier",
    "conf/model/boosted.yaml": "defaults: [/model@estimator: gaussian_nb, _self_]\n"
    "_target_: sklearn.ensemble.BaggingClassifier",
    "conf/model/base/tree.yaml": "# @package model.estimator\n_target_: sklearn.tree.DecisionTreeClassifier",
    "conf/model/base/bayes.yaml": "# @package model.estimator\n_target_: sklearn.naive_bayes.BernoulliNB",
    "conf/site/office.yaml": "# @package _global_\ndata: {market: krx}",
    "conf/my-values/small.yaml": "c: 0.01",
    "팀 (1)/model/ridge.yaml": "_target_: sklearn.linear_model.RidgeClassifier\nalpha: 3",
    "팀 (1)/search/ridge.yaml": "space: {alpha: [1, 3]}",
    "shared/model/lda.yaml": "_target_: sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    "shared/desk/coins.yaml": "# @package _global_\ndata: {market: crypto}",
}


@pytest.fixture(autouse=True)
def configs(own_folder):
    for name, text in FILES.items():
        write(name, text)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def printed(capsys, *arguments):
    assert main(list(arguments)) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "overrides",
    [
        "model=bagged model/base=bayes",
        "model=boosted model@model.estimator=logreg_l1",
        "+model@spare=lightgbm ~spare.verbose",
        "+site=office ++seed=4",
        "+my-values=small model=logreg_l2 model.C=${my-values.c}",
        "model=bagged ~model/base",
        "hydra.searchpath=[file://shared] model=lda +desk=coins",
        "dataset=direction +note=${now:%Y}",
    ],
)
def test_the_job_config_is_plain_hydras(overrides, capsys):
    shutil.copytree(templates() / "conf", "conf", dirs_exist_ok=True)
    with hydra.initialize_config_dir(str(Path("conf").absolute()), version_base="1.3"):
        expected = OmegaConf.to_container(hydra.compose("config", overrides.split()))
    assert yaml.safe_load(printed(capsys, "run", "--cfg", "job", *overrides.split())) == expected


def test_cfg_alone_resolves_and_leaves_the_next_word_to_the_overrides(capsys):
    config = yaml.safe_load(
        printed(capsys, "run", "--cfg", "seed=3", "model=lightgbm", "+model.seed=${seed}")
    )
    assert (config["seed"], config["model"]["seed"]) == (3, 3)
    both = yaml.safe_load_all(printed(capsys, "run", "-m", "seed=1,2", "--cfg"))
    assert [config["seed"] for config in both] == [1, 2]


@pytest.mark.parametrize("command", ["run", "tune", "audit", "pretrain", "study events"])
def test_every_command_with_overrides_takes_the_flags(command, capsys):
    flags = ["-cd", "팀 (1)", "model=ridge", "model.alpha=${seed}", "-c", "job", "-p", "model", "--resolve"]
    expected = "# @package model\n_target_: sklearn.linear_model.RidgeClassifier\nalpha: 0\n"
    assert printed(capsys, *command.split(), *flags) == expected


def test_hydras_own_section_and_info(capsys):
    own = yaml.safe_load(printed(capsys, "run", "--cfg", "hydra", "model=lightgbm", "seed=2"))
    assert list(own) == ["hydra"]
    assert own["hydra"]["overrides"]["task"] == ["model=lightgbm", "seed=2"]
    assert {"hydra", "model"} < yaml.safe_load(printed(capsys, "run", "--cfg=all", "--resolve")).keys()
    info = printed(capsys, "run", "--info", "model=bagged", "--config-dir", "shared")
    assert f"file://{Path('shared').absolute()}" in info
    assert "\n  model/bagged\n    model/base/tree\n" in info
    assert "Search" not in printed(capsys, "run", "--info", "defaults").title()


def test_resolvers(monkeypatch):
    monkeypatch.setenv("MARKET", "krx")
    description = "mlflow.description=${hydra:runtime.choices.model}, ${hydra:job.name}, in ${now:%Y}"
    config = compose(["model=lightgbm", "data.market=${oc.env:MARKET}", description])
    assert config["data"]["market"] == "krx"
    assert config["mlflow"]["description"] == f"lightgbm, dartboard, in {datetime.now().year}"


def test_a_sweep_has_one_moment_and_the_next_has_another():
    sweeps = [Composer().cells(["mlflow.experiment=${now:%s.%f}", "seed=1,2,3"]) for _ in range(2)]
    [first], [second] = ({cell.config["mlflow"]["experiment"] for cell in cells} for cells in sweeps)
    assert first != second


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["model=glob(logreg*)"], ["logreg_l1", "logreg_l2"]),
        (["model=glob([l*g*,lda],exclude=logreg*)", "--config-dir=shared"], ["lda", "lightgbm"]),
        (["model=glob(ld*)", "hydra.searchpath=[file://shared]"], ["lda"]),
    ],
)
def test_glob(arguments, names):
    assert [cell.choices["model"] for cell in Composer().cells(arguments)] == names


def test_a_folder_or_an_option_may_have_any_name():
    write("팀 (1)/site/2024.yaml", "# @package _global_\nseed: 24")
    write("팀 (1)/model/내 모델.yaml", "defaults: [ridge]\nalpha: 3")
    config = compose(["hydra.searchpath=[file://팀 (1)]", "+site=2024", "model=내 모델"])
    assert (config["seed"], config["model"]["alpha"]) == (24, 3)


def test_a_cells_command_and_its_search_keep_the_config_folder():
    space = load_space(["model=ridge", "--config-dir=팀 (1)"])
    assert space.cell.command == "dartboard run model=ridge '--config-dir=팀 (1)'"
    assert build_model(space.cell_for({"alpha": 1}).config).alpha == 1


def test_another_primary_config_may_set_the_search_path_and_a_sweep():
    write("other/lexicon/positive.txt", "")
    write(
        "other/study.yaml",
        "defaults: [config, override model: lda, override label: lexicon, _self_]\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}}",
    )
    places = ["--config-path=other", "--config-name=study.yaml", "--config-dir=shared"]
    cells = Composer().cells(places, multirun=False)
    assert [(cell.choices["model"], cell.config["seed"]) for cell in cells] == [("lda", 1), ("lda", 2)]
    assert cells[0].config["label"]["folder"] == str(Path("other/lexicon").absolute())
    write("conf/config.yaml", "defaults: [_self_, model: lda]\nhydra: {searchpath: ['file://shared']}")
    assert compose(["+desk=coins"])["data"]["market"] == "crypto"


def test_it_works_inside_a_users_hydra_app_and_leaves_that_as_it_was():
    write("theirs/config.yaml", "defaults: [model: own, _self_]\nchosen: ${hydra:runtime.choices.model}")
    write("theirs/model/own.yaml", "size: 1")
    write(
        "app.py",
        """import hydra, json
from hydra.core.utils import JobRuntime

@hydra.main("theirs", "config", "1.2")
def app(config):
    from dartboard.experiment.config import compose
    ours = compose(["model=lightgbm", "mlflow.description=${hydra:runtime.choices.model}"])
    theirs = [config.chosen, hydra.compose("config").model.size, str(hydra.version.getbase())]
    print(json.dumps([ours["mlflow"]["description"], *theirs, JobRuntime().get("name")]))

app()""",
    )
    assert json.loads(shell(f"{sys.executable} app.py")) == ["lightgbm", "own", 1, "1.2", "app"]


def test_hydra_stays_uninitialised_and_an_apps_schema_is_not_forced_on_our_config(monkeypatch):
    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    store.store("config", {"epochs": 3})
    assert "epochs" not in compose([])
    assert "config.yaml" in store.repo
    assert not GlobalHydra.instance().is_initialized()


@pytest.mark.parametrize(
    "sweep", ["seed=range(200000)", "seed=range(1000000000000)", "a=range(500) b=range(400)"]
)
def test_a_huge_sweep_is_refused_at_once(sweep):
    started = time.process_time()
    with pytest.raises(DartboardError, match="more than 100,000 cells"):
        Composer().cells(sweep.split())
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+sed=3", "Did you mean seed"),
        ("++data.flows=x.csv", "Nothing reads the setting data.flows"),
        ("data={price:x.csv}", "Did you mean prices"),
        ("+data.simulation.n_stock=3", "Did you mean n_stocks"),
        ("+dataset.unknown=1", "no setting dataset.unknown"),
        ("+backtest.fees=0", "Did you mean fee"),
        ("+validation.tests_size=3", "Did you mean test_size"),
        ("+mlflow.tag.a=b", "Did you mean tags"),
        ("+model@spare=lightgbm", "Nothing reads the setting spare"),
        ("+my-values=small", "Nothing reads the setting my-values"),
        ("dataset=direction label=lexicon", "takes no label"),
        ("hydra.run.dir=out", "no effect"),
        ("data.prices=", "has no value"),
        ("data.prices=a.csv,", "has no value"),
        ("data.prices=''", "data.prices is empty"),
        ("data.prices=${oc.env:NO_SUCH_VARIABLE,''}", "data.prices is empty"),
        ("model.checkpoint=", "has no value"),
        ("model=bagged model/base=baies", "Did you mean bayes"),
        ("site=office", r"\+site=office"),
        ("+sight=office", "Did you mean site"),
        ("model=glob(zz*)", "gives no value"),
        ("--config-dir=nowhere", "no such folder"),
        ("--config-name=nothing", "nothing"),
    ],
)
def test_what_nothing_would_read_is_refused(overrides, message):
    with pytest.raises(DartboardError, match=message):
        Composer().cells(overrides.split())


def test_a_files_key_must_be_read_by_some_config():
    write("conf/experiment/typo.yaml", "# @package _global_\nsed: 3")
    with pytest.raises(DartboardError, match="Did you mean seed"):
        compose(["experiment=typo"])
    write("conf/experiment/reader.yaml", "# @package _global_\nseed: ${sed}")
    assert compose(["experiment=typo"])["seed"] == 0


def test_a_key_that_an_interpolation_or_some_cell_reads_is_kept():
    assert compose(["+c=0.5", "model=logreg_l2", "model.C=${c}"])["model"]["C"] == 0.5
    horizons = ["dataset=winner_loser", "label.horizon=5", "dataset.horizon=${label.horizon}"]
    assert compose(horizons)["dataset"]["horizon"] == 5
    cells = Composer().cells(["model=logreg_l2,gaussian_nb", "+model.tol=0.1"])
    assert [cell.config["model"].get("tol") for cell in cells] == [0.1, None]


def test_words_for_mlflow_stay_text():
    words = ["mlflow.description=첫 시도, no costs (yet)", "mlflow.tags.code=005930", "+mlflow.tags.v=1.10"]
    assert compose_cell([*words, "mlflow.experiment='a,b'"]).config["mlflow"] == {
        "experiment": "a,b",
        "description": "첫 시도, no costs (yet)",
        "tags": {"code": "005930", "v": "1.10"},
    }
