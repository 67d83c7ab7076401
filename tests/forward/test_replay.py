"""A replay must give what the walk-forward run and its backtest gave."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from forward_tests import FIRST, GONE, HALTED, HOLIDAY, NEW, PRICES, days, market, table_of, tracked, until

from dartboard import forward
from dartboard.forward import evening, starting

RANKING = ["dataset=winner_loser", "dataset.horizon=3", "model=ridge", "backtest.top_k=4"]


def replayed(*overrides, since=FIRST):
    until(days()[-1])
    record = tracked(PRICES, f"validation.start={since:%F}", *overrides)
    forward.start("test", record.run_id, replay_since=f"{since:%F}")
    shown = forward.update("test")
    theirs, mine = table_of(record, "predictions").filter(pl.col("known_at") >= since), shown.predictions()
    both = theirs.join(mine, [name for name in ("sample_id", "horizon") if name in theirs.columns])
    assert len(both) == len(theirs) > 3 and {*theirs.columns} <= {*mine.columns}
    assert shown.test.replay and mine["replayed"].all() and not mine["late"].any()
    for column in ("score", "prediction", "target"):
        np.testing.assert_allclose(both[f"{column}_right"], both[column], rtol=1e-5, atol=1e-6)
    return record, shown


def assert_traded_alike(record, shown):
    both = shown.returns().join(table_of(record, "returns"), "time")
    assert len(both) == len(shown.returns()) > 3
    for column in {"strategy", "market", "small"} & {*both.columns}:
        np.testing.assert_allclose(both[column], both[f"{column}_right"], atol=1e-12)
    mine, theirs = shown.trades(), table_of(record, "trades").filter(pl.col("time") <= both["time"][-1])
    assert mine.select("time", "symbol", "side").equals(theirs.select("time", "symbol", "side"))
    np.testing.assert_allclose(mine["shares"], theirs["shares"], rtol=1e-9)


def test_a_ranking_on_a_window_of_the_history(monkeypatch):
    for module in (evening, starting):
        monkeypatch.setattr(module, "FEW_ROWS", 0)
    monkeypatch.setattr(starting, "LEAST_REACH", 70)
    features = ["features=close", '+features.extra.old="lesser(age, 100)"', "+features.extra.m=market_change"]
    record, shown = replayed(
        *RANKING, *features, "dataset.rebalance=weekly", "validation.test_size=2", since=datetime(2020, 7, 17)
    )
    assert shown.record.peek("plan")["reach"] == 105  # The first try that reaches back 100 bars.
    assert_traded_alike(record, shown)
    rows = shown.predictions()
    # Thursday's ranking was made on standby, and counts because Friday was a holiday.
    assert rows["known_at"].dt.day().unique(maintain_order=True).to_list() == [17, 24, 30, 7]
    first, last = ({*rows.filter(known_at=rows["known_at"][end])["symbol"]} for end in (0, -1))
    assert last - first == {NEW} and GONE in first - last and HALTED in first & last
    standby = shown.record.table("orders").filter("standby", pl.col("weight") > 0)
    (entry,) = (n for n, e in enumerate(shown.record.entries) if e["through"] == datetime(2020, 7, 30))
    held = table_of(record, "holdings").filter(time=days().filter(days() > HOLIDAY)[0])
    assert standby.filter(entry=entry)["symbol"].to_list() == held["symbol"].to_list()


def test_an_account_goes_on_between_monthly_rebalances_with_short_sales():
    until(days()[-1])
    cell = [*RANKING, "dataset.horizon=20", "backtest.long_short=true", "data.market=other", "features=close"]
    record = tracked(PRICES, "validation=holdout", "validation.start=2020-06-01", *cell)
    forward.start("test", record.run_id, "prices.parquet", replay_since="2020-06-30")
    forward.update("test", until="2020-06-30")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            forward.updating, "replayed", lambda *_: [datetime(2020, 7, day) for day in (14, 21, 28)]
        )
        shown = forward.update("test")
    assert shown.returns()["time"][-1] == datetime(2020, 7, 16) and (shown.trades()["side"] == "sell").any()
    assert_traded_alike(record, shown)


def test_filings_with_their_words():
    market()[1].write_parquet("filings.parquet")
    files = [
        "data.filings=filings.parquet",
        "label.horizon=2",
        "label.threshold=0.02",
        "backtest.avoid_bars=3",
    ]
    record, shown = replayed("model=text_market", *files, "dataset.categories=null", "validation.test_size=5")
    assert_traded_alike(record, shown)
    both = shown.predictions().join(table_of(record, "predictions"), "sample_id")
    np.testing.assert_allclose(both["baseline_without_text_score"], both["baseline_without_text_score_right"])
    last = shown.predictions()["known_at"].max()
    words_alone = tracked(PRICES, *files, "dataset.categories=null", "validation=holdout")
    forward.start("words", words_alone.run_id, replay_since=f"{last:%F}")
    listing = forward.update("words", until=f"{last:%F}").listing
    texts = " ".join(
        market()[1].filter(time=last).select(pl.concat_str("title", "body", separator=" "))[:, 0]
    )
    assert (words := " ".join(listing["words"]).split()) and all(word in texts.lower() for word in words)


@pytest.mark.parametrize(
    "cell",
    [
        ["dataset=direction", f"data.symbols=['{HALTED}','990001']"],
        ["dataset=forecast", "model=ridge", "dataset.horizon=2", "dataset.lags=3", "data.symbols=990001"],
        [
            "dataset=trading",
            "model=ridge",
            "model._target_=forward_tests.Contrarian",
            "data.symbols=990001",
        ],
    ],
    ids=lambda cell: cell[0],
)
def test_the_other_tasks(cell):
    record, shown = replayed(*cell, "features=risk", "validation.test_size=6")
    assert shown.predictions()["fold"].n_unique() == 3
    if record.read("returns.parquet"):
        assert_traded_alike(record, shown)
