import json
import shutil
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from shipped_runs import FILINGS, PRICES, last_fold, trained, write_files

from dartboard.cli import main
from dartboard.data.stored import read_notes
from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.shipping.recipe import Recipe
from dartboard.experiment.shipping.runs import predict
from dartboard.tracking import Tracker

ONE = "data.symbols=990002"
DIRECTION = ["dataset=direction", PRICES, "model=gaussian_nb"]
FACTORS = [
    "dataset=winner_loser",
    PRICES,
    "data.fundamentals=fundamentals.parquet",
    "dataset.rebalance=weekly",
]
TITLES = ["dataset=disclosure_down", FILINGS, PRICES]
TEXTS = ["dataset=text", "data.texts=texts.csv", "validation=random_holdout"]
NEURAL = ["model.epochs=1", "model.window=5"]
RIDGE = ["dataset=forecast", PRICES, "model=ridge", "dataset.lags=5"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("workspace"))
    (folder / "conf/model").mkdir(parents=True)
    (folder / "conf/model/ridge.yaml").write_text("_target_: sklearn.linear_model.Ridge\n")
    return folder


@pytest.fixture(autouse=True)
def in_workspace(own_folder, workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@cache
def direction_run():
    return trained(*DIRECTION).run_id


def prices():
    return pl.read_parquet("prices.parquet")


@pytest.mark.parametrize(
    ("training", "file", "others"),
    [
        ([*DIRECTION, "validation=wfv"], "prices.parquet", []),
        ([*DIRECTION, ONE, "model=svm_rbf", "scaling=rolling"], "prices.parquet", []),
        ([*DIRECTION, ONE, "model=lstm", "model.hidden=4", *NEURAL], "prices.parquet", []),
        (FACTORS, "prices.parquet", ["data.fundamentals=fundamentals.parquet"]),
        (TITLES, "filings.parquet", []),
        ([*TITLES, "model=text_market"], "filings.parquet", [PRICES]),
        (["dataset=disclosure_up", "label=lexicon", FILINGS, "model=doc2vec_lr"], "filings.parquet", []),
        (TEXTS, "texts.csv", []),
        ([*RIDGE, ONE, "dataset.series=levels"], "prices.parquet", []),
        (["dataset=forecast", PRICES, ONE, "model.hidden=4", "model.runs=2", *NEURAL], "prices.parquet", []),
        (
            ["dataset=trading", PRICES, ONE, "model.layers=[4]", "model.updates=1", *NEURAL],
            "prices.parquet",
            [],
        ),
    ],
    ids=[
        "direction",
        "rolling",
        "lstm",
        "ranking",
        "tfidf",
        "text_market",
        "doc2vec",
        "text",
        "levels",
        "forecast",
        "trading",
    ],
)
def test_the_training_files_give_the_last_folds_predictions(training, file, others):
    record = trained(*training)
    expected, task, classes = last_fold(record), record.tags["task"], json.loads(record.tags["classes"])
    since = str(expected["known_at"].min().date()) if task == "trading" else None  # The agent starts flat.
    table = predict(record.run_id, file, others, since=since).table
    keys = ["sample_id", "horizon"] if task == "forecast" else ["sample_id"]
    found = expected.select(keys).join(table, on=keys, maintain_order="left")
    assert found.height == expected.height > 10
    # A matrix product's last bits depend on how many rows it has, and these models use single precision.
    tolerance = (
        1e-5 if {NEURAL[0], "model=svm_rbf", "model=doc2vec_lr", "model=ridge"} & {*training} else 1e-12
    )
    for column in {"score", "lower", "upper"} & set(found.columns):
        np.testing.assert_allclose(found[column], expected[column], rtol=tolerance, atol=tolerance)
    if task == "classification":
        assert found["prediction"].to_list() == [classes[number] for number in expected["prediction"]]
    if task == "trading":
        assert found["prediction"].to_list() == expected["prediction"].to_list()
    if "in_training_period" in table.columns:
        assert not found["in_training_period"].any()


def test_a_neutral_ranking_is_served_neutral():
    sectors = (
        prices()
        .select("symbol")
        .unique()
        .with_columns(sector=pl.format("s{}", pl.col("symbol").cast(int) % 2))
    )
    sectors.write_csv("sectors.csv")
    table = ["data.tables.sectors=sectors.csv"]
    record = trained(
        "dataset=winner_loser", PRICES, "model=ridge", "features=risk", "dataset.neutral=sector", *table
    )
    found = predict(record.run_id, "prices.parquet", table).table
    both = last_fold(record).join(found, "sample_id")
    assert both.height == last_fold(record).height > 10
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-6)
    newest = found.filter(known_at=prices()["time"].max()).join(sectors, "symbol")
    assert newest["score"].std() > 1e-3
    np.testing.assert_allclose(newest.group_by("sector").agg(pl.mean("score"))["score"], 0, atol=1e-9)
    with pytest.raises(DartboardError, match=r"Set data\.tables\.sectors"):
        predict(record.run_id, "prices.parquet")


