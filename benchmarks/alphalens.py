"""IC, decay and quantile returns beside alphalens-reloaded's: values and time.

    python benchmarks/alphalens.py [../shared/data] [--start 2014]

The signal is the 20-day reversal of every stock on every day. Each side starts from that signal and the same
clean prices, in memory and in its own format, and ends with each horizon's IC and quantile returns. The clock
is the process's CPU time, over all threads, since other work on the machine does not change that.

alphalens buys at the price on the signal's own row, and we buy at the next open. So that it can be timed on
its usual input, it is timed on closes. Values are compared in a second call, on a table in which each day's
next open and next close follow one another, from which it works out our holding periods by itself.
"""

import argparse
import contextlib
import io
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dartboard
from dartboard.features import FeatureSet
from dartboard.labels.holding import forward_returns

HORIZONS = (1, 5, 10, 20, 60)


def peer():
    """This file has the library's name, and would be found in its place."""
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    import alphalens

    return alphalens


def timed(work):
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return work(), time.process_time() - started


def summary(alphalens, clean):
    """The mean IC of each horizon, and each horizon's excess return by quantile."""
    ic = alphalens.performance.factor_information_coefficient(clean).mean()
    return ic.to_numpy(), alphalens.performance.mean_return_by_quantile(clean)[0].to_numpy().T


def from_prices(alphalens, factor, prices, periods):
    clean = alphalens.utils.get_clean_factor_and_forward_returns(
        factor, prices, periods=periods, filter_zscore=None
    )
    return summary(alphalens, clean)


def ours(result):
    found = result.explain(parts=["score"], horizons=HORIZONS)
    excess = found.quantiles.drop_nulls("horizon")["excess"].to_numpy()
    return found.decay["ic"].to_numpy(), excess.reshape(len(HORIZONS), -1)


def wide(bars, name):
    return (
        bars.filter("traded")
        .select("time", "symbol", name)
        .to_pandas()
        .pivot(index="time", columns="symbol", values=name)
    )


def interleaved(opens, closes):
    """On each day's row the next traded open, and twelve hours on the next close at which one could sell."""
    later = closes.bfill().ffill().shift(-1)
    later.index += pd.Timedelta(hours=12)
    return pd.concat([opens.bfill().shift(-1), later]).sort_index()


def main(folder, start):
    alphalens = peer()
    reversal = FeatureSet(extra={"score": "1 - close / lag(last_close, 20)"})
    samples = dartboard.make_samples(
        "winner_loser",
        prices=folder / "krx/whole-market",
        start=start,
        features=reversal,
        rebalance="daily",
        normalise="none",
        clip=0,
    ).labelled()
    bars = samples.bars
    # alphalens drops a row that lacks any one horizon, so the signal has none such.
    signal = samples.features[samples.table["row"]].drop_nulls()
    returns = forward_returns(signal, bars, HORIZONS)
    whole = np.isfinite(returns).all(axis=0)
    signal, returns = signal.filter(whole), returns[:, whole]
    result = dartboard.score(signal, samples)
    assert result.predictions.height == signal.height
    factor = (
        signal.to_pandas().set_index(["time", "symbol"])["score"].astype(float).rename_axis(["date", "asset"])
    )
    opens, closes = wide(bars, "open"), wide(bars, "close")
    print(f"{signal.height:,} scores of {signal['symbol'].n_unique():,} stocks, horizons {HORIZONS}\n")

    dartboard.factor_table(dartboard.make_samples("winner_loser"))  # Compiles our kernel, once per install.
    own, own_seconds = timed(lambda: ours(result))
    _, peer_seconds = timed(lambda: from_prices(alphalens, factor, closes, HORIZONS))
    print(f"CPU seconds: {own_seconds:.1f} against {peer_seconds:.1f}, or {own_seconds / peer_seconds:.0%}")

    periods = [2 * horizon - 1 for horizon in HORIZONS]
    given = pd.DataFrame(returns.T, factor.index, [f"{horizon}D" for horizon in HORIZONS])
    checks = {
        "from prices": lambda: from_prices(alphalens, factor, interleaved(opens, closes), periods),
        "from our returns": lambda: summary(alphalens, alphalens.utils.get_clean_factor(factor, given)),
    }
    print(f"\n{'dartboard':<28} IC {own[0].round(5)}")
    for name, check in checks.items():
        (ic, excess), _ = timed(check)
        print(f"{'alphalens, ' + name:<28} IC {ic.round(5)}")
        gaps = np.abs(ic - own[0]).max(), np.abs(excess - own[1]).max()
        print(f"{'':<28} largest gap in IC {gaps[0]:.1e}, in a quantile's return {gaps[1]:.1e}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--start", help="use the prices from this date on")
    arguments = parser.parse_args()
    main(arguments.data, arguments.start)
