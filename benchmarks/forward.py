"""Forward tests on the whole Korean market: replays against the walk-forward, an evening's time, and kills.

python benchmarks/forward.py [ranking filings aged evening kills] [--data ../shared/data] [--folder DIR]

With --folder, the runs and records are kept, and a part that was stopped goes on. `evening` needs `aged`.
"""

import argparse
import contextlib
import io
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from unittest import mock

import polars as pl

from dartboard import forward
from dartboard.backtest import Settings
from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.datasets.source import Data
from dartboard.experiment import run
from dartboard.forward import updating
from dartboard.forward.record import Record, names
from dartboard.market.ledger import Order

RANKING = ["dataset=winner_loser", "dataset.rebalance=weekly", "model=ridge", "validation.test_size=52"]
FILINGS = ["model=text_market", "validation.test_size=120"]
YOUNG, OLD = "2022-06-23", "2024-06-20"
UPDATE = [sys.executable, "-m", "dartboard", "forward", "update"]


def tracked(name, overrides):
    """The run's id and tables, made once."""
    if not Path(name).exists():
        [record] = run(overrides, jobs=1).records
        Path(name).mkdir()
        for table in ("predictions", "returns", "trades"):
            Path(name, table).write_bytes(record.read(f"{table}.parquet"))
        Path(name, "id").write_text(record.run_id)
    tables = (
        pl.read_parquet(io.BytesIO(Path(name, own).read_bytes()))
        for own in ("predictions", "returns", "trades")
    )
    predictions, *others = tables
    # A replay goes on trading where the run has run out of outcomes.
    so_far = pl.col("time") <= predictions["known_at"].max()
    return Path(name, "id").read_text(), predictions, *(table.filter(so_far) for table in others)


def compare(name, predictions, returns):
    shown = forward.show(name)
    mine = shown.predictions()
    both = predictions.join(mine, "sample_id", "left")
    gap = (both["score"] - both["score_right"]).abs()
    print(f"{name}: {len(both):,} scores, {len(shown.record.entries) - 1} evenings")
    settled = both.drop_nulls("target_right")
    counts = {
        "missing": gap.null_count(),
        "late": mine["late"].sum(),
        "over 1e-6 apart": (gap > 1e-6).sum(),
        "of another class": (both["prediction"] != both["prediction_right"]).sum(),
        "settled": len(settled),
        "with another return": (
            (settled["forward_return"] - settled["forward_return_right"]).abs() > 1e-9
        ).sum(),
        "with another target": (settled["target"] != settled["target_right"]).sum(),
    }
    print(f"  largest gap {gap.max():.1e}, " + ", ".join(f"{k} {count:,}" for k, count in counts.items()))
    days = shown.returns().join(returns, "time")
    for column in ("strategy", "market", "darts"):
        own, theirs = (days[each] for each in (column, f"{column}_right"))
        print(
            f"  {column}: the account returns {(1 + own).product() - 1:+.2%} and the backtest "
            f"{(1 + theirs).product() - 1:+.2%}; a day's largest gap is {(own - theirs).abs().max():.1e}"
        )
    return shown


def retrade(shown, prices, trades, returns):
    """Give the backtest's ledger the target weights that each evening recorded."""
    data, entries, orders = Data(prices=prices), shown.record.entries, shown.record.table("orders")
    exchange = Exchange(data.bars, data.market, Settings(darts=1))
    first = exchange.calendar[int(exchange.calendar.search_sorted(returns["time"][0])) - 1]
    grid = TradingGrid(exchange, first, returns["time"][-1])
    confirmed, placed = {entry.get("confirms") for entry in entries}, []
    for (number,), rows in orders.drop_nulls("weight").partition_by("entry", as_dict=True).items():
        evening = entries[number]["through"]
        rows, bar = rows.filter(standby=evening in confirmed), grid.next_bar(pl.Series([evening]))[0]
        if len(rows) and evening >= first and bar < len(grid.time):
            weights = rows["weight"].to_numpy()[:, None].repeat(3, 1)
            placed.append(Order(bar, grid.assets(rows["symbol"]), weights))
    again = grid.trade(lambda grid: placed, ["strategy", "equal_weight"]).trades
    both = trades.join(again, ["time", "symbol", "side"], "full")
    gap = (both["value"].fill_null(0) - both["value_right"].fill_null(0)).abs()
    print(
        f"  its orders give {len(again):,} trades for {len(trades):,}; {(gap > 1).sum()} differ by over 1 won"
    )


def ranking(data):
    prices = data / "krx" / "whole-market"
    run_id, predictions, returns, trades = tracked(
        "ranking-run", [*RANKING, f"data.prices={prices}", "validation.start=2024-01-01"]
    )
    if "ranking" not in names():
        forward.start("ranking", run_id, replay_since=str(predictions["known_at"][0]))
    forward.update("ranking")
    retrade(compare("ranking", predictions, returns), prices, trades, returns)


def aged(data):
    """The same ranking from 2022, refitted yearly and updated weekly. Two copies are kept for `evening`."""
    prices = data / "krx" / "whole-market"
    run_id, predictions, returns, _ = tracked(
        "aged-run", [*RANKING, f"data.prices={prices}", "validation.start=2022-01-01"]
    )
    if "aged" not in names():
        forward.start("aged", run_id, replay_since=str(predictions["known_at"][0]))
    every, wanted = updating.replayed, {*predictions["known_at"], *map(datetime.fromisoformat, (YOUNG, OLD))}
    with mock.patch.object(
        updating, "replayed", lambda *given: [day for day in every(*given) if day in wanted]
    ):
        for day in (YOUNG, OLD):
            if not Path(day).exists():
                forward.update("aged", until=day)
                shutil.copytree("forward/aged", f"{day}/forward/aged")
    compare("aged", predictions.filter(pl.col("known_at") < datetime.fromisoformat(OLD)), returns)


