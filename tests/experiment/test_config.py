from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dartboard.errors import DartboardError
from dartboard.experiment.config import Composer, compose
from dartboard.experiment.inputs import build_model, load_data
from dartboard.experiment.overrides import parse, typed
from dartboard.workspace import config_groups


@pytest.mark.parametrize("group", config_groups())
def test_every_shipped_config_composes(group):
    composer = Composer()
    for name in composer.groups[group]:
        cells = composer.cells([f"{group}={name}"])
        assert {cell.choices[group] for cell in cells} == {name}
        if group == "model":
            assert build_model(cells[0].config).get_params()


@pytest.mark.parametrize(
    "name", ["삼성전자.csv", "a (1).csv", "[final] 주가.csv", "a,b.csv", "a(1)", "it's=x.csv"]
)
def test_file_names_need_no_quotes(name):
    Path(name).touch()
    assert compose([f"data.prices={name}"])["data"]["prices"] == name


def test_korean_names_can_be_swept_and_listed():
    assert [o.value for o in parse("data.prices=삼성.csv,현대 (2).csv")] == ["삼성.csv", "현대 (2).csv"]
    assert parse("data.symbols=[삼성, 005930]")[0].value == ["삼성", "005930"]


@given(
    st.recursive(st.none() | st.booleans() | st.integers() | st.text("가a0.,=' [(-/"), st.lists, max_leaves=4)
)
def test_a_typed_value_parses_back_to_itself(value):
    assert [override.value for override in parse(typed("x", value))] == [value]


def test_codes_keep_their_zeros_or_are_refused_by_name():
    assert load_data(compose(["data.symbols=[000660,373220,0126Z0]"])).symbols == [
        "000660",
        "373220",
        "0126Z0",
    ]
    assert load_data(compose(["data.symbols=000660"])).symbols == ["000660"]
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text("# @package _global_\ndata: {symbols: [000660]}\n")
    with pytest.raises(DartboardError, match=r"data\.symbols has the number 432"):
        load_data(compose(["experiment=mine"]))


def test_a_sweep_is_the_product_and_a_setting_applies_where_it_exists():
    cells = Composer().cells(["validation=wfv,rwfv", "validation.step=10,20", "seed=range(2)"])
    found = [(cell.config["validation"].get("step"), cell.config["seed"]) for cell in cells]
    assert found == [(None, 0), (None, 1), (10, 0), (10, 1), (20, 0), (20, 1)]


def test_the_command_line_wins_over_an_experiments_sweep():
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(
        "# @package _global_\nsweep:\n- ['seed=1,2', 'scaling=none,robust']"
    )
    cells = Composer().cells(["experiment=mine", "seed=7"], multirun=False)
    assert [(cell.config["seed"], cell.config["scaling"]) for cell in cells] == [(7, "none"), (7, "robust")]


def test_a_workspace_config_hides_the_packaged_one():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/gaussian_nb.yaml").write_text("_target_: sklearn.naive_bayes.BernoulliNB\n")
    assert type(build_model(compose(["model=gaussian_nb", "model.alpha=2"]))).__name__ == "BernoulliNB"


def test_a_formula_is_one_value_under_a_name_of_the_users_own():
    cells = Composer().cells(["features.extra.gap=mean(close, 5) / close,std(change, 9)"])
    assert [cell.config["features"]["extra"] for cell in cells] == [
        {"gap": "mean(close, 5) / close"},
        {"gap": "std(change, 9)"},
    ]


def test_a_workspaces_config_may_leave_settings_out():
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text("defaults: [_self_, dataset: text]\nseed: 3\ndata: {market: krx}")
    config = compose([])
    assert (config["seed"], config["scaling"], config["data"]["market"], config["data"]["prices"]) == (
        3,
        "standard",
        "krx",
        None,
    )


def test_seed_zero_reaches_the_model():
    assert build_model(compose(["model=random_forest", "seed=0"])).random_state == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("model=lightgmb", "Did you mean lightgbm"),
        ("modle=lightgbm", "Did you mean model"),
        ("data.price=x", "Did you mean prices"),
        ("validation.test_sise=3", "Did you mean test_size"),
        ("seed.x=3", "seed has no settings"),
        ("lightgbm", "Write key=value"),
        ("seed=1,2", "Add -m"),
        ("seed=${nothing}", "nothing"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(argument, message):
    with pytest.raises(DartboardError, match=message):
        Composer().cells([argument], multirun=False)


def test_hydras_state_can_be_sent_to_a_launchers_workers():
    import cloudpickle
    from hydra.core.singleton import Singleton

    assert "conf" in cloudpickle.loads(cloudpickle.dumps(Singleton.get_state()))["omegaconf_resolvers"]
