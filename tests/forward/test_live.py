"""A live test, with the clock set by hand: what counts, what is refused, and what cannot be undone."""

import os
import shutil
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from forward_tests import days, evening_of, market, tracked, until
from shells import shell

from dartboard import forward
from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment.scoring import score_file
from dartboard.forward import record as files
from dartboard.tracking import Tracker
from dartboard.tracking.outages import StoreDown

MON, TUE, WED, THU, FRI = (datetime(2020, 7, day) for day in range(13, 18))
CELL = ["dataset=winner_loser", "dataset.rebalance=daily", "dataset.horizon=1", "backtest.top_k=4"]


@pytest.fixture(scope="module")
def run_id(forward_workspace):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(forward_workspace)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        cell = [*CELL, "model=ridge", "features=risk", "validation=holdout", "validation.test_size=30"]
        return tracked(*cell, f"data.prices={until(MON, 'trained.parquet')}").run_id


@pytest.fixture
def evening(run_id, set_clock):
    """Starts `test` on Monday, and gives a function that updates it after a day's close."""

    def update(day, name="test", at=None, file=None):
        set_clock(at or evening_of(day))
        return forward.update(name, file or until(day))

    set_clock(evening_of(MON))
    forward.start("test", run_id)
    update(MON)
    return update


def stored(name="test"):
    return {path: path.read_bytes() for path in Path("forward", name).rglob("*") if path.is_file()}


def late_by_day(shown):
    return shown.predictions().group_by("known_at", maintain_order=True).agg(pl.all("late"))["late"].to_list()


def test_only_what_was_said_before_the_next_open_counts(evening, capsys):
    evening(WED)  # Tuesday's entry price is in this file.
    evening(THU, at=FRI + timedelta(minutes=1))  # 09:01 on Friday in Seoul, with Friday's bar held back.
    shown = evening(FRI, at=FRI + timedelta(days=2, hours=23))  # 08:00 on Monday.
    assert late_by_day(shown) == [False, True, False, True, False]
    assert shown.test.standing.days == 2 and not shown.test.replay
    assert shown.test.recordings["hours"].to_list() == pytest.approx([2.5, 26.5, 2.5, 17.5 + 1 / 60, 64.5])
    assert shown.orders.filter(pl.col("weight") > 0)["symbol"].to_list() == sorted(
        shown.listing["symbol"][:4]
    )

    before = stored()
    assert evening(FRI, at=evening_of(FRI) + timedelta(days=3)).added == 0  # Monday is a holiday.
    assert stored() == before
    tracker = Tracker()
    (run,) = tracker.search(f"tags.forward_head = '{shown.record.hashes[-1]}'")
    assert tracker.history(run.info.run_id, "settled_days") == {0: 0, 1: 0, 2: 1, 3: 2, 4: 2}

    assert main(["forward", "show", "test", "--csv"]) == 0
    table = pl.read_csv(capsys.readouterr().out.encode())
    assert table["late"].sum() == 22 and table["recorded_at"][0] == "2020-07-13 09:00:00"
    assert (
        main(["forward", "show", "test"]) == 0
        and "22 of 55 recorded rows came late" in capsys.readouterr().out
    )
    assert "Forward test test" in Path("report/forward-test.html").read_text("utf-8")
    assert main(["report"]) == 0 and "Forward test test" in Path("report/index.html").read_text("utf-8")


def test_stale_and_partial_data_is_refused(evening, set_clock, capsys):
    evening(TUE)
    before, prices, today = stored(), pl.read_parquet(until(WED)), pl.col("time") == WED
    cases = [
        ("the record has seen 2020-07-14", prices.filter(pl.col("time") < TUE), WED),
        ("longer ago than any holiday", prices.filter(~today), WED + timedelta(days=11)),
        ("lacks 6 of the last one's", prices.filter(~today | (pl.col("symbol") < "990007")), WED),
        ("have no volume", prices.with_columns(pl.when(~today).then("volume")), WED),
        ("needs 61 bars", prices.filter(pl.col("time") > datetime(2020, 7, 1)), WED),
        ("still to come", market()[0], WED),
    ]
    for message, table, day in cases:
        table.write_parquet("bad.parquet")
        set_clock(evening_of(day))
        assert main(["forward", "update", "test", "bad.parquet"]) == 3
        assert message in capsys.readouterr().err
    assert evening(WED, at=WED + timedelta(hours=2)).added == 0  # At 11:00 in Seoul, its bar is still open.
    pl.concat([prices.filter(~today), prices.filter(time=TUE).with_columns(time=WED)]).write_csv("copy.csv")
    with suppress(forward.NotReady):  # The reader may already take a copied day for a holiday.
        evening(WED, file="copy.csv")
    assert stored() == before
    cases[2][1].write_parquet("bad.parquet")
    set_clock(evening_of(WED))
    assert main(["forward", "update", "test", "--as-is", "bad.parquet"]) == 0
    assert (
        main(["forward", "update", "test", "data.market=other"]) == 2 and "frozen" in capsys.readouterr().err
    )