def filings(data):
    prices, listed = data / "krx" / "whole-market", data / "filings" / "list.csv"
    files = [f"data.prices={prices}", f"data.filings={listed}", "validation.start=2024-01-01"]
    run_id, predictions, returns, trades = tracked("filings-run", [*FILINGS, *files])
    if "filings" not in names():
        forward.start("filings", run_id, replay_since="2024-01-01")
    forward.update("filings")
    retrade(compare("filings", predictions, returns), prices, trades, returns)


def files_until(data, day, folder, first=2014):
    """The market's yearly files as they stood after the bar that follows `day`."""
    folder.mkdir(exist_ok=True)
    for year in range(first, int(day[:4])):
        shutil.copyfile(data / "krx" / "whole-market" / f"{year}.parquet", folder / f"{year}.parquet")
    last = pl.read_parquet(data / "krx" / "whole-market" / f"{day[:4]}.parquet")
    dates = last["Date"].cast(pl.Date)
    last.filter(dates <= dates.filter(dates > datetime.fromisoformat(day).date()).min()).write_parquet(
        folder / f"{day[:4]}.parquet"
    )


def evening(data, repeats=2):
    """The whole command on a Friday, which rebalances. Each age has nine years of prices before its own."""
    for day in (YOUNG, OLD):
        files_until(data, day, Path(day, "prices"), int(day[:4]) - 8)
    files_until(data, OLD, Path(OLD, "all-prices"))
    times = {(YOUNG, "prices"): [], (OLD, "prices"): [], (OLD, "all-prices"): []}
    for day, prices in [*times] * repeats:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(Path(day, "forward"), Path(folder, "forward"))
            with contextlib.chdir(folder):
                forward.show("aged")  # Makes MLflow's store, which a workspace has.
            started = time.perf_counter()
            subprocess.run(
                [*UPDATE, "aged", Path(day, prices).absolute()],
                cwd=folder,
                check=True,
                capture_output=True,
            )
            times[day, prices].append(time.perf_counter() - started)
    for (day, prices), seconds in times.items():
        years = len(list(Path(day, prices).iterdir()))
        print(f"after {day}, with {years} years of prices: {', '.join(f'{s:.1f}' for s in seconds)} s")


def contents(name):
    """All of a record by part, but the times of recording and the hashes that follow from those."""
    with Record(name).opened() as record:
        keys = {key for entry in record.entries for key in entry} - {"recorded_at", "previous"}
        parts = {key: [entry.get(key) for entry in record.entries] for key in keys}
        for table in ("predictions", "outcomes", "orders", "returns", "trades"):
            parts[table] = record.table(table).write_json()
        # One model pickles to other bytes in another process. Its predictions stand for it.
        files = [pair for own in parts["files"] for pair in own.items()]
        parts["files"] = sorted((name, "" if name.endswith(".pkl") else digest) for name, digest in files)
        return parts | {"folder": sorted(path.name for path in record.folder.glob("[sm]*"))}


def kills(data, count=20):
    """On 300 stocks. Two kills a day fall anywhere, and a third just as an update begins to write."""
    codes = (data / "krx" / "benchmark-300.txt").read_text().split()
    prices = Data(prices=data / "krx" / "whole-market", symbols=codes, start="2022-01-01").prices
    days, dice, landed = prices["time"].unique().sort().tail(2 * count), random.Random(0), 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        prices.filter(pl.col("time") <= days[0]).write_parquet("prices.parquet")
        settings = ["dataset=winner_loser", "dataset.rebalance=daily", "dataset.horizon=2", "model=ridge"]
        [record] = run(
            [*settings, "data.prices=prices.parquet", "validation=holdout", "backtest.darts=20"], jobs=1
        ).records
        for name in ("killed", "unbroken"):
            forward.start(name, record.run_id, refit_every=3)
        usual = None
        for day in days[1:]:
            prices.filter(pl.col("time") <= day).write_parquet("prices.parquet")
            forward.update("unbroken")
            if usual is None or landed >= count:
                started = time.perf_counter()
                copies = range(1 if usual is None else 2)
                updates = [subprocess.Popen([*UPDATE, "killed"], stdout=subprocess.DEVNULL) for _ in copies]
                assert not any(each.wait() for each in updates)
                usual = time.perf_counter() - started
                if landed >= count:
                    break
                continue
            for after in (usual * dice.random(), usual * dice.random(), None):
                landed += forward.show("killed").through < day and kill(dice, after)
            forward.update("killed")
        killed, unbroken = contents("killed"), contents("unbroken")
    other = [part for part in killed if killed[part] != unbroken[part]]
    print(f"{landed} kills, and two updates at once. Parts that differ from an unbroken series: {other}")


def kill(dice, after):
    before = set(Path("forward/killed").iterdir())
    with subprocess.Popen([*UPDATE, "killed"], stdout=subprocess.DEVNULL) as update:
        while after is None and update.poll() is None and not set(Path("forward/killed").iterdir()) - before:
            time.sleep(0.0005)
        time.sleep(dice.uniform(0, 0.01) if after is None else after)
        update.kill()
    return update.returncode != 0


def main():
    parts = {part.__name__: part for part in (ranking, filings, aged, evening, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            for name in options.parts:
                parts[name](data)


if __name__ == "__main__":
    main()
