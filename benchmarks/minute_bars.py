"""`dataset=forecast` on long histories, beside neuralforecast's LSTM.

    python benchmarks/minute_bars.py [DATA] [--inputs simulated xrp eth tenfold] [--peer-batches 128 512]

Both forecast five bars ahead from every bar of the last 40%, in four walk-forward blocks, with one LSTM layer
of 32 on the last 30 returns, squared error, and early stopping on the latest fifth of the training bars. The
peer is tried at each batch size, and checks its validation loss after as many windows whatever the size. It
makes no intervals, so dartboard is timed without them and, as by default, with the second fit that they take.
Times run from a table of bars to forecasts, and for dartboard on to its metrics and verdict.
"""

import argparse
import logging
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MSE
from neuralforecast.models import LSTM as PeerLSTM

import dartboard
from dartboard.models.sequence.estimators import LSTM

HORIZON = 5


def simulated(count):
    """A random walk with slow swings of volatility, whose closes bounce between bid and ask."""
    rng = np.random.default_rng(count)
    swings = np.exp(0.5 * np.sin(np.arange(count) / 700))
    level = np.cumsum(5e-4 * swings * rng.standard_t(5, count)) + 2e-4 * rng.choice([-1, 1], count)
    close = 50_000 * np.exp(level)
    opens = np.r_[close[0], close[:-1]]
    prices = {
        "open": opens,
        "high": np.maximum(opens, close),
        "low": np.minimum(opens, close),
        "close": close,
    }
    times = pd.date_range("2024-01-01", periods=count, freq="min")
    return pd.DataFrame({"time": times, "symbol": "KRW-SIM", **prices, "volume": rng.exponential(size=count)})


def upbit(path):
    bars = pd.read_csv(path, index_col=0, parse_dates=True).rename_axis("time").reset_index()
    return bars.assign(symbol=path.stem.partition("_")[0])


def ours(bars, coverage):
    """The error, over that of repeating the last close."""
    samples = dartboard.make_samples("forecast", prices=bars, coverage=coverage)
    table = dartboard.evaluate(LSTM(random_state=0), samples).predictions
    errors = (np.log(np.asarray(table[name] / table["target"])) for name in ("prediction", "last_close"))
    return np.divide(*(np.sqrt(np.mean(error**2)) for error in errors))


def peer(bars, batch):
    returns = np.diff(np.log(bars["close"].to_numpy()))
    edges, paths = np.linspace(0.6 * len(returns), len(returns), 5).astype(int), []
    for start, end in pairwise(edges):
        unit = np.sqrt(np.mean(returns[:start] ** 2))
        frame = pd.DataFrame({"unique_id": 0, "ds": np.arange(end), "y": returns[:end] / unit})
        model = PeerLSTM(
            h=HORIZON,
            input_size=30,
            encoder_n_layers=1,
            encoder_hidden_size=32,
            decoder_layers=1,
            loss=MSE(),
            scaler_type="identity",
            learning_rate=0.005,
            windows_batch_size=batch,
            val_check_steps=100 * 128 // batch,
            early_stop_patience_steps=4,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            enable_checkpointing=False,
        )
        table = NeuralForecast([model], freq=1).cross_validation(
            frame, n_windows=None, val_size=start // 5, test_size=int(end - start)
        )
        paths.append(unit * table[["y", "LSTM"]].to_numpy().reshape(-1, HORIZON, 2).cumsum(axis=1))
    truth, forecast = np.concatenate(paths).T
    return np.sqrt(np.mean((forecast - truth) ** 2) / np.mean(truth**2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--inputs", nargs="+", default=["simulated", "xrp", "eth", "tenfold"])
    parser.add_argument("--peer-batches", nargs="*", type=int, default=[128, 512, 1024])
    options = parser.parse_args()
    inputs = {
        "simulated": lambda: simulated(50_000),
        "tenfold": lambda: simulated(500_000),
        "xrp": lambda: upbit(options.data / "upbit" / "KRW-XRP_1m.csv"),
        "eth": lambda: upbit(options.data / "upbit" / "KRW-ETH_15m.csv"),
    }
    ours(simulated(400), 0.8), peer(simulated(400), 3200)  # Lazy imports and compiling.
    print(
        f"{torch.get_num_threads()} threads\n{'':<38}{'seconds':>8}{'of CPU':>8}  RMSE over the last close's"
    )
    for name in options.inputs:
        bars = inputs[name]()
        sides = {"dartboard": (ours, None), "dartboard, intervals": (ours, 0.8)}
        sides |= {f"peer, batches of {batch}": (peer, batch) for batch in options.peer_batches}
        for side, (work, setting) in sides.items():
            started, used = time.perf_counter(), time.process_time()
            error = work(bars, setting)
            seconds, used = time.perf_counter() - started, time.process_time() - used
            print(f"{name:<12}{side:<26}{seconds:>8.1f}{used:>8.1f}  {error:.4f}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    main()