def test_restated_prices_change_nothing(evening, run_id):
    forward.start("plain", run_id)
    for day in (MON, TUE, WED):
        plain = evening(day, "plain")
    said = evening(TUE).predictions()
    ratio = (
        pl.when(pl.col("symbol") == said.filter(known_at=TUE).sort("score")["symbol"].last())
        .then(5)
        .otherwise(1)
    )
    prices = pl.read_parquet(until(WED))
    prices.with_columns(pl.col("open", "high", "low", "close") / ratio, pl.col("volume") * ratio).write_csv(
        "split.csv"
    )
    shown = evening(WED, file="split.csv")
    assert "were restated" in shown.notes[0] and shown.money == pytest.approx(plain.money, rel=1e-9)
    assert shown.predictions().head(len(said))["score", "recorded_at"].equals(said["score", "recorded_at"])
    for column in ("score", "forward_return"):
        np.testing.assert_allclose(shown.predictions()[column], plain.predictions()[column], atol=1e-6)


def test_any_change_to_the_record_is_noticed(evening, capsys):
    shutil.copytree(folder := Path("forward/test"), "monday", dirs_exist_ok=True)
    evening(TUE)
    whole = stored()
    for path, content in whole.items():
        for change in (lambda p=path, c=content: p.write_bytes(c[:-9] + b"\1" + c[-8:]), path.unlink):
            change()
            assert main(["forward", "show", "test"]) == 4, path
            path.write_bytes(content)
    shutil.rmtree(folder)
    shutil.move("monday", folder)  # Whole in itself, but without its last day.
    assert main(["forward", "update", "test"]) == 4 and "MLflow has seen entries" in capsys.readouterr().err


