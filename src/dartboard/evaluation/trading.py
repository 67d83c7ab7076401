"""A trader's account, scores and picture. `prediction` is the position asked for at each bar's close."""

import numpy as np
import polars as pl
from matplotlib.dates import ConciseDateFormatter

from dartboard.evaluation.backtest.performance import performance, report, years_spanned
from dartboard.evaluation.figures import ACCENT, BASELINE, MODEL, figure, png
from dartboard.market.fills import Quotes, hold, step_returns, step_trades
from dartboard.outputs import Outputs


def with_returns(predictions: pl.DataFrame, quotes: Quotes) -> pl.DataFrame:
    """Adds what was `held` after each next open, and as `score` that bar's return after costs."""
    held = hold(predictions["prediction"].to_numpy(), quotes)
    return predictions.with_columns(held=held, score=step_returns(held, quotes))


def dart_returns(predictions: pl.DataFrame, quotes: Quotes, count: int) -> np.ndarray:
    """A row per random agent. Each takes the trader's own positions, rotated to a random time.

    It is therefore in the market as long, and trades as often. Only the timing is left to chance.
    """
    wanted = predictions["prediction"].to_numpy()
    shifts = np.random.default_rng(0).integers(len(wanted), size=count)
    return np.stack([step_returns(hold(np.roll(wanted, shift), quotes), quotes) for shift in shifts])


def with_baselines(predictions: pl.DataFrame, quotes: Quotes, darts: np.ndarray) -> pl.DataFrame:
    """The random baseline grows as the darts do on average. It has no one position."""
    return predictions.with_columns(
        baseline_buy_and_hold_prediction=1,
        baseline_buy_and_hold_score=step_returns(hold(np.ones(len(quotes), bool), quotes), quotes),
        baseline_cash_prediction=0,
        baseline_cash_score=0.0,
        baseline_random_prediction=pl.lit(None, pl.Int32),
        baseline_random_score=np.expm1(np.log1p(darts).mean(axis=0)),
    )


def trading_metrics(predictions: pl.DataFrame) -> dict[str, float]:
    return performance(predictions["score"].to_numpy(), years_spanned(predictions["label_end"].to_numpy()))


def trading_outputs(
    predictions: pl.DataFrame, bars: pl.DataFrame, quotes: Quotes, darts: np.ndarray, simulated: bool = False
) -> Outputs:
    """`bars` and `quotes` are those on which the orders fill, one for each prediction."""
    returns = {
        "strategy": predictions["score"].to_numpy(),
        "buy_and_hold": predictions["baseline_buy_and_hold_score"].to_numpy(),
        "cash": predictions["baseline_cash_score"].to_numpy(),
    }
    held = predictions["held"].to_numpy()
    trades = np.diff(held.astype(int), prepend=0)
    traded, costs = step_trades(held, quotes)
    outputs = report(bars["time"].to_numpy(), returns, darts, traded=traded, costs=costs)
    outputs.metrics |= {"trades": float(np.count_nonzero(trades)), "exposure": float(held.mean())}
    outputs.tags["never_traded"] = str(not held.any()).lower()
    note = ""
    if not held.any():
        note = "The agent never traded, so its result is that of cash."
    elif np.count_nonzero(trades) == 1:
        note = "The agent bought once and never sold."
    if note:
        outputs.tags["caveat_trading"] = f"In at least one run: {note[0].lower()}{note[1:]}"
    title = f"{bars['symbol'][0]}{' (simulated)' * simulated}. {note}".rstrip(". ")
    outputs.files["trades.png"] = _trades_plot(bars, trades, returns, title)
    return outputs


def _trades_plot(bars: pl.DataFrame, trades: np.ndarray, returns: dict[str, np.ndarray], title: str) -> bytes:
    drawing = figure(8, 5.2)
    price, volume, value = drawing.subplots(3, sharex=True, height_ratios=(3, 1, 2))
    time, factor = bars["time"].to_numpy(), bars["factor"][-1]
    fill = bars["open"].fill_null(bars["close"]).to_numpy() / factor
    price.plot(time, bars["close"] / factor, color="black", linewidth=0.7)
    size = 28 if np.count_nonzero(trades) < 100 else 9
    for side, name, marker, colour in ((1, "Buys", "^", MODEL), (-1, "Sells", "v", ACCENT)):
        at = trades == side
        price.scatter(
            time[at], fill[at], size, colour, marker=marker, lw=0, zorder=3, label=f"{name} ({at.sum():,})"
        )
    amounts = bars["volume"].fill_null(0).to_numpy() * factor
    volume.fill_between(time, amounts, step="mid", color=BASELINE, linewidth=0.4)
    for name, label, colour in (("strategy", "Agent", MODEL), ("buy_and_hold", "Buy and hold", BASELINE)):
        value.plot(time, np.cumprod(1 + returns[name]), color=colour, linewidth=1.1, label=label)
    value.axhline(1, color="black", linestyle=":", linewidth=0.8, label="Cash")
    for axes, name in ((price, "Price"), (volume, "Volume"), (value, "Portfolio value")):
        axes.set_ylabel(name)
    price.set_title(title, loc="left")
    value.xaxis.set_major_formatter(ConciseDateFormatter(value.xaxis.get_major_locator()))
    drawing.align_ylabels()
    drawing.legend(loc="outside lower center", ncols=5)
    return png(drawing)
