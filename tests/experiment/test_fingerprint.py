"""A fingerprint changes with the code that can change a result, and with no other."""

import shutil
import sys
from pathlib import Path

import pytest

import dartboard
from dartboard.experiment import reach
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import compose_cell
from dartboard.experiment.fingerprint import Fingerprints
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.experiment.plan import plan
from dartboard.experiment.shipping.packing import Packer

PACKAGE = Path(dartboard.__file__).parent
SHORT = ["data.start=2017", "validation=holdout"]
DIRECTION = ["dataset=direction", "model=svm_rbf", *SHORT]


def evaluation(overrides):
    cell = compose_cell(overrides)
    return cell, evaluation_of(cell, build_samples(cell.config, load_data(cell.config)).labelled())


def test_of_dartboards_own_code_only_what_makes_a_result_counts(monkeypatch):
    monkeypatch.setattr(reach, "_PACKAGE", copy := shutil.copytree(PACKAGE, Path("copy").absolute()))
    cell, task = (made := evaluation(DIRECTION))[0], made[1].task

    def fingerprint_after(name, addition):
        with (copy / name).open("a") as file:
            file.write(addition)
        reach._packaged.cache_clear()
        reach.package_digest.cache_clear()
        return Fingerprints().tags(cell, task, "samples")["fingerprint"]

    try:
        before = fingerprint_after("__init__.py", "")
        for name in (
            *("experiment/progress.py", "experiment/launchers/ray.py", "experiment/sweep.py", "cli/run.py"),
            *("report/wording.py", "verdicts/answers.py", "tasks/plots.py", "backtest/plots.py"),
            *("figures.py", "tracking/tracker.py", "models/text/transformer.py", "tasks/forecast.py"),
        ):
            assert fingerprint_after(name, "\nCHANGED = 1\n") == before, name
        for name in (
            *("models/svm.py", "models/smo.py", "models/scaling.py", "validation/splitters.py"),
            *("core/evaluation.py", "tasks/classification.py", "metrics/counts.py", "market/fills.py"),
            *("backtest/timing.py", "datasets/samples.py", "experiment/inputs.py", "verdicts/weighing.py"),
        ):
            assert fingerprint_after(name, '\n\n# A comment.\n"""And a docstring."""\n') == before, name
            assert before != (before := fingerprint_after(name, "\nCHANGED = 1\n")), name
    finally:
        reach._packaged.cache_clear()
        reach.package_digest.cache_clear()


@pytest.mark.parametrize(
    "overrides",
    [
        DIRECTION,
        ["dataset=winner_loser", "validation=holdout", "data.simulation.n_stocks=12"],
        ["dataset=forecast", "model._target_=sklearn.linear_model.Ridge", *SHORT],
    ],
)
def test_all_the_code_that_is_seen_to_run_counts(overrides):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/lstm.yaml").write_text("_target_: sklearn.linear_model.Lasso")
    (cell, checked), ran = evaluation(overrides), set()
    sys.setprofile(lambda frame, event, argument: ran.add(frame.f_globals.get("__name__") or ""))
    try:
        assert checked.run().metrics
    finally:
        sys.setprofile(None)
    roots = [evaluation_of.__module__, type(checked.task).__module__]
    counted = reach.reach([*roots, *(cell.config[part]["_target_"] for part in ("model", "validation"))])
    assert {name for name in ran if name.startswith("dartboard.")} - set(counted.modules) == set()
    assert not {"mlflow", "matplotlib", "transformers"} & counted.libraries


OWN = {
    "src/own_scores/__init__.py": "",
    "src/own_scores/hits.py": """from dartboard.metrics import Metric

def formula(table):
    from .weights import WEIGHT
    return WEIGHT * (table["prediction"] == table["target"]).mean()

HITS = Metric("hits", formula)
""",
    "src/own_scores/weights.py": "WEIGHT = 1",
    "src/own_notebook.py": "x = 1",
    "own_task.py": "from dartboard.tasks import Classification\nclass Mine(Classification):\n    limit = 1",
    "src/own_dataset.py": """from dataclasses import replace
from dartboard.datasets import direction
from own_task import Mine

def build(data, features):
    return replace(direction.build(data, features), task=Mine)
""",
}


def test_the_users_metric_and_task_count_and_travel(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def job_after(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return plan([compose_cell(overrides)], Path())[0]

    for name, text in OWN.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    overrides = [*DIRECTION, "dataset._target_=own_dataset.build", "metric=own_scores.hits.HITS"]
    first = job_after("src/own_notebook.py", "x = 1")
    assert OWN.keys() == {"own_task.py"} | {f"src/{n}" for n in Packer([first]).code if n != "own_task.py"}
    assert "own_task.py" in Packer([first]).code
    assert job_after("src/own_notebook.py", "x = 2").fingerprint == first.fingerprint
    reworded = '"""Weights."""\n\n# One.\nWEIGHT = (\n    1\n)\n'
    assert job_after("src/own_scores/weights.py", reworded).fingerprint == first.fingerprint
    changed = [
        job_after("src/own_scores/weights.py", "WEIGHT = 2"),
        job_after("own_task.py", OWN["own_task.py"] + "0"),
        job_after("src/own_scores/weights.py", "import importlib\nWEIGHT = importlib.import_module(NAME).x"),
        job_after("src/own_notebook.py", "x = 3"),
    ]
    assert len({job.fingerprint for job in [first, *changed]}) == 5
