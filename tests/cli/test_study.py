from pathlib import Path

import polars as pl
import pytest

from dartboard.cli import main
from dartboard.tracking import Tracker

SMALL = ["data.simulation.n_stocks=15", "data.simulation.n_days=400"]


def test_studies_print_write_and_track_their_findings(capsys):
    commands = {
        "plunges": ["--spans", "10,20", "--top", "3"],
        "labels": ["--horizon", "10", "--thresholds", "0.5,0.75"],
        "events": ["--after", "5"],
        "turnover": [],
    }
    for name, options in commands.items():
        assert main(["study", name, *SMALL, *options]) == 0
        assert "simulated" in capsys.readouterr().out
    assert pl.read_csv("results/studies/plunges/fallers.csv")["span"].to_list() == [10] * 3 + [20] * 3
    assert pl.read_csv("results/studies/events/by_day.csv")["day"].max() == 5

    tracker = Tracker()
    runs = tracker.client.search_runs([tracker.experiment_id("studies")])
    assert {run.data.params["study"] for run in runs} == set(commands)
    for run in runs:
        written = {file.name for file in Path("results/studies", run.data.params["study"]).iterdir()}
        assert set(tracker.artifact_names(run.info.run_id)) == written
        assert any(name.endswith(".png") for name in written)
        assert run.data.metrics
    assert tracker.records() == []  # Studies stay off the leaderboard.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["events", "label=outcome"], "Leave out label=outcome"),
        (["plunges", "--spans", "900"], "--spans"),
        (["labels", "--thresholds", "75"], "--thresholds"),
        (["labels", "--move", "10"], "0.1 for 10%"),
        (["label-diff", "v1..v2"], "v1 is no git revision"),
    ],
)
def test_mistakes_get_a_message(arguments, message, capsys):
    assert main(["study", *arguments, *SMALL]) == 2
    assert message in capsys.readouterr().err