def test_a_transformer_needs_no_checkpoint_folder(tmp_path):
    from tiny_checkpoints import CORPUS, kb_albert_v2, planted

    texts, labels = planted(60)[:2]
    assert set("".join(texts)) <= set("".join(CORPUS))
    pl.DataFrame({"text": texts, "label": [f"c{label}" for label in labels]}).write_csv(tmp_path / "t.csv")
    folder = kb_albert_v2(tmp_path / "checkpoint")
    cell = [*TEXTS, f"data.texts={tmp_path / 't.csv'}"]
    records = [
        trained(*cell, "model=encoder", f"model.checkpoint={folder}", "model.epochs=1"),
        trained(*cell, "model=frozen", f"model.vectoriser.checkpoint={folder}"),
    ]
    shutil.rmtree(folder)
    shutil.rmtree(".dartboard/cache")
    for record in records:
        both = last_fold(record).join(predict(record.run_id, tmp_path / "t.csv").table, on="sample_id")
        assert both.height == last_fold(record).height
        np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-5)


def test_dates_and_files_of_training_play_no_part(tmp_path):
    shutil.copy("prices.parquet", tmp_path / "gone.parquet")
    record = trained(*DIRECTION, f"data.prices={tmp_path / 'gone.parquet'}", "data.end=2020-01-31")
    (tmp_path / "gone.parquet").unlink()
    table = predict(record.run_id[:12].upper(), "prices.parquet").table
    assert table["known_at"].max() == prices()["time"].max() > datetime(2020, 6, 1)


@pytest.mark.parametrize("training", [[*DIRECTION, "features=raw"], [*RIDGE, "dataset.series=levels"]])
def test_a_file_that_begins_after_a_split_is_on_the_training_scale(training, tmp_path):
    bars = prices().filter(symbol="990002").with_columns(adj_close="close")
    before = pl.when(pl.int_range(pl.len()) < 100).then(5.0).otherwise(1.0)
    bars = bars.with_columns(pl.col("open", "high", "low", "close") * before, pl.col("volume") / before)
    bars.write_parquet(tmp_path / "all.parquet")
    bars.tail(80).write_parquet(tmp_path / "recent.parquet")
    record = trained(*training, f"data.prices={tmp_path / 'all.parquet'}")
    whole, recent = (predict(record.run_id, tmp_path / f"{n}.parquet").table for n in ("all", "recent"))
    assert whole["score"].tail(50).std() > 0
    np.testing.assert_allclose(recent["score"].tail(50), whole["score"].tail(50), rtol=1e-4, atol=1e-7)


def test_too_little_history_is_refused_or_flagged(tmp_path):
    record, bars = trained(*DIRECTION), prices().filter(symbol="990002")
    bars.tail(119).write_csv(tmp_path / "short.csv")
    with pytest.raises(DartboardError, match="Too little history: this model needs about 120 bars"):
        predict(record.run_id, tmp_path / "short.csv")
    bars.tail(125).write_csv(tmp_path / "enough.csv")
    predicted = predict(record.run_id, tmp_path / "enough.csv")
    assert predicted.table["short_history"].to_list() == [True] * 119 + [False] * 6
    assert any("119 of 125 samples lack" in note for note in predicted.notes)
    whole = predict(record.run_id, "prices.parquet").table.filter(symbol="990002")
    np.testing.assert_allclose(predicted.table["score"].tail(6), whole["score"].tail(6), rtol=1e-4)


def test_missing_inputs_are_named(tmp_path):
    prices().drop("volume", "value", strict=False).write_csv(tmp_path / "no_volume.csv")
    with pytest.raises(DartboardError, match=r"volume.* had values in training"):
        predict(direction_run(), tmp_path / "no_volume.csv")
    with pytest.raises(DartboardError, match=r"Set data\.fundamentals"):
        predict(trained(*FACTORS).run_id, "prices.parquet")
    market = trained(*TITLES, "model=text_market")
    with pytest.raises(DartboardError, match=r"Set data\.prices"):
        predict(market.run_id, "filings.parquet")
    prices().filter(pl.col("time") < datetime(2020, 4, 1)).write_parquet(tmp_path / "old.parquet")
    with pytest.raises(DartboardError, match="reach the last sample's date"):
        predict(
            market.run_id, "filings.parquet", [f"data.prices={tmp_path / 'old.parquet'}"], since="2020-05"
        )