def test_kills_and_updates_at_once_leave_the_same_record(evening, run_id, monkeypatch):
    for name in ("killed", "unbroken"):
        forward.start(name, run_id, refit_every=1)
        evening(MON, name)
    evening(TUE, "unbroken")
    replace, left = Path.replace, [0]

    def dying(self, target):
        if left[0] == 0:
            shutil.copyfile(self, self.with_name(".left.partial"))
            raise KeyboardInterrupt
        left[0] -= 1
        return replace(self, target)

    for writes in (1, 5):  # In the midst of a new model, and between the state and its entry.
        left[0] = writes
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying)
            forward.update("killed")
        assert forward.show("killed").through == MON
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # Just after the entry.
        tidy, left[0] = files.Record.tidy, 0
        patch.setattr(
            files.Record,
            "tidy",
            lambda own: dying(Path("prices.parquet"), 0) if len(own.entries) > 2 else tidy(own),
        )
        forward.update("killed")
    evening(WED, "unbroken")
    threads = [threading.Thread(target=forward.update, args=["killed"]) for _ in range(2)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    killed, unbroken = forward.show("killed"), forward.show("unbroken")
    assert killed.predictions().equals(unbroken.predictions()) and killed.predictions()["fold"].max() == 2
    assert [e["state"] for e in killed.record.entries] == [e["state"] for e in unbroken.record.entries]
    assert len(stored("killed")) == len(stored("unbroken"))


def test_hindsight_gets_no_yes(set_clock):
    """The signal is tomorrow's return."""
    bars = market()[0].with_columns(score=(pl.col("close") / pl.col("open")).shift(-1).over("symbol"))
    bars = bars.select("symbol", "time", "score").filter(
        pl.col("score").is_finite(), pl.col("time") > datetime(2020, 6, 1)
    )

    def feed(name, day, at):
        bars.filter(pl.col("time") <= day).write_csv("signal.csv")
        set_clock(at)
        return forward.update(name, "signal.csv", [f"data.prices={until(day)}"])

    bars.filter(pl.col("time") <= MON).write_csv("signal.csv")
    [run] = score_file("signal.csv", [*CELL, "backtest.darts=5", f"data.prices={until(MON)}"]).records
    today = evening_of(days()[-1])
    set_clock(today)
    first = forward.start("past", run.run_id).test.standing.number
    for day in (MON, TUE, WED):
        shown = feed("past", day, today)
    assert shown.test.replay and shown.predictions()["replayed"].all() and shown.test.standing.beats.own == 1
    with pytest.raises(forward.NotReady, match="no score for 2020-07-16"):
        forward.update("past", "signal.csv", [f"data.prices={until(THU)}"])
    shown = feed("past", days()[-2], evening_of(days()[-2]))  # Caught up: what came before is no evidence.
    assert not shown.test.replay and shown.test.standing.days == 0

    with pytest.raises(DartboardError, match="begun already"):
        forward.start("past", run.run_id)
    shutil.rmtree("forward/past")
    tracker = Tracker()
    tracker.client.delete_run(next(tracker.search("tags.forward_kind = 'live'")).info.run_id)
    assert forward.start("past", run.run_id).test.standing.number == first + 1


def test_a_clone_has_the_record_and_can_predict(evening, run_id, tmp_path, monkeypatch, capfd):
    """In a folder whose name holds %20."""
    from dvc.repo import Repo

    client, out = Tracker().client, tmp_path / "a.csv"
    client.create_registered_model("best")
    client.set_registered_model_alias(
        "best", "champion", client.create_model_version("best", f"runs:/{run_id}/model").version
    )
    assert main(["predict", "models:/best@champion", until(TUE), "--out", str(out)]) == 0
    assert (
        main(["predict", run_id, "prices.parquet", "--out", str(out)]) == 2
        and "--overwrite" in capfd.readouterr().err
    )
    expected, prices = out.read_bytes(), Path("prices.parquet").absolute()
    shutil.copytree("forward", tmp_path / "team" / "forward")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Tracker().uri)
    os.chdir(tmp_path / "team")
    shell("git init -q")
    Repo.init().close()
    shown = evening(TUE, file=prices)
    with Repo() as team:
        with team.config.edit() as config:
            config["remote"]["store"], config["core"]["remote"] = {"url": str(tmp_path / "store")}, "store"
        team.push()
    shell("git add -A && git commit -qm record && git clone -q . ../clone")
    os.chdir("../clone")
    with Repo() as clone:
        clone.pull()
    assert forward.show("test").predictions().equals(shown.predictions())
    monkeypatch.setattr(Tracker, "run_id", lambda self, run: Tracker.complete_id(self, "f" * 32))
    for model in ("forward/test", run_id[:8]):
        assert main(["predict", model, str(prices), "--out", str(out), "--overwrite"]) == 0
        assert out.read_bytes() == expected


def test_downloads_run_first_and_a_failure_is_told(evening, monkeypatch, set_clock, capsys):
    from dartboard.cli import fetch

    def download(arguments):
        assert arguments[:2] == ["krx", "005930"]
        until(TUE)
        return 0

    monkeypatch.setattr(fetch, "main", download)
    set_clock(evening_of(TUE))
    try:
        Path("params.yaml").write_text("downloads: {stocks: krx 005930}")
        assert main(["forward", "update", "test"]) == 0
        assert "Recorded up to 2020-07-14" in capsys.readouterr().out
        monkeypatch.setattr(fetch, "main", lambda arguments: 2)
        assert main(["forward", "update", "test"]) == 3 and "stocks failed" in capsys.readouterr().err
    finally:
        Path("params.yaml").unlink()


def test_an_evening_is_recorded_while_mlflow_is_down(evening, monkeypatch):
    def down(self):
        raise StoreDown("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "__init__", down)
        shown = evening(TUE)
    assert shown.added == 1 and "cannot be reached" in shown.test.caveats[0]
    assert not evening(TUE).test.caveats
    assert list(Tracker().search(f"tags.forward_head = '{shown.record.hashes[-1]}'"))
