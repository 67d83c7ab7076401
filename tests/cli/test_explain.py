from pathlib import Path

import polars as pl
import pytest
from lxml import html
from planted_market import prices
from sklearn.linear_model import LogisticRegression

import dartboard
from dartboard.cli import main
from dartboard.explanation import Explanation
from dartboard.report.explanation.files import write_explanation
from dartboard.tracking import Tracker

SETTINGS = [
    "dataset=winner_loser",
    "data.prices=prices.parquet",
    "dataset.rebalance=daily",
    "dataset.horizon=1",
]
PLANTED = [*SETTINGS, "features=close", "+features.extra.planted=volume"]


@pytest.fixture(autouse=True)
def market(own_folder):
    prices(stocks=12, days=220).write_parquet("prices.parquet")


def latest():
    record = Tracker().records()[0]
    return record, Explanation.from_bytes(stored) if (stored := record.read("explanation.json")) else None


def section():
    assert main(["report"]) == 0
    [found] = html.parse("report/index.html").xpath("//details[@class='explanation']")
    return found.text_content()


@pytest.mark.parametrize("store_model", ["true", "false"])
def test_a_run_is_explained_as_its_result_would_be_and_the_report_shows_it(store_model, capsys):
    assert main(["run", *PLANTED, "model=logreg_l2", f"store_model={store_model}"]) == 0
    capsys.readouterr()
    assert main(["explain", latest()[0].run_id[:8], "--horizons", "1,3"]) == 0
    assert "shuffling: planted +0." in " ".join(capsys.readouterr().out.split())
    record, found = latest()
    assert found.factors["ic"][0] == pytest.approx(record.metrics["rank_ic"])
    assert not any("Fitted again" in note or "examined" in note for note in found.notes)
    assert pl.read_csv(record.read("explanation_decay.csv"))["horizon"].unique().to_list() == [1, 3]
    assert "Importance by feature" in section() and record.read("explanation.png")
    Path("out").mkdir()
    Path("out/mine.csv").touch()
    write_explanation(found, Path("out"))
    assert main(["explain", record.run_id, "--parts", "segments", "--out", "out"]) == 0
    left = {name for name in Tracker().artifact_names(record.run_id) if name.startswith("explanation")}
    assert left == {"explanation.json", "explanation_segments.csv"}
    assert {file.name for file in Path("out").iterdir()} == {"explanation.json", "segments.csv", "mine.csv"}


def test_once_the_prices_have_grown_the_stored_model_serves_for_its_own_fold():
    whole = pl.read_parquet("prices.parquet")
    whole.filter(pl.col("time").rank("dense") <= 200).write_parquet("prices.parquet")
    assert main(["run", *PLANTED, "model=logreg_l2"]) == 0
    whole.write_parquet("prices.parquet")
    assert main(["explain", latest()[0].run_id, "--parts", "importance"]) == 0
    found = latest()[1]
    assert found.importance["feature"][0] == "planted" and "the last of its 4 folds" in found.notes[-1]


def test_an_outside_signal_has_all_but_importance():
    pl.read_parquet("prices.parquet").select("time", "symbol", score="volume").write_csv("signal.csv")
    assert main(["score", "signal.csv", *SETTINGS]) == 0
    assert main(["explain", latest()[0].run_id]) == 0
    found = latest()[1]
    assert set(found.tables) == {"factors", "decay", "quantiles", "segments", "exposures"}
    assert found.factors["ic"][0] > 0.4 and "no model" in found.notes[0]


def test_an_explanation_from_python_is_logged_to_its_run():
    result = dartboard.evaluate(LogisticRegression(), dartboard.make_samples("direction", start="2016"))
    result.explain().log(result.log())
    assert "Where it works" in section()


def test_a_factor_table_needs_no_model_and_tracks_nothing(capsys):
    assert main(["explain", *PLANTED]) == 0
    assert pl.read_csv("factors/factors.csv").filter("clear")["factor"].to_list() == ["planted"]
    assert "1 of 2 factors has" in capsys.readouterr().out and not Path("mlflow.db").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give one RUN"),
        (["3f2a", "dataset=direction"], "Give one RUN"),
        (["dataset=direction", "--folds", "2"], "--folds is for a RUN"),
        (["dataset=direction", "--horizons", "0"], "horizons: 0 is not"),
        (["dataset=text"], "needs labelled samples with features"),
    ],
)
def test_mistakes_get_a_plain_error(arguments, message, capsys):
    assert main(["explain", *arguments]) == 2
    assert message in capsys.readouterr().err