def test_the_runs_symbols_apply_where_the_file_has_them(tmp_path):
    run_id = trained(*DIRECTION, ONE).run_id
    prices().filter(symbol="990003").write_csv(tmp_path / "other.csv")
    assert set(predict(run_id, "prices.parquet").table["symbol"]) == {"990002"}
    assert set(predict(run_id, tmp_path / "other.csv").table["symbol"]) == {"990003"}
    assert predict(run_id, "prices.parquet", ["data.symbols=null"]).table["symbol"].n_unique() == 12


def test_every_unlabelled_text_gets_a_row_and_stays_text(tmp_path, capfd):
    record = trained(*TEXTS)
    known = pl.read_csv("texts.csv").row(0, named=True)
    pl.DataFrame({"text": [known["text"], "=1+1", known["text"]]}).write_csv(tmp_path / "new.csv")
    capfd.readouterr()
    assert main(["predict", record.run_id, str(tmp_path / "new.csv")]) == 0
    table = pl.read_csv(capfd.readouterr().out.encode())
    assert table["text"].to_list() == [known["text"], "'=1+1", known["text"]]
    assert table["prediction"][0] == table["prediction"][2] == known["label"]
    assert (
        main(["predict", record.run_id, str(tmp_path / "new.csv"), "--out", str(tmp_path / "o.parquet")]) == 0
    )
    assert pl.read_parquet(tmp_path / "o.parquet")["text"][1] == "=1+1"
    assert read_notes(tmp_path / "o.parquet")["format"] == 1


def test_a_refit_learns_from_everything_and_stays_off_the_leaderboard():
    cell = [*DIRECTION, ONE, "seed=7", "store_model=false"]
    record, tracker = trained(*cell), Tracker()
    assert record.read("model/MLmodel") is None
    with pytest.raises(DartboardError, match="--refit"):
        predict(record.run_id, "prices.parquet")
    ranked = len(tracker.records())
    first, again = (predict(record.run_id, "prices.parquet", refit=True) for _ in range(2))
    (refit,) = tracker.records(refit_of=record.run_id)
    assert refit.metrics["n_train"] == first.table.height - 1
    assert first.table["in_training_period"].to_list() == [True] * (first.table.height - 1) + [False]
    assert first.table.equals(again.table) and first.table.equals(
        predict(refit.run_id, "prices.parquet").table
    )
    assert len(tracker.records()) == ranked
    assert trained(*cell).run_id == record.run_id


def test_a_model_that_cannot_be_pickled_keeps_its_scores(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "locked.py").write_text(
        "import threading\nfrom sklearn.naive_bayes import GaussianNB\n"
        "class Locked(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        "        self.lock_ = threading.Lock()\n"
        "        return super().fit(X, y)\n"
    )
    record = run([*DIRECTION, ONE, "validation=holdout", "model._target_=locked.Locked"]).records[0]
    assert 0 < record.metrics["accuracy"] < 1
    with pytest.raises(DartboardError, match="cannot be pickled"):
        predict(record.run_id, "prices.parquet")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ffffffffff", "prices.parquet"], "No run has an id"),
        (["x' or '1", "prices.parquet"], "not a run id"),
        (["RUN", "nowhere.csv"], "no such file"),
        (["RUN", "prices.parquet", "model.C=1"], "only data.* settings"),
        (["RUN", "prices.parquet", "data.pricse=a"], "Did you mean prices?"),
        (["RUN", "prices.parquet", "--out", "prices.parquet"], "one of the inputs"),
        (["RUN", "prices.parquet", "--out", "a.xlsx"], ".csv or .parquet"),
        (["RUN", "prices.parquet", "--since", "2030-01-01"], "no sample to predict from 2030"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    run_id = direction_run()
    assert main(["predict", *(run_id if text == "RUN" else text for text in arguments)]) == 2
    assert message in capsys.readouterr().err


def test_a_newer_format_is_refused():
    with pytest.raises(DartboardError, match="model format 4"):
        Recipe.from_bytes(b'{"format": 4}')
